"""Map health on public data sets with injected faults."""

from collections.abc import Callable, Collection, Hashable, Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import load_dataset
from benchmarks.outcomes import build_calibrated_estimator
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.health.access_points import find_moving_access_points
from radiomap.positioning.health.drift import Drift, find_drift, find_relocated_access_points
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.positioning.health.mislabels import find_mislabels
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector

# The sets with several floors or long distances. In the others, no label can be that far off.
DATASETS = ("cetc", "dsi1", "mall", "tut1", "tut3", "tut4", "tut5", "tut6", "uji1")
MAX_MISLABELED_COUNT, MAX_MISLABELED_FRACTION = 80, 0.03
MIN_DISPLACEMENT_M = 30.0
FAULTY_ACCESS_POINT_COUNT = 5
# A faulty access point is chosen from those with this many strong test readings, so that the fault matters.
MIN_STRONG_READING_COUNT, MIN_STRONG_RSSI_DBM = 25, -65.0


class DetectionCounts(NamedTuple):
    """`found_count` of `injected_count` faults were flagged, and `false_alarm_count` of `correct_count`
    others.
    """

    injected_count: int
    found_count: int
    correct_count: int
    false_alarm_count: int


def count_detections(
    flagged: Collection[Hashable], injected: Collection[Hashable], total_count: int
) -> DetectionCounts:
    """Compare the `flagged` items with the `injected` faults, among `total_count` items."""
    found_count = len(set(flagged) & set(injected))
    return DetectionCounts(
        len(injected), found_count, total_count - len(injected), len(set(flagged)) - found_count
    )


def _inject_mislabels(scans: list[SurveyScan]) -> Iterator[tuple[str, dict[int, SurveyScan]]]:
    """Yield each kind of fault, with the changed scans by row."""
    rng = np.random.default_rng(0)
    count = min(MAX_MISLABELED_COUNT, int(MAX_MISLABELED_FRACTION * len(scans)))
    floors = sorted({scan.location.floor or "" for scan in scans})
    positions = np.array([scan.location[:2] for scan in scans], float)
    floor_ids = np.unique(
        [f"{scan.location.building} {scan.location.floor}" for scan in scans], return_inverse=True
    )[1]

    def change_floor(row: int) -> SurveyScan:
        location = scans[row].location
        index = floors.index(location.floor or "")
        floor = floors[index - 2 if index >= 2 else min(index + 2, len(floors) - 1)]
        return scans[row]._replace(location=location._replace(floor=floor))

    def displace_scan(row: int) -> SurveyScan:
        is_far = np.linalg.norm(positions - positions[row], axis=1) >= MIN_DISPLACEMENT_M
        candidates = np.flatnonzero(is_far & (floor_ids == floor_ids[row]))
        return scans[row]._replace(
            location=scans[rng.choice(candidates) if len(candidates) else row].location
        )

    scattered_rows = rng.choice(len(scans), count, replace=False).tolist()
    first_row = int(rng.integers(len(scans) - count))
    if len(floors) > 2:
        yield "scattered scans, two floors off", {row: change_floor(row) for row in scattered_rows}
        yield (
            "consecutive scans, two floors off",
            {row: change_floor(row) for row in range(first_row, first_row + count)},
        )
        distances_m = np.linalg.norm(positions - positions[first_row], axis=1) + 1e6 * (
            floor_ids != floor_ids[first_row]
        )
        yield (
            "one area, two floors off",
            {row: change_floor(row) for row in np.argsort(distances_m)[:count].tolist()},
        )
        half_area_rows = rng.choice(np.argsort(distances_m)[: 2 * count], count, replace=False).tolist()
        yield "half of an area, two floors off", {row: change_floor(row) for row in half_area_rows}
    yield "scattered scans, 30 m or more off", {row: displace_scan(row) for row in scattered_rows}


def _measure_mislabels(scans: list[SurveyScan]) -> Iterator[tuple[str, DetectionCounts]]:
    for fault, changed in _inject_mislabels(scans):
        survey = (
            SurveyCollector()
            .add_scans(changed.get(row, scan) for row, scan in enumerate(scans))
            .build_survey()
        )
        duplicate_rows = set(survey.row_ids[survey.is_duplicate].tolist())
        injected = [row for row, scan in changed.items() if scan != scans[row] and row not in duplicate_rows]
        yield (
            fault,
            count_detections([entry.row_id for entry in find_mislabels(survey)], injected, len(scans)),
        )


def _rename_access_points(signals: Signals, get_name: Callable[[str], str | None]) -> Signals:
    """Drop the readings for which `get_name` returns None."""
    names = list(map(get_name, signals.access_points))
    ages_ms = signals.ages_ms and list(compress(signals.ages_ms, names))
    return Signals(list(filter(None, names)), list(compress(signals.rssi, names)), ages_ms)


def _keep_strongest_readings(signals: Signals, count: int) -> Signals:
    strongest = sorted(zip(signals.rssi, signals.access_points, strict=True), reverse=True)[:count]
    return Signals([name for _, name in strongest], [rssi for rssi, _ in strongest])


def _choose_access_points(survey: list[SurveyScan], test: list[SurveyScan]) -> dict[str, str]:
    """Map each faulty access point to another one, far away, to whose position it can move."""
    strong_scans: dict[str, list[SurveyScan]] = {}
    for scan in survey:
        for name in compress(
            scan.signals.access_points, np.greater_equal(scan.signals.rssi, MIN_STRONG_RSSI_DBM)
        ):
            strong_scans.setdefault(name, []).append(scan)
    names, counts = np.unique(
        [
            name
            for scan in test
            for name, rssi in zip(*scan.signals[:2], strict=True)
            if rssi >= MIN_STRONG_RSSI_DBM
        ],
        return_counts=True,
    )
    candidates = [name for name in names[counts >= MIN_STRONG_READING_COUNT].tolist() if name in strong_scans]
    np.random.default_rng(0).shuffle(candidates)
    centers = {
        name: np.median([scan.location[:2] for scan in strong_scans[name]], axis=0) for name in candidates
    }
    targets: dict[str, str] = {}
    while candidates and len(targets) < FAULTY_ACCESS_POINT_COUNT:
        name = candidates.pop()
        distant_names = [
            other
            for other in candidates
            if np.linalg.norm(centers[other] - centers[name]) >= MIN_DISPLACEMENT_M
        ]
        if distant_names:
            targets[name] = distant_names[0]
            candidates.remove(distant_names[0])
    return targets


def _measure_access_points(
    survey: list[SurveyScan], test: list[SurveyScan]
) -> Iterator[tuple[str, DetectionCounts]]:
    """A moved access point takes over the readings of its target, which the survey therefore lacks."""
    targets = _choose_access_points(survey, test)
    moves: dict[str, str | None] = dict.fromkeys(targets) | {target: name for name, target in targets.items()}

    def move_access_points(scan: SurveyScan) -> SurveyScan:
        return scan._replace(signals=_rename_access_points(scan.signals, lambda name: moves.get(name, name)))

    def remove_access_points(scan: SurveyScan, names: Collection[str]) -> SurveyScan:
        return scan._replace(
            signals=_rename_access_points(scan.signals, lambda name: None if name in names else name)
        )

    baseline_scans = [remove_access_points(scan, set(targets.values())) for scan in survey]
    estimator = build_calibrated_estimator(baseline_scans)
    total_count = len(estimator.survey.access_points)

    def count_live_scans(estimator: Estimator, scans: list[Signals]) -> tuple[Drift, list[str]]:
        counter = LiveScanCounter()
        counter.count_scans("app", estimator, scans, estimator.locate(scans))
        counts, surveyed = list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name
        return find_drift(counts, surveyed, {}), list(find_relocated_access_points(counts, surveyed))

    half_moved_scans = (
        move_access_points(scan) if row % 2 else baseline_scans[row] for row, scan in enumerate(survey)
    )
    moving = find_moving_access_points(
        RadioMapModel(SurveyCollector().add_scans(half_moved_scans).build_survey())
    )
    yield (
        "moved during the survey",
        count_detections([entry["bssid"] for entry in moving], targets, total_count),
    )
    relocated = count_live_scans(estimator, [move_access_points(scan).signals for scan in test])[1]
    yield "moved after the survey", count_detections(relocated, targets, total_count)
    remaining = [remove_access_points(scan, targets).signals for scan in test]
    for fault, scans in (
        ("silent", remaining),
        ("silent, top-6 scans", [_keep_strongest_readings(entry, 6) for entry in remaining]),
    ):
        silent = [entry["bssid"] for entry in count_live_scans(estimator, scans)[0]["silent_access_points"]]
        yield fault, count_detections(silent, targets, total_count)
    # Worst case for false alarms: truncated scans on a sparse survey, repeated as a stationary tag repeats
    # them.
    silent = [
        entry["bssid"]
        for entry in count_live_scans(
            build_calibrated_estimator(survey[::3]),
            [_keep_strongest_readings(scan.signals, 6) for scan in test] * 4,
        )[0]["silent_access_points"]
    ]
    yield "none, top-6 scans, a third of the survey", count_detections(silent, (), total_count)


def measure_dataset(data_directory: Path, dataset: str) -> dict[str, DetectionCounts]:
    """Inject each kind of fault into `dataset`, and return the detection counts by fault."""
    survey, test = load_dataset(data_directory, dataset)
    return dict([*_measure_mislabels(survey), *_measure_access_points(survey, test)])
