"""Add registered devices with their attributes, and fixed receivers with their sightings"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def _create_site_table(name: str, primary_key: list[str], options: dict[str, Any], **types: Any) -> None:
    op.create_table(
        name,
        *(sa.Column(column, column_type, nullable=False) for column, column_type in types.items()),
        sa.PrimaryKeyConstraint(*primary_key, name=f"pk_{name}"),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name=f"fk_{name}_site_id", ondelete="CASCADE"),
        **options,
    )


def upgrade() -> None:
    device_key = {"site_id": sa.Integer, "device_key": sa.Text}
    _create_site_table("registrations", [*device_key], {}, **device_key, attributes=sa.Text)
    _create_site_table(
        "device_attributes", [*device_key, "name_key"], {}, **device_key, name_key=sa.Text, value_key=sa.Text
    )
    op.create_index(
        "ix_device_attributes_site_id_name_key_value_key",
        "device_attributes",
        ["site_id", "name_key", "value_key"],
    )
    _create_site_table(
        "sighting_batches",
        ["id"],
        {"sqlite_autoincrement": True},
        id=sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        site_id=sa.Integer,
        received_at=sa.Double,
        sightings=sa.LargeBinary,
    )
    _create_site_table(
        "receivers",
        ["site_id", "receiver"],
        {},
        site_id=sa.Integer,
        receiver=sa.Text,
        last_seen_at=sa.Double,
        has_disconnected=sa.Boolean,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Planner statistics would retain these values after an erasure.
        for table, column in (
            ("registrations", "device_key"),
            ("registrations", "attributes"),
            ("device_attributes", "device_key"),
            ("device_attributes", "value_key"),
            ("sighting_batches", "sightings"),
        ):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")
