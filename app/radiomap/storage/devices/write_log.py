"""The row that orders a site's device writes, and the recent changes of areas that those writes observe."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from radiomap.storage.database import build_dialect_insert
from radiomap.storage.sites import lock_site_shared
from radiomap.storage.tables import area_changes, fix_sequences


class LogState(NamedTuple):
    """A site's row of `fix_sequences`."""

    sequence: int
    last_event_id: int
    last_erased_at: float
    area_revision: int

    def get_next_event_id(self) -> int:
        """Return the current time in microseconds, or the id after the last event's if that is higher."""
        return max(self.last_event_id + 1, time.time_ns() // 1000)


_INCREMENT_SEQUENCE = (
    update(fix_sequences)
    .where(fix_sequences.c.site_id == bindparam("id"))
    .values(sequence=fix_sequences.c.sequence + 1)
    .returning(*fix_sequences.c["sequence", "last_event", "last_erased_at", "area_revision"])
)


def lock_site_log(connection: Connection, site_id: int) -> LogState | None:
    """Increment the site's sequence number and return its row, or None if the site does not exist.

    The row lock serializes writes of data derived from live scans across replicas.
    """
    # A deletion locks the site before this row, so the same order avoids a deadlock. SQLite has one lock.
    if connection.dialect.name != "sqlite" and not lock_site_shared(connection, site_id):
        return None
    row = connection.execute(_INCREMENT_SEQUENCE, {"id": site_id}).first()
    if row is None and lock_site_shared(connection, site_id):
        first_row = build_dialect_insert(connection, fix_sequences).values(site_id=site_id, sequence=0)
        connection.execute(first_row.on_conflict_do_nothing())
        row = connection.execute(_INCREMENT_SEQUENCE, {"id": site_id}).first()
    return LogState._make(row) if row else None


def insert_area_change(
    connection: Connection, site_id: int, revision: int, changed_at: float, encoded_mapping: bytes
) -> None:
    connection.execute(insert(area_changes).values((site_id, revision, changed_at, encoded_mapping)))
    connection.execute(
        update(fix_sequences).where(fix_sequences.c.site_id == site_id).values(area_revision=revision)
    )


def list_area_changes(connection: Connection, site_id: int, after_revision: int) -> list[tuple[int, bytes]]:
    """Return the revision and the encoded mapping of each change after `after_revision`, in order."""
    query = select(area_changes.c.revision, area_changes.c.mapping).where(
        area_changes.c.site_id == site_id, area_changes.c.revision > after_revision
    )
    return [
        (row.revision, row.mapping) for row in connection.execute(query.order_by(area_changes.c.revision))
    ]


def delete_expired_area_changes(connection: Connection, site_id: int, before: float) -> None:
    connection.execute(
        delete(area_changes).where(area_changes.c.site_id == site_id, area_changes.c.changed_at < before)
    )


def reserve_ids(connection: Connection, site_id: int, last_id: int) -> None:
    """Keep later events and visits from using the ids up to `last_id`."""
    connection.execute(
        update(fix_sequences).where(fix_sequences.c.site_id == site_id).values(last_event=last_id)
    )
