"""Accuracy with less survey: walks without waypoints, access point locations, and ranges.

python -m benchmarks.mapping DATA_DIRECTORY [walks] [harm] [locations] [ranges] [scale]
"""

import argparse
import gzip
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from benchmarks.datasets import load_dataset
from benchmarks.walks import ReplayWalk, add_heading_error, load_recorded_walks
from radiomap import RadioMap
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.sites.location import Location

Case = tuple[str, Callable[[], RadioMap], Sequence[SurveyScan]]


class CaseResult(NamedTuple):
    error_m: float
    table_row: str


def measure_case(
    name: str, build_map: Callable[[], RadioMap], test_scans: Sequence[SurveyScan]
) -> CaseResult:
    """The error counts rejected scans by their `best_effort` fix; the radii do not."""
    started_at = time.perf_counter()
    radio_map = build_map()
    build_s, queries = time.perf_counter() - started_at, [scan.signals for scan in test_scans]
    results = zip(
        radio_map.locate_many(queries), radio_map.locate_many(queries, best_effort=True), strict=True
    )
    rows = [
        (
            bool(default),
            np.hypot(fix.x - (scan.location.x or 0), fix.y - (scan.location.y or 0)),
            fix.floor == scan.location.floor,
            fix.accuracy_m,
            fix.accuracy95_m,
        )
        for scan, (default, forced) in zip(test_scans, results, strict=True)
        if (fix := default or forced) and fix.x is not None and fix.y is not None
    ]
    is_accepted, errors_m, is_floor_correct, radii_m, radii_95_m = map(np.array, zip(*rows, strict=True))
    statuses = Counter(status.reason or status.placement for status in radio_map.walk_statuses.values())
    return CaseResult(
        errors_m.mean(),
        f"| {name} | {errors_m.mean():.2f} | {is_floor_correct.mean():.1%} "
        f"| {1 - is_accepted.sum() / len(queries):.1%} | {np.median(radii_m):.1f} "
        f"| {(errors_m <= radii_m)[is_accepted].mean():.0%} "
        f"| {(errors_m <= radii_95_m)[is_accepted].mean():.0%} "
        f"| {build_s:.1f} | {', '.join(f'{count} {status}' for status, count in statuses.most_common())} |",
    )


def load_mall_walks(data_directory: Path) -> list[ReplayWalk]:
    survey = load_dataset(data_directory, "mall").survey
    return load_recorded_walks(survey, data_directory / "mall" / "walks.jsonl.gz")


def keep_positions(walks: Sequence[ReplayWalk]) -> list[SurveyScan]:
    return [entry.scan for walk in walks for entry in walk]


def remove_positions(walks: Sequence[ReplayWalk], suffix: str = "") -> list[SurveyScan]:
    """Return the scans of `walks` with steps, and with neither position nor floor."""
    return [
        entry.scan._replace(
            location=Location(), survey=f"{entry.scan.survey}{suffix}", steps=entry.steps if index else None
        )
        for walk in walks
        for index, entry in enumerate(walk)
    ]


def split_walks(
    walks: list[ReplayWalk], stride: int, offset: int = 0
) -> tuple[list[ReplayWalk], list[ReplayWalk]]:
    """Return every `stride`-th walk from `offset`, and the others."""
    return walks[offset::stride], [walk for index, walk in enumerate(walks) if index % stride != offset]


def make_case(
    name: str, scans: Sequence[SurveyScan], test_scans: Sequence[SurveyScan], **options: Any
) -> Case:
    return name, lambda: RadioMap(scans, **options), test_scans


def iter_walk_cases(data_directory: Path) -> Iterator[Case]:
    walks, test_scans = load_mall_walks(data_directory), load_dataset(data_directory, "mall").test
    for stride in 5, 10:
        measured, others = split_walks(walks, stride)
        yield make_case(f"mall, 1 walk in {stride} alone", keep_positions(measured), test_scans)
        yield make_case("and the others", keep_positions(measured) + remove_positions(others), test_scans)


def iter_harm_cases(data_directory: Path) -> Iterator[Case]:
    walks, test_scans = load_mall_walks(data_directory), load_dataset(data_directory, "mall").test
    others, measured = split_walks(walks, 5)
    yield make_case("mall, 4 walks in 5 alone", keep_positions(measured), test_scans)
    yield make_case("and the others", keep_positions(measured) + remove_positions(others), test_scans)
    measured, others = split_walks(walks, 5)
    bad, good = split_walks(others, 10)
    for name, angle_deg, std_deg in ("reversed", 180, 0), ("random", 0, 180):
        scans = keep_positions(measured) + remove_positions(good + add_heading_error(bad, angle_deg, std_deg))
        yield make_case(f"1 in 5; a tenth of the compasses {name}", scans, test_scans)
    scans = keep_positions(measured) + remove_positions(add_heading_error(others, 70))
    yield make_case("1 in 5; y axis 70° from north", scans, test_scans)


def iter_scale_cases(data_directory: Path) -> Iterator[Case]:
    """Copies of the mall as separate buildings, each with access points of its own."""
    measured, others = split_walks(load_mall_walks(data_directory), 5)
    scans = keep_positions(measured) + remove_positions(others)
    copies = [
        scan._replace(
            location=scan.location._replace(building=str(index)) if scan.location.is_known else scan.location,
            signals=scan.signals._replace(
                access_points=[f"{index}-{name}" for name in scan.signals.access_points]
            ),
            survey=f"{index}-{scan.survey}",
        )
        for index in range(1, 10)
        for scan in scans
    ]
    test_scans = load_dataset(data_directory, "mall").test
    yield make_case("mall, 1 in 5", scans, test_scans)
    yield make_case("ten such malls", scans + copies, test_scans)


def remove_ranges(scans: Sequence[SurveyScan], max_count: int = 0) -> list[SurveyScan]:
    """Keep the ranges of only the first `max_count` readings of each scan."""

    def limit_ranges(scan: SurveyScan) -> SurveyScan:
        ranges = [
            value if index < max_count else None for index, value in enumerate(scan.signals.distances_m or ())
        ]
        return scan._replace(signals=scan.signals._replace(distances_m=ranges if any(ranges) else None))

    return list(map(limit_ranges, scans))


def iter_location_cases(data_directory: Path) -> Iterator[Case]:
    for name in "cetc", "tetam", "office_rtt", "corridor_rtt":
        with gzip.open(data_directory / name / "access_points.jsonl.gz") as lines:
            options = {"access_point_locations": list(map(orjson.loads, lines))}
        survey, test_scans = load_dataset(data_directory, name)
        yield make_case(f"{name}, locations alone", [], test_scans, **options)
        if name.endswith("rtt"):
            yield make_case("without ranges", [], remove_ranges(test_scans), **options)
        else:
            middle_x = np.median([scan.location.x or 0 for scan in survey])
            half = [scan for scan in survey if (scan.location.x or 0) < middle_x]
            for part, scans in ("survey", survey), ("half the survey", half):
                yield make_case(f"{part} alone", scans, test_scans)
                yield make_case(f"{part} and locations", scans, test_scans, **options)


def iter_range_cases(data_directory: Path) -> Iterator[Case]:
    for name in "office_rtt", "corridor_rtt":
        survey, test_scans = load_dataset(data_directory, name)
        yield make_case(name, survey, test_scans)
        for count in 2, 1, 0:
            yield make_case(f"queries with {count} ranges", survey, remove_ranges(test_scans, count))
        locations = set(list(dict.fromkeys(scan.location for scan in survey))[::4])
        sparse = [scan for scan in survey if scan.location in locations][::10]
        yield make_case("a quarter of the points, 6 scans each", sparse, test_scans)
        yield make_case("the same without ranges", sparse, remove_ranges(test_scans))


CASE_GROUPS = {
    "walks": iter_walk_cases,
    "harm": iter_harm_cases,
    "locations": iter_location_cases,
    "ranges": iter_range_cases,
    "scale": iter_scale_cases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("groups", nargs="*", choices=CASE_GROUPS)
    arguments = parser.parse_args()
    print("| Case | Error, m | Floor | Rejected | Radius, m | In 68% | In 95% | Build, s | Walks |")
    print("|---" * 9 + "|")
    for group in arguments.groups or CASE_GROUPS:
        for case in CASE_GROUPS[group](arguments.data_directory):
            print(measure_case(*case).table_row, flush=True)


if __name__ == "__main__":
    main()
