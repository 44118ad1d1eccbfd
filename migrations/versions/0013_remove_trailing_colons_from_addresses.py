"""Remove the trailing colon that pywifi writes from stored MAC addresses, as it is from new ones"""

import re

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_ADDRESS_PATTERN = re.compile(r"^((?:[0-9a-f]{2}:){5}[0-9a-f]{2}):$", re.MULTILINE)
_PAGE_SIZE = 1000


def upgrade() -> None:
    connection, last_row = op.get_bind(), 0
    scans = sa.table("scans", sa.column("row"), sa.column("access_points", sa.Text))
    names = scans.c.access_points
    query = sa.select(scans).where(names.like("%:\n%") | names.like("%:")).order_by(scans.c.row)
    while rows := connection.execute(query.where(scans.c.row > last_row).limit(_PAGE_SIZE)).all():
        connection.execute(
            sa.update(scans).where(scans.c.row == sa.bindparam("scan_row")),
            [{"scan_row": row, "access_points": _remove_colons(text)} for row, text in rows],
        )
        last_row = rows[-1].row
    _rename_rules(connection)


def _remove_colons(text: str) -> str:
    """Return the names in `text`, one per line, unchanged if two of them would become equal."""
    names = _ADDRESS_PATTERN.sub(r"\1", text).split("\n")
    return "\n".join(names) if len(set(names)) == len(names) else text


def _rename_rules(connection: sa.Connection) -> None:
    """Rename the access points in rules, and drop a rule that becomes a duplicate or part of a cycle."""
    rules = sa.table("access_point_rules", *map(sa.column, ("site_id", "access_point", "replaces")))
    stored = connection.execute(sa.select(rules).order_by(rules.c.access_point)).all()
    renamed: dict[tuple[int, str], str | None] = {}
    for site_id, old_name, old_replaces in stored:
        name, replaces = _remove_colons(old_name), old_replaces and _remove_colons(old_replaces)
        root = replaces
        while root not in (None, name):
            root = renamed.get((site_id, root))
        if root is None:
            renamed.setdefault((site_id, name), replaces)
    rows = [(*key, replaces) for key, replaces in renamed.items()]
    if rows != list(map(tuple, stored)):
        connection.execute(sa.delete(rules))
        for row in rows:
            connection.execute(sa.insert(rules).values(row))
