"""Queries on zones."""

from collections.abc import Sequence
from typing import cast

import shapely
from sqlalchemy import Connection, delete, exists, insert, select

from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.site import Site
from radiomap.domain.sites.zone import Zone, ZoneFeature, ZoneGeometry, build_zones
from radiomap.storage.tables import zones

_FEATURE_COLUMNS = [zones.c[name] for name in ZoneFeature._fields]


def list_zone_features(connection: Connection, site_id: int) -> list[ZoneFeature]:
    """Return the site's zone features in their stored order and original coordinates."""
    rows = connection.execute(
        select(*_FEATURE_COLUMNS).where(zones.c.site_id == site_id).order_by(zones.c.number)
    )
    return [
        ZoneFeature(*row)._replace(shape=cast(ZoneGeometry, shapely.from_wkb(bytes(row.shape))))
        for row in rows
    ]


def list_zones(connection: Connection, site: Site) -> list[Zone]:
    """Return the site's zones in meters, with the features of each zone merged."""
    return build_zones(list_zone_features(connection, site.id), site.origin)


def list_zone_floors(connection: Connection, site_id: int) -> list[FloorId]:
    """Return the distinct floors named by the site's zones."""
    query = select(zones.c.building, zones.c.floor).where(
        zones.c.site_id == site_id, zones.c.floor.is_not(None)
    )
    return list(dict.fromkeys(FloorId(*row) for row in connection.execute(query.order_by(zones.c.number))))


def get_floors_by_zone_name(connection: Connection, site_id: int) -> dict[str, list[FloorId]]:
    """Return the floor of each zone with a given name, in the spelling of `list_zones`."""
    query = select(zones.c.name, zones.c.building, zones.c.floor).where(zones.c.site_id == site_id)
    floors: dict[str, dict[object, FloorId]] = {}
    for name, *labels in connection.execute(query.order_by(zones.c.number)):
        floor = FloorId(*labels)
        floors.setdefault(name, {}).setdefault(floor.key, floor)
    return {name: list(floors_by_key.values()) for name, floors_by_key in floors.items()}


def has_geographic_coordinates(connection: Connection, site_id: int) -> bool:
    return bool(connection.scalar(select(exists().where(zones.c.site_id == site_id, zones.c.in_degrees))))


def replace_zone_features(connection: Connection, site_id: int, features: Sequence[ZoneFeature]) -> None:
    connection.execute(delete(zones).where(zones.c.site_id == site_id))
    rows = [
        feature._asdict() | {"site_id": site_id, "number": number, "shape": feature.shape.wkb}
        for number, feature in enumerate(features)
    ]
    if rows:
        connection.execute(insert(zones), rows)
