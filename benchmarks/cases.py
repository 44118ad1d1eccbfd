"""The cases of the accuracy benchmark: each data set as published, and degraded or reduced variants of it."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from benchmarks.datasets import load_dataset
from radiomap.domain.scans.access_point import BEACON_PREFIX
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.location import Location
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray
from radiomap.positioning.evaluation.holdout import mask_covered_scans
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.survey.readings import BEACON, UNKNOWN_ACCESS_POINT, WIFI_2_4_GHZ, Readings
from radiomap.positioning.survey.table import Survey

# Data sets from one building count as one site in leave-one-site-out fitting.
SAME_SITE = {"aged": "lib1", "tut4": "tut3"}
_FIRST_TEST_ROW = 10**9
BEACON_WINDOW_S = 2.0
SESSION_COUNT = 6


class BenchmarkCase(NamedTuple):
    """A survey and its queries. `test_scans` holds the ground truth, and `readings` what is sent.

    `kind` names the variant. `is_in_coverage` is False if the queries should be rejected.
    """

    dataset: str
    kind: str
    survey: Survey
    test_scans: Survey
    readings: Readings
    is_in_coverage: bool = True

    @property
    def site(self) -> str:
        return SAME_SITE.get(self.dataset, self.dataset)

    def subsample_scans(self, target_count: int) -> BenchmarkCase:
        """Return the case with about `target_count` evenly spaced test scans."""
        scan_indices = np.arange(0, len(self.test_scans), max(1, round(len(self.test_scans) / target_count)))
        return self._replace(
            test_scans=self.test_scans.select_scans(scan_indices),
            readings=self.readings.select_scans(scan_indices)[0],
        )


def list_dataset_names(data_directory: Path) -> list[str]:
    """List the data sets, except `*_rtt`, which repeat another set's scans with ranges added."""
    names = sorted(path.parent.name for path in data_directory.glob("*/test.jsonl.gz"))
    return [name for name in names if not name.endswith("_rtt")]


def _build_surveys(survey: list[SurveyScan], test: list[SurveyScan]) -> tuple[Survey, Survey]:
    """Build the survey and the test scans with shared access point and label indices."""
    collector = SurveyCollector().add_scans(survey)
    for row, scan in enumerate(test, _FIRST_TEST_ROW):
        collector.add_scan(scan, row)
    combined = collector.build_survey()
    return _filter_scans(combined, combined.row_ids < _FIRST_TEST_ROW), _filter_scans(
        combined, combined.row_ids >= _FIRST_TEST_ROW
    )


def _filter_scans(survey: Survey, scan_mask: BoolArray) -> Survey:
    return survey.select_scans(np.flatnonzero(scan_mask))


def _make_case(
    dataset: str, kind: str, survey: Survey, test_scans: Survey, *, is_in_coverage: bool = True
) -> BenchmarkCase:
    return BenchmarkCase(
        dataset, kind, survey, test_scans, test_scans.gather_readings(only_fresh=True), is_in_coverage
    )


def _filter_readings(case: BenchmarkCase, kind: str, entry_mask: BoolArray) -> BenchmarkCase:
    """Keep the readings in `entry_mask`, and drop the scans left empty, which a device would not send."""
    readings = case.readings.filter_entries(entry_mask)
    nonempty_indices = np.flatnonzero(np.diff(readings.row_offsets))
    return case._replace(
        kind=kind,
        test_scans=case.test_scans.select_scans(nonempty_indices),
        readings=readings.select_scans(nonempty_indices)[0],
    )


def _replace_rssi(case: BenchmarkCase, kind: str, rssi: FloatArray) -> BenchmarkCase:
    return case._replace(kind=kind, readings=case.readings._replace(rssi=rssi))


@cache
def build_cases(data_directory: Path, dataset: str) -> list[BenchmarkCase]:
    """Return every case of `dataset` that has at least 20 test scans."""
    full_case = _make_case(dataset, "full", *_build_surveys(*load_dataset(data_directory, dataset)))
    cases = [
        full_case,
        *_generate_truncated_cases(full_case),
        *_generate_signal_change_cases(full_case),
        *_generate_sparse_survey_cases(full_case),
        *_generate_unsurveyed_area_cases(full_case),
    ]
    cases += [
        *_generate_single_session_cases(full_case),
        *_generate_small_survey_cases(full_case),
        *_generate_unknown_access_point_cases(full_case),
        *_generate_mixed_survey_cases(full_case, data_directory),
    ]
    if (walks_file := data_directory / dataset / "walks.jsonl.gz").exists():
        beacon_case = _make_case(
            dataset,
            "both radios",
            *_build_surveys(
                *(_add_beacon_readings(scans, walks_file) for scans in load_dataset(data_directory, dataset))
            ),
        )
        cases += [
            beacon_case,
            _filter_readings(
                beacon_case,
                "beacons",
                beacon_case.survey.access_point_bands[beacon_case.readings.access_point_indices] == BEACON,
            ),
        ]
    return [case for case in cases if len(case.test_scans) >= 20]


def _generate_truncated_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield queries with only their strongest readings, only one band, or a constant RSSI."""
    readings = full_case.readings
    for count in (2, 3, 6):
        yield _filter_readings(full_case, f"top {count}", readings.mask_strongest(count))
    is_2_4_ghz = full_case.survey.access_point_bands[readings.access_point_indices] == WIFI_2_4_GHZ
    if is_2_4_ghz.any():
        yield _filter_readings(full_case, "one band", is_2_4_ghz)
    for kind, count in (("no strengths", 1000), ("two without strengths", 2)):
        truncated = _filter_readings(full_case, kind, readings.mask_strongest(count))
        yield _replace_rssi(truncated, kind, np.full(len(truncated.readings.rssi), -80.0))


def _generate_signal_change_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield queries with a device offset, and with access points removed or replaced."""
    readings = full_case.readings
    yield _replace_rssi(full_case, "10 dB weaker", readings.rssi - 10)
    yield _filter_readings(
        _replace_rssi(full_case, "", readings.rssi - 10), "weaker and deaf", readings.rssi - 10 >= -95
    )
    is_removed = (
        np.random.default_rng(0).random(len(full_case.survey.access_points))[readings.access_point_indices]
        < 0.3
    )
    if len(full_case.survey.access_points) >= 20:
        yield _filter_readings(full_case, "30% removed", ~is_removed)
        renamed = readings._replace(
            access_point_indices=np.where(
                is_removed, np.int32(UNKNOWN_ACCESS_POINT), readings.access_point_indices
            )
        )
        shift_db = np.random.default_rng(1).normal(0, 4, len(full_case.survey.access_points))[
            readings.access_point_indices
        ]
        yield _replace_rssi(
            full_case._replace(readings=renamed), "rebuilt", np.minimum(readings.rssi + shift_db, -1)
        )


def _generate_sparse_survey_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield surveys with fewer locations, scans or walks, each with the test scans that it covers."""
    dataset, survey, test_scans = full_case.dataset, full_case.survey, full_case.test_scans
    if not survey.has_coordinates.all():
        return
    location_indices = np.cumsum(survey.mask_location_starts()) - 1
    scan_masks = {
        "half the places": np.random.default_rng(0).random(location_indices[-1] + 1)[location_indices] < 0.5
    }
    if len(survey) > 3 * location_indices[-1]:
        scan_masks["one scan a place"] = survey.mask_location_starts()
    if len(walk_indices := np.unique(survey.walk_indices)) > 20:
        scan_masks = {
            f"one walk in {stride}": np.isin(survey.walk_indices, walk_indices[::stride])
            for stride in (2, 3, 5)
        }
    for kind, scan_mask in scan_masks.items():
        subset = _filter_scans(survey, scan_mask)
        yield _make_case(
            dataset, kind, subset, _filter_scans(test_scans, _mask_nearby_scans(subset, test_scans, 3.0))
        )


def _generate_single_session_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield a survey for each of the largest devices, walks and hours, with the test scans it covers."""
    survey, test_scans = full_case.survey, full_case.test_scans
    groups = {
        "one phone": survey.device_indices,
        "one walk": survey.walk_indices,
        "one hour": survey.timestamps // 3600,
    }
    for kind, scan_sessions in groups.items():
        session_ids, scan_counts = np.unique(scan_sessions, return_counts=True)
        for session_id in (
            session_ids[np.argsort(-scan_counts, kind="stable")[:SESSION_COUNT]]
            if len(session_ids) > 1
            else ()
        ):
            subset = _filter_scans(survey, scan_sessions == session_id)
            yield _make_case(
                full_case.dataset,
                kind,
                subset,
                _filter_scans(test_scans, _mask_nearby_scans(subset, test_scans, 3.0)),
            )


def _generate_small_survey_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield room-only surveys with the documented 8 scans per room, consecutive or evenly spaced."""
    survey = full_case.survey
    if survey.has_coordinates.any():
        return
    starts = survey.mask_location_starts()
    index_in_room = np.arange(len(survey)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    scan_counts = np.bincount(survey.label_indices)[survey.label_indices]
    selections = [index_in_room // 8 == run for run in (0, 3, 6)]
    selections += [(index_in_room + offset) * 8 % scan_counts < 8 for offset in (0, 3, 6)]
    for selection in selections:
        small = _make_case(
            full_case.dataset, "8 scans a room", _filter_scans(survey, selection), full_case.test_scans
        )
        yield small
        yield from (
            case._replace(kind="no room at 8 scans") for case in _generate_unsurveyed_area_cases(small)
        )


def _mask_nearby_scans(survey: Survey, test_scans: Survey, radius_m: float) -> BoolArray:
    x, y = np.append(survey.x, test_scans.x), np.append(survey.y, test_scans.y)
    joined = replace(
        survey, x=x, y=y, label_indices=np.append(survey.label_indices, test_scans.label_indices)
    )
    return mask_covered_scans(joined, np.arange(len(survey), len(joined)), np.arange(len(survey)), radius_m)


def _generate_unsurveyed_area_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield surveys without one building, floor, room or wing, each with the test scans from there."""
    survey, test_scans = full_case.survey, full_case.test_scans
    for kind in ("building", "floor", "room"):
        label_codes: IntArray = np.unique(
            [getattr(labels, kind) or "" for labels in survey.labels], return_inverse=True
        )[1]
        surveyed_labels = np.unique(label_codes[survey.label_indices])
        for code in surveyed_labels if 1 < len(surveyed_labels) <= 6 else ():
            remaining_survey = _filter_scans(survey, label_codes[survey.label_indices] != code)
            unsurveyed_scans = _filter_scans(test_scans, label_codes[test_scans.label_indices] == code)
            yield _make_case(
                full_case.dataset, f"no {kind}", remaining_survey, unsurveyed_scans, is_in_coverage=False
            )
    if survey.has_coordinates.all():
        for sign in (1, -1):
            boundary_x = np.quantile(sign * survey.x, 0.7)
            remaining_survey = _filter_scans(survey, sign * survey.x < boundary_x)
            unsurveyed_scans = _filter_scans(test_scans, sign * test_scans.x > boundary_x + 10)
            yield _make_case(
                full_case.dataset, "no wing", remaining_survey, unsurveyed_scans, is_in_coverage=False
            )


def _generate_unknown_access_point_cases(full_case: BenchmarkCase) -> Iterator[BenchmarkCase]:
    """Yield queries of twelve unknown access points, plus one or two of the scan's own at -88 dBm."""
    scan_count = len(full_case.test_scans)
    known_indices = full_case.readings.access_point_indices[
        full_case.readings.row_offsets[:-1, None]
        + np.minimum([0, 1], np.diff(full_case.readings.row_offsets)[:, None] - 1)
    ]
    known_indices[::2, 1] = UNKNOWN_ACCESS_POINT
    access_point_indices = np.column_stack(
        [known_indices, np.full((scan_count, 12), UNKNOWN_ACCESS_POINT)]
    ).astype(np.int32)
    rssi = np.tile([-88.0, -88.0, *range(-50, -86, -3)], scan_count).astype(np.float32)
    yield full_case._replace(
        kind="unknown access points",
        readings=Readings(np.arange(scan_count + 1) * 14, access_point_indices.ravel(), rssi),
        is_in_coverage=False,
    )


def _convert_to_room_only(scan: SurveyScan, *, with_floor: bool = True) -> SurveyScan:
    """Replace the coordinates by a room that is a square of 10 m."""
    original = scan.location
    room = f"{original.building} {original.floor} {(original.x or 0) // 10} {(original.y or 0) // 10}"
    location = Location(room=room, building=original.building, floor=original.floor)
    return scan._replace(location=location if with_floor else Location(room=room))


def _generate_mixed_survey_cases(full_case: BenchmarkCase, data_directory: Path) -> Iterator[BenchmarkCase]:
    """Yield surveys in which some scans have only a room.

    Added scans come from the test devices and, like FIND3's, have no floor.
    """
    if not full_case.survey.has_coordinates.all():
        return
    survey, test = load_dataset(data_directory, full_case.dataset)
    partly_converted = [
        scan if index % 10 else _convert_to_room_only(scan) for index, scan in enumerate(survey)
    ]
    yield _make_case(full_case.dataset, "rooms in a tenth", *_build_surveys(partly_converted, test))
    added_scans = [_convert_to_room_only(scan, with_floor=False) for scan in test[::2]]
    yield _make_case(full_case.dataset, "rooms added", *_build_surveys(survey + added_scans, test[1::2]))
    for sign in (1, -1):
        boundary_x = np.quantile(sign * full_case.survey.x, 0.7)
        wing_converted = [
            scan if sign * (scan.location.x or 0) < boundary_x else _convert_to_room_only(scan)
            for scan in survey
        ]
        variants = {"rooms": (wing_converted, test)} | (
            {"rooms added and": (wing_converted + added_scans, test[1::2])} if sign > 0 else {}
        )
        for kind, split in variants.items():
            mixed_survey, test_scans = _build_surveys(*split)
            yield _make_case(
                full_case.dataset,
                f"{kind} in a wing",
                mixed_survey,
                _filter_scans(test_scans, sign * test_scans.x > boundary_x + 10),
            )
            yield _make_case(
                full_case.dataset,
                f"{kind} in another wing",
                mixed_survey,
                _filter_scans(test_scans, sign * test_scans.x < boundary_x - 3),
            )


def _add_beacon_readings(scans: list[SurveyScan], walks_file: Path) -> list[SurveyScan]:
    """Add to each scan the mean RSSI of each beacon detected in the preceding BEACON_WINDOW_S."""
    with gzip.open(walks_file) as lines:
        sightings = {
            walk["survey"]: [
                (datetime.fromisoformat(item["at"]).timestamp(), item["mac"], item["rssi"])
                for item in walk["beacons"]
            ]
            for walk in map(orjson.loads, lines)
        }
    merged_scans = []
    for scan in scans:
        beacon_rssi = defaultdict(list)
        for timestamp, mac, rssi in sightings[scan.survey]:
            if 0 <= (scan.measured_at or 0) - timestamp < BEACON_WINDOW_S:
                beacon_rssi[BEACON_PREFIX + mac].append(rssi)
        names, rssi_values, ages, frequencies = scan.signals[:4]
        means, padding = [sum(item) / len(item) for item in beacon_rssi.values()], [None] * len(beacon_rssi)
        signals = Signals(
            [*names, *beacon_rssi],
            [*rssi_values, *means],
            ages and [*ages, *padding],
            frequencies and [*frequencies, *padding],
        )
        merged_scans.append(scan._replace(signals=signals))
    return merged_scans
