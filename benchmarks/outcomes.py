"""Locate scans of known location with the production estimator, and pair answers with ground truth."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.cases import BenchmarkCase
from benchmarks.parallel import map_in_parallel
from radiomap.domain.fix import Fix, LocateResult
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.sites.location import Location
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.compiled import BoolArray, FloatArray
from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.evaluation.calibration import FoldResults, calibrate_survey, cross_validate_survey
from radiomap.positioning.evaluation.predictions import HoldoutResults, evaluate_readings
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.survey.table import Survey

FLOOR_HEIGHT_M = 3.7


def build_calibrated_estimator(
    scans: Iterable[SurveyScan],
    parameters: EstimatorParameters = DEFAULT_PARAMETERS,
    zones: Sequence[Zone] = (),
) -> Estimator:
    """Build and calibrate an estimator of `scans`, as the service does."""
    survey = SurveyCollector().add_scans(scans).build_survey()
    return Estimator.build(survey, calibrate_survey(survey, parameters), parameters=parameters, zones=zones)


class CaseResult(NamedTuple):
    """A case's results on a model of its survey, and that survey's cross-validation."""

    case: BenchmarkCase
    results: HoldoutResults
    cross_validation: tuple[Survey, list[FoldResults]]


def evaluate_cases(
    cases: Sequence[BenchmarkCase], get_parameters: Callable[[BenchmarkCase], EstimatorParameters]
) -> list[CaseResult]:
    """Evaluate `cases` in parallel, with one model and one cross-validation per distinct survey."""
    by_survey = defaultdict(list)
    for case in cases:
        by_survey[id(case.survey)].append(case)

    def evaluate_group(
        group: list[BenchmarkCase],
    ) -> tuple[list[HoldoutResults], tuple[Survey, list[FoldResults]]]:
        survey, parameters = group[0].survey, get_parameters(group[0])
        model = RadioMapModel(survey, parameters)
        group_results = [
            evaluate_readings(model, case.test_scans, np.arange(len(case.test_scans)), case.readings)
            for case in group
        ]
        return group_results, cross_validate_survey(survey, parameters)

    groups = list(by_survey.values())
    return [
        CaseResult(case, case_results, cross_validation)
        for group, (group_results, cross_validation) in zip(
            groups, map_in_parallel(evaluate_group, groups), strict=True
        )
        for case, case_results in zip(group, group_results, strict=True)
    ]


def compute_residuals(test_scans: Survey, results: HoldoutResults) -> FloatArray:
    """Return errors in meters along x, y and height, with shape (scan_count, 3).

    The height error is 0 unless the floor labels are numbers.
    """
    floor_numbers = [
        labels.floor if (labels.floor or "").lstrip("-").isdigit() else "nan" for labels in test_scans.labels
    ]
    heights_m, scans = FLOOR_HEIGHT_M * np.array(floor_numbers, float), results.predictions.scan_indices
    height_errors_m = np.nan_to_num(
        heights_m[results.predictions.label_indices] - heights_m[test_scans.label_indices[scans]]
    )
    return np.column_stack(
        [
            results.estimates["x"] - test_scans.x[scans],
            results.estimates["y"] - test_scans.y[scans],
            height_errors_m,
        ]
    )


def evaluate_scans(
    estimator: Estimator, scans: Sequence[SurveyScan], *, best_effort: bool = True
) -> BenchmarkEvaluation:
    return BenchmarkEvaluation.from_answers(
        scans, estimator.locate([scan.signals for scan in scans], LocateOptions(best_effort)).answers
    )


@dataclass
class BenchmarkEvaluation:
    """The true locations and fixes of the accepted scans, out of `query_count`."""

    true_locations: list[Location]
    fixes: list[Fix]
    query_count: int

    @classmethod
    def from_answers(
        cls, scans: Sequence[SurveyScan], answers: Sequence[LocateResult]
    ) -> BenchmarkEvaluation:
        pairs = [(scan.location, fix) for scan, fix in zip(scans, answers, strict=True) if fix]
        return cls([truth for truth, _ in pairs], [fix for _, fix in pairs], len(scans))

    @property
    def rejection_rate(self) -> float:
        return 1 - len(self.fixes) / self.query_count

    def get_values(self, field: str) -> FloatArray:
        """Return `field` of each fix, with NaN for None."""
        return np.array([getattr(fix, field) for fix in self.fixes], float)

    def match_labels(self, *labels: str) -> BoolArray:
        """Return whether all of `labels` are correct, for each fix."""
        pairs = zip(self.true_locations, self.fixes, strict=True)
        return np.array(
            [all(getattr(truth, label) == getattr(fix, label) for label in labels) for truth, fix in pairs]
        )

    @property
    def residuals_m(self) -> tuple[FloatArray, FloatArray]:
        x, y = np.array([(truth.x, truth.y) for truth in self.true_locations], float).reshape(-1, 2).T
        return self.get_values("x") - x, self.get_values("y") - y

    @property
    def errors_m(self) -> FloatArray:
        errors_m: FloatArray = np.hypot(*self.residuals_m)
        return errors_m

    @property
    def mean_3d_error_m(self) -> float:
        """The mean error with `FLOOR_HEIGHT_M` per floor. Floor labels must be numbers."""
        floor_errors = np.nan_to_num(
            self.get_values("floor") - np.array([truth.floor for truth in self.true_locations], float)
        )
        return float(np.hypot(self.errors_m, FLOOR_HEIGHT_M * floor_errors).mean())

    def compute_coverage(self, radius_field: str) -> float:
        """Return the fraction of fixes whose error is within their `radius_field`."""
        return float((self.errors_m <= self.get_values(radius_field)).mean())
