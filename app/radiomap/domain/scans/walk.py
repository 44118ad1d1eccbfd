"""Survey walks: scans taken in motion, and located by interpolation between timed waypoints.

Where steps were counted, the interpolation follows the dead-reckoned path, corrected to end at the next
waypoint. Points are complex numbers, x + iy, so that one multiplication rotates and scales a path.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

from pydantic import AfterValidator, ConfigDict, Field, with_config

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_AGE_MS, MAX_BATCH_SCANS
from radiomap.domain.scans.scan import SurveyScan, hash_readings
from radiomap.domain.scans.signals import Signals, WireSignals
from radiomap.domain.scans.step import MAX_STEPS, STEP_DURATION_S, Step, WireSteps, compute_step_offset
from radiomap.domain.sites.location import Latitude, Location, Longitude, Meters, Origin, make_location
from radiomap.domain.validation import Label, OptionalLabel, Timestamp, normalize_label

MAX_WAYPOINTS = 10_000

PlacementState = Literal["waypoints", "estimated", "pending", "rejected"]
PlacementReason = Literal["no_steps", "no_common_access_points", "no_overlap", "wrong_compass"]


class WalkStatus(NamedTuple):
    """The outcome of placing a walk without waypoints. `reason` is None if its positions were estimated."""

    placement: PlacementState
    reason: PlacementReason | None = None


class Waypoint(NamedTuple):
    """A known location, passed at `time_s`."""

    time_s: float
    location: Location


class WalkScan(NamedTuple):
    """A scan of a walk. `steps` are those since the previous scan, or None if they were not counted."""

    time_s: float
    signals: Signals
    steps: Sequence[Step] | None = None


class Walk(NamedTuple):
    """Waypoints and scans on one clock: Unix time if `has_absolute_time`, else with an arbitrary origin.

    `labels` are the walk's building, floor and room. They are None for a format that requires waypoints.
    """

    waypoints: Sequence[Waypoint]
    scans: Sequence[WalkScan]
    survey: str | None = None
    device: str | None = None
    has_absolute_time: bool = True
    labels: Location | None = None


@with_config(ConfigDict(extra="forbid"))
class WaypointFields(TypedDict):
    """A place, in metres or degrees, and when the walker passed it. Its labels replace the walk's."""

    at: Timestamp
    x: NotRequired[Meters | None]
    y: NotRequired[Meters | None]
    latitude: NotRequired[Latitude | None]
    longitude: NotRequired[Longitude | None]
    building: NotRequired[OptionalLabel]
    floor: NotRequired[OptionalLabel]


def _make_waypoint(fields: Any) -> Waypoint:
    time_s = fields.pop("at").timestamp()
    if all(fields.get(name) is None for name in ("x", "y", "latitude", "longitude")):
        raise ValueError("needs x and y, or latitude and longitude")
    return Waypoint(time_s, make_location(fields))


@with_config(ConfigDict(extra="forbid"))
class WalkScanFields(TypedDict):
    """What was heard at one moment, and the steps taken since the scan before."""

    measured_at: Timestamp
    signals: NotRequired[WireSignals]
    steps: NotRequired[WireSteps | None]


def _make_scan(fields: Any) -> WalkScan:
    if "signals" not in fields and fields.get("steps") is None:
        raise ValueError("needs signals")
    return WalkScan(
        fields["measured_at"].timestamp(), fields.get("signals", Signals((), ())), fields.get("steps")
    )


# Accepts `WalkScanFields`, and validates to `WalkScan`.
WireWalkScan = Annotated[WalkScanFields, AfterValidator(_make_scan)]


@with_config(ConfigDict(extra="forbid"))
class WalkFields(TypedDict):
    """Scans taken on the move. `survey` names the walk. With under two `waypoints`, the server places it."""

    survey: Label
    building: NotRequired[OptionalLabel]
    floor: NotRequired[OptionalLabel]
    room: NotRequired[OptionalLabel]
    device: NotRequired[OptionalLabel]
    waypoints: NotRequired[
        Annotated[
            list[Annotated[WaypointFields, AfterValidator(_make_waypoint)]], Field(max_length=MAX_WAYPOINTS)
        ]
        | None
    ]
    scans: Annotated[list[WireWalkScan], Field(max_length=MAX_BATCH_SCANS)]


# Standard deviations of the displacement of one step, and of one second without step counting.
_STEP_STD_M = 0.3
_UNCOUNTED_STD_M_PER_S = 0.7
# Heading bias and step length are estimated only if the path is straight enough (net displacement over
# length), little of its time lacks step counting, and the resulting scale factor is plausible.
_MIN_STRAIGHTNESS = 0.5
_MAX_UNCOUNTED_FRACTION = 0.25
_MAX_SCALE_FACTOR = 2.0
# A walk's only waypoint locates the scan nearest to it in time, unless that is more steps away than this,
# or, where steps were not counted, more seconds.
_MAX_ANCHOR_STEP_COUNT, _MAX_ANCHOR_UNCOUNTED_S = 20, 3.0
_get_end_time = attrgetter("end_s")


class InterpolatedWalk(NamedTuple):
    """The located scans of a walk, and counts of the others.

    A skipped scan has no readings, or is not between two waypoints on the same floor. A cached repeat has the
    same readings as the previous scan.
    """

    scans: list[SurveyScan]
    skipped_count: int
    cached_repeat_count: int


class _Movement(NamedTuple):
    """One step with its `offset` in meters, or an interval without step counting if `offset` is None."""

    start_s: float
    end_s: float
    offset: complex | None


def interpolate_walk(walk: Walk, origin: Origin | None) -> InterpolatedWalk:
    """Locate each scan of `walk` between the waypoints before and after it.

    `origin` rotates headings into the site's frame, and converts waypoints in degrees if others are in
    meters. If all waypoints are in degrees, so are the resulting locations.
    A walk with fewer than two waypoints gives scans with steps and without a location.
    """
    if walk.labels is not None and len(set(walk.waypoints)) < 2:
        return _collect_unplaced_scans(walk, walk.labels, origin)
    waypoints = _sort_waypoints(walk.waypoints)
    in_degrees = all(waypoint.location.x is None for waypoint in waypoints)
    if in_degrees:
        origin = Origin(waypoints[0].location.latitude or 0, waypoints[0].location.longitude or 0)
    scans = sorted(walk.scans, key=attrgetter("time_s"))
    movements = list(_iter_movements(scans, origin.rotation_deg if origin else 0))
    legs = [_Leg(start, end, movements, origin) for start, end in pairwise(waypoints)]
    survey_scans = []
    repeat_count, previous_hash = 0, None
    for scan in scans:
        if not scan.signals.rssi:
            continue
        readings_hash = hash_readings(scan.signals)
        is_repeat, previous_hash = readings_hash == previous_hash, readings_hash
        leg = legs[min(bisect_left(legs, scan.time_s, key=_get_end_time), len(legs) - 1)]
        if not leg.start_s <= scan.time_s <= leg.end_s or leg.changes_floor:
            continue
        if is_repeat:
            repeat_count += 1
            continue
        location = leg.interpolate_location(scan.time_s, origin if in_degrees else None)
        scan_id = _derive_scan_id(walk, scan.time_s, readings_hash)
        measured_at = scan.time_s if walk.has_absolute_time else None
        survey_scans.append(
            SurveyScan(location, scan.signals, scan_id, walk.survey, walk.device, measured_at)
        )
    return InterpolatedWalk(survey_scans, len(scans) - len(survey_scans) - repeat_count, repeat_count)


def _derive_scan_id(walk: Walk, time_s: float, readings_hash: str) -> str:
    """The id excludes the location, so that resending a walk with other waypoints is a conflict."""
    identity = normalize_label(walk.survey or ""), normalize_label(walk.device or ""), time_s, readings_hash
    return blake2b(repr(identity).encode(), digest_size=12).hexdigest()


def _collect_unplaced_scans(walk: Walk, labels: Location, origin: Origin | None) -> InterpolatedWalk:
    """Return the scans of `walk` at `labels`, each with all steps since the previous returned scan."""
    if labels.room is not None:
        raise InvalidInput(
            "room: requires two or more waypoints; post a room's scans as survey scans instead"
        )
    entries = sorted(walk.scans, key=attrgetter("time_s"))
    scans: list[SurveyScan] = []
    # The time and value of each step since the last returned scan, or None if some were not counted.
    timed_steps: list[tuple[float, Step]] | None = []
    repeat_count, previous_hash, last_step_time_s = 0, None, -math.inf
    for time_s, signals, steps in entries:
        if steps is None:
            timed_steps = None
        # A step that a later entry repeats is no newer than the last one.
        new_steps = [
            (step_time_s, step)
            for step in sorted(steps or (), reverse=True)
            if (step_time_s := time_s - step.age_ms / 1000) > last_step_time_s + 0.001
        ]
        last_step_time_s = new_steps[-1][0] if new_steps else last_step_time_s
        if timed_steps is not None:
            timed_steps += new_steps
        if not signals.rssi:
            continue
        if (readings_hash := hash_readings(signals)) == previous_hash:
            repeat_count += 1
            continue
        scan_id = _derive_scan_id(walk, time_s, readings_hash)
        scans.append(
            SurveyScan(
                labels, signals, scan_id, walk.survey, walk.device, time_s, _age_steps(timed_steps, time_s)
            )
        )
        timed_steps, previous_hash = [], readings_hash
    if walk.waypoints and scans:
        scans = _apply_single_waypoint(scans, entries, walk.waypoints[0], origin)
    return InterpolatedWalk(scans, len(entries) - len(scans) - repeat_count, repeat_count)


def _age_steps(timed_steps: list[tuple[float, Step]] | None, time_s: float) -> list[Step] | None:
    """Return the steps with their ages at `time_s`, or None if there are more than a scan may have."""
    if timed_steps is None or len(timed_steps) > MAX_STEPS:
        return None
    return [
        step._replace(age_ms=min(float(round(1000 * (time_s - step_time_s))), MAX_AGE_MS))
        for step_time_s, step in timed_steps
    ]


def _apply_single_waypoint(
    scans: list[SurveyScan], entries: Sequence[WalkScan], waypoint: Waypoint, origin: Origin | None
) -> list[SurveyScan]:
    """Locate the scan nearest in time to `waypoint`, by dead reckoning from it."""
    index = min(range(len(scans)), key=lambda index: abs((scans[index].measured_at or 0) - waypoint.time_s))
    scan_time_s, location = scans[index].measured_at or 0.0, waypoint.location
    start_s, end_s = sorted((waypoint.time_s, scan_time_s))
    offsets, uncounted_s = [], 0.0
    for movement in _iter_movements(entries, origin.rotation_deg if origin and location.x is not None else 0):
        if movement.offset is None:
            uncounted_s += max(min(movement.end_s, end_s) - max(movement.start_s, start_s), 0)
        elif start_s < movement.end_s <= end_s:
            offsets.append(movement.offset)
    if len(offsets) > _MAX_ANCHOR_STEP_COUNT or uncounted_s > _MAX_ANCHOR_UNCOUNTED_S:
        return scans
    offset = sum(offsets, 0j) * (1 if scan_time_s >= waypoint.time_s else -1)
    if location.x is not None and location.y is not None:
        x, y = round(location.x + offset.real, 3) + 0.0, round(location.y + offset.imag, 3) + 0.0
        location = location._replace(x=x, y=y, latitude=None, longitude=None)
    else:
        frame = Origin(location.latitude or 0, location.longitude or 0)
        latitude, longitude = frame.to_degrees(offset.real, offset.imag)
        location = location._replace(latitude=latitude, longitude=longitude)
    return [*scans[:index], scans[index]._replace(location=location), *scans[index + 1 :]]


def _sort_waypoints(waypoints: Sequence[Waypoint]) -> list[Waypoint]:
    ordered = sorted(dict.fromkeys(waypoints), key=attrgetter("time_s"))
    if len(ordered) < 2:
        raise InvalidInput("waypoints: a walk needs two or more, each with coordinates and a distinct time")
    for earlier, later in pairwise(ordered):
        if earlier.time_s == later.time_s:
            raise InvalidInput(f"waypoints[{waypoints.index(later)}].at: another waypoint has the same time")
    return ordered


def _iter_movements(scans: Sequence[WalkScan], rotation_deg: float) -> Iterator[_Movement]:
    """Yield non-overlapping movements in time order. The walker is stationary between them."""
    counted_until_s = moved_until_s = -math.inf
    for previous_time_s, scan in zip([-math.inf, *(scan.time_s for scan in scans)], scans, strict=False):
        if scan.steps is None:
            continue
        oldest_step_s = scan.time_s - max((step.age_ms for step in scan.steps), default=0) / 1000
        if (counted_from_s := min(previous_time_s, oldest_step_s)) > counted_until_s:
            yield _Movement(counted_until_s, counted_from_s, None)
            moved_until_s = counted_from_s
        for step in sorted(scan.steps, reverse=True):
            # Skip a step that a later scan repeats: it is no newer than the previous step.
            if (step_time_s := scan.time_s - step.age_ms / 1000) > moved_until_s + 0.001:
                yield _Movement(
                    max(moved_until_s, step_time_s - STEP_DURATION_S),
                    step_time_s,
                    compute_step_offset(step, rotation_deg),
                )
                moved_until_s = step_time_s
        counted_until_s = scan.time_s
    yield _Movement(counted_until_s, math.inf, None)


class _Leg:
    """The path between two consecutive waypoints."""

    def __init__(
        self, start: Waypoint, end: Waypoint, movements: Sequence[_Movement], origin: Origin | None
    ) -> None:
        self.start_s, self.end_s = start.time_s, end.time_s
        self.changes_floor = _get_floor_key(start.location) != _get_floor_key(end.location)
        self._start_location = start.location
        self._movements = self._clip_movements(movements) or [_Movement(self.start_s, self.end_s, None)]
        start_point = _to_complex_point(start.location, origin)
        self._points = list(
            accumulate(
                _fit_offsets(self._movements, _to_complex_point(end.location, origin) - start_point),
                initial=start_point,
            )
        )

    def _clip_movements(self, movements: Sequence[_Movement]) -> list[_Movement]:
        clipped = []
        for index in range(bisect_right(movements, self.start_s, key=_get_end_time), len(movements)):
            movement = movements[index]
            if (movement.start_s >= self.end_s) if movement.offset is None else (movement.end_s > self.end_s):
                break
            clipped.append(
                movement._replace(
                    start_s=max(movement.start_s, self.start_s), end_s=min(movement.end_s, self.end_s)
                )
            )
        return clipped

    def interpolate_location(self, time_s: float, geographic_origin: Origin | None) -> Location:
        """Return the location at `time_s`: in degrees if `geographic_origin` is given, else in meters."""
        index = min(bisect_left(self._movements, time_s, key=_get_end_time), len(self._movements) - 1)
        movement = self._movements[index]
        fraction = min(max((time_s - movement.start_s) / (movement.end_s - movement.start_s), 0), 1)
        point = self._points[index] + fraction * (self._points[index + 1] - self._points[index])
        if geographic_origin:
            latitude, longitude = geographic_origin.to_degrees(point.real, point.imag)
            return self._start_location._replace(latitude=latitude, longitude=longitude)
        x, y = round(point.real, 3) + 0.0, round(point.imag, 3) + 0.0
        return self._start_location._replace(x=x, y=y, latitude=None, longitude=None)


def _get_floor_key(location: Location) -> tuple[str, str]:
    return normalize_label(location.building or ""), normalize_label(location.floor or "")


def _to_complex_point(location: Location, origin: Origin | None) -> complex:
    position = location.to_meters(origin)
    if position is None:
        raise InvalidInput("waypoints: metres and degrees cannot be mixed until the site has an origin")
    return complex(*position)


def _fit_offsets(movements: Sequence[_Movement], displacement: complex) -> list[complex]:
    """Return each movement's offset in meters, corrected so that the offsets sum to `displacement`."""
    steps = [movement.offset for movement in movements if movement.offset is not None]
    uncounted_s = sum(movement.end_s - movement.start_s for movement in movements if movement.offset is None)
    moving_s = uncounted_s + STEP_DURATION_S * len(steps)
    net_offset, correction = sum(steps), 1 + 0j
    if (
        abs(net_offset) > _MIN_STRAIGHTNESS * sum(map(abs, steps))
        and uncounted_s < _MAX_UNCOUNTED_FRACTION * moving_s
    ):
        estimated_correction = displacement * (1 - uncounted_s / moving_s) / net_offset
        if 1 / _MAX_SCALE_FACTOR < abs(estimated_correction) < _MAX_SCALE_FACTOR:
            correction = estimated_correction
    offsets, variances = [], []
    for start_s, end_s, offset in movements:
        offsets.append(displacement * (end_s - start_s) / moving_s if offset is None else offset * correction)
        variances.append((_UNCOUNTED_STD_M_PER_S * (end_s - start_s) if offset is None else _STEP_STD_M) ** 2)
    # Distribute the closure error in proportion to variance, as in weighted least squares.
    error_per_variance = (displacement - sum(offsets)) / sum(variances)
    return [
        offset + error_per_variance * variance for offset, variance in zip(offsets, variances, strict=True)
    ]
