"""Add dismissed mislabel suspects, and signal counts per replaced access point"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "dismissed_suspects",
        sa.Column("scan_row", sa.BigInteger().with_variant(sa.Integer, "sqlite"), autoincrement=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scan_row"], ["scans.row"], name=op.f("fk_dismissed_suspects_scan_row"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scan_row", name=op.f("pk_dismissed_suspects")),
    )
    with op.batch_alter_table("signal_counts") as batch_op:
        batch_op.add_column(sa.Column("instead_of", sa.Text(), server_default="", nullable=False))
        batch_op.drop_constraint("pk_signal_counts", type_="primary")
        batch_op.create_primary_key(
            "pk_signal_counts", ["site_id", "day", "building", "floor", "access_point", "instead_of"]
        )
    with op.batch_alter_table("signal_counts") as batch_op:
        batch_op.alter_column("instead_of", server_default=None)
