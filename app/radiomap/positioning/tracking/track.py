"""The state of a track, and the filter and smoother for its discrete labels (building, floor and room)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from radiomap.domain.fix import Fix, FixSource

# Increment when a field of `Track` changes its meaning: tracks of any other version then restart.
TRACK_STATE_VERSION = 1
# Longer than the scan interval of a throttled Android phone.
TRACK_TIMEOUT_S = 150.0
# Lower bound on the time between updates: no radio scans faster, whatever the timestamps say.
MIN_UPDATE_INTERVAL_S = 0.5

# The belief in a label is capped log-odds. Each scan changes it by at least the minimum step, so three
# consecutive contradicting scans always replace the label.
MAX_FLOOR_LOG_ODDS, MIN_FLOOR_LOG_ODDS_STEP = 5.0, 1.7
MAX_ROOM_LOG_ODDS, MIN_ROOM_LOG_ODDS_STEP = 3.4, 1.2
LOG_ODDS_TIME_CONSTANT_S = 60.0
# Keeps the log-odds of a confidence of 1 finite.
MIN_ERROR_PROBABILITY = 1e-3


class Track(Struct, array_like=True, gc=False):
    """The tracker's state for one device.

    It is serialized by position, in track tokens and in `devices.state`, so new fields go last and need a
    default. Times are epoch seconds by the device's clock. `x`, `y` and the radii are in meters, and NaN
    for a track without coordinates.
    """

    time: float
    last_scan_time: float
    building: str | None
    floor: str | None
    room: str | None
    floor_log_odds: float
    room_log_odds: float
    x: float
    y: float
    # The 68% error radius of (x, y).
    radius_m: float
    # Running geometric mean of the single-scan error radii.
    scan_radius_m: float
    was_outside_gate: bool = False
    # The Kalman filter's state (see `kalman.PACKED_SHAPE`). Empty until the second update.
    packed_state: bytes = b""
    # Confidences of the last scan that agreed with the tracked floor and room. They cap the reported
    # confidences, because repeated scans from an unsurveyed location repeat the same error.
    floor_confidence: float = 1.0
    room_confidence: float = 1.0
    # The default is the version of state that was serialized without this field.
    version: int = 1
    # The source of the last scan on the tracked floor.
    source: FixSource = "survey"

    def is_active(self, time: float) -> bool:
        """Return whether an update at `time` can continue this track."""
        return (
            self.time - MIN_UPDATE_INTERVAL_S <= time <= self.last_scan_time + TRACK_TIMEOUT_S
            and self.version == TRACK_STATE_VERSION
        )


def start_track(fix: Fix, time: float) -> Track:
    """Return a track initialized from the single-scan `fix` at `time`."""
    floor_log_odds = min(_convert_to_log_odds(fix.floor_confidence), MAX_FLOOR_LOG_ODDS)
    room_log_odds = min(_convert_to_log_odds(fix.room_confidence), MAX_ROOM_LOG_ODDS)
    if fix.x is None or fix.y is None or fix.accuracy_m is None:
        x = y = radius_m = math.nan
    else:
        x, y, radius_m = fix.x, fix.y, fix.accuracy_m
    labels = fix.building, fix.floor, fix.room
    track = Track(time, time, *labels, floor_log_odds, room_log_odds, x, y, radius_m, radius_m)
    track.version = TRACK_STATE_VERSION
    _record_confidences(track, fix)
    return track


def is_same_floor(first: Fix | Track, second: Fix | Track) -> bool:
    return first.floor == second.floor and first.building == second.building


def cap_confidences(fix: Fix, track: Track) -> None:
    """Limit the confidences of `fix`, in place, to those of the last scan that agreed with `track`."""
    if fix.floor_confidence is not None:
        fix.floor_confidence = min(fix.floor_confidence, track.floor_confidence)
    if fix.room_confidence is not None:
        fix.room_confidence = min(fix.room_confidence, track.room_confidence, track.floor_confidence)


def predict_labels(track: Track, time: float) -> Fix:
    """Return a fix without coordinates that has the labels of `track`, with confidences decayed to `time`."""
    decay = _compute_decay(time - track.last_scan_time)
    fix = Fix(floor=track.floor, building=track.building, room=track.room, source=track.source)
    if track.floor is not None:
        fix.floor_confidence = _compute_sigmoid(track.floor_log_odds * decay)
    if track.room is not None:
        fix.room_confidence = _compute_sigmoid(min(track.room_log_odds, track.floor_log_odds) * decay)
    return fix


def update_labels(track: Track, scan_fix: Fix, time: float) -> Fix:
    """Update the labels of `track` and their log-odds in place. Return `scan_fix` with those labels."""
    fix = copy(scan_fix)
    decay = _compute_decay(max(time - track.last_scan_time, MIN_UPDATE_INTERVAL_S))
    floor_agrees = is_same_floor(track, scan_fix)
    room_agrees = floor_agrees and track.room == scan_fix.room
    floor_step = max(_convert_to_log_odds(scan_fix.floor_confidence), MIN_FLOOR_LOG_ODDS_STEP)
    room_step = max(_convert_to_log_odds(scan_fix.room_confidence), MIN_ROOM_LOG_ODDS_STEP)
    floor_log_odds = min(
        track.floor_log_odds * decay + (floor_step if floor_agrees else -floor_step), MAX_FLOOR_LOG_ODDS
    )
    room_log_odds = min(
        track.room_log_odds * decay + (room_step if room_agrees else -room_step), MAX_ROOM_LOG_ODDS
    )
    if floor_log_odds < 0:
        # The scan's floor wins, and its room with it.
        new_track = start_track(scan_fix, time)
        floor_log_odds, room_log_odds = new_track.floor_log_odds, new_track.room_log_odds
    elif not floor_agrees or (not room_agrees and room_log_odds >= 0):
        # The track overrules the scan's floor or room.
        room_log_odds = max(room_log_odds, 0.0)
        fix.building, fix.floor, fix.room = track.building, track.floor, track.room
        if not floor_agrees:
            fix.floor_confidence = None if fix.floor is None else _compute_sigmoid(floor_log_odds)
        fix.room_confidence = (
            None if fix.room is None else min(_compute_sigmoid(room_log_odds), fix.floor_confidence or 1)
        )
    track.building, track.floor, track.room, track.last_scan_time = fix.building, fix.floor, fix.room, time
    # Negative log-odds for the previous room are positive log-odds for the room that replaced it.
    track.floor_log_odds, track.room_log_odds = floor_log_odds, abs(room_log_odds)
    _record_confidences(track, scan_fix)
    return fix


def _record_confidences(track: Track, scan_fix: Fix) -> None:
    if is_same_floor(track, scan_fix):
        track.floor_confidence, track.source = scan_fix.floor_confidence or 1.0, scan_fix.source
        if track.room == scan_fix.room:
            track.room_confidence = scan_fix.room_confidence or 1.0


_Label = tuple[str | None, ...]


class _LabelVote(NamedTuple):
    """One scan's evidence for a label. An empty `label` is no evidence."""

    time: float
    label: _Label = ()
    confidence: float | None = None


def smooth_labels(times: Sequence[float], scan_fixes: Sequence[Fix | None]) -> Iterator[Fix]:
    """Yield a fix with the most likely labels at each of `times`, given all `scan_fixes`.

    Floors are decoded first, then the rooms within each run on one floor. At least one of `scan_fixes` must
    not be None. A fix has coordinates and zones only if its scan is on the decoded floor.
    """
    votes = [
        _LabelVote(time, (fix.building, fix.floor), fix.floor_confidence) if fix else _LabelVote(time)
        for time, fix in zip(times, scan_fixes, strict=True)
    ]
    floors = _decode_viterbi_path(votes, MAX_FLOOR_LOG_ODDS, MIN_FLOOR_LOG_ODDS_STEP)
    for floor, run in groupby(range(len(times)), key=floors.__getitem__):
        indices = list(run)
        yield from _smooth_rooms(
            [times[index] for index in indices],
            [scan_fixes[index] if votes[index].label == floor else None for index in indices],
        )


def _smooth_rooms(times: Sequence[float], scan_fixes: Sequence[Fix | None]) -> Iterator[Fix]:
    """Yield the fixes of one run on one floor. `scan_fixes` is None where no scan is on that floor."""
    votes = [
        _LabelVote(time, (fix.room,), fix.room_confidence) if fix else _LabelVote(time)
        for time, fix in zip(times, scan_fixes, strict=True)
    ]
    rooms = _decode_viterbi_path(votes, MAX_ROOM_LOG_ODDS, MIN_ROOM_LOG_ODDS_STEP)
    # An inferred label gets the confidence of one minimum step, capped by the best scan with that label.
    best_fix = max(filter(None, scan_fixes), key=lambda fix: fix.floor_confidence or 0)
    inferred_fix = Fix(floor=best_fix.floor, building=best_fix.building, source=best_fix.source)
    if best_fix.floor is not None:
        inferred_fix.floor_confidence = min(
            _compute_sigmoid(MIN_FLOOR_LOG_ODDS_STEP), best_fix.floor_confidence or 1
        )
    max_confidences: defaultdict[str | None, float] = defaultdict(float)
    for fix in filter(None, scan_fixes):
        max_confidences[fix.room] = max(max_confidences[fix.room], fix.room_confidence or 1)
    for scan_fix, (room,) in zip(scan_fixes, rooms, strict=True):
        fix = copy(scan_fix or inferred_fix)
        if fix.room != room:
            confidence = min(_compute_sigmoid(MIN_ROOM_LOG_ODDS_STEP), max_confidences[room])
            fix.room, fix.room_confidence = room, confidence if room else None
        yield fix


def _decode_viterbi_path(
    votes: Sequence[_LabelVote], transition_cost: float, min_step: float
) -> list[_Label]:
    """Return the highest-scoring label for each vote, by the Viterbi algorithm.

    A vote adds its log-odds, at least `min_step`, to its label. A change of label costs `transition_cost`,
    decayed by the time since the previous vote.
    """
    scores: dict[_Label, float] = {}
    # For each vote: the best label before it, and the label whose best path makes a transition here, if any.
    backpointers: list[tuple[_Label, _Label]] = []
    last_vote_time = votes[0].time
    for time, label, confidence in votes:
        best_label = max(scores, key=scores.__getitem__, default=())
        entered_label: _Label = ()
        if label:
            cost = transition_cost * _compute_decay(time - last_vote_time)
            transition_score = scores[best_label] - cost if scores else 0.0
            if transition_score > scores.get(label, -math.inf):
                scores[label], entered_label = transition_score, label
            scores[label] += max(_convert_to_log_odds(confidence), min_step)
            min_score = max(scores.values()) - transition_cost
            scores = {candidate: score for candidate, score in scores.items() if score >= min_score}
            last_vote_time = time
        backpointers.append((best_label, entered_label))
    path, label = [], max(scores, key=scores.__getitem__)
    for best_label, entered_label in reversed(backpointers):
        path.append(label)
        if entered_label == label and best_label:
            label = best_label
    return path[::-1]


def _convert_to_log_odds(confidence: float | None) -> float:
    """Return the logit of `confidence`, or 0 if it is at most 0.5 or None (the survey lacks the label)."""
    if confidence and confidence > 0.5:
        return math.log(confidence / max(1 - confidence, MIN_ERROR_PROBABILITY))
    return 0.0


def _compute_sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _compute_decay(elapsed_s: float) -> float:
    return math.exp(-elapsed_s / LOG_ODDS_TIME_CONSTANT_S)
