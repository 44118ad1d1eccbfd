"""Use cases for the known locations of a site's access points."""

from hashlib import blake2b
from typing import Any, BinaryIO, NamedTuple

import orjson

from radiomap.domain.errors import NotFound
from radiomap.domain.precondition import UNCONDITIONAL, Precondition
from radiomap.domain.sites.access_point_locations import (
    LOCATION_LABEL_FIELDS,
    collect_locations,
    infer_origin,
)
from radiomap.domain.sites.location import Location, Origin
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import sanitize_text
from radiomap.formats.options import ReadOptions
from radiomap.formats.sites.access_point_locations import read_location_file
from radiomap.services.sites.sites import save_next_revision
from radiomap.storage import access_point_locations, labels, scans, sites
from radiomap.storage.database import CHUNK_SIZE, Connection, Database


class SiteLocations(NamedTuple):
    """`version` is a hash of the stored locations; `revision` is the site's."""

    locations: dict[str, Location]
    version: str
    revision: int


class LocationWriteOptions(NamedTuple):
    """With `merge`, the access points that the file does not list keep their locations."""

    merge: bool = False
    dry_run: bool = False
    precondition: Precondition = UNCONDITIONAL


class LocationWriteResult(NamedTuple):
    """`stored_count` counts the file's locations. `base_version` is the version that the write applied to."""

    stored_count: int
    added_count: int
    changed_count: int
    removed_count: int
    base_version: str
    revision: int


def write_locations(
    database: Database, slug: str, file: BinaryIO, read_options: ReadOptions, options: LocationWriteOptions
) -> LocationWriteResult:
    """Replace the site's access point locations by those in `file`, or merge them.

    As with scans, the first location in degrees becomes the origin of a site that has none.
    """
    incoming = read_location_file(file, read_options)
    if read_options.defaults:
        incoming = {
            name: location.with_defaults(read_options.defaults) for name, location in incoming.items()
        }
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        old = access_point_locations.get_locations(connection, site.id)
        version = _check_precondition(old, options.precondition)
        # Applies the limit to the merged locations, and gives each label one spelling.
        new = collect_locations(
            ("", *entry) for entry in (old | incoming if options.merge else incoming).items()
        )
        origin = site.origin or infer_origin(new, scans.has_local_coordinates(connection, site.id))
        if new != old and not options.dry_run:
            site = _save_locations(connection, site, new, origin)
    return LocationWriteResult(
        stored_count=len(incoming),
        added_count=len(new.keys() - old.keys()),
        changed_count=sum(new[name] != old[name] for name in incoming.keys() & old.keys()),
        removed_count=len(old.keys() - new.keys()),
        base_version=version,
        revision=site.revision,
    )


def delete_location(database: Database, slug: str, name: str, precondition: Precondition) -> int:
    """Delete the location of the access point `name`, and return the site's revision."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        locations = access_point_locations.get_locations(connection, site.id)
        _check_precondition(locations, precondition)
        if locations.pop(name, None) is None:
            raise NotFound(f"access point '{sanitize_text(name)}' has no location")
        return _save_locations(connection, site, locations, site.origin).revision


def _save_locations(
    connection: Connection, site: Site, locations: dict[str, Location], origin: Origin | None
) -> Site:
    access_point_locations.replace_locations(connection, site.id, locations)
    return save_next_revision(connection, site, append_only=origin == site.origin, origin=origin)


def _compute_version(locations: dict[str, Location]) -> str:
    content = [(name, *location) for name, location in locations.items()]
    return blake2b(orjson.dumps(content), digest_size=12).hexdigest()


def _check_precondition(locations: dict[str, Location], precondition: Precondition) -> str:
    """Return the version of `locations`. Raises `PreconditionFailed` unless it satisfies `precondition`."""
    version = _compute_version(locations)
    precondition.check_resource("the list of access point locations", exists=True, version=version)
    return version


def list_locations(database: Database, slug: str, *, in_meters: bool) -> SiteLocations:
    """Return the locations as they were stored or, if `in_meters`, with x and y in place of degrees."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        locations = access_point_locations.get_locations(connection, site.id)
    version = _compute_version(locations)
    if in_meters:
        for name, location in locations.items():
            if location.latitude is not None and (position := location.to_meters(site.origin)):
                locations[name] = location._replace(
                    x=position[0], y=position[1], latitude=None, longitude=None
                )
    return SiteLocations(locations, version, site.revision)


def read_canonical_locations(connection: Connection, site_id: int) -> dict[str, Location]:
    """Return the locations with labels in the survey's spelling, so that both sources name a floor alike."""
    locations = access_point_locations.get_locations(connection, site_id)
    spellings: dict[str, dict[Any, str]] = {field: {} for field in LOCATION_LABEL_FIELDS}
    for field, field_spellings in spellings.items():
        names = list({getattr(location, field) for location in locations.values()} - {None})
        for start in range(0, len(names), CHUNK_SIZE):
            chunk = names[start : start + CHUNK_SIZE]
            field_spellings |= labels.resolve_spellings(
                connection, site_id, field, chunk, insert_missing=False
            )
    return {
        name: location._replace(
            building=spellings["building"].get(location.building),
            floor=spellings["floor"].get(location.floor),
            room=spellings["room"].get(location.room),
        )
        for name, location in locations.items()
    }
