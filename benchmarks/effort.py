"""Mean positioning error against survey effort, as a Markdown table and an SVG plot.

python -m benchmarks.effort DATA_DIRECTORY [--plot docs/survey-effort.svg]
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.datasets import load_dataset
from benchmarks.mapping import keep_positions, load_mall_walks, remove_positions, remove_ranges, split_walks
from benchmarks.outcomes import BenchmarkEvaluation
from radiomap import RadioMap, read_access_point_locations
from radiomap.domain.scans.scan import SurveyScan

# A survey is reduced to one walk or reference point in each of these.
STRIDES = (20, 10, 5, 2, 1)
SUBSET_COUNT = 3
DATASET_TITLES = {
    "mall": "shopping mall, five floors",
    "uji1": "campus, three buildings",
    "dsi1": "one office floor",
    "cetc": "three floors",
    "tetam": "Bluetooth tag, 12 receivers",
    "office_rtt": "office, five access points",
}


class Method(NamedTuple):
    """The inputs of a radio map, and their color in the plot."""

    label: str
    color: str


SURVEY = Method("survey alone", "#0072b2")
SURVEY_AND_WALKS = Method("survey + other walks without waypoints", "#d55e00")
SURVEY_AND_LOCATIONS = Method("survey + access point locations", "#009e73")
SURVEY_AND_RANGES = Method("survey + ranges", "#cc79a7")
LOCATIONS = Method("no survey: access point locations", "#009e73")
LOCATIONS_AND_RANGES = Method("no survey: access point locations + ranges", "#cc79a7")
LEGEND_ORDER = (
    SURVEY,
    SURVEY_AND_WALKS,
    SURVEY_AND_LOCATIONS,
    SURVEY_AND_RANGES,
    LOCATIONS,
    LOCATIONS_AND_RANGES,
)


class Score(NamedTuple):
    error_m: float
    rejection_rate: float


class Series(NamedTuple):
    """The scores of one method on one data set: one per item of `STRIDES`, or one if it uses no survey."""

    dataset: str
    method: Method
    scores: list[Score]

    @property
    def uses_survey(self) -> bool:
        return len(self.scores) > 1


def compute_score(radio_maps: Sequence[RadioMap], test_scans: Sequence[SurveyScan]) -> Score:
    """Return the mean horizontal error and rejection rate with default settings, averaged over `radio_maps`.

    A rejected scan contributes the error of its `best_effort` fix. A scan without one, which shares no access
    point with the map, counts only as rejected.
    """
    queries, scores = [scan.signals for scan in test_scans], []
    for radio_map in radio_maps:
        results = radio_map.locate_many(queries)
        fallbacks = radio_map.locate_many(queries, best_effort=True)
        answers = [result or fallback for result, fallback in zip(results, fallbacks, strict=True)]
        scores.append(
            Score(
                float(BenchmarkEvaluation.from_answers(test_scans, answers).errors_m.mean()),
                BenchmarkEvaluation.from_answers(test_scans, results).rejection_rate,
            )
        )
    return Score(*np.mean(scores, axis=0))


def sample_reference_points(survey: Sequence[SurveyScan], stride: int) -> Iterator[list[SurveyScan]]:
    """Yield `SUBSET_COUNT` random subsets of `survey`, each with all scans of one location in `stride`."""
    locations = list(dict.fromkeys(scan.location for scan in survey))
    for seed in range(SUBSET_COUNT if stride > 1 else 1):
        indices = np.random.default_rng(seed).permutation(len(locations))[: round(len(locations) / stride)]
        selected_locations = {locations[index] for index in indices}
        yield [scan for scan in survey if scan.location in selected_locations]


def measure_walk_series(data_directory: Path) -> Iterator[Series]:
    """Reduce the mall's survey by whole walks, with the splits of `benchmarks.mapping`."""
    walks, test_scans = load_mall_walks(data_directory), load_dataset(data_directory, "mall").test
    scores_alone, scores_with_walks = [], []
    for stride in STRIDES:
        measured, others = split_walks(walks, stride)
        scores_alone.append(compute_score([RadioMap(keep_positions(measured))], test_scans))
        scores_with_walks.append(
            compute_score([RadioMap(keep_positions(measured) + remove_positions(others))], test_scans)
            if others
            else scores_alone[-1]
        )
    yield Series("mall", SURVEY, scores_alone)
    yield Series("mall", SURVEY_AND_WALKS, scores_with_walks)


def measure_reference_point_series(data_directory: Path, dataset: str) -> Iterator[Series]:
    """Reduce a survey by reference points, and add the ranges or access point locations that the set has."""
    survey, test_scans = load_dataset(data_directory, dataset)
    has_ranges = any(scan.signals.distances_m for scan in test_scans)
    rssi_scans = remove_ranges(test_scans)

    def build_maps(**options: Any) -> list[list[RadioMap]]:
        return [
            [RadioMap(subset, **options) for subset in sample_reference_points(survey, stride)]
            for stride in STRIDES
        ]

    def score_series(method: Method, map_groups: list[list[RadioMap]], scans: list[SurveyScan]) -> Series:
        return Series(dataset, method, [compute_score(radio_maps, scans) for radio_maps in map_groups])

    survey_maps = build_maps()
    yield score_series(SURVEY, survey_maps, rssi_scans)
    if has_ranges:
        yield score_series(SURVEY_AND_RANGES, survey_maps, test_scans)
    if (locations_file := data_directory / dataset / "access_points.jsonl.gz").exists():
        locations = read_access_point_locations(locations_file)
        if not has_ranges:
            yield score_series(SURVEY_AND_LOCATIONS, build_maps(access_point_locations=locations), rssi_scans)
        location_maps = [[RadioMap(access_point_locations=locations)]]
        yield score_series(LOCATIONS, location_maps, rssi_scans)
        if has_ranges:
            yield score_series(LOCATIONS_AND_RANGES, location_maps, test_scans)


def measure_all_series(data_directory: Path) -> Iterator[Series]:
    for dataset in DATASET_TITLES:
        if dataset == "mall":
            yield from measure_walk_series(data_directory)
        else:
            yield from measure_reference_point_series(data_directory, dataset)


def format_row(series: Series) -> str:
    cells = [f"{score.error_m:.2f} ({score.rejection_rate:.1%})" for score in series.scores]
    cells = ["", *cells] if series.uses_survey else [*cells, *[""] * len(STRIDES)]
    return f"| {series.dataset} | {series.method.label} | {' | '.join(cells)} |"


def draw_panel(axes: Axes, dataset: str, dataset_series: Sequence[Series]) -> None:
    percentages = [100 / stride for stride in STRIDES]
    for series in dataset_series:
        errors_m, (label, color) = [score.error_m for score in series.scores], series.method
        if series.uses_survey:
            # The baseline is wider, so that it stays visible under a series with equal errors.
            width = 3.0 if series.method == SURVEY else 1.3
            axes.plot(
                percentages, errors_m, "o-", linewidth=width, markersize=2.5 * width, color=color, label=label
            )
        else:
            axes.axhline(errors_m[0], linestyle="--", linewidth=1.2, color=color, label=label)
    axes.set_title(f"{dataset}: {DATASET_TITLES[dataset]}", loc="left", fontsize=10)
    axes.set_xlabel("Walks with waypoints" if dataset == "mall" else "Reference points surveyed")
    axes.set_xscale("log")
    axes.set_xticks(percentages, [f"{percentage:.0f}%" for percentage in percentages])
    axes.minorticks_off()
    axes.set_ylim(0, 1.1 * max(score.error_m for series in dataset_series for score in series.scores))
    axes.grid(axis="y", color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def save_plot(all_series: Sequence[Series], path: Path) -> None:
    """Write one panel per data set. Equal scores give a byte-identical file."""
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    grid = figure.subplots(2, 3, gridspec_kw={"hspace": 0.08})
    line_by_label: dict[object, Line2D] = {}
    for axes, dataset in zip(grid.flat, DATASET_TITLES, strict=True):
        draw_panel(axes, dataset, [series for series in all_series if series.dataset == dataset])
        line_by_label |= {line.get_label(): line for line in axes.get_lines()}
    figure.supylabel("Mean error (m), including rejected scans", fontsize=10)
    handles = [line_by_label[method.label] for method in LEGEND_ORDER]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "survey-effort"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--plot", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    print("Mean error in meters (rejection rate), by the fraction of the survey that is used\n")
    print(f"| Set | Inputs | 0% | {' | '.join(f'{1 / stride:.0%}' for stride in STRIDES)} |")
    print("|---" * (3 + len(STRIDES)) + "|")
    all_series = []
    for series in measure_all_series(arguments.data_directory):
        all_series.append(series)
        print(format_row(series), flush=True)
    if arguments.plot:
        save_plot(all_series, arguments.plot)


if __name__ == "__main__":
    main()
