"""The tracker, which combines single-scan results and steps into filtered or smoothed fixes.

Client-held tracks and whole paths (`batch.py`) and server tracks (`services/devices/presence.py`)
all use it. Positions are filtered by `kalman.py` and labels by `track.py`.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from radiomap.domain.fix import Fix, LocateResult, NoFix
from radiomap.domain.scans.step import Step, compute_step_offset, has_erratic_headings
from radiomap.domain.sites.location import Origin
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, TrackerParameters
from radiomap.positioning.survey.readings import FRESH_WINDOW_MS
from radiomap.positioning.tracking import kalman
from radiomap.positioning.tracking.kalman import ControlInput, Measurement
from radiomap.positioning.tracking.track import (
    MIN_UPDATE_INTERVAL_S,
    TRACK_TIMEOUT_S,
    Track,
    cap_confidences,
    is_same_floor,
    predict_labels,
    smooth_labels,
    start_track,
    update_labels,
)

# The validation gate around the predicted position: this many error radii, plus this speed times the
# elapsed time.
GATE_RADIUS_FACTOR, GATE_SPEED_M_PER_S = 3.0, 1.5
# A path has later scans to wait for, so it takes this many consecutive ones outside the gate for a jump.
PATH_JUMP_SCAN_COUNT = 3
# Steps imply a minimum elapsed time, whatever the timestamps say.
MAX_WALKING_SPEED_M_PER_S = 2.0
# The fresh window is this many milliseconds per second since the previous scan, and at least the minimum.
FRESH_WINDOW_MS_PER_S, MIN_FRESH_WINDOW_MS = 950, 1900
# A smoothed position with a larger RMS error is not constrained by any scan.
MAX_SMOOTHED_RMS_ERROR_M = math.sqrt(kalman.DIFFUSE_VARIANCE_M2) / 2

_NO_MEASUREMENT = Measurement(0j, math.nan)
_EMPTY_PACKED_STATE = np.zeros(kalman.PACKED_SHAPE, np.float32).tobytes()


class TrackerInput(NamedTuple):
    """One entry of a device, at `time` in epoch seconds by its clock.

    `result` is the estimator's result for the entry's scan alone: a `NoFix` if the scan was rejected or
    the entry has only steps. `steps` are those since the previous entry: empty if the device stood still,
    None if it does not count steps.
    """

    time: float
    result: LocateResult
    steps: Sequence[Step] | None = None


class OverruledFix(Fix):
    """A tracked fix whose scan matched another floor than the one that the tracker reports.

    The scan is no evidence about the rooms and zones of the reported floor.
    """


def compute_fresh_window_ms(elapsed_since_scan_s: float) -> float:
    """Return the maximum age of a fresh reading. Readings older than the previous scan were used with it."""
    return min(max(FRESH_WINDOW_MS_PER_S * elapsed_since_scan_s, MIN_FRESH_WINDOW_MS), FRESH_WINDOW_MS)


def _allows_dead_reckoning(no_fix: NoFix) -> bool:
    """Return whether a tracked fix may replace `no_fix`.

    A scan that matches no surveyed location contradicts the track. A missing or sparse scan does not.
    """
    return no_fix.reason in ("track_lost", "too_few_access_points")


@dataclass(slots=True)
class Tracker:
    """Filters and smooths the entries of devices in one site. It has no state and modifies no argument.

    `origin` relates meters to degrees and to compass headings. `estimator` supplies the reference points
    that determine the room and zones of a fix without a scan on its floor; without it, such a fix keeps
    the track's room and has no zones.
    """

    origin: Origin | None = None
    parameters: TrackerParameters = DEFAULT_PARAMETERS.tracker
    estimator: Estimator | None = None

    @classmethod
    def from_estimator(cls, estimator: Estimator) -> Tracker:
        return cls(estimator.origin, estimator.parameters.tracker, estimator)

    def predict(self, track: Track, time: float, steps: Sequence[Step]) -> tuple[Track, Fix]:
        """Advance the active `track` to `time` by dead reckoning. Return the new track and its fix."""
        new_track, fix = copy(track), predict_labels(track, time)
        new_track.time = time
        if not math.isnan(track.x):
            self._filter_position(new_track, track, None, steps)
            self._set_position(fix, new_track.x, new_track.y, new_track.radius_m)
        self._assign_labels_by_position(fix)
        cap_confidences(fix, new_track)
        new_track.room = fix.room
        return new_track, fix

    def update(self, track: Track | None, entry: TrackerInput) -> tuple[Track | None, LocateResult]:
        """Apply `entry` to `track`, which may be None or expired. Return the new track and the result.

        The new track is None if `entry` neither starts a track nor advances one.
        """
        time, result, steps = entry
        if track is not None and not track.is_active(time):
            track = None
        if result:
            if result.x is not None and result.accuracy_m is None:
                # The filter cannot weight a position without an error radius, such as classic kNN's.
                return None, result
            if track is None:
                return start_track(result, time), result
            return self._apply_scan(track, time, result, steps)
        if track is None or steps is None:
            return None, result
        track, fix = self.predict(track, time, steps)
        return track, _resolve_result(fix, result)

    def smooth(self, entries: Sequence[TrackerInput]) -> list[LocateResult]:
        """Return the result for each of `entries`, which are in time order, given all of them.

        An entry that is more than `TRACK_TIMEOUT_S` from every accepted scan keeps its own result.
        """
        results = [entry.result for entry in entries]
        for indices in _split_into_segments(entries):
            segment = [entries[index] for index in indices]
            fixes = smooth_labels(
                [entry.time for entry in segment], [entry.result or None for entry in segment]
            )
            rows = zip(indices, segment, fixes, strict=True)
            # Each building may have its own coordinate frame.
            for _, run in groupby(rows, key=lambda row: row[2].building):
                run_indices, run_entries, run_fixes = zip(*run, strict=True)
                self._smooth_positions(run_entries, run_fixes)
                for index, entry, fix in zip(run_indices, run_entries, run_fixes, strict=True):
                    results[index] = self._finish_smoothed_fix(fix, entry.result)
        return results

    def _apply_scan(
        self, track: Track, time: float, scan_fix: Fix, steps: Sequence[Step] | None
    ) -> tuple[Track, Fix]:
        new_track = copy(track)
        new_track.time = time
        fix = update_labels(new_track, scan_fix, time)
        # Each building may have its own coordinate frame, so an overruled building's position is unusable.
        is_same_frame = scan_fix.building == fix.building
        has_no_position = math.isnan(track.x) or fix.building != track.building
        is_in_room_without_coordinates = scan_fix.x is None and fix.room == scan_fix.room
        if is_same_frame and (has_no_position or is_in_room_without_coordinates):
            initial = start_track(scan_fix, time)
            new_track.x, new_track.y, new_track.packed_state = initial.x, initial.y, b""
            new_track.radius_m = new_track.scan_radius_m = initial.radius_m
        elif not math.isnan(track.x):
            self._filter_position(new_track, track, scan_fix if is_same_frame else None, steps)
            self._set_position(fix, new_track.x, new_track.y, new_track.radius_m)
        if not is_same_floor(fix, scan_fix):
            fix = self._overrule_scan(fix)
        cap_confidences(fix, new_track)
        return new_track, fix

    def _filter_position(
        self, new_track: Track, track: Track, scan_fix: Fix | None, steps: Sequence[Step] | None
    ) -> bool:
        """Run one filter cycle from `track`, and write the position into `new_track`.

        `new_track` already has its time and floor. Return whether the position was reset.
        """
        control = self._make_control_input(new_track.time - track.time, steps)
        measurement = _make_measurement(scan_fix, complex(track.x, track.y))
        if scan_fix and not math.isnan(measurement.radius_m):
            gate_m = (
                GATE_RADIUS_FACTOR * max(measurement.radius_m, track.radius_m)
                + GATE_SPEED_M_PER_S * control.elapsed_s
            )
            is_outside_gate = abs(measurement.position - control.step_displacement) > gate_m
            if is_outside_gate and not is_same_floor(new_track, scan_fix):
                # An overruled scan that is also far away is no evidence of a position or a jump.
                measurement = _NO_MEASUREMENT
            else:
                new_track.scan_radius_m = math.sqrt(track.scan_radius_m * measurement.radius_m)
                new_track.was_outside_gate = is_outside_gate
                # One scan outside the gate is an outlier. A second, or a change of floor, confirms a jump.
                if is_outside_gate and (track.was_outside_gate or new_track.floor != track.floor):
                    control, new_track.was_outside_gate = control._replace(resets_position=True), False
        packed_state = bytearray(track.packed_state or _EMPTY_PACKED_STATE)
        displacement, rms_error_m = kalman.advance_packed_state(
            np.ndarray(kalman.PACKED_SHAPE, np.float32, packed_state),
            track.radius_m,
            control,
            measurement,
            self.parameters,
        )
        new_track.x, new_track.y = track.x + displacement.real, track.y + displacement.imag
        new_track.packed_state = bytes(packed_state)
        new_track.radius_m = self._compute_radius(rms_error_m, new_track.scan_radius_m)
        return control.resets_position

    def _smooth_positions(self, entries: Sequence[TrackerInput], fixes: Sequence[Fix]) -> None:
        """Set the positions of `fixes`, which are in one building and already have their labels."""
        scan_fixes = [
            result if result and result.building == fixes[0].building and result.x is not None else None
            for _, result, _ in entries
        ]
        first_fix = next(filter(None, scan_fixes), None)
        if first_fix is None:
            return
        reference = complex(first_fix.x or 0, first_fix.y or 0)
        measurements = [_make_measurement(scan_fix, reference) for scan_fix in scan_fixes]
        controls = [
            self._make_control_input(entry.time - previous.time, entry.steps)
            for previous, entry in pairwise([entries[0], *entries])
        ]
        for index in self._find_jumps(entries, scan_fixes, fixes):
            controls[index] = controls[index]._replace(resets_position=True)
        scan_radii_m = np.array([measurement.radius_m for measurement in measurements])
        (measured_indices,) = np.isfinite(scan_radii_m).nonzero()
        scan_radii_m = np.interp(np.arange(len(entries)), measured_indices, scan_radii_m[measured_indices])
        estimates = kalman.smooth_positions(controls, measurements, self.parameters)
        for (_, result, _), fix, (offset, rms_error_m), scan_radius_m in zip(
            entries, fixes, estimates, scan_radii_m, strict=True
        ):
            is_room_only = isinstance(result, Fix) and result.x is None and is_same_floor(result, fix)
            if not is_room_only and rms_error_m < MAX_SMOOTHED_RMS_ERROR_M:
                position = reference + offset
                radius_m = self._compute_radius(rms_error_m, scan_radius_m)
                self._set_position(fix, position.real, position.imag, radius_m)

    def _find_jumps(
        self, entries: Sequence[TrackerInput], scan_fixes: Sequence[Fix | None], fixes: Sequence[Fix]
    ) -> Iterator[int]:
        """Yield the index of the first scan after each jump, given the floors of `fixes`."""
        track, outlier_indices = None, list[int]()
        for index, (entry, scan_fix, fix) in enumerate(zip(entries, scan_fixes, fixes, strict=True)):
            if scan_fix and not is_same_floor(scan_fix, fix):
                scan_fix = None
            if track is None:
                track = start_track(scan_fix, entry.time) if scan_fix else None
                continue
            previous, track = track, copy(track)
            previous.was_outside_gate = len(outlier_indices) + 1 >= PATH_JUMP_SCAN_COUNT
            track.time, track.floor = entry.time, fix.floor if scan_fix else previous.floor
            if self._filter_position(track, previous, scan_fix, entry.steps):
                yield outlier_indices[0] if track.floor == previous.floor else index
                outlier_indices = []
            elif scan_fix:
                outlier_indices = [*outlier_indices, index] if track.was_outside_gate else []

    def _finish_smoothed_fix(self, fix: Fix, scan_result: LocateResult) -> LocateResult:
        if not scan_result:
            room, max_confidence = fix.room, fix.room_confidence
            self._assign_labels_by_position(fix)
            if fix.room == room and fix.room_confidence and max_confidence:
                fix.room_confidence = min(fix.room_confidence, max_confidence)
        elif not is_same_floor(fix, scan_result):
            fix = self._overrule_scan(fix)
        return _resolve_result(fix, scan_result)

    def _overrule_scan(self, fix: Fix) -> OverruledFix:
        """Replace the zones of a scan on another floor by those around the tracked position.

        The room stays the track's, so that it changes only on evidence from its own floor.
        """
        fix = OverruledFix(*astuple(fix))
        self._assign_labels_by_position(fix, assigns_room=False)
        return fix

    def _assign_labels_by_position(self, fix: Fix, *, assigns_room: bool = True) -> None:
        """Set the zones and the room of `fix` from the reference points around its position."""
        fix.zones, estimator = (), self.estimator
        if estimator and estimator.access_point_locator and fix.source == "access_point_locations":
            estimator.access_point_locator.assign_zones(fix)
            return
        model = estimator.model if estimator else None
        if not estimator or not model or fix.x is None or fix.y is None or fix.accuracy_m is None:
            return
        nearby = model.spatial_index.find_nearby_points(fix.building, fix.floor, fix.x, fix.y, fix.accuracy_m)
        indices, weights = nearby.reference_point_indices, nearby.weights
        if not len(indices):
            return
        if assigns_room:
            probabilities = np.bincount(model.reference_points.label_indices[indices], weights)
            if room := model.labels[probabilities.argmax()].room:
                fix.room = room
                fix.room_confidence = min(float(probabilities.max()), fix.floor_confidence or 0.999)
        if estimator.zone_index:
            estimator.zone_index.assign_zone_probabilities([fix], indices[None], weights[None])

    def _make_control_input(self, elapsed_s: float, steps: Sequence[Step] | None) -> ControlInput:
        displacement, distance_m = 0j, 0.0
        for step in steps or ():
            displacement += compute_step_offset(step, self.origin.rotation_deg if self.origin else 0)
            distance_m += step.length_m
        elapsed_s = max(elapsed_s, MIN_UPDATE_INTERVAL_S, distance_m / MAX_WALKING_SPEED_M_PER_S)
        has_steps = steps is not None and not has_erratic_headings(steps)
        return ControlInput(elapsed_s, has_steps, displacement, distance_m, False)

    def _compute_radius(self, rms_error_m: float, scan_radius_m: float) -> float:
        """Return the 68% error radius: the scaled geometric mean of the filter's and the scans' errors.

        The filter's `rms_error_m` is too small after correlated scans, and too large after a gap.
        """
        return math.sqrt(rms_error_m * scan_radius_m) * self.parameters.radius_scale

    def _set_position(self, fix: Fix, x: float, y: float, radius_m: float) -> None:
        fix.set_position(x, y, self.origin)
        fix.accuracy_m = radius_m
        fix.accuracy95_m = radius_m * self.parameters.radius_95_scale / self.parameters.radius_scale


def _resolve_result(fix: Fix, scan_result: LocateResult) -> LocateResult:
    """Return the tracked `fix` with the metadata of `scan_result`, or the no-fix that it may not replace."""
    if not scan_result and not _allows_dead_reckoning(scan_result):
        return scan_result
    fix.revision, fix.explanation = scan_result.revision, scan_result.explanation
    return fix


def _make_measurement(scan_fix: Fix | None, reference: complex) -> Measurement:
    """Return the position of `scan_fix` relative to `reference`."""
    if scan_fix is None or scan_fix.x is None or scan_fix.y is None or scan_fix.accuracy_m is None:
        return _NO_MEASUREMENT
    return Measurement(complex(scan_fix.x, scan_fix.y) - reference, scan_fix.accuracy_m)


def _split_into_segments(entries: Sequence[TrackerInput]) -> list[list[int]]:
    """Return the indices of the entries within `TRACK_TIMEOUT_S` of a fix, split at longer gaps."""
    times = np.array([entry.time for entry in entries])
    fix_times = np.array([-np.inf, *(entry.time for entry in entries if entry.result), np.inf])
    next_fix_indices = np.searchsorted(fix_times, times)
    gaps_s = np.minimum(fix_times[next_fix_indices] - times, times - fix_times[next_fix_indices - 1])
    indices = np.flatnonzero(gaps_s <= TRACK_TIMEOUT_S)
    segments = np.split(indices, np.flatnonzero(np.diff(times[indices]) > TRACK_TIMEOUT_S) + 1)
    return [segment.tolist() for segment in segments if len(segment)]
