"""Use cases for a site's zones, including detection of zones without reference points."""

from collections import defaultdict
from hashlib import blake2b
from typing import Any, NamedTuple, TypedDict

import orjson
import shapely

from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.limits import MEGABYTE
from radiomap.domain.precondition import UNCONDITIONAL, Precondition
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.location import Location
from radiomap.domain.sites.site import Site
from radiomap.domain.sites.zone import (
    MAX_ZONE_FEATURES,
    MAX_ZONES_BYTES,
    Zone,
    ZoneFeature,
    ZoneGeometry,
    build_zones,
)
from radiomap.domain.validation import load_json, normalize_label
from radiomap.formats.sites.zone_files import SkippedFeatures, ZoneFile
from radiomap.formats.sites.zones import (
    IMPORT_HINTS,
    PARAMETER_HINTS,
    CoordinateSystem,
    parse_zone_features,
    validate_zone_coordinates,
    zone_feature_to_geojson,
)
from radiomap.services.devices.site_edits import replace_zones
from radiomap.services.sites.floors import canonicalize_floor
from radiomap.services.sites.sites import cache_per_revision, save_next_revision
from radiomap.storage import scans, sites, zones
from radiomap.storage.database import Connection, Database


class ZoneName(TypedDict):
    name: str
    building: str | None
    floor: str | None


class SiteZones(NamedTuple):
    """Zones as GeoJSON features. `version` is a hash of the zones; `revision` is the site's."""

    features: list[dict[str, Any]]
    unsurveyed_zones: list[ZoneName]
    version: str
    revision: int


class ZoneImportResult(TypedDict):
    """Counts are of zones: the features of one name on one floor are one zone.

    `zone_count` is the file's. Of those, `replaced_count` existed already, `unsurveyed_count` hold no
    reference point, and `every_floor_count` name no floor. `deleted_count` zones are not in the file and are
    removed by `replace`. `name_properties` are the candidates for `name_property`.
    """

    coordinates: CoordinateSystem
    zone_count: int
    replaced_count: int
    unsurveyed_count: int
    every_floor_count: int
    deleted_count: int
    floors: list[str]
    skipped: list[SkippedFeatures]
    name_properties: list[str]
    revision: int


def put_zones(
    database: Database,
    slug: str,
    geojson: bytes,
    coordinates: CoordinateSystem,
    precondition: Precondition = UNCONDITIONAL,
    *,
    translate: bool = True,
) -> SiteZones:
    """Replace all zones of the site with the FeatureCollection `geojson`, and return them.

    Unless `translate`, labels are read as an archive's are, without OpenStreetMap and IMDF conventions.
    """
    features = parse_zone_features(load_json(geojson), coordinates, translate=translate)
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        old_features = _list_expected_features(connection, site, precondition)
        validate_zone_coordinates(features, site.origin, PARAMETER_HINTS)
        if features != old_features:
            replace_zones(connection, save_next_revision(connection, site, append_only=True), features)
    return get_zones(database, slug, coordinates)


def import_zones(
    database: Database, slug: str, file: ZoneFile, precondition: Precondition, *, replace: bool, dry_run: bool
) -> ZoneImportResult:
    """Store the zones of `file` in place of those of the same name and floor, or with `replace` of all."""
    if not file.features and not dry_run:
        skipped_count = sum(skipped["count"] for skipped in file.skipped)
        raise InvalidInput(f"the file has no valid named polygon; {skipped_count:,} features were skipped")
    with database.read() if dry_run else database.write() as connection:
        site = sites.get_site(connection, slug, lock=not dry_run)
        old_features = _list_expected_features(connection, site, precondition)
        validate_zone_coordinates(file.features, site.origin, IMPORT_HINTS)
        old_keys, new_keys = set(map(_get_zone_key, old_features)), set(map(_get_zone_key, file.features))
        features = _merge_features([] if replace else old_features, file, site)
        new_zones = build_zones(file.features, site.origin)
        unsurveyed_count = len(_filter_unsurveyed_zones(connection, site, new_zones))
        if not dry_run and features != old_features:
            site = save_next_revision(connection, site, append_only=True)
            replace_zones(connection, site, features)
    return ZoneImportResult(
        coordinates=file.coordinates,
        zone_count=len(new_zones),
        replaced_count=len(old_keys & new_keys),
        unsurveyed_count=unsurveyed_count,
        every_floor_count=sum(zone.floor is None for zone in new_zones),
        deleted_count=len(old_keys - new_keys) if replace else 0,
        floors=list(dict.fromkeys(zone.floor for zone in new_zones if zone.floor)),
        skipped=file.skipped,
        name_properties=file.name_properties,
        revision=site.revision,
    )


def _list_expected_features(
    connection: Connection, site: Site, precondition: Precondition
) -> list[ZoneFeature]:
    """Return the stored features. Raises PreconditionFailed unless their version satisfies `precondition`."""
    features = zones.list_zone_features(connection, site.id)
    precondition.check_resource("the site's zone collection", exists=True, version=_compute_version(features))
    return features


def _get_zone_key(feature: ZoneFeature) -> tuple[str, tuple[str, str]]:
    return normalize_label(feature.name), feature.floor_id.key


def _merge_features(old_features: list[ZoneFeature], file: ZoneFile, site: Site) -> list[ZoneFeature]:
    """Return the `old_features` of zones that `file` lacks, followed by the features of `file`."""
    if not file.features:
        return old_features
    new_keys, in_degrees = set(map(_get_zone_key, file.features)), file.coordinates == "degrees"
    # A site archive declares one coordinate system for all zones.
    features = [
        feature
        if feature.in_degrees == in_degrees
        else feature._replace(shape=_convert_shape(feature, site, file.coordinates), in_degrees=in_degrees)
        for feature in old_features
        if _get_zone_key(feature) not in new_keys
    ] + file.features
    if len(features) > MAX_ZONE_FEATURES:
        raise TooLarge(f"a site can have at most {MAX_ZONE_FEATURES:,} zones; this makes {len(features):,}")
    # The result of `get_zones` must stay within the body limit of `put_zones`.
    geojson_features = (zone_feature_to_geojson(feature, feature.shape) for feature in features)
    if sum(len(orjson.dumps(feature)) for feature in geojson_features) > MAX_ZONES_BYTES:
        raise TooLarge(f"a site's zones can have at most {MAX_ZONES_BYTES // MEGABYTE} MB of GeoJSON")
    return features


def get_zones(database: Database, slug: str, coordinates: CoordinateSystem) -> SiteZones:
    """Return the site's zones in the coordinate system `coordinates`, with canonical floor labels."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        features = zones.list_zone_features(connection, site.id)
        unsurveyed = _find_unsurveyed_zones(connection, site) if features else []
        canonical_floors = {
            floor: canonicalize_floor(connection, site, floor)._asdict()
            for floor in {feature.floor_id for feature in features}
        }
    geojson_features = [
        zone_feature_to_geojson(
            feature._replace(**canonical_floors[feature.floor_id]),
            _convert_shape(feature, site, coordinates),
        )
        for feature in features
    ]
    return SiteZones(geojson_features, unsurveyed, _compute_version(features), site.revision)


def _convert_shape(feature: ZoneFeature, site: Site, coordinates: CoordinateSystem) -> ZoneGeometry:
    """Return the shape with counterclockwise exterior rings. In degrees, all rings follow RFC 7946."""
    if coordinates == "metres":
        shape = feature.to_meters(site.origin)
        is_counterclockwise = shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(shape))).all()
        return shape if is_counterclockwise else shapely.orient_polygons(shape)
    if site.origin is None:
        raise InvalidInput("coordinates: degrees require the site to have an origin; use coordinates=metres")
    return shapely.orient_polygons(feature.to_degrees(site.origin))


def _compute_version(features: list[ZoneFeature]) -> str:
    content = [feature._asdict() | {"shape": feature.shape.wkb_hex} for feature in features]
    return blake2b(orjson.dumps(content), digest_size=12).hexdigest()


@cache_per_revision
def _find_unsurveyed_zones(connection: Connection, site: Site) -> list[ZoneName]:
    """Return the site's zones that contain no reference point."""
    unsurveyed_zones = _filter_unsurveyed_zones(connection, site, zones.list_zones(connection, site))
    canonical_floors = {
        floor: canonicalize_floor(connection, site, floor)
        for floor in {zone.floor_id for zone in unsurveyed_zones}
    }
    return [
        ZoneName(
            name=zone.name,
            building=canonical_floors[zone.floor_id].building,
            floor=canonical_floors[zone.floor_id].floor,
        )
        for zone in unsurveyed_zones
    ]


def _filter_unsurveyed_zones(connection: Connection, site: Site, all_zones: list[Zone]) -> list[Zone]:
    positions = defaultdict(list)
    for row in scans.aggregate_scans(connection, site.id, ScanSelection(), *Location._fields):
        location = Location(*(row[name] for name in Location._fields))
        if position := location.to_meters(site.origin):
            positions[FloorId(location.building, location.floor)].append(position)
    tree = shapely.STRtree([zone.shape for zone in all_zones])
    surveyed_indices: set[int] = set()
    for floor, floor_positions in positions.items():
        intersecting_indices = tree.query(shapely.points(floor_positions), predicate="intersects")[1]
        surveyed_indices.update(
            index for index in set(intersecting_indices.tolist()) if all_zones[index].is_on_floor(floor)
        )
    return [zone for index, zone in enumerate(all_zones) if index not in surveyed_indices]
