"""Add ranges and steps to scans, access point locations, and the source of a fix"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("scans", sa.Column("distances_m", sa.LargeBinary))
    op.add_column("scans", sa.Column("steps", sa.LargeBinary))
    op.add_column("history", sa.Column("source", sa.Text, nullable=False, server_default="survey"))
    op.create_table(
        "access_point_locations",
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("access_point", sa.Text, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("x", "y", "latitude", "longitude")),
        *(sa.Column(name, sa.Text) for name in ("building", "floor", "room")),
        sa.PrimaryKeyConstraint("site_id", "access_point", name="pk_access_point_locations"),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name="fk_access_point_locations_site_id", ondelete="CASCADE"
        ),
    )
