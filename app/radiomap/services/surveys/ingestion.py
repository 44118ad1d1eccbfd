"""Atomic storage of survey scans from requests, files, scanner output and walks.

Every source ends in `store_incoming_scans`. It validates and packs the scans into a spool file before it
starts the transaction, to minimize the time for which the site is locked.
"""

import pickle
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from radiomap.domain.access import Key
from radiomap.domain.errors import Conflict, InvalidInput, NotFound
from radiomap.domain.limits import MEGABYTE
from radiomap.domain.scans.extent import SurveyExtent, find_coordinate_outlier, is_likely_geographic
from radiomap.domain.scans.scan import SurveyScan, compute_case_insensitive_digest, hash_readings
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.signals import DiscardedReading
from radiomap.domain.scans.walk import Walk
from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.site import Site, make_site_slug
from radiomap.domain.validation import sanitize_text
from radiomap.formats import plausibility
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.scanner_output import ScannerName, is_cached_repeat
from radiomap.services.sites.sites import get_site, save_next_revision
from radiomap.storage import access_point_locations, imports, labels, scan_access_points, scans, sites
from radiomap.storage.database import CHUNK_SIZE, Connection, Database
from radiomap.storage.scans import CHECKSUM_INDEX, DIGEST_INDEX, ID_INDEX, PackedScan, pack_scan
from radiomap.storage.sqlite import enlarge_page_cache

MAX_LISTED_DROPPED_READINGS = 20
# New coordinates are checked against this many of the site's oldest scans, and as many of its newest.
_SITE_SAMPLE_SIZE = 50
_HTTP_READ_OPTIONS = ReadOptions(wording="http")


class IncomingScan(NamedTuple):
    """A scan with its source position, such as "row 3".

    If `may_be_row_number`, an id that another scan already has is replaced instead of causing a conflict.
    """

    source_position: str
    scan: SurveyScan
    may_be_row_number: bool = False


class SpooledScan(NamedTuple):
    """A packed scan. `fallback_id` replaces its id if a different scan already has that id."""

    row: PackedScan
    fallback_id: str | None


class ScanSpool:
    """Packs scans into `file` in chunks, and collects the statistics needed to validate them as a set."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunk_count = 0
        self.extent = SurveyExtent()
        self.first_geographic_position: Origin | None = None
        self.declared_origin: Origin | None = None
        self.needs_checks = False
        self.devices: set[str] = set()
        self.readings_checksums: set[int] = set()
        self.dropped_reading_count = 0
        self.dropped_examples: list[tuple[int, DiscardedReading]] = []

    def write_scans(self, incoming_scans: Iterable[IncomingScan], derive_ids: bool) -> None:
        """Pack `incoming_scans`, and assign an id to each that has none.

        The id is random or, with `derive_ids`, the scan's digest plus its occurrence number among equal
        scans.
        """
        digest_counts: Counter[bytes] = Counter()
        chunk: list[SpooledScan] = []
        for index, (source_position, scan, may_be_row_number) in enumerate(incoming_scans):
            self._update_statistics(index, source_position, scan)
            digest, derived_id = scan.compute_digest(), None
            if may_be_row_number:
                derived_id = f"{digest[:12].hex()}-row-{scan.id}"
            elif scan.id is None and derive_ids:
                digest_counts[digest] += 1
                derived_id = f"{digest[:12].hex()}-{digest_counts[digest]}"
            row = pack_scan(scan, scan.id or derived_id or secrets.token_hex(12), digest)
            self.readings_checksums.add(row[CHECKSUM_INDEX])
            chunk.append(SpooledScan(row, derived_id if may_be_row_number else None))
            if len(chunk) == CHUNK_SIZE // 2:
                self._flush_chunk(chunk)
        self._flush_chunk(chunk)

    def _flush_chunk(self, chunk: list[SpooledScan]) -> None:
        pickle.dump(chunk, self._file)
        self._chunk_count += 1
        chunk.clear()

    def _update_statistics(self, index: int, source_position: str, scan: SurveyScan) -> None:
        location = scan.location
        self.extent.add_location(location, source_position)
        if self.first_geographic_position is None and location.x is None and location.latitude is not None:
            self.first_geographic_position = Origin(location.latitude, location.longitude or 0.0)
        self.declared_origin = self.declared_origin or scan.origin
        self.needs_checks |= not scan.skip_checks
        if scan.device:
            self.devices.add(scan.device)
        self.dropped_reading_count += len(scan.signals.discarded)
        remaining_capacity = MAX_LISTED_DROPPED_READINGS - len(self.dropped_examples)
        self.dropped_examples += [(index, dropped) for dropped in scan.signals.discarded[:remaining_capacity]]

    def read_chunks(self) -> Iterator[list[SpooledScan]]:
        self._file.seek(0)
        for _ in range(self._chunk_count):
            yield pickle.load(self._file)


@dataclass
class StoreResult:
    """Counts of a write, and the site's revision after it.

    Each of `dropped_examples` is (scan index, discarded reading). `copy_count`, for an import only, counts
    the new scans whose location and readings equal those of a previously stored scan.
    """

    stored_count: int = 0
    duplicate_count: int = 0
    revision: int = 0
    dropped_reading_count: int = 0
    dropped_examples: list[tuple[int, DiscardedReading]] = field(default_factory=list)
    copy_count: int = 0


@dataclass(frozen=True)
class StoreOptions:
    """Options of `store_incoming_scans`. `create` creates a missing site; `dry_run` rolls back."""

    create: bool = False
    dry_run: bool = False
    # The caller's key. If it is bound to a device, scans that name another device are rejected.
    key: Key | None = None
    # If given, the coordinates are checked for plausibility against the site's stored scans.
    read_options: ReadOptions | None = None
    # If given, missing ids are derived from the content, which makes the import idempotent.
    import_id: str | None = None
    # Stored under `import_id`, if any scan is.
    file_name: str | None = None
    # Called in the transaction, before any scan is written.
    precondition: Callable[[Connection], None] | None = None


def store_scans(
    database: Database,
    site_name: str,
    survey_scans: Iterable[SurveyScan],
    *,
    create: bool = False,
    key: Key | None = None,
    precondition: Callable[[Connection], None] | None = None,
) -> StoreResult:
    """Store `survey_scans` without sentinel removal or coordinate plausibility checks."""
    incoming_scans = (IncomingScan(f"scans[{index}]", scan) for index, scan in enumerate(survey_scans))
    return store_incoming_scans(
        database, site_name, incoming_scans, StoreOptions(create, key=key, precondition=precondition)
    )


def store_posted_scans(
    database: Database,
    site_name: str,
    sourced_scans: Iterable[plausibility.SourcedScan],
    key: Key,
    options: ReadOptions,
) -> StoreResult:
    """Store the scans of a request, after the sentinel and coordinate checks that files get."""
    filtered_scans = plausibility.filter_sentinel_readings(sourced_scans, options, ReadSummary())
    incoming_scans = (
        _make_incoming_scan(source_position, scan)
        for source_position, scan in plausibility.validate_scan_coordinates(filtered_scans, options)
    )
    return store_incoming_scans(
        database, site_name, incoming_scans, StoreOptions(key=key, read_options=options)
    )


def _make_incoming_scan(source_position: str, scan: SurveyScan) -> IncomingScan:
    if not scan.signals.rssi:
        raise InvalidInput(
            f"{source_position}: a survey scan needs a usable reading, but every RSSI means 'not heard'"
        )
    return IncomingScan(source_position, scan)


def store_incoming_scans(
    database: Database, site_name: str, incoming_scans: Iterable[IncomingScan], options: StoreOptions
) -> StoreResult:
    """Store `incoming_scans` in one transaction, skipping duplicates.

    Raises `Conflict` if an id is stored with different content; nothing is stored then.
    """
    slug = make_site_slug(site_name)
    with SpooledTemporaryFile(16 * MEGABYTE) as file:
        spool = ScanSpool(file)
        spool.write_scans(incoming_scans, derive_ids=options.import_id is not None)
        if options.key:
            for device in spool.devices:
                options.key.require_device(device)
        with database.write() as connection:
            if options.create:
                sites.create_site(connection, slug, site_name)
            site = sites.get_site(connection, slug, lock=True)
            if options.precondition:
                options.precondition(connection)
            with enlarge_page_cache(connection):
                result = _insert_spooled_scans(connection, site, spool, options)
            if options.dry_run:
                result.revision = site.revision
                connection.rollback()
        if options.import_id and result.stored_count and site.scan_count:
            with database.read() as connection:
                match_count = _count_stored_matches(connection, site.id, spool, options.import_id)
            # Duplicates also match stored scans, but are reported separately.
            result.copy_count = max(match_count - result.duplicate_count, 0)
    return result


def _count_stored_matches(connection: Connection, site_id: int, spool: ScanSpool, import_id: str) -> int:
    """Count the scans of `spool` that have the location and readings of a stored scan outside `import_id`."""
    # Only hashes are kept, because a file may have millions of scans.
    checksums, content_hashes = set(), set()
    for row in scans.iter_packed_scans_by_checksum(connection, site_id, spool.readings_checksums, import_id):
        checksums.add(row[CHECKSUM_INDEX])
        content_hashes.add(scans.hash_location_and_readings(row))
    if not checksums:
        return 0
    return sum(
        row[CHECKSUM_INDEX] in checksums and scans.hash_location_and_readings(row) in content_hashes
        for chunk in spool.read_chunks()
        for row, _ in chunk
    )


def store_scan_unless_cached(database: Database, site_name: str, scan: SurveyScan, *, create: bool) -> bool:
    """Store `scan` unless it repeats the device's last readings at a different location.

    A throttled phone returns its cached scan, which must not be stored under the next room. Returns whether
    the scan was stored.
    """
    with suppress(NotFound), database.read() as connection:
        site = sites.get_site(connection, make_site_slug(site_name))
        last_scan = scans.get_last_scan(connection, site.id, ScanSelection(device=[scan.device or ""]))
        location = labels.canonicalize_labels(connection, site.id, scan.location._asdict())
        has_moved = last_scan and last_scan.location._asdict() != location
        if last_scan and has_moved and hash_readings(last_scan.signals) == hash_readings(scan.signals):
            return False
    store_scans(database, site_name, [scan], create=create)
    return True


def _insert_spooled_scans(
    connection: Connection, site: Site, spool: ScanSpool, options: StoreOptions
) -> StoreResult:
    origin = site.origin or spool.declared_origin or spool.first_geographic_position
    if origin != site.origin and (
        (spool.extent.meter_sample.get_points() and not spool.declared_origin)
        or scans.has_local_coordinates(connection, site.id)
        or any(
            location.x is not None
            for location in access_point_locations.get_locations(connection, site.id).values()
        )
    ):
        raise InvalidInput("location: metres and degrees cannot be mixed until the site has an origin")
    if options.read_options and spool.needs_checks:
        _validate_extent_against_site(connection, site, origin, spool.extent, options.read_options)
    now = time.time()
    result = StoreResult(
        revision=site.revision,
        dropped_reading_count=spool.dropped_reading_count,
        dropped_examples=spool.dropped_examples,
    )
    access_point_counts: Counter[str] = Counter()
    for chunk in spool.read_chunks():
        new_rows = _remove_duplicates(connection, site, chunk)
        if new_rows:
            scans.insert_scans(
                connection, site.id, now, new_rows, site.revision + 1, options.import_id, access_point_counts
            )
        result.stored_count += len(new_rows)
        result.duplicate_count += len(chunk) - len(new_rows)
    if result.stored_count:
        scan_access_points.add_counts(connection, site.id, access_point_counts)
        if options.import_id and options.file_name:
            imports.insert_file_names(connection, site.id, {options.import_id: options.file_name})
        scan_count = site.scan_count + result.stored_count
        site = save_next_revision(
            connection, site, append_only=origin == site.origin, origin=origin, scan_count=scan_count
        )
        result.revision = site.revision
    return result


def _validate_extent_against_site(
    connection: Connection, site: Site, origin: Origin | None, new_extent: SurveyExtent, options: ReadOptions
) -> None:
    """Reject coordinates that are outliers, or degrees given as meters, relative to the stored scans.

    These errors are not detectable within a request that has a single scan.
    """
    new_points = new_extent.to_meters(origin)
    if not new_points:
        return
    stored_extent = SurveyExtent()
    for location in scans.sample_locations(connection, site.id, _SITE_SAMPLE_SIZE):
        stored_extent.add_location(location, "")
    meter_points = new_extent.meter_sample.get_points() if options.unit is None else {}
    if meter_points and (
        is_likely_geographic(meter_points, origin)
        or is_likely_geographic(stored_extent.meter_sample.get_points() | meter_points)
    ):
        raise plausibility.make_degrees_as_meters_error(next(iter(meter_points.values())), options)
    if (
        (stored_points := stored_extent.to_meters(origin))
        and not options.keep_far
        and (outlier := find_coordinate_outlier(new_points, stored_points))
    ):
        raise plausibility.make_coordinate_outlier_error(outlier, "the site's other scans", options)


def _remove_duplicates(connection: Connection, site: Site, chunk: list[SpooledScan]) -> list[PackedScan]:
    """Return the rows of `chunk` to insert. Raises `Conflict` for a reused id without a fallback."""
    ids = [scan_id for row, fallback_id in chunk for scan_id in (row[ID_INDEX], fallback_id) if scan_id]
    digests_by_id = scans.get_digests(connection, site.id, ids)
    new_rows: dict[str, PackedScan] = {}
    mismatched_rows = []
    for row, fallback_id in chunk:
        if fallback_id in digests_by_id:
            continue
        if row[ID_INDEX] not in digests_by_id:
            digests_by_id[row[ID_INDEX]] = row[DIGEST_INDEX]
            new_rows[row[ID_INDEX]] = row
        elif digests_by_id[row[ID_INDEX]] != row[DIGEST_INDEX]:
            mismatched_rows.append(SpooledScan(row, fallback_id))
    if mismatched_rows:
        # A relabeled scan is a duplicate of both its original content and its current content.
        stored_scans = scans.iter_scans(
            connection, site.id, ScanSelection(id=[row[ID_INDEX] for row, _ in mismatched_rows])
        )
        candidates = [*(scan for _, scan in stored_scans), *map(scans.unpack_scan, new_rows.values())]
        current_digests = {scan.id: compute_case_insensitive_digest(scan) for scan in candidates}
        for row, fallback_id in mismatched_rows:
            if current_digests[row[ID_INDEX]] == compute_case_insensitive_digest(scans.unpack_scan(row)):
                continue
            if fallback_id is None:
                raise Conflict(
                    f"id: scan '{sanitize_text(row[ID_INDEX])}' exists already, with different content"
                )
            new_rows[fallback_id] = (row[DIGEST_INDEX], fallback_id, *row[ID_INDEX + 1 :])
    return list(new_rows.values())


def store_scanner_scan(
    database: Database, slug: str, scan: SurveyScan, scanner: ScannerName, key: Key, options: ReadOptions
) -> StoreResult:
    """Store one scan parsed from the output of `scanner`.

    A cached repeat counts as a duplicate at any location, because it was measured at the earlier one.
    """
    # Scanners omit undetected access points, so their output has no sentinels.
    options = replace(options, not_heard="none")
    if scan.id is not None:
        return store_posted_scans(database, slug, [("location", scan)], key, options)
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        same_device = (
            ScanSelection(device=[scan.device]) if scan.device else ScanSelection(without=["device"])
        )
        last_scan = scans.get_last_scan(connection, site.id, same_device)
    if last_scan is None or not is_cached_repeat(last_scan.signals, scan.signals, scanner):
        # A content-derived id also detects a repeat that arrives after other scans.
        scan_with_id = scan._replace(id=hash_readings(scan.signals))
        with suppress(Conflict):
            return store_posted_scans(database, slug, [("location", scan_with_id)], key, options)
    return StoreResult(duplicate_count=1, revision=site.revision)


def store_walk(
    database: Database,
    slug: str,
    walk: Walk,
    key: Key | None = None,
    options: ReadOptions = _HTTP_READ_OPTIONS,
) -> tuple[StoreResult, int]:
    """Interpolate `walk` and store its scans. Returns the result and the number of skipped scans.

    Cached repeats count as duplicates.
    """
    interpolated = plausibility.validate_and_interpolate_walk(walk, options, get_site(database, slug).origin)
    filtered_scans = plausibility.filter_sentinel_readings(
        (("waypoints", scan) for scan in interpolated.scans), options, ReadSummary()
    )
    incoming_scans = [
        IncomingScan(source_position, scan) for source_position, scan in filtered_scans if scan.signals.rssi
    ]
    try:
        result = store_incoming_scans(
            database, slug, incoming_scans, StoreOptions(key=key, read_options=options)
        )
    except Conflict:
        raise Conflict(
            f"survey: walk '{sanitize_text(walk.survey)}' has some of these scans stored at other locations; "
            "delete its scans first"
        ) from None
    result.duplicate_count += interpolated.cached_repeat_count
    return result, interpolated.skipped_count + len(interpolated.scans) - len(incoming_scans)
