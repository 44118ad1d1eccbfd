"""Add the reason of an exit, the last fix of a visit, and recent changes to a site's areas"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("events", sa.Column("reason", sa.Text))
    op.add_column("visits", sa.Column("last_seen_at", sa.Double))
    op.drop_index("ix_visits_site_id_device_key_id", "visits")
    op.create_index(
        "ix_visits_site_id_device_key_entered_at", "visits", ["site_id", "device_key", "entered_at"]
    )
    op.create_index("ix_visits_site_id_entered_at", "visits", ["site_id", "entered_at"])
    op.create_index("ix_devices_site_id_key_id", "devices", ["site_id", "key_id"])
    op.add_column("fix_sequences", sa.Column("last_erased_at", sa.Double, nullable=False, server_default="0"))
    op.execute(
        "UPDATE fix_sequences SET last_erased_at ="
        " coalesce((SELECT max(erased_at) FROM erasures WHERE site_id = fix_sequences.site_id), 0)"
    )
    op.add_column(
        "fix_sequences", sa.Column("area_revision", sa.BigInteger, nullable=False, server_default="0")
    )
    op.create_table(
        "area_changes",
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.Column("mapping", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "revision", name="pk_area_changes"),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name="fk_area_changes_site_id", ondelete="CASCADE"
        ),
    )
