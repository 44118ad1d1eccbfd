"""Recorded and simulated walks, and their replay through the tracker."""

import gzip
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from benchmarks.outcomes import BenchmarkEvaluation
from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.step import Step
from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.tracking.batch import TrackedObservation, locate_observations, locate_path
from radiomap.positioning.tracking.track import Track
from radiomap.simulation.building import DEVICE_PROFILES, SimulatedBuilding

SCAN_INTERVAL_S = 2.0


class ReplayEntry(NamedTuple):
    """A scan with its ground truth, and the steps before it. Unless `is_sent`, only the steps are sent."""

    scan: SurveyScan
    steps: Sequence[Step] | None = None
    is_sent: bool = True

    def to_observation(self, track: Track | None = None) -> TrackedObservation:
        return TrackedObservation(
            self.scan.measured_at or 0.0, self.scan.signals if self.is_sent else None, self.steps, track
        )


ReplayWalk = list[ReplayEntry]


def build_timed_walk(scans: Iterable[SurveyScan]) -> ReplayWalk:
    """Return `scans` as a walk without steps, with timestamps SCAN_INTERVAL_S apart."""
    return [
        ReplayEntry(scan._replace(measured_at=index * SCAN_INTERVAL_S)) for index, scan in enumerate(scans)
    ]


def group_consecutive_scans(
    scans: Iterable[SurveyScan], key: Callable[[SurveyScan], Hashable]
) -> list[list[SurveyScan]]:
    return [list(walk_scans) for _, walk_scans in groupby(scans, key)]


def load_recorded_walks(scans: Sequence[SurveyScan], walks_file: Path) -> list[ReplayWalk]:
    """Group `scans` by walk, and give each the steps in `walks_file` since the previous scan."""
    with gzip.open(walks_file) as lines:
        steps_by_walk = {
            walk["survey"]: [
                (datetime.fromisoformat(step["at"]).timestamp(), step["heading_deg"])
                for step in walk["steps"]
            ]
            for walk in map(orjson.loads, lines)
        }
    walks = []
    for walk_scans in group_consecutive_scans(scans, lambda scan: scan.survey):
        times = [scan.measured_at or 0.0 for scan in walk_scans]
        walks.append(
            [
                ReplayEntry(
                    scan,
                    [
                        Step(1000 * (end - timestamp), heading)
                        for timestamp, heading in steps_by_walk[scan.survey]
                        if start < timestamp <= end
                    ],
                )
                for scan, (start, end) in zip(
                    walk_scans, pairwise([times[0] - SCAN_INTERVAL_S, *times]), strict=True
                )
            ]
        )
    return walks


def simulate_walks(building: SimulatedBuilding, walk_count: int, scan_count: int) -> list[ReplayWalk]:
    return [
        [
            ReplayEntry(
                SurveyScan(
                    building.get_location(position),
                    building.simulate_scan(position, DEVICE_PROFILES[index % len(DEVICE_PROFILES)]),
                    measured_at=entry_index * SCAN_INTERVAL_S,
                ),
                building.simulate_steps(previous_position, position, SCAN_INTERVAL_S),
            )
            for entry_index, (previous_position, position) in enumerate(
                pairwise(
                    islice(
                        building.simulate_walk(index % building.floor_count, SCAN_INTERVAL_S), scan_count + 1
                    )
                )
            )
        ]
        for index in range(walk_count)
    ]


def simulate_stationary_devices(
    building: SimulatedBuilding, device_count: int, scan_count: int
) -> list[ReplayWalk]:
    positions = [building.sample_position() for _ in range(device_count)]
    return [
        build_timed_walk(
            SurveyScan(building.get_location(position), building.simulate_scan(position))
            for _ in range(scan_count)
        )
        for position in positions
    ]


def remove_steps(walks: Sequence[ReplayWalk]) -> list[ReplayWalk]:
    return [[ReplayEntry(entry.scan) for entry in walk] for walk in walks]


def throttle_scans(walks: Sequence[ReplayWalk], stride: int = 15) -> list[ReplayWalk]:
    """Send only one scan in `stride`, as a phone with scan throttling does. All steps are still sent."""
    return [
        [entry._replace(is_sent=index % stride == 0) for index, entry in enumerate(walk)] for walk in walks
    ]


def add_heading_error(walks: Sequence[ReplayWalk], degrees: float, std_deg: float = 0.0) -> list[ReplayWalk]:
    """Add Gaussian noise with mean `degrees` and standard deviation `std_deg` to each step's heading."""
    rng = np.random.default_rng(0)

    def rotate_step(step: Step) -> Step:
        return step._replace(heading_deg=step.heading_deg + rng.normal(degrees, std_deg))

    return [
        [entry._replace(steps=list(map(rotate_step, entry.steps or ()))) for entry in walk] for walk in walks
    ]


def flatten_scans(walks: Sequence[ReplayWalk]) -> list[SurveyScan]:
    return [entry.scan for walk in walks for entry in walk]


def replay_walks(
    estimator: Estimator, walks: Sequence[ReplayWalk], *, best_effort: bool = False
) -> list[list[LocateResult]]:
    """Return each walk's live tracking results. The walks advance in lockstep, with one track each."""
    tracks: list[Track | None] = [None] * len(walks)
    results: list[list[LocateResult]] = [[] for _ in walks]
    for entry_index in range(max(map(len, walks))):
        active_indices = [index for index, walk in enumerate(walks) if entry_index < len(walk)]
        observations = [walks[index][entry_index].to_observation(tracks[index]) for index in active_indices]
        batch, new_tracks = locate_observations(estimator, observations, LocateOptions(best_effort))
        for index, result, track in zip(active_indices, batch.answers, new_tracks, strict=True):
            results[index].append(result)
            tracks[index] = track or tracks[index]
    return results


def evaluate_live_tracking(
    estimator: Estimator, walks: Sequence[ReplayWalk], *, best_effort: bool = False
) -> BenchmarkEvaluation:
    return BenchmarkEvaluation.from_answers(
        flatten_scans(walks), list(_flatten_results(replay_walks(estimator, walks, best_effort=best_effort)))
    )


def evaluate_path_smoothing(
    estimator: Estimator, walks: Sequence[ReplayWalk], *, best_effort: bool = False
) -> BenchmarkEvaluation:
    paths = (
        locate_path(estimator, [entry.to_observation() for entry in walk], LocateOptions(best_effort))
        for walk in walks
    )
    return BenchmarkEvaluation.from_answers(flatten_scans(walks), list(_flatten_results(paths)))


def _flatten_results(result_lists: Iterable[list[LocateResult]]) -> Iterator[LocateResult]:
    return (result for results in result_lists for result in results)
