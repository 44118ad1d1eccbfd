"""Renamed and deleted floors, rooms and zones, and the conversion of positions that still name them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import shapely
from msgspec import msgpack
from msgspec.structs import replace

from radiomap.domain.devices.device import StoredPosition
from radiomap.domain.devices.event import Area
from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.zone import Zone
from radiomap.domain.validation import normalize_label
from radiomap.positioning.tracking.track import Track
from radiomap.services.devices.geofences import GeofenceState

# Building, floor and room.
type LabelTuple = tuple[str | None, str | None, str | None]
# The new area for each old one, or None if it was deleted.
type AreaMapping = dict[Area, Area | None]

# Outlines that differ by less are the same: a round trip through GeoJSON in degrees moves their vertices.
OUTLINE_TOLERANCE_M = 0.05


@dataclass(frozen=True)
class AreaChange:
    """The areas that the site's `revision` renamed or deleted. A missing floor or room has the name ''."""

    revision: int
    mapping: AreaMapping

    def encode(self) -> bytes:
        return msgpack.encode(list(self.mapping.items()))

    @classmethod
    def decode(cls, revision: int, encoded: bytes) -> AreaChange:
        return cls(revision, dict(msgpack.decode(encoded, type=list[tuple[Area, Area | None]])))

    @cached_property
    def renames(self) -> dict[Area, Area]:
        return {old: new for old, new in self.mapping.items() if new and new.name}

    @cached_property
    def _zones_by_name(self) -> Mapping[str, list[Area]]:
        zones = defaultdict(list)
        for area in self.mapping:
            if area.kind == "zone":
                zones[area.name].append(area)
        return dict(zones)

    def convert_labels(self, building: str | None, floor: str | None, room: str | None) -> LabelTuple:
        """Return the labels under which that location is now surveyed."""
        if (old_room := Area("room", room or "", floor, building)) in self.mapping:
            new = self.mapping[old_room]
            return (new.building, new.floor, new.name or None) if new else (building, floor, None)
        if new_floor := self.mapping.get(Area("floor", floor or "", floor, building)):
            return new_floor.building, new_floor.floor, room
        return building, floor, room

    def convert_track(self, track: Track) -> Track:
        track = copy(track)
        track.building, track.floor, track.room = self.convert_labels(track.building, track.floor, track.room)
        return track

    def convert_fix(self, fix: Fix) -> Fix:
        fix = copy(fix)
        fix.revision = self.revision
        self._set_labels(fix)
        zones = ((self._convert_zone(zone.name, zone.floor, zone.building), zone) for zone in fix.zones)
        fix.zones = tuple(
            ZoneProbability(new.name, zone.confidence, new.building, new.floor) for new, zone in zones if new
        )
        return fix

    def convert_position(self, position: StoredPosition) -> StoredPosition:
        floor, converted = FloorId(position.building, position.floor), replace(position, zones=[])
        self._set_labels(converted)
        for zone in position.zones:
            # A stored position has only the names of its zones, so its floor tells same-named zones apart.
            candidates = self._zones_by_name.get(zone["name"], ())
            old = next(
                (area for area in candidates if FloorId(area.building, area.floor).covers(floor)), None
            )
            if old is None:
                converted.zones.append(zone)
            elif new := self.mapping[old]:
                converted.zones.append({"name": new.name, "confidence": zone["confidence"]})
        return position if converted == position else replace(converted, revision=self.revision)

    def convert_geofences(
        self, states: Sequence[GeofenceState], position: StoredPosition
    ) -> list[GeofenceState]:
        """Return `states` without the deleted zones, and those that the floor of `position` has lost."""
        floor = FloorId(position.building, position.floor)
        zones = ((self._convert_zone(state.name, state.floor, state.building), state) for state in states)
        return [
            replace(state, name=new.name, building=new.building, floor=new.floor)
            for new, state in zones
            if new and FloorId(new.building, new.floor).covers(floor)
        ]

    def _convert_zone(self, name: str, floor: str | None, building: str | None) -> Area | None:
        area = Area("zone", name, floor, building)
        return self.mapping.get(area, area)

    def _set_labels(self, target: Fix | StoredPosition) -> None:
        target.building, target.floor, target.room = self.convert_labels(
            target.building, target.floor, target.room
        )
        if target.room is None:
            target.room_confidence = None


def map_zone_changes(old_zones: Sequence[Zone], new_zones: Sequence[Zone]) -> AreaMapping:
    """Map each of `old_zones` that `new_zones` lack to the added zone with its floor and outline, or None."""
    old_by_area, new_by_area = (
        {Area("zone", zone.name, zone.floor, zone.building): zone for zone in zones}
        for zones in (old_zones, new_zones)
    )
    added = {area: zone for area, zone in new_by_area.items() if area not in old_by_area}
    added_by_key = {(normalize_label(zone.name), zone.floor_id.key): area for area, zone in added.items()}
    added_areas = list(added)
    tree = shapely.STRtree([zone.shape for zone in added.values()])
    mapping: AreaMapping = {}
    for area, zone in old_by_area.items():
        if area in new_by_area:
            continue
        same_outlines = (
            candidate
            for candidate in map(added_areas.__getitem__, tree.query(zone.shape))
            if candidate in added
            and added[candidate].floor_id.key == zone.floor_id.key
            and zone.shape.hausdorff_distance(added[candidate].shape) < OUTLINE_TOLERANCE_M
        )
        respelled = added_by_key.get((normalize_label(zone.name), zone.floor_id.key))
        new_area = mapping[area] = respelled if respelled in added else next(same_outlines, None)
        if new_area:
            del added[new_area]
    return mapping


def map_label_changes(
    relabeled: Mapping[LabelTuple, LabelTuple | None], remaining: Collection[LabelTuple]
) -> AreaMapping:
    """Map the rooms and floors that no `remaining` scan names.

    `relabeled` has the new labels for the old ones of each changed scan, or None if it was deleted.
    """
    remaining_floors = {labels[:2] for labels in remaining}
    mapping: AreaMapping = {}
    for (building, floor, room), new in relabeled.items():
        if (building, floor, room) not in remaining:
            mapping[Area("room", room or "", floor, building)] = new and Area(
                "room", new[2] or "", new[1], new[0]
            )
        if new and (building, floor) not in remaining_floors:
            mapping[Area("floor", floor or "", floor, building)] = Area("floor", new[1] or "", new[1], new[0])
    return mapping
