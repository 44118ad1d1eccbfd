"""Map health with injected faults, in real and simulated buildings: `python -m benchmarks.health DATA`."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from benchmarks.injected_faults import DATASETS, DetectionCounts, count_detections, measure_dataset
from benchmarks.outcomes import build_calibrated_estimator
from benchmarks.parallel import map_in_parallel
from radiomap.cli.output import print_table
from radiomap.domain.scans.signals import Signals
from radiomap.positioning.health.access_points import find_moving_access_points
from radiomap.positioning.health.drift import find_drift
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.positioning.health.mislabels import find_mislabels
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.simulation.building import DEVICE_PROFILES, SimulatedBuilding, SimulatedPosition

LIVE_SCAN_COUNT = 900


def _measure_simulated_mislabels(seed: int) -> dict[str, DetectionCounts]:
    """Give 20 scans another floor or an x offset of 20 m, and add 5 with a distant room's label."""
    building = SimulatedBuilding(seed)
    scans = building.simulate_survey()
    injected_rows = set(building.rng.choice(len(scans), 20, replace=False).tolist())
    for row in injected_rows:
        x, y, *_, floor, _ = scans[row].location
        assert x is not None and y is not None and floor is not None
        wrong_positions = (
            SimulatedPosition(x, y, int(floor) % building.floor_count),
            SimulatedPosition((x + 20) % building.width_m, y, int(floor) - 1),
        )
        scans[row] = scans[row]._replace(location=building.get_location(wrong_positions[row % 2]))
    for x in range(10, 15):
        injected_rows.add(len(scans))
        scans.append(
            scans[0]._replace(
                location=building.get_location(SimulatedPosition(x + 32, 3, 0)),
                signals=building.simulate_scan(SimulatedPosition(x, 3, 0)),
            )
        )
    detected_mislabels = find_mislabels(SurveyCollector().add_scans(scans).build_survey())
    return {
        "mislabelled scans": count_detections(
            [entry.row_id for entry in detected_mislabels], injected_rows, len(scans)
        )
    }


def _measure_simulated_hotspots(seed: int) -> dict[str, DetectionCounts]:
    """Add one hotspot that moves with the surveyor, and one at a different position on each floor."""
    building = SimulatedBuilding(seed)
    scans = building.simulate_survey()
    hotspot_positions = [building.sample_position(floor) for floor in range(building.floor_count)]
    hotspot_positions = [position._replace(x=8 + 20 * position.floor) for position in hotspot_positions]
    for row, scan in enumerate(scans):
        readings = dict(zip(*scan.signals[:2], strict=True))
        if scan.survey == scans[0].survey:
            readings["carried"] = round(building.rng.normal(-42, 4))
        x, y, *_, floor, _ = scan.location
        position = hotspot_positions[int(floor or 1) - 1]
        distance_m = abs(complex((x or 0) - position.x, (y or 0) - position.y))
        if distance_m < 15:
            readings["met"] = round(building.rng.normal(-42 - 1.8 * distance_m, 3))
        scans[row] = scan._replace(signals=Signals(list(readings), list(readings.values())))
    findings = find_moving_access_points(RadioMapModel(SurveyCollector().add_scans(scans).build_survey()))
    total_count = len(building.access_points) + 2
    return {
        "moving access points": count_detections(
            [entry["bssid"] for entry in findings], ["carried", "met"], total_count
        )
    }


def _measure_simulated_drift(seed: int) -> dict[str, DetectionCounts]:
    """Replace half of the top floor's access points, remove another one, and add transient hotspots."""
    building = SimulatedBuilding(seed)
    estimator, counter = build_calibrated_estimator(building.simulate_survey()), LiveScanCounter()
    renamed = {name: f"new-{name}" for name in building.access_points[-14::2]}
    removed_name, queries = building.access_points[3], []
    for index in range(LIVE_SCAN_COUNT):
        names, rssi, *_ = building.simulate_scan(
            building.sample_position(), DEVICE_PROFILES[index % len(DEVICE_PROFILES)]
        )
        is_present = [name != removed_name for name in names]
        detected_names = [renamed.get(name, name) for name in compress(names, is_present)]
        queries.append(
            Signals([*detected_names, f"passer-by-{index // 8}"], [*compress(rssi, is_present), -65.0])
        )
    earlier_queries = [
        building.simulate_scan(building.sample_position()) for _ in range(LIVE_SCAN_COUNT // 9)
    ]
    counter.count_scans(
        "phones", estimator, earlier_queries + queries, estimator.locate(earlier_queries + queries)
    )
    findings = find_drift(list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name, {})
    silent, new = (
        [entry["bssid"] for entry in findings[key]] for key in ("silent_access_points", "new_access_points")
    )
    floors = [entry["floor"] for entry in findings["floors_to_resurvey"]]
    return {
        "silent access points": count_detections(
            silent, [removed_name, *renamed], len(building.access_points)
        ),
        "new access points": count_detections(new, renamed.values(), len(renamed) + LIVE_SCAN_COUNT // 8),
        "floors to survey again": count_detections(floors, [str(building.floor_count)], building.floor_count),
    }


def _print_totals(title: str, runs: Sequence[dict[str, DetectionCounts]]) -> None:
    rows = []
    for fault in dict.fromkeys(fault for run in runs for fault in run):
        site_counts = [run[fault] for run in runs if fault in run]
        totals = DetectionCounts(*map(sum, zip(*site_counts, strict=True)))
        worst_rate = max(counts.false_alarm_count / counts.correct_count for counts in site_counts)
        detections, false_alarms = (f"{totals[index + 1]} of {totals[index]}" for index in (0, 2))
        rows.append((fault, detections, false_alarms, f"{worst_rate:.1%}"))
    print_table(title, ("fault", "found", "false alarms", "at the worst site"), rows)


def main(data_directory: Path, buildings: int = 5) -> None:
    threadpool_limits(1)
    runs = map_in_parallel(partial(measure_dataset, data_directory), DATASETS)
    for dataset, run in zip(DATASETS, runs, strict=True):
        _print_totals(dataset, [run])
    _print_totals("All public sets", runs)
    runs = [
        _measure_simulated_mislabels(seed)
        | _measure_simulated_hotspots(seed)
        | _measure_simulated_drift(seed)
        for seed in range(100, 100 + buildings)
    ]
    _print_totals(f"{buildings} simulated buildings", runs)


if __name__ == "__main__":
    typer.run(main)
