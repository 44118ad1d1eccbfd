"""Add zones, floor levels, plan rotation and site settings"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("sites", sa.Column("away_after_s", sa.Double(), nullable=True))
    op.add_column("sites", sa.Column("history_days", sa.Double(), nullable=False, server_default="0"))
    op.add_column("plans", sa.Column("rotation_deg", sa.Double(), nullable=False, server_default="0"))
    op.create_table(
        "zones",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("building", sa.Text(), nullable=True),
        sa.Column("floor", sa.Text(), nullable=True),
        sa.Column("shape", sa.LargeBinary(), nullable=False),
        sa.Column("in_degrees", sa.Boolean(), nullable=False),
        sa.Column("extras", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name=op.f("fk_zones_site_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("site_id", "number", name=op.f("pk_zones")),
    )
    op.create_table(
        "floor_levels",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("building", sa.Text(), nullable=False),
        sa.Column("floor", sa.Text(), nullable=False),
        sa.Column("level", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_floor_levels_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "building", "floor", name=op.f("pk_floor_levels")),
    )
