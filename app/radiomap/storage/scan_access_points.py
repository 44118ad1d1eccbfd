"""Queries on the access points that occur in a site's scans. Writers must hold the site's lock."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import batched

from sqlalchemy import ColumnElement, Connection, and_, delete, func, select

from radiomap.storage.database import CHUNK_SIZE, insert_rows
from radiomap.storage.tables import scan_access_points

_ADD_ON_CONFLICT = (
    "ON CONFLICT (site_id, access_point) "
    "DO UPDATE SET scan_count = scan_access_points.scan_count + excluded.scan_count"
)


def _iter_name_conditions(site_id: int, names: Iterable[str]) -> Iterator[ColumnElement[bool]]:
    for chunk in batched(names, CHUNK_SIZE, strict=False):
        yield and_(scan_access_points.c.site_id == site_id, scan_access_points.c.access_point.in_(chunk))


def add_counts(connection: Connection, site_id: int, scan_counts: Mapping[str, int]) -> None:
    """Add `scan_counts`, which are keyed by access point name, to the stored counts."""
    rows = [(site_id, name, count) for name, count in sorted(scan_counts.items())]
    insert_rows(connection, scan_access_points, rows, _ADD_ON_CONFLICT)


def subtract_counts(connection: Connection, site_id: int, scan_counts: Mapping[str, int]) -> None:
    """Subtract `scan_counts` from the stored counts, and delete the access points that reach 0."""
    add_counts(connection, site_id, {name: -count for name, count in scan_counts.items()})
    for condition in _iter_name_conditions(site_id, scan_counts):
        connection.execute(delete(scan_access_points).where(condition, scan_access_points.c.scan_count <= 0))


def list_names(connection: Connection, site_id: int) -> list[str]:
    query = select(scan_access_points.c.access_point).where(scan_access_points.c.site_id == site_id)
    return list(connection.scalars(query))


def count_known(connection: Connection, site_id: int, names: Iterable[str]) -> int:
    """Count the distinct `names` that occur in the site's scans."""
    return sum(
        connection.scalar(select(func.count()).where(condition)) or 0
        for condition in _iter_name_conditions(site_id, names)
    )
