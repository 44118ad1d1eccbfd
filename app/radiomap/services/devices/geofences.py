"""Geofence hysteresis and debouncing: when a device's fixes show that it has entered or left a zone."""

from msgspec import Struct

from radiomap.domain.devices.event import Area
from radiomap.domain.fix import Fix
from radiomap.domain.sites.floor import FloorId

# Geofence hysteresis and debouncing: entering a zone takes two consecutive fixes with a confidence of at
# least ENTER_CONFIDENCE, and leaving it takes two with at most EXIT_CONFIDENCE.
ENTER_CONFIDENCE, EXIT_CONFIDENCE = 0.67, 0.3
# At longer update intervals a device could cross a zone between two fixes, so one confident fix suffices.
SPARSE_UPDATE_INTERVAL_S, IMMEDIATE_TRANSITION_CONFIDENCE = 25.0, 0.9


class GeofenceState(Struct, array_like=True, frozen=True, gc=False):
    """A device's state for one zone. `has_pending_transition`: the last fix contradicted `is_inside`."""

    name: str
    building: str | None
    floor: str | None
    is_inside: bool
    has_pending_transition: bool

    @property
    def area(self) -> Area:
        return Area("zone", self.name, self.floor, self.building)


def contradicts_geofences(states: list[GeofenceState], fix: Fix) -> bool:
    """Return whether `fix` is outside a zone that the device is inside."""
    supported = {
        (zone.name, zone.building, zone.floor) for zone in fix.zones if zone.confidence > EXIT_CONFIDENCE
    }
    return any(
        state.is_inside and (state.name, state.building, state.floor) not in supported for state in states
    )


def update_geofence_states(
    states: list[GeofenceState], fix: Fix, interval_s: float, has_moved: bool
) -> list[GeofenceState]:
    """Return the geofence states after `fix`. A device leaves the zones of another floor at once.

    `interval_s` is the time since the previous update. `has_moved` replaces the confirmation by a second fix.
    """
    confidences = {(zone.name, zone.building, zone.floor): zone.confidence for zone in fix.zones}
    states_by_zone = {(state.name, state.building, state.floor): state for state in states}
    new_states = []
    for zone in states_by_zone | confidences:
        state, confidence = states_by_zone.get(zone), confidences.get(zone, 0.0)
        is_inside = state is not None and state.is_inside
        contrary_confidence = 1 - confidence if is_inside else confidence
        is_contradicted = contrary_confidence >= (1 - EXIT_CONFIDENCE if is_inside else ENTER_CONFIDENCE)
        is_confirmed = (state is not None and state.has_pending_transition) or (
            interval_s > SPARSE_UPDATE_INTERVAL_S and contrary_confidence >= IMMEDIATE_TRANSITION_CONFIDENCE
        )
        has_left_floor = (
            is_inside and not confidence and not FloorId(*zone[1:]).covers(FloorId(fix.building, fix.floor))
        )
        if has_left_floor or (is_contradicted and (is_confirmed or has_moved)):
            is_inside, is_contradicted = not is_inside, False
        if is_inside or is_contradicted:
            new_states.append(GeofenceState(*zone, is_inside, is_contradicted))
    return new_states
