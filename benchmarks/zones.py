"""Accuracy of zone events on recorded walks and resting tags: `python -m benchmarks.zones DATA`."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, product, repeat
from pathlib import Path
from statistics import mean

import orjson
import shapely
import typer
from threadpoolctl import threadpool_limits

from benchmarks import walks
from benchmarks.datasets import load_dataset
from benchmarks.outcomes import build_calibrated_estimator
from benchmarks.walks import ReplayEntry, ReplayWalk
from radiomap.cli.output import print_table
from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.location import Location
from radiomap.domain.sites.site import Site
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.survey.readings import FRESH_WINDOW_MS
from radiomap.positioning.zones import ZoneIndex
from radiomap.services.devices.device_state import PresenceState, TrackedDevice
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch
from radiomap.services.devices.presence import PresenceStateMachine

CELL_SIZE_M = 25
MIN_VISIT_SCAN_COUNT = 5
TAG_CELL_SIZE_M, TAG_MARGIN_M = 40, 3
# Six readings every five minutes, for two hours.
TAG_READING_COUNT, TAG_INTERVAL_S, TAG_REPORT_COUNT = 6, 300, 24
_SITE = Site(0, "mall", "mall", None, 0, 0, 0, b"")


def _replay_presence(
    estimator: Estimator, walk: ReplayWalk, results: Sequence[LocateResult], *, is_tracked: bool
) -> Iterator[set[str]]:
    """Yield the names of the zones with an open visit after each position update."""
    state_machine = PresenceStateMachine(_SITE, 1)
    device = TrackedDevice("phone", "key", PresenceState())
    for entry, result in zip(walk, results, strict=True):
        observation = Observation(entry.scan.signals, entry.scan.measured_at, device="phone")
        update = PositionUpdate.from_observation(observation, result, estimator, is_tracked)
        state_machine.apply_batch({"phone": device}, UpdateBatch([update], 1e10, "key", estimator))
        yield {visit.area.name for visit in device.state.open_visits if visit.area.kind == "zone"}


def _replay_zone_presence(
    estimator: Estimator, zones: Sequence[Zone], recorded_walks: list[ReplayWalk], *, with_steps: bool
) -> list[list[set[str]]]:
    assert estimator.model is not None
    estimator = replace(estimator, zone_index=ZoneIndex(estimator.model, zones))
    if with_steps:
        results = walks.replay_walks(estimator, recorded_walks)
    else:
        results = [
            estimator.locate([entry.scan.signals for entry in walk]).answers for walk in recorded_walks
        ]
    return [
        list(_replay_presence(estimator, walk, walk_results, is_tracked=with_steps))
        for walk, walk_results in zip(recorded_walks, results, strict=True)
    ]


def _list_zone_entries(zone_sets: Sequence[set[str]]) -> list[str]:
    return [
        name
        for previous_zones, current_zones in zip([set(), *zone_sets], zone_sets, strict=False)
        for name in current_zones - previous_zones
    ]


def _get_cell_name(floor: str | None, x: float | None, y: float | None, size_m: int = CELL_SIZE_M) -> str:
    return f"{floor} {(x or 0) // size_m:.0f} {(y or 0) // size_m:.0f}"


def _evaluate_grid_visits(
    recorded_walks: list[ReplayWalk], zone_sets_by_walk: list[list[set[str]]]
) -> tuple[str, str]:
    """Format the rates of detected visits and of false entries.

    A visit is detected if its cell is reported during it. An entry is false if the walk never enters that
    cell.
    """
    visit_count = detected_count = entry_count = false_entry_count = 0
    for walk, zone_sets in zip(recorded_walks, zone_sets_by_walk, strict=True):
        cells = [
            _get_cell_name(entry.scan.location.floor, entry.scan.location.x, entry.scan.location.y)
            for entry in walk
        ]
        for cell, group in groupby(zip(cells, zone_sets, strict=True), key=lambda pair: pair[0]):
            if len(visit_zone_sets := [zones for _, zones in group]) >= MIN_VISIT_SCAN_COUNT:
                visit_count, detected_count = (
                    visit_count + 1,
                    detected_count + any(cell in zones for zones in visit_zone_sets),
                )
        entry_count += len(_list_zone_entries(zone_sets))
        false_entry_count += sum(name not in cells for name in _list_zone_entries(zone_sets))
    return (
        f"{detected_count} of {visit_count} ({detected_count / visit_count:.0%})",
        f"{false_entry_count} of {entry_count} ({false_entry_count / entry_count:.1%})",
    )


def _simulate_tag_scan(scan: SurveyScan, noise_db: float, generator: random.Random) -> Signals:
    """Return the strongest fresh readings of `scan` after adding Gaussian noise, as a tag would send them."""
    signals = scan.signals
    readings = [
        (round(rssi + generator.gauss(0, noise_db)), name)
        for name, rssi, age_ms in zip(
            signals.access_points, signals.rssi, signals.ages_ms or repeat(0), strict=False
        )
        if (age_ms or 0) <= FRESH_WINDOW_MS
    ]
    strongest = sorted(readings, reverse=True)[:TAG_READING_COUNT]
    return Signals([name for _, name in strongest], [float(rssi) for rssi, _ in strongest])


def _get_tag_zone(scan: SurveyScan) -> str | None:
    """Return the cell of the tags' grid that contains `scan`, or None if it is near the cell's edge."""
    location = scan.location
    offsets = [(coordinate or 0) % TAG_CELL_SIZE_M for coordinate in (location.x, location.y)]
    is_inside = all(TAG_MARGIN_M < offset < TAG_CELL_SIZE_M - TAG_MARGIN_M for offset in offsets)
    return _get_cell_name(location.floor, location.x, location.y, TAG_CELL_SIZE_M) if is_inside else None


def _measure_distance(first: SurveyScan, second: SurveyScan) -> float:
    if first.location.floor != second.location.floor:
        return math.inf
    return math.dist(*((scan.location.x or 0, scan.location.y or 0) for scan in (first, second)))


def _replay_tag(estimator: Estimator, scans: list[Signals]) -> list[set[str]]:
    """Return the zones of a tag after each of `scans`."""
    walk = [
        ReplayEntry(SurveyScan(Location(), signals, measured_at=1.8e9 + TAG_INTERVAL_S * index))
        for index, signals in enumerate(scans)
    ]
    return list(_replay_presence(estimator, walk, estimator.locate(scans).answers, is_tracked=False))


def _evaluate_tags(
    estimator: Estimator, test: Sequence[SurveyScan], radius_m: float, noise_db: float, seed: int = 0
) -> tuple[str, str, str, str]:
    """Format the rates of false exits, of time in the right zone, and of near and far moves that show.

    A tag lies at each test scan's position, and draws its reports from the test scans within `radius_m`.
    """
    generator = random.Random(seed)
    scans = [scan for scan in test if _get_tag_zone(scan)]

    def simulate_reports(origin: SurveyScan, count: int) -> list[Signals]:
        sources = [
            scan
            for scan in scans
            if _measure_distance(scan, origin) <= radius_m and _get_tag_zone(scan) == _get_tag_zone(origin)
        ]
        return [_simulate_tag_scan(scan, noise_db, generator) for scan in generator.choices(sources, k=count)]

    has_exit, is_in_zone, near_moves, far_moves = [], [], list[bool](), list[bool]()
    for scan in scans:
        zone, reports = _get_tag_zone(scan), simulate_reports(scan, TAG_REPORT_COUNT)
        zone_sets = _replay_tag(estimator, reports)
        has_exit.append(any(previous - current for previous, current in pairwise(zone_sets)))
        is_in_zone += [zone in zones for zones in zone_sets]
        elsewhere = [other for other in scans if _get_tag_zone(other) != zone]
        nearby = [other for other in elsewhere if _measure_distance(scan, other) < TAG_CELL_SIZE_M]
        for outcomes, destinations in ((near_moves, nearby), (far_moves, elsewhere)):
            if destinations:
                destination = generator.choice(destinations)
                zones = _replay_tag(estimator, reports[:6] + simulate_reports(destination, 2))[-1]
                outcomes.append(zones == {_get_tag_zone(destination)})
    false_exits, *others = (f"{mean(values):.1%}" for values in (has_exit, is_in_zone, near_moves, far_moves))
    return f"{false_exits} of {len(scans)}", others[0], others[1], others[2]


def _build_grid(survey: Sequence[SurveyScan], size_m: int) -> list[Zone]:
    corners = product({scan.location.floor for scan in survey}, range(0, 400, size_m), range(0, 400, size_m))
    return [
        Zone(_get_cell_name(floor, x, y, size_m), None, floor, shapely.box(x, y, x + size_m, y + size_m))
        for floor, x, y in corners
    ]


def main(data_directory: Path) -> None:
    threadpool_limits(1)
    survey, test = load_dataset(data_directory, "mall")
    estimator = build_calibrated_estimator(survey)
    recorded_walks = walks.load_recorded_walks(test, data_directory / "mall" / "walks.jsonl.gz")
    features = orjson.loads((data_directory / "mall" / "shops.geojson").read_bytes())["features"]
    shops = [
        Zone(
            f"shop {index}",
            None,
            feature["properties"]["floor"],
            shapely.from_geojson(orjson.dumps(feature["geometry"])),  # type: ignore[arg-type]
        )
        for index, feature in enumerate(features)
    ]
    grid = _build_grid(survey, CELL_SIZE_M)
    rows = []
    for name, with_steps in (("scans alone", False), ("a track with steps", True)):
        shop_entry_count = sum(
            len(_list_zone_entries(zone_sets))
            for zone_sets in _replay_zone_presence(estimator, shops, recorded_walks, with_steps=with_steps)
        )
        rows.append(
            (
                name,
                str(shop_entry_count),
                *_evaluate_grid_visits(
                    recorded_walks,
                    _replay_zone_presence(estimator, grid, recorded_walks, with_steps=with_steps),
                ),
            )
        )
    print_table(
        "The mall's corridor walks",
        ("the device sends", "shop entries", "stays found on the grid", "false entries"),
        rows,
    )
    assert estimator.model is not None
    estimator = replace(
        estimator, zone_index=ZoneIndex(estimator.model, _build_grid(survey, TAG_CELL_SIZE_M))
    )
    print_table(
        "Tags that lie still",
        ("reports drawn from", "false exits", "time in its zone", "near moves shown", "far moves shown"),
        [
            ("one scan, 3 dB noise", *_evaluate_tags(estimator, test, 0, 3)),
            ("scans within 2 m", *_evaluate_tags(estimator, test, 2, 0)),
            ("scans within 2 m, 3 dB noise", *_evaluate_tags(estimator, test, 2, 3)),
        ],
    )


if __name__ == "__main__":
    typer.run(main)
