"""Print every accuracy figure: `python -m benchmarks.accuracy DATA_DIRECTORY [--fitted FILE]`.

With the file that `benchmarks.fit` wrote, each site is evaluated with the parameters fitted without it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import typer
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from benchmarks.cases import BenchmarkCase, build_cases, list_dataset_names
from benchmarks.fit.parameters import ALL_SITES, load_parameters
from benchmarks.outcomes import CaseResult, compute_residuals, evaluate_cases
from radiomap.cli.output import print_table
from radiomap.positioning.compiled import BoolArray, FloatArray
from radiomap.positioning.evaluation.calibration import fit_calibration
from radiomap.positioning.parameters import EstimatorParameters
from radiomap.positioning.uncertainty.rejection import ACCEPTED

# Mean 3D error of the best kNN configuration for each set: Torres-Sospedra et al., IPIN 2023, Table I.
PUBLISHED_ERRORS_M = {
    "dsi1": 3.56,
    "lib1": 2.42,
    "tut1": 4.43,
    "tut3": 7.76,
    "tut4": 5.20,
    "tut5": 5.22,
    "tut6": 1.82,
    "uji1": 7.33,
}
MIN_ROOM_CONFIDENCE = 0.5


class CaseMetrics(NamedTuple):
    """The metrics of one case.

    `error_m` is the mean 3D error of every scan with a known access point, as with `best_effort`. The others
    use default options. `predicted_error_ratio` is the cross-validation error over the test error.
    """

    case: BenchmarkCase
    error_m: float
    rejection_rate: float
    coverage_68: float
    coverage_95: float
    floor_hit_rate: float
    room_hit_rate: float
    rejected_or_uncertain_rate: float
    confident_hit_rate: float
    no_position_rate: float
    rank_correlation: float
    expected_calibration_error: float
    predicted_error_ratio: float


def _compute_mean(values: FloatArray | BoolArray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def compute_metrics(case_result: CaseResult, parameters: EstimatorParameters) -> CaseMetrics:
    """Calibrate with `parameters`, and compute the metrics of `case_result`."""
    case, results, cross_validation = case_result
    uncertainties = results.estimate_uncertainty(
        fit_calibration(*cross_validation, parameters.uncertainty), parameters.uncertainty
    )
    predictions = results.predictions
    is_fix = uncertainties["decision"] == ACCEPTED
    has_position = is_fix & ~np.isnan(predictions.errors_m)
    confidence = uncertainties["floor_confidence"][is_fix]
    held_out_errors_m = np.concatenate(
        [[np.nan], *(fold.full.predictions.errors_m for fold in cross_validation[1])]
    )
    gaps = np.bincount((confidence * 10).astype(int), confidence - predictions.is_floor_correct[is_fix])
    return CaseMetrics(
        case,
        _compute_mean(np.linalg.norm(compute_residuals(case.test_scans, results), axis=1)),
        1 - is_fix.sum() / len(case.test_scans),
        _compute_mean((predictions.errors_m <= uncertainties["radius_m"])[has_position]),
        _compute_mean((predictions.errors_m <= uncertainties["radius_95_m"])[has_position]),
        _compute_mean(predictions.is_floor_correct),
        _compute_mean(predictions.is_room_correct[is_fix]),
        1 - (is_fix & (uncertainties["room_confidence"] >= MIN_ROOM_CONFIDENCE)).sum() / len(case.test_scans),
        (
            is_fix & (uncertainties["room_confidence"] >= MIN_ROOM_CONFIDENCE) & predictions.is_room_correct
        ).sum()
        / len(case.test_scans),
        _compute_mean(~results.estimates["has_coordinates"][is_fix]),
        spearmanr(predictions.errors_m[has_position], uncertainties["radius_m"][has_position]).statistic
        if has_position.sum() > 2
        else np.nan,
        float(np.abs(gaps).sum() / max(is_fix.sum(), 1)),
        _compute_mean(held_out_errors_m) / _compute_mean(predictions.errors_m),
    )


def _format_value(value: float, format_spec: str) -> str:
    return "" if np.isnan(value) else format(value, format_spec)


def _format_published_rows(full_metrics: Sequence[CaseMetrics]) -> Iterator[tuple[str, ...]]:
    ratios = []
    for metrics in full_metrics:
        published_error_m = PUBLISHED_ERRORS_M.get(metrics.case.dataset, np.nan)
        ratios += [metrics.error_m / published_error_m] if metrics.case.dataset in PUBLISHED_ERRORS_M else []
        yield (
            metrics.case.dataset,
            *(
                _format_value(value, ".2f")
                for value in (metrics.error_m, published_error_m, metrics.error_m / published_error_m)
            ),
            *(
                _format_value(value, ".1%")
                for value in (
                    metrics.rejection_rate,
                    metrics.floor_hit_rate,
                    metrics.expected_calibration_error,
                )
            ),
            *(_format_value(value, ".0%") for value in (metrics.coverage_68, metrics.coverage_95)),
            *(
                _format_value(value, ".2f")
                for value in (metrics.rank_correlation, metrics.predicted_error_ratio)
            ),
        )
    yield "score", "", "", f"{geometric_mean(ratios):.3f}" if ratios else "", *[""] * 7


def _format_summary(metrics: CaseMetrics) -> str:
    if np.isnan(metrics.error_m):
        return f"{metrics.room_hit_rate:.0%} right, {metrics.rejection_rate:.1%} refused"
    coverages = f"{metrics.coverage_68:.0%}/{metrics.coverage_95:.0%}"
    return f"{metrics.error_m:.2f} m, {metrics.rejection_rate:.1%}, {coverages}"


def _print_by_kind(
    title: str, all_metrics: Sequence[CaseMetrics], format_cell: Callable[[CaseMetrics], str]
) -> None:
    cells: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for metrics in all_metrics:
        cells[metrics.case.dataset, metrics.case.kind].append(format_cell(metrics))
    kinds, datasets = (list(dict.fromkeys(names)) for names in list(zip(*cells, strict=True))[::-1])
    rows = [(dataset, *(" ".join(cells[dataset, kind]) for kind in kinds)) for dataset in datasets]
    print_table(title, ("set", *kinds), rows)


def _print_pooled(title: str, all_metrics: Sequence[CaseMetrics], kinds: Sequence[str]) -> None:
    """Print the rejection rate per data set and kind, pooled over the scans of its cases."""

    def format_rate(dataset: str, kind: str) -> str:
        selected = [
            metrics for metrics in all_metrics if (metrics.case.dataset, metrics.case.kind) == (dataset, kind)
        ]
        scan_counts = [len(metrics.case.test_scans) for metrics in selected]
        return (
            f"{np.average([metrics.rejection_rate for metrics in selected], weights=scan_counts):.1%}"
            if selected
            else ""
        )

    datasets = dict.fromkeys(metrics.case.dataset for metrics in all_metrics if metrics.case.kind in kinds)
    print_table(
        title, ("set", *kinds), [(name, *(format_rate(name, kind) for kind in kinds)) for name in datasets]
    )


def main(data_directory: Path, fitted: Path | None = None) -> None:
    threadpool_limits(1)
    parameters_by_site = load_parameters(fitted)

    def get_parameters(case: BenchmarkCase) -> EstimatorParameters:
        return parameters_by_site.get(case.site, parameters_by_site[ALL_SITES])

    cases = [
        case for name in list_dataset_names(data_directory) for case in build_cases(data_directory, name)
    ]
    all_metrics = [
        compute_metrics(case_result, get_parameters(case_result.case))
        for case_result in evaluate_cases(cases, get_parameters)
    ]
    columns = (
        "error (m)",
        "record",
        "ratio",
        "refused",
        "right floor",
        "floor conf. gap",
        "in 68%",
        "in 95%",
        "rank corr.",
        "predicted / actual",
    )
    print_table(
        "As published",
        ("set", *columns),
        _format_published_rows([metrics for metrics in all_metrics if metrics.case.kind == "full"]),
    )
    legend = ": error, refused, in the 68% / 95% radius"
    for title, kinds in {
        "Thin scans": ("top 2", "top 3", "top 6", "one band", "both radios", "beacons"),
        "No strengths": ("no strengths", "two without strengths"),
        "Other handsets and times": ("10 dB weaker", "weaker and deaf", "30% removed", "rebuilt"),
        "Poorer surveys": ("half the places", "one scan a place"),
    }.items():
        _print_by_kind(
            title + legend,
            [metrics for metrics in all_metrics if metrics.case.kind in kinds],
            _format_summary,
        )
    single_walk_metrics = [metrics for metrics in all_metrics if "walk in" in metrics.case.kind]
    _print_by_kind(
        f"Walked once{legend}; predicted / actual",
        single_walk_metrics,
        lambda metrics: f"{_format_summary(metrics)}; {metrics.predicted_error_ratio:.2f}",
    )
    _print_pooled("Surveys cut to one session: refused", all_metrics, ("one phone", "one walk", "one hour"))
    small_survey_metrics = [metrics for metrics in all_metrics if metrics.case.kind == "8 scans a room"]
    _print_by_kind(
        "Right room, with a confidence of 0.5 or more",
        small_survey_metrics,
        lambda metrics: f"{metrics.confident_hit_rate:.0%}",
    )
    mixed_survey_metrics = [metrics for metrics in all_metrics if metrics.case.kind.startswith("rooms")]
    _print_by_kind(
        "Mixed surveys: refused; fixes without x and y, which is right only in a room-only wing",
        mixed_survey_metrics,
        lambda metrics: f"{metrics.rejection_rate:.0%};{metrics.no_position_rate:.0%}",
    )
    _print_by_kind(
        "Refused where nothing was surveyed; for rooms, also those under 0.5 confidence",
        [metrics for metrics in all_metrics if not metrics.case.is_in_coverage],
        lambda metrics: format(
            metrics.rejected_or_uncertain_rate if "room" in metrics.case.kind else metrics.rejection_rate,
            ".0%",
        ),
    )
    wing_rates = [metrics.rejection_rate for metrics in all_metrics if metrics.case.kind == "no wing"]
    print(f"Mean over {len(wing_rates)} left-out wings: {np.mean(wing_rates):.1%} refused")


if __name__ == "__main__":
    typer.run(main)
