"""Fit the parameters that decide rejection, radii and confidences."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import BenchmarkCase
from benchmarks.outcomes import CaseResult
from radiomap.positioning.compiled import BoolArray, FloatArray
from radiomap.positioning.evaluation.calibration import fit_calibration
from radiomap.positioning.evaluation.predictions import HoldoutResults, concatenate_results
from radiomap.positioning.parameters import (
    ConfidenceCoefficients,
    RadiusCoefficients,
    RejectionCoefficients,
    TailCoefficients,
    UncertaintyParameters,
)
from radiomap.positioning.uncertainty.confidence import UncertaintyTerms, compute_uncertainty_terms
from radiomap.positioning.uncertainty.rejection import (
    ACCEPTED,
    MAX_OUTLIER_SCORE,
    compute_outlier_terms,
    compute_site_statistics,
    compute_site_terms,
    compute_tolerance,
)

SCANS_PER_CASE = 400
# The weight of each kind of case at each site. Other kinds are measured, but not fitted.
CASE_WEIGHTS = {
    "full": 2.0,
    "one phone": 1.0,
    "one walk": 0.7,
    "one hour": 1.0,
    "one walk in 3": 0.5,
    "one scan a place": 0.3,
    "top 3": 0.5,
    "top 6": 0.5,
    "one band": 0.5,
    "beacons": 0.5,
    "no strengths": 0.2,
    "two without strengths": 0.1,
    "10 dB weaker": 0.3,
    "30% removed": 0.15,
    "no wing": 1.0,
    "no floor": 0.15,
    "no building": 1.0,
}
# Rejecting a scan from inside a survey costs this many times as much as accepting one from outside.
FALSE_REJECTION_COST = 5.0
# The logistic loss levels off here, because some scans are indistinguishable from the other class.
MAX_INSIDE_LOSS, MAX_OUTSIDE_LOSS = 6.0, 4.0
PARTIAL_SCAN_KINDS = ("top 3", "top 6", "one band", "beacons", "no strengths", "two without strengths")
LIMITED_KINDS, MAX_INSIDE_REJECTION_RATE = ("full", "one phone", "one walk", "one hour"), 0.02
REWEIGHTING_ROUNDS = 4
RIDGE_PENALTY = 0.003
# The operating point: the threshold is the loosest that still rejects this much of a left-out wing.
WING_REJECTION_RATE = 0.765


class CaseSample(NamedTuple):
    """A subsample of a case's scans, each of weight `weight`, and the held-out scans of its survey."""

    case: BenchmarkCase
    weight: float
    # The fraction of the case's scans that have a known access point. Only those are in `results`.
    match_rate: float
    results: HoldoutResults
    held_out: HoldoutResults
    terms: UncertaintyTerms
    # Rejected by a fixed rule, whatever its outlier score.
    is_rejected_by_rule: BoolArray
    is_fix: BoolArray


def draw_samples(case_results: Sequence[CaseResult], parameters: UncertaintyParameters) -> list[CaseSample]:
    """Subsample about `SCANS_PER_CASE` scans of each weighted case, and compute their regression terms."""
    case_results = [
        result for result in case_results if result.case.kind in CASE_WEIGHTS and result.cross_validation[1]
    ]
    case_counts = Counter((result.case.site, result.case.kind) for result in case_results)
    cross_validation_by_id = {id(result.cross_validation): result.cross_validation for result in case_results}
    calibrations = {
        key: fit_calibration(*cross_validation, parameters)
        for key, cross_validation in cross_validation_by_id.items()
    }
    samples = []
    for case, all_results, cross_validation in case_results:
        rows = np.arange(0, len(all_results.estimates), max(1, len(all_results.estimates) // SCANS_PER_CASE))
        results, calibration = all_results.select_rows(rows), calibrations[id(cross_validation)]
        inliers = results._replace(features=results.features.copy())
        inliers.features["outlier_score"] = -MAX_OUTLIER_SCORE
        samples.append(
            CaseSample(
                case,
                CASE_WEIGHTS[case.kind] / case_counts[case.site, case.kind] / len(rows),
                len(all_results.estimates) / len(case.test_scans),
                results,
                concatenate_results([fold.full for fold in cross_validation[1]]),
                compute_uncertainty_terms(results.features, results.estimates, calibration),
                inliers.estimate_uncertainty(calibration, parameters)["decision"] != ACCEPTED,
                results.estimate_uncertainty(calibration, parameters)["decision"] == ACCEPTED,
            )
        )
    return samples


def _compute_rejection_rate(sample: CaseSample, rejection: RejectionCoefficients) -> float:
    scores, held_out_scores = (
        compute_outlier_terms(results.features) @ rejection[:3] + rejection.intercept
        for results in (sample.results, sample.held_out)
    )
    tolerance = compute_tolerance(
        sample.held_out.features, held_out_scores, len(sample.case.survey), rejection
    )
    return 1 - sample.match_rate * float(np.mean(~sample.is_rejected_by_rule & (scores <= tolerance)))


def _set_operating_point(
    samples: Sequence[CaseSample], rejection: RejectionCoefficients
) -> RejectionCoefficients:
    wing_samples = [sample for sample in samples if sample.case.kind == "no wing"]

    def compute_shortfall(intercept: float) -> float:
        rates = [
            _compute_rejection_rate(sample, rejection._replace(intercept=intercept))
            for sample in wing_samples
        ]
        return WING_REJECTION_RATE - float(np.mean(rates))

    return rejection._replace(intercept=brentq(compute_shortfall, -20, 20, xtol=0.01))


def _fit_rejection(samples: Sequence[CaseSample]) -> RejectionCoefficients:
    """A logistic regression with a bounded loss, in which a site's terms can only lower the score.

    It is repeated, each time with more weight on the cases inside a survey that had too much rejected.
    """
    # Partial scans get their tolerance from other variants of the held-out scans.
    samples = [sample for sample in samples if sample.case.kind not in PARTIAL_SCAN_KINDS]
    full_samples = [sample for sample in samples if sample.case.kind == "full"]
    typical_statistics = np.median(
        [compute_site_statistics(sample.held_out.features) for sample in full_samples], axis=0
    )
    scan_terms = [compute_outlier_terms(sample.results.features) for sample in samples]
    site_terms = [
        compute_site_terms(sample.held_out.features, len(sample.case.survey), typical_statistics)
        for sample in samples
    ]
    sample_indices = np.repeat(np.arange(len(samples)), list(map(len, scan_terms)))
    terms = np.column_stack(
        [np.concatenate(scan_terms), np.ones(len(sample_indices)), -np.array(site_terms)[sample_indices]]
    )
    scale = np.where(terms.std(axis=0) > 0, terms.std(axis=0), 1)
    is_inside = np.array([sample.case.is_in_coverage for sample in samples])
    weights = np.array([sample.weight for sample in samples]) * np.where(is_inside, FALSE_REJECTION_COST, 1)
    signed_terms = terms / scale * np.where(is_inside, 1, -1)[sample_indices, None]
    max_loss = np.where(is_inside, MAX_INSIDE_LOSS, MAX_OUTSIDE_LOSS)[sample_indices]
    penalty = RIDGE_PENALTY * np.array([1, 1, 1, 0, 1, 1, 1])

    def compute_loss(coefficients: FloatArray, weight: FloatArray) -> tuple[float, FloatArray]:
        margin = signed_terms @ coefficients
        loss = np.logaddexp(0, margin) - np.logaddexp(0, margin - max_loss)
        gradient = (weight * (expit(margin) - expit(margin - max_loss))) @ signed_terms
        return float(weight @ loss + penalty @ coefficients**2), gradient + 2 * penalty * coefficients

    coefficients, bounds = np.zeros(7), [(None, None)] * 4 + [(0, None)] * 3
    is_limited = np.array([sample.case.kind in LIMITED_KINDS for sample in samples])
    for _ in range(REWEIGHTING_ROUNDS):
        coefficients = minimize(
            compute_loss, coefficients, (weights[sample_indices],), "L-BFGS-B", True, bounds=bounds
        ).x
        rejection = _set_operating_point(
            samples, RejectionCoefficients(*(coefficients / scale).tolist(), *typical_statistics.tolist())
        )
        rates = np.array([_compute_rejection_rate(sample, rejection) for sample in samples])
        weights *= np.where(is_limited & (rates > MAX_INSIDE_REJECTION_RATE), 1.4, 1)
    return rejection


def _fit_quantile(
    terms: FloatArray, targets: FloatArray, weights: FloatArray, quantiles: FloatArray | float
) -> list[float]:
    """Quantile regression, by iteratively reweighted least squares."""
    coefficients = np.zeros(terms.shape[1])
    for _ in range(40):
        residual = targets - terms @ coefficients
        weight = (
            weights * np.where(residual > 0, quantiles, 1 - quantiles) / np.maximum(np.abs(residual), 0.02)
        )
        coefficients = np.linalg.solve(
            terms.T @ (terms * weight[:, None]) + 0.02 * np.eye(len(coefficients)),
            terms.T @ (weight * targets),
        )
    return coefficients.tolist()


def _fit_radii(samples: Sequence[CaseSample]) -> tuple[RadiusCoefficients, TailCoefficients]:
    selected = [
        (sample, sample.is_fix & ~np.isnan(sample.results.predictions.errors_m))
        for sample in samples
        if sample.case.is_in_coverage
    ]
    radius_terms = np.concatenate([sample.terms.radius[rows] for sample, rows in selected])
    tail_terms = np.concatenate([sample.terms.tail[rows] for sample, rows in selected])
    log_errors = np.log(
        np.concatenate([sample.results.predictions.errors_m[rows] for sample, rows in selected]) + 0.01
    )
    weights = np.concatenate([np.full(rows.sum(), sample.weight) for sample, rows in selected])
    # A little above the nominal quantiles, since a radius that is too small does more harm than a large one.
    radius = RadiusCoefficients(*_fit_quantile(radius_terms, log_errors, weights, 0.7))
    # Clients that send no strengths are promised 95% at the least, at any site.
    quantiles = np.where(tail_terms[:, TailCoefficients._fields.index("constant_rssi")], 0.985, 0.96)
    return radius, TailCoefficients(
        *_fit_quantile(tail_terms, log_errors - radius_terms @ radius, weights, quantiles)
    )


def _fit_confidence(samples: Sequence[CaseSample]) -> ConfidenceCoefficients:
    selected = [
        sample
        for sample in samples
        if sample.case.is_in_coverage and not sample.results.predictions.is_floor_correct.all()
    ]
    terms = np.concatenate([sample.terms.floor for sample in selected])
    is_correct = np.concatenate([sample.results.predictions.is_floor_correct for sample in selected])
    weights = np.concatenate([np.full(len(sample.is_fix), sample.weight) for sample in selected])
    regression = LogisticRegression(fit_intercept=False).fit(terms, is_correct, weights / weights.mean())
    return ConfidenceCoefficients(*regression.coef_[0].tolist())


def fit_uncertainty_parameters(samples: Sequence[CaseSample], left_out_site: str) -> UncertaintyParameters:
    """Fit every regression from zero, without `left_out_site`. A name that matches no site omits none."""
    training = [sample for sample in samples if sample.case.site != left_out_site]
    return UncertaintyParameters(_fit_rejection(training), *_fit_radii(training), _fit_confidence(training))
