"""Add device state, events, visits, history and leases"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from radiomap.domain.validation import normalize_label

revision = "0005"
down_revision = "0004"


def _create_site_table(name: str, primary_key: list[str], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("site_id", sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f(f"fk_{name}_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", *primary_key, name=op.f(f"pk_{name}")),
    )


def _make_required_columns(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name in names]


def _make_nullable_columns(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=True) for name in names]


def _create_site_index(table: str, *columns: str) -> None:
    op.create_index(op.f(f"ix_{table}_site_id_{'_'.join(columns)}"), table, ["site_id", *columns])


def _make_area_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("id", sa.BigInteger(), nullable=False, autoincrement=False),
        *_make_required_columns(sa.Text(), "device_key", "name_key", "device", "kind", "name"),
        *_make_nullable_columns(sa.Text(), "floor", "building"),
    ]


def upgrade() -> None:
    op.add_column(
        "fix_sequences", sa.Column("last_event", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("erasures", sa.Column("sequence", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("captures", sa.Column("clock_lag_s", sa.Double(), nullable=True))
    devices = _create_site_table(
        "devices",
        ["device_key"],
        *_make_required_columns(sa.Text(), "device_key", "device", "key_id"),
        *_make_required_columns(sa.BigInteger(), "sequence"),
        *_make_required_columns(sa.Double(), "measured_at", "fixed_at", "heard_at"),
        *_make_required_columns(sa.Boolean(), "present"),
        *_make_nullable_columns(sa.Text(), "building_key", "floor_key", "room_key"),
        *_make_required_columns(sa.Text(), "position"),
        *_make_nullable_columns(sa.LargeBinary(), "state"),
    )
    _create_site_index("devices", "sequence")
    op.bulk_insert(devices, _convert_last_fixes())
    op.drop_table("last_fixes")
    _create_site_table("waiting_reports", [], *_make_required_columns(sa.LargeBinary(), "reports"))
    _create_site_table(
        "events",
        ["id"],
        *_make_area_columns(),
        *_make_required_columns(sa.Text(), "type"),
        *_make_required_columns(sa.Double(), "at"),
    )
    _create_site_index("events", "device_key", "id")
    _create_site_table(
        "event_cursors",
        ["reader"],
        *_make_required_columns(sa.Text(), "reader"),
        *_make_required_columns(sa.BigInteger(), "event_id"),
    )
    _create_site_table(
        "visits",
        ["id"],
        *_make_area_columns(),
        *_make_required_columns(sa.Double(), "entered_at"),
        *_make_nullable_columns(sa.Double(), "left_at"),
    )
    _create_site_index("visits", "device_key", "id")
    _create_site_index("visits", "left_at")
    _create_site_table(
        "history",
        ["device_key", "measured_at"],
        *_make_required_columns(sa.Text(), "device_key"),
        *_make_required_columns(sa.Double(), "measured_at"),
        *_make_required_columns(sa.Text(), "device", "position"),
    )
    _create_site_index("history", "measured_at")
    op.create_table(
        "collected_scans",
        *_make_required_columns(sa.Text(), "capture_id", "readings_id"),
        *_make_required_columns(sa.BigInteger(), "number"),
        *_make_required_columns(sa.JSON(), "scan"),
        sa.ForeignKeyConstraint(
            ["capture_id"], ["captures.id"], name=op.f("fk_collected_scans_capture_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("capture_id", "readings_id", name=op.f("pk_collected_scans")),
    )
    op.create_table(
        "leases",
        *_make_required_columns(sa.Text(), "name", "holder"),
        *_make_required_columns(sa.Double(), "expires_at"),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_leases")),
    )


def _convert_last_fixes() -> list[dict[str, Any]]:
    """Return the rows for `devices`. Names that differ only in case become one device with the newest fix."""
    query = sa.text("SELECT * FROM last_fixes ORDER BY measured_at").columns(position=sa.JSON())
    rows = {
        (row.site_id, normalize_label(row.device)): {
            "site_id": row.site_id,
            "device_key": normalize_label(row.device),
            "device": row.device,
            "key_id": "",
            "sequence": row.sequence,
            "measured_at": row.measured_at,
            "fixed_at": row.received_at,
            "heard_at": row.received_at,
            "present": True,
            "building_key": row.building and normalize_label(row.building),
            "floor_key": row.floor and normalize_label(row.floor),
            "room_key": row.room and normalize_label(row.room),
            "position": json.dumps(row.position),
            "state": None,
        }
        for row in op.get_bind().execute(query)
    }
    return list(rows.values())
