"""Canonicalize labels, and add each scan's revision and import id"""

import sqlalchemy as sa
from alembic import op

from radiomap.domain.validation import normalize_label

revision = "0003"
down_revision = "0002"

_FIELDS = ("building", "floor", "room", "survey", "device")


def upgrade() -> None:
    op.add_column("scans", sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("scans", sa.Column("import_id", sa.Text(), nullable=True))
    labels = op.create_table(
        "labels",
        sa.Column("site_id", sa.Integer(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_labels_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "field", "folded", name=op.f("pk_labels")),
    )
    changed_site_ids: set[int] = set()
    for field in _FIELDS:
        op.bulk_insert(labels, _canonicalize_labels(field, changed_site_ids))
    increment_revision = sa.text(
        "UPDATE sites SET revision = revision + 1, rewritten_at_revision = revision + 1 WHERE id = :id"
    )
    for site_id in changed_site_ids:
        op.get_bind().execute(increment_revision, {"id": site_id})


def _canonicalize_labels(field: str, changed_site_ids: set[int]) -> list[dict[str, object]]:
    """Rewrite each label in `field` to its first spelling, and return the rows for `labels`.

    Digests are unchanged, so the scans of a reimported file are still detected as duplicates.
    """
    connection = op.get_bind()
    scans = sa.table("scans", sa.column("row"), sa.column("site_id"), sa.column(field))
    label = scans.c[field]
    query = sa.select(scans.c.site_id, label).where(label.is_not(None)).group_by(scans.c.site_id, label)
    canonical_spellings: dict[tuple[int, str], str] = {}
    for site_id, spelling in connection.execute(query.order_by(sa.func.min(scans.c.row))).all():
        canonical = canonical_spellings.setdefault((site_id, normalize_label(spelling)), spelling)
        if canonical != spelling:
            connection.execute(
                scans.update().where(scans.c.site_id == site_id, label == spelling).values({field: canonical})
            )
            changed_site_ids.add(site_id)
    return [
        {"site_id": site_id, "field": field, "folded": normalized, "spelling": spelling}
        for (site_id, normalized), spelling in canonical_spellings.items()
    ]
