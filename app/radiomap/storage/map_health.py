"""Queries for map health: daily access point counters, and dismissed mislabel suspects."""

import json
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, insert, literal, select, update

from radiomap.domain.signal_count import SignalCount
from radiomap.domain.sites.location import Location
from radiomap.storage.database import insert_rows
from radiomap.storage.devices.write_log import lock_site_log
from radiomap.storage.tables import dismissed_suspects, scans, signal_counts

# Any client with a locate key can invent access point names, so the rows per site and day are capped. The cap
# is approximate.
MAX_ROWS_PER_DAY = 100_000
_UPSERT_CLAUSE = f"""ON CONFLICT ({", ".join(signal_counts.primary_key.columns.keys())}) DO UPDATE SET
    heard = signal_counts.heard + excluded.heard,
    expected = signal_counts.expected + excluded.expected,
    missed = CASE WHEN excluded.missed > 0 THEN signal_counts.missed + excluded.missed ELSE 0 END"""


def add_signal_counts(connection: Connection, site_id: int, rows: Sequence[SignalCount]) -> None:
    """Add `rows`, all of one day, to the stored counters. A row with `missed` 0 resets that counter.

    At `MAX_ROWS_PER_DAY`, only rows with `expected` and the fix counts are still added.
    """
    if not rows or lock_site_log(connection, site_id) is None:
        return
    row_count_query = select(func.count()).where(
        signal_counts.c.site_id == site_id, signal_counts.c.day == rows[0].day
    )
    if connection.execute(row_count_query).scalar_one() >= MAX_ROWS_PER_DAY:
        rows = [row for row in rows if row.expected or not row.access_point]
    insert_rows(connection, signal_counts, [(site_id, *row) for row in rows], _UPSERT_CLAUSE)


def list_signal_counts(connection: Connection, site_id: int) -> list[SignalCount]:
    query = select(*(signal_counts.c[name] for name in SignalCount._fields)).where(
        signal_counts.c.site_id == site_id
    )
    return [SignalCount(*row) for row in connection.execute(query)]


def _match_counts(site_id: int, access_point: str, instead_of: str = "") -> ColumnElement[bool]:
    return and_(
        signal_counts.c.site_id == site_id,
        signal_counts.c.access_point == access_point,
        signal_counts.c.instead_of == instead_of,
    )


def snapshot_and_reset_miss_counts(
    connection: Connection, site_id: int, access_point: str, successor: str
) -> None:
    """Reset the missed detections of `access_point`, under whose name `successor` is counted from now on.

    The snapshot is a copy of its rows with `instead_of` set to `successor`. Their `heard` is 0, so they add
    to no finding, and they expire like the originals.
    """
    connection.execute(delete(signal_counts).where(_match_counts(site_id, access_point, successor)))
    is_current = _match_counts(site_id, access_point)
    copied_columns = signal_counts.c[
        "site_id", "day", "building", "floor", "access_point", "expected", "missed"
    ]
    snapshot = select(*copied_columns, literal(0.0), literal(successor)).where(is_current)
    connection.execute(
        insert(signal_counts).from_select([*copied_columns.keys(), "heard", "instead_of"], snapshot)
    )
    connection.execute(update(signal_counts).where(is_current).values(missed=0))


def restore_miss_counts(connection: Connection, site_id: int, access_point: str, successor: str) -> None:
    """Replace the rows of `access_point` with the snapshot that was taken for `successor`, if it has one."""
    is_snapshot = _match_counts(site_id, access_point, successor) & (signal_counts.c.heard == 0)
    if connection.scalar(select(exists().where(is_snapshot))):
        connection.execute(delete(signal_counts).where(_match_counts(site_id, access_point)))
        connection.execute(update(signal_counts).where(is_snapshot).values(instead_of=""))


def delete_expired_signal_counts(connection: Connection, before_day: int) -> None:
    connection.execute(delete(signal_counts).where(signal_counts.c.day < before_day))


def get_dismissals(connection: Connection, site_id: int) -> dict[int, Location]:
    """Map the row number of each dismissed suspect to the location that the operator confirmed."""
    query = (
        select(dismissed_suspects.c.scan_row, dismissed_suspects.c.location)
        .join(scans)
        .where(scans.c.site_id == site_id)
    )
    return {row: Location(**json.loads(location)) for row, location in connection.execute(query)}


def insert_dismissal(connection: Connection, row: int, location: Location) -> None:
    connection.execute(
        insert(dismissed_suspects).values(scan_row=row, location=json.dumps(location.to_json()))
    )


def delete_dismissal(connection: Connection, row: int) -> None:
    connection.execute(delete(dismissed_suspects).where(dismissed_suspects.c.scan_row == row))
