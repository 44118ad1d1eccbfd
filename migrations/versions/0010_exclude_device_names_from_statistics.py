"""Keep device names out of PostgreSQL's planner statistics, where they would outlast an erasure"""

import logging

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

# Names, their hashes, and serialized values that contain a name or a device's position.
_SELECT_COLUMNS = sa.text(
    "SELECT attrelid::regclass::text, quote_ident(attname), format_type(atttypid, atttypmod)"
    " FROM pg_attribute"
    " WHERE attrelid IN (SELECT to_regclass(name) FROM unnest(ARRAY['captures', 'devices', 'erasures',"
    " 'events', 'history', 'keys', 'scans', 'visits', 'waiting_reports', 'webhooks']) AS name)"
    " AND attname IN ('device', 'device_key', 'device_hash', 'position', 'state', 'reports')"
    " ORDER BY 1, 2"
)


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    for table, column, column_type in connection.execute(_SELECT_COLUMNS).all():
        op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")
        try:
            # Setting the same type deletes the column's statistics, which otherwise only a superuser can.
            # It rewrites neither the table nor its indexes.
            with connection.begin_nested():
                op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {column_type}")
        except sa.exc.NotSupportedError:
            logging.getLogger("radiomap").warning(
                "the statistics of %s.%s were not deleted from pg_statistic, because a view, rule, trigger "
                "or policy depends on that column",
                table,
                column,
            )
    _mark_device_keys_distinct(connection)


def _mark_device_keys_distinct(connection: sa.Connection) -> None:
    """Give `devices.device_key` permanent statistics that contain no value and say that all values differ.

    Without statistics the planner assumes 200 distinct values, and scans the table to look up 20 devices.
    ANALYZE stores such statistics for a table with one row, and keeps them once the column's target is 0.
    """
    op.execute("CREATE TABLE devices_copy AS TABLE devices")
    op.execute("TRUNCATE devices")
    for name in ("sites", "devices"):
        columns = [
            column["name"] for column in sa.inspect(connection).get_columns(name) if not column["nullable"]
        ]
        # '0' is a valid literal of every column type, and no site has id 0 or an empty slug.
        values = ", ".join("''" if column == "slug" else "'0'" for column in columns)
        op.execute(f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({values})")
    for statement in (
        "ALTER TABLE devices ALTER COLUMN device_key SET STATISTICS 1",
        "ANALYZE devices (device_key)",
        "ALTER TABLE devices ALTER COLUMN device_key SET STATISTICS 0",
        "DELETE FROM sites WHERE id = 0",
        # Resets the row count that ANALYZE has stored.
        "TRUNCATE devices",
        "INSERT INTO devices TABLE devices_copy",
        "DROP TABLE devices_copy",
    ):
        op.execute(statement)
