"""Deletion of a bounded number of rows, from which larger deletions are composed."""

from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, any_, delete, func, literal_column, select

# SQLite has one write lock for all sites, but each commit rewrites an index page per device, so small chunks
# are slow. On PostgreSQL, each chunk skips over the dead index entries that the previous ones left.
ROWS_PER_CHUNK = {"sqlite": 4000, "postgresql": 20_000}


def delete_chunk(
    connection: Connection,
    order_column: Column[Any],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
) -> bool:
    """Delete the first `limit` rows that match `conditions`. Return whether more may remain.

    `order_column` identifies the table, and must be ordered by an index that serves `conditions`. `limit`
    defaults to `ROWS_PER_CHUNK`.
    """
    table, dialect_name = order_column.table, connection.dialect.name
    limit = limit or ROWS_PER_CHUNK[dialect_name]
    row_id: ColumnElement[Any] = literal_column("rowid" if dialect_name == "sqlite" else "ctid")
    row_ids = select(row_id).select_from(table).where(*conditions).order_by(order_column).limit(limit)
    subquery = row_ids.correlate(None).scalar_subquery()
    # PostgreSQL can plan IN as a join that scans the whole table.
    is_in_chunk = row_id.in_(subquery) if dialect_name == "sqlite" else row_id == any_(func.array(subquery))
    return connection.execute(delete(table).where(is_in_chunk)).rowcount == limit
