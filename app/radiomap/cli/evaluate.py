"""The `evaluate` command: the accuracy report of a survey file or a stored site, as text or a plot."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

from radiomap.cli import options
from radiomap.cli.client import request_site_json
from radiomap.cli.import_export import format_read_summary
from radiomap.cli.output import format_count, format_location, print_json, print_table, print_to_stderr
from radiomap.domain.errors import InvalidInput, RadiomapError
from radiomap.formats.options import ReadOptions, ReadSummary

if TYPE_CHECKING:
    from radiomap.domain.scans.scan import SurveyScan

commands = Typer()

BAR_WIDTH = 50
# Each thread holds the model of one fold in memory.
MAX_THREAD_COUNT = 4
_ERROR_FIELDS = {
    "mean error": "mean_error_m",
    "median error": "median_error_m",
    "75th percentile": "p75_error_m",
    "95th percentile": "p95_error_m",
}
_HIT_RATE_FIELDS = {"right floor": "floor_hit_rate", "right room": "room_hit_rate"}


def _format_meters(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f} m"


def _format_percent(value: float | None) -> str | None:
    return None if value is None else f"{value:.1%}"


def _get_metrics_by_method(report: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    return {"radiomap": report, f"classic kNN, k={report['classic_k']}": report["classic"]}


def print_report(report: Mapping[str, Any]) -> None:
    """Print an accuracy report, given in its JSON shape, as tables."""
    survey_text = format_count(report["survey_scans"], "survey scan")
    test_text = format_count(report["tested_scans"], "scan")
    print(f"{survey_text}; {test_text} tested ({report['tested_on']}).\n")
    if caveat := report["caveat"]:
        print(f"{textwrap.fill(caveat, 100)}\n")
    methods = _get_metrics_by_method(report)
    rows = [
        (name, *(_format_meters(metrics[key]) for metrics in methods.values()))
        for name, key in _ERROR_FIELDS.items()
    ]
    rows += [
        (name, *(_format_percent(metrics[key]) for metrics in methods.values()))
        for name, key in _HIT_RATE_FIELDS.items()
    ]
    rows += [
        ("within accuracy_m (aim: 68%)", _format_percent(report["accuracy_coverage"]), None),
        ("within accuracy95_m (aim: 95%)", _format_percent(report["accuracy95_coverage"]), None),
        ("refused", _format_percent(report["refusal_rate"]), None),
    ]
    print_table("", ("", *methods), [row for row in rows if row[1]])
    if report["error_percentiles_m"]:
        _print_distribution(report["error_percentiles_m"])
    if confused_rooms := report["confused_rooms"]:
        pairs = [
            (format_location(pair["location"]), format_location(pair["taken_for"]), pair["scans"])
            for pair in confused_rooms
        ]
        print_table("Confused rooms", ("room", "taken for", "scans"), pairs)
    for title, key in (("Worst places", "worst_places"), ("Survey next", "survey_next")):
        results = [
            (
                format_location(entry["location"]),
                entry["scans"],
                _format_meters(entry["mean_error_m"]),
                _format_percent(entry["miss_rate"]),
            )
            for entry in report[key]
        ]
        if results:
            print_table(title, ("place", "scans", "mean error", "wrong floor or room"), results)


def _print_distribution(percentiles: list[float]) -> None:
    max_error_m = percentiles[99] or 1
    rows = [
        (
            f"{percent}%",
            _format_meters(percentiles[percent]),
            "#" * round(BAR_WIDTH * percentiles[percent] / max_error_m),
        )
        for percent in (*range(10, 100, 10), 95, 99)
    ]
    print_table("Error distribution", ("scans", "within", ""), rows)


def save_plot(report: Mapping[str, Any], path: Path) -> None:
    """Save the cumulative distribution of horizontal error to `path`, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    if not report["error_percentiles_m"]:
        raise InvalidInput("--plot: the survey has no coordinates, so there are no errors in metres to draw")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InvalidInput(f"--plot: the file name must end in .png, .svg or .pdf, not '{path.suffix}'")
    figure = Figure(figsize=(7, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    plotted_methods = {
        name: metrics
        for name, metrics in _get_metrics_by_method(report).items()
        if metrics["error_percentiles_m"]
    }
    for name, metrics in plotted_methods.items():
        axes.plot(
            metrics["error_percentiles_m"], range(101), label=f"{name}: mean {metrics['mean_error_m']:.2f} m"
        )
    max_error_m = max(metrics["error_percentiles_m"][98] for metrics in plotted_methods.values()) or 1
    axes.set(
        xlim=(0, max_error_m), ylim=(0, 100), xlabel="horizontal error (m)", ylabel="scans within it (%)"
    )
    axes.set_title(f"{format_count(report['tested_scans'], 'scan')}, {report['tested_on']}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path)


HoldoutOption = Annotated[
    Literal["places", "walks", "devices"] | None,
    Option(help="What to hold out without a test file. By default, walks if they overlap, or else places."),
]


@commands.command("evaluate")
def evaluate_survey(
    context: Context,
    survey_file: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, metavar="[SURVEY]", help="A survey file.")
    ] = None,
    test: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Scans to test on.")] = None,
    site: Annotated[str | None, Option(help="Report on this stored site instead of a file.")] = None,
    holdout: HoldoutOption = None,
    plot: Annotated[
        Path | None, Option(dir_okay=False, help="Draw the error distribution to a PNG, SVG or PDF file.")
    ] = None,
    column: options.ColumnsOption = None,
    date_order: options.DateOrderOption = None,
    encoding: options.EncodingOption = None,
    sheet: options.SheetOption = None,
    no_header: options.NoHeaderOption = False,
    unsigned: options.UnsignedOption = False,
    not_heard: options.MissingValueOption = None,
    unit: options.UnitOption = None,
    keep_far: options.AllowOutliersOption = False,
    room: options.DefaultLabelOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure how accurate a survey is. Files need no server."""
    if (survey_file is None) == (site is None):
        raise InvalidInput("give either a survey file or --site")
    if test and (site or holdout):
        raise InvalidInput("--test needs a survey file, and cannot be combined with --site or --holdout")
    if survey_file is None:
        report = request_site_json("GET", site, "/report", {"holdout": holdout})
    else:
        report = _evaluate_files(survey_file, test, holdout, options.build_read_options(context.params))
    (print_json if as_json else print_report)(report)
    if plot:
        save_plot(report, plot)


def _evaluate_files(
    survey_file: Path, test_file: Path | None, holdout: HoldoutOption, read_options: ReadOptions
) -> Mapping[str, Any]:
    from threadpoolctl import threadpool_limits

    from radiomap.positioning.compilation import watch_compilation
    from radiomap.positioning.evaluation.accuracy import evaluate_held_out, evaluate_test_set
    from radiomap.positioning.survey.collector import SurveyCollector

    # The matrices are small, so more BLAS threads only add synchronization overhead.
    threadpool_limits(1)
    with watch_compilation(cache(lambda: print_to_stderr("Compiling the estimator, once after an install."))):
        scans = _read_scan_file(survey_file, read_options)
        if test_file:
            return evaluate_test_set(scans, _read_scan_file(test_file, read_options))
        survey = SurveyCollector().add_scans(scans).build_survey()
        thread_count = min(os.process_cpu_count() or 1, MAX_THREAD_COUNT)
        return evaluate_held_out(survey, holdout, thread_count=thread_count)


def _read_scan_file(path: Path, read_options: ReadOptions) -> Iterator[SurveyScan]:
    """Yield the scans of `path`, and then print the read summary to standard error."""
    from radiomap.formats.survey_file import read_scans

    summary = ReadSummary()
    with path.open("rb") as file:
        try:
            yield from read_scans(file, read_options, summary)
        except RadiomapError as error:
            raise type(error)(f"{path.name}: {error}") from None
    print_to_stderr(f"{path.name}: " + "\n".join(format_read_summary(asdict(summary))))
