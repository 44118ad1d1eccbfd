"""Locates scans and passes them to the `Tracker`: one of each client-held track, or a whole path."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import Step
from radiomap.positioning.estimator import BatchResult, Estimator, LocateOptions
from radiomap.positioning.tracking.track import Track
from radiomap.positioning.tracking.tracker import Tracker, TrackerInput, compute_fresh_window_ms

EMPTY_SIGNALS = Signals((), ())


class TrackedObservation(NamedTuple):
    """A device's scan, steps or both at `time` (epoch seconds by its clock), and its previous track."""

    time: float
    signals: Signals | None
    steps: Sequence[Step] | None = None
    track: Track | None = None


def locate_scans(
    estimator: Estimator,
    observations: Sequence[TrackedObservation],
    options: LocateOptions,
    previous_scan_times: Sequence[float],
) -> BatchResult:
    """Return the untracked result of each observation. `previous_scan_times` is -inf for a first scan."""
    windows_ms = [
        compute_fresh_window_ms(observation.time - scan_time)
        for observation, scan_time in zip(observations, previous_scan_times, strict=True)
    ]
    scans = [observation.signals or EMPTY_SIGNALS for observation in observations]
    batch = estimator.locate(scans, options, windows_ms)
    if estimator.supports_tracking(options):
        for observation, result in zip(observations, batch.answers, strict=True):
            if observation.signals is None and not result:
                # The tracker replaces this result if it has a track to advance.
                result.reason = "track_lost"
    return batch


def locate_observations(
    estimator: Estimator, observations: Sequence[TrackedObservation], options: LocateOptions
) -> tuple[BatchResult, list[Track | None]]:
    """Return the tracked results of independent `observations`, and the new track of each.

    A track is None where the observation neither starts nor advances one, and always for classic kNN.
    """
    previous_scan_times = [
        track.last_scan_time if track and track.is_active(time) else -math.inf
        for time, _, _, track in observations
    ]
    batch = locate_scans(estimator, observations, options, previous_scan_times)
    tracks: list[Track | None] = [None] * len(observations)
    if estimator.supports_tracking(options):
        tracker, results = Tracker.from_estimator(estimator), batch.answers
        for index, (time, _, steps, track) in enumerate(observations):
            if track and not estimator.has_labels(track.building, track.floor, track.room):
                track = None
            tracks[index], results[index] = tracker.update(track, TrackerInput(time, results[index], steps))
    return batch, tracks


def locate_path(
    estimator: Estimator, observations: Sequence[TrackedObservation], options: LocateOptions
) -> list[LocateResult]:
    """Return the smoothed result for each of one device's `observations`, which may be in any order."""
    order = sorted(range(len(observations)), key=lambda index: observations[index].time)
    observations = [observations[index] for index in order]
    previous_scan_times, scan_time = [], -math.inf
    for observation in observations:
        previous_scan_times.append(scan_time)
        if observation.signals:
            scan_time = observation.time
    batch = locate_scans(estimator, observations, options, previous_scan_times)
    results = batch.answers
    if estimator.supports_tracking(options):
        entries = [
            TrackerInput(observation.time, result, observation.steps)
            for observation, result in zip(observations, results, strict=True)
        ]
        results = Tracker.from_estimator(estimator).smooth(entries)
    return [results[rank] for rank in np.argsort(order)]
