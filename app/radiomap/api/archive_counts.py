"""The part of an import's response that describes a site archive."""

from typing import Any, TypedDict

from radiomap.domain.sites.location import OriginFields
from radiomap.services.sites.archive import ArchiveImportResult


class ArchiveCounts(TypedDict):
    """What a site archive holds, and what importing it changes.

    `new_scans` are those that the site lacked. With `replace`, `removed_scans` are the site's scans that the
    archive lacks, and `overwritten_scans` those that it has with other labels or readings. `changed_parts`
    names the data that becomes the archive's, and `changed_settings` has the new value of each setting that
    changes. `kept` names what the site has otherwise. With `replace`, that is only `history_days`, if the
    site's is longer than the archive's.
    """

    plans: int
    zones: int
    rules: int
    new_scans: int
    overwritten_scans: int
    removed_scans: int
    changed_parts: list[str]
    changed_settings: dict[str, Any]
    kept: list[str]


def serialize_archive_counts(result: ArchiveImportResult) -> ArchiveCounts:
    settings = dict(result.changed_settings)
    if origin := OriginFields.from_origin(settings.get("origin")):
        settings["origin"] = origin.model_dump()
    return ArchiveCounts(
        plans=len(result.contents.plans),
        zones=len(result.contents.zones),
        rules=len(result.contents.rules),
        new_scans=result.stored_count - result.matched_scan_count,
        overwritten_scans=result.overwritten_scan_count,
        removed_scans=result.removed_scan_count,
        changed_parts=result.changed_parts,
        changed_settings=settings,
        kept=result.retained_parts,
    )
