"""Fit the parameters that decide whether a scan in a mixed survey gets a position."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import BenchmarkCase
from benchmarks.parallel import map_in_parallel
from radiomap.positioning.compiled import FloatArray
from radiomap.positioning.matching.mixed_layers import compute_coverage_terms
from radiomap.positioning.parameters import CoverageCoefficients, EstimatorParameters
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.uncertainty.rejection import MAX_OUTLIER_SCORE

# The weight of each kind of case: positive if its scans should get a position, and else negative.
CASE_WEIGHTS = {
    "rooms added": 2.0,
    "rooms in another wing": 0.5,
    "rooms added and in another wing": 1.0,
    "rooms in a wing": -1.0,
    "rooms added and in a wing": -1.0,
}
SCANS_PER_CASE = 400


def fit_coverage(
    all_cases: Sequence[BenchmarkCase], parameters: EstimatorParameters, sites: Sequence[str]
) -> list[CoverageCoefficients]:
    """Return one logistic regression for each of `sites`, fitted to the cases of the other sites."""
    cases = [case.subsample_scans(SCANS_PER_CASE) for case in all_cases if case.kind in CASE_WEIGHTS]

    def compute_terms(case: BenchmarkCase) -> FloatArray:
        model = RadioMapModel(case.survey, parameters)
        layers = model.match_both_layers(model.mask_unsurveyed_readings(case.readings))
        scores = layers.with_coordinates.features["outlier_score"]
        is_undecided = (layers.room_only.features["outlier_score"] < scores) & (scores < MAX_OUTLIER_SCORE)
        return compute_coverage_terms(layers, model.mean_overlap)[is_undecided]

    terms = map_in_parallel(compute_terms, cases)
    case_indices = np.repeat(np.arange(len(cases)), list(map(len, terms)))
    is_covered = np.array([CASE_WEIGHTS[case.kind] > 0 for case in cases])[case_indices]

    def fit_without_site(site: str) -> CoverageCoefficients:
        weights = [
            abs(CASE_WEIGHTS[case.kind]) * (case.site != site) * SCANS_PER_CASE / len(case.test_scans)
            for case in cases
        ]
        regression = LogisticRegression(fit_intercept=False)
        regression.fit(np.concatenate(terms), is_covered, np.array(weights)[case_indices])
        return CoverageCoefficients(*regression.coef_[0].tolist())

    return list(map(fit_without_site, sites))
