"""Export of a whole site to an archive, and atomic import of an archive into a site."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import attrgetter
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from radiomap.domain.errors import Conflict, Forbidden
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.contents import ScanRecord, SiteContents
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.site import Site, SiteChanges, make_site_slug
from radiomap.domain.validation import normalize_label, sanitize_text
from radiomap.formats.sites.archive import ArchiveReader, write_archive
from radiomap.services.devices.site_edits import replace_zones
from radiomap.services.sites.history_expiry import delete_expired_history, prepare_history_days_change
from radiomap.services.sites.sites import increment_revision, save_next_revision
from radiomap.storage import (
    access_point_locations,
    floor_plans,
    imports,
    rules,
    scan_access_points,
    scans,
    sites,
    zones,
)
from radiomap.storage.database import CHUNK_SIZE, Connection, Database


def read_site_contents(connection: Connection, site: Site) -> SiteContents:
    """Read the settings, plans, floor levels, zones, and access point rules and locations of `site`."""
    settings = {name: getattr(site, name) for name in SiteChanges.model_fields}
    # Omit a default name, so that importing an archive of "staging" does not rename the target site.
    if normalize_label(site.name) == site.slug:
        del settings["name"]
    return SiteContents(
        settings=settings,
        plans=[
            (plan._replace(id=0), floor_plans.get_plan_image(connection, plan.id))
            for plan in floor_plans.list_plans(connection, site.id)
        ],
        levels=floor_plans.get_floor_levels(connection, site.id),
        zones=zones.list_zone_features(connection, site.id),
        rules=rules.get_rules(connection, site.id),
        access_point_locations=access_point_locations.get_locations(connection, site.id),
    )


def write_site_contents(connection: Connection, site: Site, old: SiteContents, new: SiteContents) -> None:
    """Write the parts of `new` that differ from `old`, except the settings, which the site's row stores."""
    if new.plans != old.plans:
        for plan in floor_plans.list_plans(connection, site.id):
            floor_plans.delete_plan(connection, plan.id)
        for plan, image in new.plans:
            floor_plans.insert_plan(connection, site.id, plan, image)
    if new.levels != old.levels:
        floor_plans.delete_floor_levels(connection, site.id)
        for key, level in new.levels.items():
            floor_plans.set_floor_level(connection, site.id, FloorId(*key), level)
    if new.zones != old.zones:
        replace_zones(connection, increment_revision(site, origin=new.settings["origin"]), new.zones)
    if new.rules != old.rules:
        rules.replace_rules(connection, site.id, new.rules)
    if new.access_point_locations != old.access_point_locations:
        access_point_locations.replace_locations(connection, site.id, new.access_point_locations)


_PART_NAMES = ("plans", "levels", "zones", "rules", "access_point_locations")
_REPLACE_HINT = "Import with replace to make the site equal to the archive"


class ArchiveImportOptions(NamedTuple):
    """Options of `import_archive`. Unless `is_admin`, the import may only add scans."""

    replace: bool = False
    create: bool = False
    dry_run: bool = False
    is_admin: bool = True


@dataclass
class ArchiveImportResult:
    """Counts of an import.

    A replacement stores all of the archive's scans. The site had `matched_scan_count` of their ids, with
    other content for `overwritten_scan_count`. `removed_scan_count` counts the scans that the archive lacks.
    `retained_parts` names the data in which the site still differs from the archive.
    """

    contents: SiteContents
    reading_count: int = 0
    stored_count: int = 0
    duplicate_count: int = 0
    relabeled_count: int = 0
    matched_scan_count: int = 0
    overwritten_scan_count: int = 0
    removed_scan_count: int = 0
    revision: int = 0
    changed_parts: list[str] = field(default_factory=list)
    changed_settings: dict[str, Any] = field(default_factory=dict)
    retained_parts: list[str] = field(default_factory=list)


class _SpooledRecord(NamedTuple):
    """A packed scan, with its digest as first ingested and its digest after any relabeling."""

    id: str
    original_digest: bytes
    current_digest: bytes
    received_at: float
    import_id: str | None
    packed: scans.PackedScan


def write_site_archive(connection: Connection, site: Site, file: IO[bytes]) -> None:
    """Write `site` with all its scans to `file` as an archive."""
    write_archive(
        file,
        read_site_contents(connection, site),
        scans.iter_scan_records(connection, site.id),
        site.scan_count,
        imports.get_file_names(connection, site.id),
    )


def import_archive(
    database: Database, site_name: str, file: IO[bytes], options: ArchiveImportOptions
) -> ArchiveImportResult:
    """Import the archive in `file` in one transaction.

    Adds what the site lacks or, with `options.replace`, makes the site equal to the archive, except that
    it never lowers `history_days`.
    """
    slug, archive = make_site_slug(site_name), ArchiveReader(file)
    result = ArchiveImportResult(archive.contents)
    with TemporaryFile() as spool:
        # Validate and pack before the transaction, to minimize the time for which the site is locked.
        rows = _pack_records(archive.iter_records(), result)
        while chunk := list(islice(rows, CHUNK_SIZE // 2)):
            pickle.dump(chunk, spool)
        if options.is_admin and not options.dry_run:
            delete_expired_history(
                database, slug, if_days_below=archive.contents.settings.get("history_days", 0)
            )
        with database.write() as connection:
            if options.create:
                sites.create_site(connection, slug, site_name)
            site = sites.get_site(connection, slug, lock=True)
            updated_site = _apply_archive(connection, site, spool, options, result)
            if result.stored_count:
                imports.insert_file_names(connection, site.id, archive.import_file_names)
                imports.delete_unused_file_names(connection, site.id)
            result.revision = (site if options.dry_run else updated_site).revision
            if options.dry_run:
                connection.rollback()
    return result


def _pack_records(records: Iterable[ScanRecord], result: ArchiveImportResult) -> Iterator[_SpooledRecord]:
    for scan, digest, received_at, import_id in records:
        assert scan.id is not None
        result.reading_count += len(scan.signals.rssi)
        yield _SpooledRecord(
            scan.id,
            digest,
            scan.compute_digest(),
            received_at,
            import_id,
            scans.pack_scan(scan, scan.id, digest),
        )


def _read_chunks(spool: IO[bytes]) -> Iterator[list[_SpooledRecord]]:
    end = spool.seek(0, SEEK_END)
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _apply_archive(
    connection: Connection,
    site: Site,
    spool: IO[bytes],
    options: ArchiveImportOptions,
    result: ArchiveImportResult,
) -> Site:
    """Write the archive's contents and scans, fill in `result`, and return the updated site."""
    old = read_site_contents(connection, site)
    new = (_replace_contents if options.replace else _merge_contents)(site, old, result)
    if not options.is_admin and (options.replace or new != old):
        raise Forbidden("an archive that changes more than scans needs a key with the 'admin' scope")
    result.changed_parts = [part for part in _PART_NAMES if getattr(new, part) != getattr(old, part)]
    result.changed_settings = {
        name: value for name, value in new.settings.items() if value != getattr(site, name)
    }
    deleted_count = 0
    if options.replace:
        _count_matching_scans(connection, site, _read_chunks(spool), result)
        deleted_count = scans.delete_scans(connection, site.id, ScanSelection())
        result.removed_scan_count = deleted_count - result.matched_scan_count
    write_site_contents(connection, site, old, new)
    access_point_counts: Counter[str] = Counter()
    for chunk in _read_chunks(spool):
        _insert_new_scans(connection, site, chunk, result, access_point_counts)
    scan_access_points.add_counts(connection, site.id, access_point_counts)
    if result.relabeled_count:
        result.retained_parts.append(f"the labels of {result.relabeled_count:,} of the scans")
    if new == old and not result.stored_count and not deleted_count:
        return site
    if not options.dry_run:
        prepare_history_days_change(connection, site, new.settings["history_days"])
    return save_next_revision(
        connection,
        site,
        append_only=not deleted_count and new.settings["origin"] == site.origin,
        scan_count=site.scan_count - deleted_count + result.stored_count,
        **new.settings,
    )


def _replace_contents(site: Site, old: SiteContents, result: ArchiveImportResult) -> SiteContents:
    """Take all parts and settings from the archive, except a lower `history_days`, which deletes history."""
    settings = old.settings | result.contents.settings
    if settings["history_days"] < site.history_days:
        settings["history_days"] = site.history_days
        result.retained_parts.append("history_days")
    return result.contents._replace(settings=settings)


def _merge_contents(site: Site, old: SiteContents, result: ArchiveImportResult) -> SiteContents:
    """Keep each part and setting that the site has set, and take the others from the archive."""
    archived = result.contents
    if site.origin and archived.settings.get("origin") not in (None, site.origin):
        raise Conflict(f"origin: the site's origin differs from the archive's. {_REPLACE_HINT}")
    merged = old.settings | {part: getattr(old, part) for part in _PART_NAMES}
    retained_names = {name for name, value in merged.items() if value}
    # Unlike the other settings, this one is true by default.
    retained_names ^= {"home_assistant_discovery"}
    if site.scan_count:
        # On a site that has scans, the defaults of these settings may be intentional, so keep them.
        retained_names |= {"away_after_s", "history_days", "home_assistant_discovery"}
    for name, value in (archived.settings | {part: getattr(archived, part) for part in _PART_NAMES}).items():
        if name not in retained_names:
            merged[name] = value
        elif merged[name] != value:
            result.retained_parts.append(name)
    parts = {part: merged.pop(part) for part in _PART_NAMES}
    return SiteContents(settings=merged, **parts)


def _compute_current_digests(connection: Connection, site: Site, ids: list[str]) -> dict[str | None, bytes]:
    """Map each of `ids`, which are stored, to the digest of its scan after any relabeling."""
    stored_scans = scans.iter_scans(connection, site.id, ScanSelection(id=ids)) if ids else ()
    return {scan.id: scan.compute_digest() for _, scan in stored_scans}


def _count_matching_scans(
    connection: Connection, site: Site, chunks: Iterable[list[_SpooledRecord]], result: ArchiveImportResult
) -> None:
    """Count the site's scans whose id is in `chunks`, and those of them whose content differs."""
    # A set, because an edited archive can repeat an id.
    matched_ids = set()
    for chunk in chunks:
        stored_ids = list(scans.get_digests(connection, site.id, [row.id for row in chunk]))
        current_digests = _compute_current_digests(connection, site, stored_ids)
        for row in chunk:
            if row.id in current_digests and row.id not in matched_ids:
                matched_ids.add(row.id)
                result.overwritten_scan_count += current_digests[row.id] != row.current_digest
    result.matched_scan_count = len(matched_ids)


def _insert_new_scans(
    connection: Connection,
    site: Site,
    chunk: list[_SpooledRecord],
    result: ArchiveImportResult,
    access_point_counts: Counter[str],
) -> None:
    """Insert the new scans of `chunk`. Raises `Conflict` if an id is stored with different content."""
    original_digests = scans.get_digests(connection, site.id, [row.id for row in chunk])
    current_digests = _compute_current_digests(connection, site, list(original_digests))
    new_rows = []
    for row in chunk:
        if row.id not in original_digests:
            original_digests[row.id], current_digests[row.id] = row.original_digest, row.current_digest
            new_rows.append(row)
        elif {original_digests[row.id], current_digests[row.id]}.isdisjoint(
            (row.original_digest, row.current_digest)
        ):
            raise Conflict(
                f"id: scan '{sanitize_text(row.id)}' exists already, with different content. {_REPLACE_HINT}"
            )
        elif current_digests[row.id] != row.current_digest:
            result.relabeled_count += 1
    for (received_at, import_id), rows in groupby(new_rows, attrgetter("received_at", "import_id")):
        packed_scans = [row.packed for row in rows]
        scans.insert_scans(
            connection, site.id, received_at, packed_scans, site.revision + 1, import_id, access_point_counts
        )
    result.stored_count += len(new_rows)
    result.duplicate_count += len(chunk) - len(new_rows)
