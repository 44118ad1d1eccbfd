"""Build an estimator as the service does, and compare its fixes with the ground truth."""

from itertools import pairwise

import numpy as np

from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.evaluation.calibration import calibrate_survey
from radiomap.positioning.survey.collector import SurveyCollector

FLOOR_HEIGHT_M = 3.7


def build_calibrated_estimator(scans):
    survey = SurveyCollector().add_scans(scans).build_survey()
    return Estimator.build(survey, calibrate_survey(survey))


def evaluate_scans(estimator, scans, *, best_effort=True):
    return FixEvaluation(
        scans, estimator.locate([scan.signals for scan in scans], LocateOptions(best_effort)).answers
    )


class FixEvaluation:
    """Pairs of true location and fix. A rejected scan counts only in `rejection_rate`."""

    def __init__(self, scans, results):
        self._pairs = [(scan.location, fix) for scan, fix in zip(scans, results, strict=True) if fix]
        assert self._pairs, f"all {len(scans)} scans were rejected"
        self.rejection_rate = 1 - len(self._pairs) / len(scans)

    def get_values(self, field):
        """Return `field` of each fix as a float array, with NaN for None."""
        return np.array([getattr(fix, field) for _, fix in self._pairs], float)

    def _compute_residuals(self, field):
        return self.get_values(field) - np.array([getattr(truth, field) for truth, _ in self._pairs], float)

    @property
    def errors_m(self):
        return np.hypot(self._compute_residuals("x"), self._compute_residuals("y"))

    @property
    def mean_3d_error_m(self):
        """An incorrect floor counts as one floor away unless all floor labels are numbers."""
        try:
            floor_errors = np.nan_to_num(self._compute_residuals("floor"))
        except ValueError:
            floor_errors = ~self.match_labels("floor")
        return np.hypot(self.errors_m, FLOOR_HEIGHT_M * floor_errors).mean()

    def compute_coverage(self, radius_field):
        return (self.errors_m <= self.get_values(radius_field)).mean()

    def match_labels(self, *labels):
        """Return a boolean array: for each fix, whether all `labels` are correct."""
        return np.array(
            [all(getattr(truth, name) == getattr(fix, name) for name in labels) for truth, fix in self._pairs]
        )

    def count_false_transitions(self, label):
        """Count changes to an incorrect label between consecutive scans with the same true label."""
        values = [(getattr(truth, label), getattr(fix, label)) for truth, fix in self._pairs]
        return sum(
            previous_truth == truth != estimate != previous_estimate
            for (previous_truth, previous_estimate), (truth, estimate) in pairwise(values)
        )
