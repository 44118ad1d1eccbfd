"""Queries on the known locations of a site's access points."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, delete, insert, select

from radiomap.domain.sites.location import Location
from radiomap.storage.tables import access_point_locations as table


def get_locations(connection: Connection, site_id: int) -> dict[str, Location]:
    """Return the location of each access point, sorted by name."""
    columns = [table.c[name] for name in ("access_point", *Location._fields)]
    rows = connection.execute(select(*columns).where(table.c.site_id == site_id))
    return dict(sorted((row[0], Location._make(row[1:])) for row in rows))


def replace_locations(connection: Connection, site_id: int, locations: Mapping[str, Location]) -> None:
    """Make the site's locations equal to `locations`, writing only the rows that differ."""
    stored = get_locations(connection, site_id)
    if outdated := [{"name": name} for name, location in stored.items() if locations.get(name) != location]:
        condition = (table.c.site_id == site_id) & (table.c.access_point == bindparam("name"))
        connection.execute(delete(table).where(condition), outdated)
    rows = [
        {"site_id": site_id, "access_point": name, **location._asdict()}
        for name, location in locations.items()
        if stored.get(name) != location
    ]
    if rows:
        connection.execute(insert(table), rows)
