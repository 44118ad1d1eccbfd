"""Add the audit log, the expiry, last use and public key of keys, and a site's discovery setting"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("keys", sa.Column("expires_at", sa.Double))
    op.add_column("keys", sa.Column("last_used_at", sa.Double))
    op.add_column("keys", sa.Column("public_key", sa.LargeBinary))
    op.add_column(
        "sites", sa.Column("home_assistant_discovery", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("key_id", sa.Text),
        sa.Column("key_name", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("site", sa.Text),
        sa.Column("target", sa.Text),
        sa.Column("device_key", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_audit_log"),
        sqlite_autoincrement=True,
    )
    for columns in (["at"], ["key_id", "at"], ["site", "id"]):
        op.create_index(f"ix_audit_log_{'_'.join(columns)}", "audit_log", columns)
    if op.get_bind().dialect.name == "postgresql":
        # Planner statistics would retain these values after an erasure.
        for column in ("key_name", "target", "device_key"):
            op.execute(f"ALTER TABLE audit_log ALTER COLUMN {column} SET STATISTICS 0")
