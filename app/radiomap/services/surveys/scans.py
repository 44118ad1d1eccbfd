"""Use cases for stored scans: listing, deletion, relabeling, and summaries by survey and location."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, NotRequired, TypedDict

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_PAGE_READINGS
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.walk import PlacementReason, PlacementState
from radiomap.domain.sites.location import Location, Origin, make_location
from radiomap.domain.validation import format_time
from radiomap.services.devices.site_edits import propagate_label_changes
from radiomap.services.sites.sites import save_next_revision
from radiomap.storage import scan_edits, scans, sites
from radiomap.storage.database import Connection, Database


class StoredScanPage(NamedTuple):
    """A page of scans as JSON. `next_row` is the cursor of the next page, or None on the last."""

    scans: list[dict[str, Any]]
    total: int
    next_row: int | None
    revision: int


class ScanEditResult(NamedTuple):
    matched_count: int
    revision: int


def list_scans(
    database: Database, slug: str, selection: ScanSelection, after_row: int, limit: int
) -> StoredScanPage:
    """Return up to `limit` scans of `selection` after `after_row`, ending early at `MAX_PAGE_READINGS`."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        total = (
            site.scan_count
            if selection == ScanSelection()
            else scans.count_scans(connection, site.id, selection)
        )
        page: list[dict[str, Any]] = []
        reading_count = 0
        for row, scan in scans.iter_scans(connection, site.id, selection, after_row, limit + 1):
            if len(page) == limit or reading_count >= MAX_PAGE_READINGS:
                return StoredScanPage(page, total, after_row, site.revision)
            page.append(scan.to_json())
            after_row, reading_count = row, reading_count + len(scan.signals.rssi)
    return StoredScanPage(page, total, None, site.revision)


def _require_filter(selection: ScanSelection) -> None:
    if not selection.has_filter:
        raise InvalidInput("a change needs at least one filter, such as id, survey, room or since")


def delete_scans(database: Database, slug: str, selection: ScanSelection, dry_run: bool) -> ScanEditResult:
    """Delete the scans of `selection`, which must have a filter. With `dry_run`, only count them."""
    _require_filter(selection)
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        matched_count = scans.count_scans(connection, site.id, selection)
        if matched_count and not dry_run:
            scan_edits.log_edit(connection, site, selection)
            site = save_next_revision(connection, site, scan_count=site.scan_count - matched_count)
            with propagate_label_changes(connection, site, selection, None):
                scans.delete_scans(connection, site.id, selection)
    return ScanEditResult(matched_count, site.revision)


def relabel_scans(
    database: Database, slug: str, selection: ScanSelection, values: Mapping[str, Any], dry_run: bool
) -> ScanEditResult:
    """Set the fields in `values` on the scans of `selection`. With `dry_run`, only count them.

    Renaming a room to an existing one merges the two.
    """
    _require_filter(selection)
    values = _complete_position(values)
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        if values.get("latitude") is not None and site.origin is None:
            raise InvalidInput("latitude: degrees require the site to have an origin")
        _require_remaining_location(connection, site.id, selection, values)
        matched_count = scans.count_scans(connection, site.id, selection)
        if matched_count and not dry_run:
            scan_edits.log_edit(connection, site, selection)
            site = save_next_revision(connection, site)
            with propagate_label_changes(connection, site, selection, values):
                scans.relabel_scans(connection, site.id, selection, values, site.revision)
    return ScanEditResult(matched_count, site.revision)


def _require_remaining_location(
    connection: Connection, site_id: int, selection: ScanSelection, values: Mapping[str, Any]
) -> None:
    """Reject `values` that would leave a selected scan with neither coordinates nor a room."""

    def has_scans_without(*fields: str) -> bool:
        return (
            scans.count_scans(connection, site_id, selection._replace(without=[*selection.without, *fields]))
            > 0
        )

    if "x" not in values:
        if values.get("room", "") is None and has_scans_without("x", "latitude", "steps"):
            raise InvalidInput(
                "room: some of these scans have no coordinates, so their room cannot be cleared"
            )
    elif (
        values["x"] is None
        and values["latitude"] is None
        and "room" not in values
        and has_scans_without("room")
    ):
        raise InvalidInput(
            "location: some of these scans have no room, so their coordinates cannot be cleared"
        )


def _complete_position(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Complete `values` so that new coordinates clear the old ones, in both meters and degrees."""
    if not values:
        raise InvalidInput("at least one field to set is required")
    position = {name: values.get(name) for name in ("x", "y", "latitude", "longitude")}
    if not position.keys() & values.keys():
        return values
    try:
        make_location({**position, "room": values.get("room", "as stored")})  # type: ignore[typeddict-item]
    except ValueError as error:
        raise InvalidInput(f"location: {error}") from None
    return {**values, **position}


class SurveySummary(TypedDict):
    """`placement` is `waypoints` for scans that came with locations. `reason` says why a walk is unused."""

    survey: str | None
    placement: PlacementState
    reason: NotRequired[PlacementReason]
    devices: list[str]
    buildings: list[str]
    floors: list[str]
    rooms: list[str]
    scan_count: int
    first_scan_at: str
    last_scan_at: str


class Point(TypedDict):
    """`location` is as stored. The other coordinates are worked out, where the site's origin allows."""

    location: dict[str, Any]
    x: float | None
    y: float | None
    latitude: float | None
    longitude: float | None
    scan_count: int


def _list_distinct_values(rows: list[dict[str, Any]], field: str) -> list[str]:
    return sorted({row[field] for row in rows if row[field]})


def list_surveys(database: Database, slug: str, selection: ScanSelection) -> list[SurveySummary]:
    """Summarize the scans of `selection` by `survey`, newest first. Scans without one form one entry.

    A walk without waypoints is `pending`, since only the radio map knows its placement.
    """
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        aggregates = scans.aggregate_scans(
            connection, site.id, selection, "survey", "device", "building", "floor", "room"
        )
        unplaced_rows = scans.aggregate_scans(
            connection, site.id, selection._replace(is_unplaced=True), "survey"
        )
    unplaced_surveys = {row["survey"] for row in unplaced_rows}
    groups = defaultdict(list)
    for row in sorted(aggregates, key=lambda row: row["survey"] or ""):
        groups[row["survey"]].append(row)
    return [
        SurveySummary(
            survey=survey,
            placement="pending" if survey in unplaced_surveys else "waypoints",
            devices=_list_distinct_values(rows, "device"),
            buildings=_list_distinct_values(rows, "building"),
            floors=_list_distinct_values(rows, "floor"),
            rooms=_list_distinct_values(rows, "room"),
            scan_count=sum(row["scan_count"] for row in rows),
            first_scan_at=format_time(min(row["first"] for row in rows)),
            last_scan_at=format_time(max(row["last"] for row in rows)),
        )
        for survey, rows in sorted(groups.items(), key=lambda group: -max(row["last"] for row in group[1]))
    ]


def list_reference_points(database: Database, slug: str, selection: ScanSelection) -> list[Point]:
    """List the distinct locations of the scans in `selection`, with their scan counts."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        rows = scans.aggregate_scans(
            connection, site.id, selection._replace(is_unplaced=False), *Location._fields
        )
    return [_make_point(row, site.origin) for row in rows]


def _make_point(row: dict[str, Any], origin: Origin | None) -> Point:
    location = Location(*(row[name] for name in Location._fields))
    x, y = location.to_meters(origin) or (None, None)
    latitude, longitude = location.latitude, location.longitude
    if origin and location.x is not None and location.y is not None:
        latitude, longitude = origin.to_degrees(location.x, location.y)
    return Point(
        location=location.to_json(),
        x=x,
        y=y,
        latitude=latitude,
        longitude=longitude,
        scan_count=row["scan_count"],
    )
