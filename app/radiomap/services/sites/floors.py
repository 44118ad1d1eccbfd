"""Listing and ordering a site's floors: those with scans, access point locations, a plan or zones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, NotRequired, TypedDict

from radiomap.domain.errors import NotFound
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.floor import FloorId, FloorLevel, infer_floor_level
from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import sanitize_text
from radiomap.services.sites.sites import cache_per_revision, save_next_revision
from radiomap.storage import access_point_locations, floor_plans, labels, scans, sites, zones
from radiomap.storage.database import Connection, Database

_ScansByRoom = Counter[str | None]


class RoomSummary(TypedDict):
    room: str
    scan_count: int


class FloorSummary(TypedDict):
    """`level` orders a building's floors. `scan_count` and `rooms` are only for keys that may `read`."""

    building: str | None
    floor: str | None
    level: float | None
    level_is_guessed: bool
    plan_id: int | None
    scan_count: NotRequired[int]
    rooms: NotRequired[list[RoomSummary]]


class SiteFloors(NamedTuple):
    floors: list[FloorSummary]
    origin: Origin | None


def canonicalize_floor(connection: Connection, site: Site, floor: FloorId) -> FloorId:
    """Return `floor` in the survey's spelling, so that clients can compare it with a fix's floor."""
    return FloorId(**labels.canonicalize_labels(connection, site.id, floor._asdict(), insert_missing=False))


def _count_scans_by_floor(connection: Connection, site: Site) -> dict[FloorId, _ScansByRoom]:
    counts: dict[FloorId, _ScansByRoom] = defaultdict(Counter)
    for row in scans.aggregate_scans(
        connection, site.id, ScanSelection(is_unplaced=False), "building", "floor", "room"
    ):
        counts[FloorId(row["building"], row["floor"])][row["room"]] += row["scan_count"]
    for location in access_point_locations.get_locations(connection, site.id).values():
        counts.setdefault(FloorId(location.building, location.floor), Counter())
    return dict(counts)


_get_cached_scan_counts = cache_per_revision(_count_scans_by_floor)


def _collect_floors(connection: Connection, site: Site, surveyed_floors: Sequence[FloorId]) -> list[FloorId]:
    """Return the distinct floors of `surveyed_floors`, the plans and the zones, in canonical spelling."""
    floors_by_key = {floor.key: floor for floor in surveyed_floors}
    for plan in floor_plans.list_plans(connection, site.id):
        floors_by_key.setdefault(plan.floor_id.key, plan.floor_id)
    # A zone without a building applies to that floor of every building, so process those last.
    for floor in sorted(
        zones.list_zone_floors(connection, site.id), key=lambda floor: floor.building is None
    ):
        if floor.building or floor.key[1] not in {floor_key for _, floor_key in floors_by_key}:
            floors_by_key.setdefault(floor.key, floor)
    return [canonicalize_floor(connection, site, floor) for floor in floors_by_key.values()]


def list_floors(database: Database, slug: str, *, include_scan_counts: bool) -> SiteFloors:
    """List the floors by building and then by ascending level. Floors without a level come last."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        counts = _get_cached_scan_counts(connection, site)
        floors = _collect_floors(connection, site, list(counts))
        levels = floor_plans.get_floor_levels(connection, site.id)
        plan_ids = {plan.floor_id.key: plan.id for plan in floor_plans.list_plans(connection, site.id)}
    summaries = []
    for floor in floors:
        other_labels = (other.floor for other in floors if other.floor and other.building == floor.building)
        summary = FloorSummary(
            building=floor.building,
            floor=floor.floor,
            level=levels.get(floor.key, infer_floor_level(floor.floor, other_labels)),
            level_is_guessed=floor.key not in levels,
            plan_id=plan_ids.get(floor.key),
        )
        if include_scan_counts:
            _set_scan_counts(summary, counts.get(floor, Counter()))
        summaries.append(summary)
    return SiteFloors(sorted(summaries, key=_get_sort_key), site.origin)


def _set_scan_counts(summary: FloorSummary, counts_by_room: _ScansByRoom) -> None:
    summary["scan_count"] = counts_by_room.total()
    summary["rooms"] = [
        RoomSummary(room=room, scan_count=counts_by_room[room])
        for room in sorted(filter(None, counts_by_room))
    ]


def _get_sort_key(floor: FloorSummary) -> tuple[str, bool, float, str]:
    return floor["building"] or "", floor["level"] is None, floor["level"] or 0, floor["floor"] or ""


def set_floor_levels(database: Database, slug: str, changes: Sequence[FloorLevel]) -> None:
    """Set or clear explicit floor levels atomically. Raises `NotFound` for an unknown floor."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        floor_keys = {
            floor.key
            for floor in _collect_floors(connection, site, list(_count_scans_by_floor(connection, site)))
        }
        old_levels = floor_plans.get_floor_levels(connection, site.id)
        for index, change in enumerate(changes):
            floor = FloorId(change.building, change.floor)
            if floor.key not in floor_keys:
                building = (
                    f"of building '{sanitize_text(floor.building)}'"
                    if floor.building
                    else "without a building"
                )
                raise NotFound(
                    f"floors[{index}]: there is no floor '{sanitize_text(floor.floor or '')}' {building}"
                )
            floor_plans.set_floor_level(connection, site.id, floor, change.level)
        if floor_plans.get_floor_levels(connection, site.id) != old_levels:
            save_next_revision(connection, site, append_only=True)
