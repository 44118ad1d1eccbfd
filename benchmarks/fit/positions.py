"""Fit the parameters that determine a scan's position."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import lru_cache

import numpy as np

from benchmarks.cases import BenchmarkCase
from benchmarks.fit.descent import Residuals, linearize_residuals, take_gauss_newton_step
from benchmarks.fit.parameters import ALL_SITES, list_parameter_names
from benchmarks.outcomes import compute_residuals
from radiomap.positioning.evaluation.predictions import evaluate_readings
from radiomap.positioning.parameters import (
    DEFAULT_PARAMETERS,
    EstimatorParameters,
    KrigingParameters,
    LikelihoodParameters,
    SignalModelParameters,
)
from radiomap.positioning.radio_map.model import RadioMapModel

PARAMETER_NAMES = list_parameter_names("signal_model", "likelihood", "kriging")
# Each kind of case with its weight, and about how many of its scans are used.
WEIGHT_AND_SIZE_BY_KIND = {
    "full": (1.0, 1000),
    "top 3": (0.2, 300),
    "top 6": (0.35, 400),
    "one walk in 3": (0.5, 500),
    "beacons": (0.4, 500),
}
# A data set with fewer access points generalizes less, and gets half the weight.
MIN_FULL_WEIGHT_ACCESS_POINTS = 10
# The start of every fit: powers of ten, or 5 for meters and dB. Starting from the optimum of all sites would
# leak the left-out site into the fit.
INITIAL_PARAMETERS = DEFAULT_PARAMETERS._replace(
    signal_model=SignalModelParameters(
        neighbor_weight=0.1,
        kernel_bandwidth_m=5.0,
        undetected_prior_weight=0.01,
        rssi_std_db=5.0,
        rssi_std_growth_per_db=0.01,
        precision_shrinkage=1.0,
        density_bandwidth_m=5.0,
    ),
    likelihood=LikelihoodParameters(
        detection_weight=1.0,
        loss_exponent=10.0,
        loss_prior=1.0,
        device_offset_shrinkage=0.1,
        device_offset_penalty_weight=1.0,
        missed_detection_weight=0.1,
    ),
    kriging=KrigingParameters(nugget=0.1, support_bandwidth=1.0, support_exponent=1.0),
)


def fit_positions(all_cases: Sequence[BenchmarkCase], round_count: int) -> dict[str, EstimatorParameters]:
    """Fit from `INITIAL_PARAMETERS` on all sites, and again without each site."""
    cases = [
        case.subsample_scans(WEIGHT_AND_SIZE_BY_KIND[case.kind][1])
        for case in all_cases
        if case.kind in WEIGHT_AND_SIZE_BY_KIND and case.test_scans.has_coordinates.all()
    ]
    surveys = {id(case.survey): case.survey.drop_duplicates() for case in cases}
    dataset_counts = Counter(case.site for case in cases if case.kind == "full")
    weights = np.array(
        [
            WEIGHT_AND_SIZE_BY_KIND[case.kind][0]
            / dataset_counts[case.site] ** 0.5
            / (1 + (len(case.survey.access_points) < MIN_FULL_WEIGHT_ACCESS_POINTS))
            for case in cases
        ]
    )

    @lru_cache(maxsize=2)
    def build_models(signal_model: SignalModelParameters) -> dict[int, RadioMapModel]:
        return {
            key: RadioMapModel(survey, DEFAULT_PARAMETERS._replace(signal_model=signal_model))
            for key, survey in surveys.items()
        }

    def compute_case_residuals(parameters: EstimatorParameters) -> Residuals:
        residuals = []
        for case in cases:
            model = copy(build_models(parameters.signal_model)[id(case.survey)])
            model.parameters = parameters
            residuals.append(
                compute_residuals(
                    case.test_scans,
                    evaluate_readings(model, case.test_scans, np.arange(len(case.test_scans)), case.readings),
                )
            )
        return residuals

    # Built before any worker is forked, so that all workers share the models.
    build_models(INITIAL_PARAMETERS.signal_model)
    initial_linearization = linearize_residuals(
        compute_case_residuals, INITIAL_PARAMETERS, PARAMETER_NAMES, 1
    )
    fitted = {}
    for site in (ALL_SITES, *dataset_counts):
        parameters, training_weights = INITIAL_PARAMETERS, weights * [case.site != site for case in cases]
        for index in range(round_count):
            build_models(parameters.signal_model)
            linearization = (
                linearize_residuals(compute_case_residuals, parameters, PARAMETER_NAMES, (-1) ** index)
                if index
                else initial_linearization
            )
            parameters = take_gauss_newton_step(
                compute_case_residuals, parameters, PARAMETER_NAMES, linearization, training_weights
            )
        fitted[site] = parameters
    return fitted
