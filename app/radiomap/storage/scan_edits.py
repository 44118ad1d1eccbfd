"""The log of relabeled and deleted scans, from which each process updates its radio maps."""

import struct
import zlib
from itertools import accumulate, pairwise

from sqlalchemy import Connection, delete, insert, select

from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.site import Site
from radiomap.storage import scans
from radiomap.storage.tables import scan_edits

# A loaded map follows its site within seconds. One that is further behind than this reads all scans again.
RETAINED_REVISION_COUNT = 10_000


def log_edit(connection: Connection, site: Site, selection: ScanSelection) -> None:
    """Record that the revision after `site.revision` relabels or deletes the scans of `selection`, if any.

    The caller holds the site's lock, and has not changed the scans yet.
    """
    rows = sorted(scans.list_rows(connection, site.id, selection))
    if not rows:
        return
    differences = [row - previous_row for previous_row, row in pairwise([0, *rows])]
    connection.execute(
        insert(scan_edits).values(
            site_id=site.id,
            revision=site.revision + 1,
            previous_revision=site.rewritten_at_revision,
            scan_rows=zlib.compress(struct.pack(f"<{len(rows)}q", *differences)),
        )
    )
    is_expired = scan_edits.c.revision <= site.revision - RETAINED_REVISION_COUNT
    connection.execute(delete(scan_edits).where(scan_edits.c.site_id == site.id, is_expired))


def get_edited_rows(connection: Connection, site: Site, after_revision: int) -> set[int] | None:
    """Return the row numbers of the scans that were relabeled or deleted after `after_revision`.

    Returns None if the log lacks a rewrite since then: a change of origin, a replacement from an archive, or
    an edit whose entry has expired.
    """
    query = select(scan_edits).where(scan_edits.c.site_id == site.id, scan_edits.c.revision > after_revision)
    edits_by_revision = {edit.revision: edit for edit in connection.execute(query)}
    rows: set[int] = set()
    revision = site.rewritten_at_revision
    while revision > after_revision:
        if (edit := edits_by_revision.get(revision)) is None:
            return None
        differences = zlib.decompress(edit.scan_rows)
        rows.update(accumulate(struct.unpack(f"<{len(differences) // 8}q", differences)))
        revision = edit.previous_revision
    return rows
