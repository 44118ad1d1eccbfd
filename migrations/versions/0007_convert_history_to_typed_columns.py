"""Replace the JSON text in history.position with typed columns"""

import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# Rows held in memory at a time.
_BATCH_SIZE = 5000
_PRIMARY_KEY = ("site_id", "device_key", "measured_at")
# The JSON keys that become nullable columns of the same name.
_SCALAR_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("x", "y"), sa.Double),
    **dict.fromkeys(("floor", "building", "room"), sa.Text),
    **dict.fromkeys(("latitude", "longitude", "accuracy_m", "accuracy95_m"), sa.Double),
    **dict.fromkeys(("floor_confidence", "room_confidence"), sa.Double),
}


def upgrade() -> None:
    """Copy into a new table: updating in place would leave a dead version of every row on PostgreSQL."""
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    op.drop_index("ix_history_site_id_measured_at", "history")
    op.rename_table("history", "history_json")
    if not is_sqlite:
        # A primary key's name is also its index's name, which must be unique in the schema.
        op.execute("ALTER TABLE history_json RENAME CONSTRAINT pk_history TO pk_history_json")
    history = op.create_table(
        "history",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("device_key", sa.Text(), nullable=False),
        sa.Column("measured_at", sa.Double(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        *(sa.Column(name, column_type) for name, column_type in _SCALAR_COLUMNS.items()),
        sa.Column("zone_names", sa.Text()),
        sa.Column("zone_confidences", sa.LargeBinary()),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_history_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(*_PRIMARY_KEY, name=op.f("pk_history")),
    )
    placeholders = ", ".join(["?" if is_sqlite else "%s"] * len(history.c))
    for rows in _iter_batches(connection):
        connection.exec_driver_sql(
            f"INSERT INTO history VALUES ({placeholders})", [_convert_row(row) for row in rows]
        )
    op.drop_table("history_json")
    op.create_index(op.f("ix_history_site_id_measured_at"), "history", ["site_id", "measured_at"])


def _iter_batches(connection: sa.Connection) -> Iterator[Sequence[Sequence[Any]]]:
    """Yield all rows of `history_json` by keyset pagination on the primary key."""
    table = sa.table("history_json", *map(sa.column, (*_PRIMARY_KEY, "device", "position")))
    key_columns = [table.c[name] for name in _PRIMARY_KEY]
    query = first_query = sa.select(table).order_by(*key_columns).limit(_BATCH_SIZE)
    while rows := connection.execute(query).all():
        yield rows
        query = first_query.where(sa.tuple_(*key_columns) > tuple(rows[-1][: len(key_columns)]))


def _convert_row(row: Sequence[Any]) -> tuple[Any, ...]:
    *unchanged_values, position_json = row
    position = json.loads(position_json)
    names = confidences = None
    if zones := position.get("zones"):
        # A zone name cannot contain a control character.
        names = "\n".join(zone["name"] for zone in zones)
        confidences = struct.pack(f"<{len(zones)}d", *(zone["confidence"] for zone in zones))
    scalars = map(position.get, _SCALAR_COLUMNS)
    return *unchanged_values, *scalars, names, confidences, position.get("revision", 0)
