"""Index scans by their filters and readings, count their access points, and add the log of edits"""

import struct
import zlib
from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_PAGE_SIZE = 1000
_INDEXED_COLUMNS = (
    ("readings_checksum",),
    ("import_id",),
    ("survey",),
    ("device",),
    ("building",),
    ("floor", "building"),
    ("room", "floor", "building"),
    ("x", "y"),
    ("latitude", "longitude"),
)


def upgrade() -> None:
    op.create_table(
        "scan_edits",
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("previous_revision", sa.BigInteger, nullable=False),
        sa.Column("scan_rows", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "revision", name="pk_scan_edits"),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name="fk_scan_edits_site_id", ondelete="CASCADE"),
    )
    access_points = op.create_table(
        "scan_access_points",
        sa.Column("site_id", sa.Integer, nullable=False),
        sa.Column("access_point", sa.Text, nullable=False),
        sa.Column("scan_count", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "access_point", name="pk_scan_access_points"),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name="fk_scan_access_points_site_id", ondelete="CASCADE"
        ),
    )
    op.add_column("scans", sa.Column("readings_checksum", sa.Integer))
    _summarize_readings(op.get_bind(), access_points)
    for name, *other_names in _INDEXED_COLUMNS:
        has_value = sa.column(name).is_not(None)
        op.create_index(
            f"ix_scans_{name}",
            "scans",
            [name, "site_id", *other_names],
            sqlite_where=has_value,
            postgresql_where=has_value,
        )


def _summarize_readings(connection: sa.Connection, access_points: sa.Table) -> None:
    """Fill in `readings_checksum` and the table `access_points`, in one pass over the scans."""
    scans = sa.table(
        "scans", *map(sa.column, ("row", "site_id", "access_points", "rssi", "readings_checksum"))
    )
    query = sa.select(scans.c.row, scans.c.site_id, scans.c.access_points, scans.c.rssi).order_by(scans.c.row)
    counts_by_site: defaultdict[int, Counter[str]] = defaultdict(Counter)
    last_row = 0
    while rows := connection.execute(query.where(scans.c.row > last_row).limit(_PAGE_SIZE)).all():
        checksums = []
        for row, site_id, text, rssi in rows:
            names = text.split("\n")
            counts_by_site[site_id].update(names)
            checksums.append({"scan_row": row, "readings_checksum": _compute_checksum(names, rssi)})
        connection.execute(sa.update(scans).where(scans.c.row == sa.bindparam("scan_row")), checksums)
        last_row = rows[-1].row
    for site_id, counts in counts_by_site.items():
        connection.execute(
            sa.insert(access_points),
            [
                {"site_id": site_id, "access_point": name, "scan_count": count}
                for name, count in counts.items()
            ],
        )


def _compute_checksum(names: list[str], packed_rssi: bytes) -> int:
    rssi_format = f"<{len(packed_rssi) // 8}d"
    # `unpack_from` ignores a partial value, so that one malformed row does not block the upgrade.
    sorted_rssi = struct.pack(rssi_format, *sorted(struct.unpack_from(rssi_format, packed_rssi)))
    return zlib.crc32("\n".join(sorted(names)).encode() + sorted_rssi) >> 1
