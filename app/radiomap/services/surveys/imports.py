"""Import of survey files, with a preview for dry runs, and listing of a site's imports."""

import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, TypedDict

from radiomap.domain.access import Key
from radiomap.domain.errors import Conflict, NotFound
from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.domain.scans.extent import SurveyExtent
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.site import Site, make_site_slug
from radiomap.domain.validation import UNPRINTABLE_PATTERN, format_time, normalize_label
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.survey_file import read_sourced_scans
from radiomap.services.sites.sites import get_site
from radiomap.services.surveys.ingestion import IncomingScan, StoreOptions, StoreResult, store_incoming_scans
from radiomap.storage import imports, scan_access_points, scans, sites
from radiomap.storage.database import Database

_MAX_PREVIEW_SCANS = 5
_MAX_PREVIEW_READINGS = 5
_MAX_PREVIEW_FLOORS = _MAX_PREVIEW_ROOMS = 200


class PreviewedFloor(TypedDict):
    building: str | None
    floor: str | None
    scan_count: int
    rooms: list[str]


class Preview(TypedDict):
    """The first scans show their strongest readings. `extent` has each coordinate's least and greatest."""

    first_scans: list[dict[str, Any]]
    extent: dict[str, list[float]]
    floors: list[PreviewedFloor]
    access_points: int
    known_access_points: int


class PreviewCollector:
    """Accumulates the `Preview` of a file's scans for a dry run."""

    def __init__(self) -> None:
        self.access_points: set[str] = set()
        self._first_scans: list[dict[str, Any]] = []
        self._extent = SurveyExtent()
        self._floors: dict[tuple[str, str], PreviewedFloor] = {}
        self._rooms: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)

    def add_scan(self, scan: SurveyScan) -> None:
        location, signals = scan.location, scan.signals
        self.access_points.update(signals.access_points)
        self._extent.add_location(location, "")
        key = normalize_label(location.building or ""), normalize_label(location.floor or "")
        empty_floor = PreviewedFloor(building=location.building, floor=location.floor, scan_count=0, rooms=[])
        self._floors.setdefault(key, empty_floor)["scan_count"] += 1
        if location.room and len(self._rooms[key]) < _MAX_PREVIEW_ROOMS:
            self._rooms[key].setdefault(normalize_label(location.room), location.room)
        if len(self._first_scans) < _MAX_PREVIEW_SCANS:
            readings = sorted(
                zip(signals.access_points, signals.rssi, strict=True), key=lambda pair: -pair[1]
            )
            reading_fields = {"signals": dict(readings[:_MAX_PREVIEW_READINGS]), "readings": len(readings)}
            self._first_scans.append(scan.to_json() | reading_fields)

    def build_preview(self, known_access_points: int) -> Preview:
        for key, rooms in self._rooms.items():
            self._floors[key]["rooms"] = list(rooms.values())
        return Preview(
            first_scans=self._first_scans,
            extent=self._extent.meter_sample.compute_ranges("x", "y")
            | self._extent.degree_sample.compute_ranges("latitude", "longitude"),
            floors=list(self._floors.values())[:_MAX_PREVIEW_FLOORS],
            access_points=len(self.access_points),
            known_access_points=known_access_points,
        )


_ROW_NUMBER_PATTERN = re.compile(r"\d+([.,]0)?")


class ImportResult(NamedTuple):
    """The result of an import. `import_id` is None if nothing was stored.

    `copy_count` counts the new scans whose location and readings equal those of a previously stored scan.
    """

    store_result: StoreResult
    summary: ReadSummary
    import_id: str | None
    copy_count: int
    preview: Preview | None


class ImportSummary(TypedDict):
    """`file_name` is null if the import was sent without one."""

    import_id: str
    file_name: str | None
    imported_at: str
    scan_count: int
    surveys: list[str]
    floors: list[str]


def import_survey_file(
    database: Database,
    site_name: str,
    file: BinaryIO,
    options: ReadOptions,
    *,
    key: Key,
    create: bool,
    dry_run: bool,
    file_name: str | None = None,
) -> ImportResult:
    """Parse `file` with `options` and store its scans in one transaction.

    `create` creates a missing site. `dry_run` rolls the transaction back and adds a preview to the result.
    """
    summary, collector = ReadSummary(), PreviewCollector()
    import_id, site = secrets.token_hex(6), _find_site(database, site_name)

    def iter_incoming_scans() -> Iterator[IncomingScan]:
        for source_position, scan in read_sourced_scans(
            file, options, summary, site.origin if site else None
        ):
            if dry_run:
                collector.add_scan(scan)
            is_numbered = "id" in summary.columns.values() and _ROW_NUMBER_PATTERN.fullmatch(scan.id or "")
            yield IncomingScan(source_position, scan, may_be_row_number=bool(is_numbered))

    store_options = StoreOptions(create, dry_run, key, options, import_id, _sanitize_file_name(file_name))
    try:
        store_result = store_incoming_scans(database, site_name, iter_incoming_scans(), store_options)
    except Conflict as error:
        raise Conflict(
            f"{error}; delete the stored scan first{_format_ignore_id_hint(options, summary)}"
        ) from None
    known_count = 0
    if site and dry_run:
        with database.read() as connection:
            known_count = scan_access_points.count_known(connection, site.id, collector.access_points)
    is_stored = store_result.stored_count and not dry_run
    return ImportResult(
        store_result,
        summary,
        import_id if is_stored else None,
        store_result.copy_count,
        collector.build_preview(known_count) if dry_run else None,
    )


def _sanitize_file_name(file_name: str | None) -> str | None:
    """Mask unprintable characters and truncate to `MAX_LABEL_LENGTH`, so that no name fails an import."""
    # An archive validates the name as a label, whose length limit applies after normalization.
    normalized_name = unicodedata.normalize("NFC", file_name or "")
    return UNPRINTABLE_PATTERN.sub("?", normalized_name)[:MAX_LABEL_LENGTH].strip() or None


def _find_site(database: Database, site_name: str) -> Site | None:
    with suppress(NotFound):
        return get_site(database, make_site_slug(site_name))
    return None


def _format_ignore_id_hint(options: ReadOptions, summary: ReadSummary) -> str:
    """Return the clause of an error message that suggests ignoring the file's id columns, if any."""
    ignored = {header: "ignore" for header, field in summary.columns.items() if field == "id"}
    return (
        f", or if they are different scans, give {options.format_column_options(ignored)}" if ignored else ""
    )


def list_imports(database: Database, slug: str, selection: ScanSelection) -> list[ImportSummary]:
    """List the imports that have scans in `selection`, newest first."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        rows = scans.aggregate_scans(
            connection, site.id, selection, "import_id", "received_at", "survey", "floor"
        )
        file_names = imports.get_file_names(connection, site.id)
    summaries: dict[str, ImportSummary] = {}
    for row in sorted(rows, key=lambda row: (-row["received_at"], row["survey"] or "", row["floor"] or "")):
        if import_id := row["import_id"]:
            imported_at = format_time(row["received_at"])
            empty_summary = ImportSummary(
                import_id=import_id,
                file_name=file_names.get(import_id),
                imported_at=imported_at,
                scan_count=0,
                surveys=[],
                floors=[],
            )
            entry = summaries.setdefault(import_id, empty_summary)
            entry["scan_count"] += row["scan_count"]
            for names, name in (entry["surveys"], row["survey"]), (entry["floors"], row["floor"]):
                if name and name not in names:
                    names.append(name)
    return list(summaries.values())
