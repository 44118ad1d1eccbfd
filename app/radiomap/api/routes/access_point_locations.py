"""Routes for the known locations of a site's access points."""

from io import BytesIO
from typing import Annotated, Any, Literal, TypedDict

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from radiomap.api.admission import read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_binary_content, describe_json_body
from radiomap.api.routes.quality import AccessPointName, Revised
from radiomap.api.routes.sites import RequestPrecondition
from radiomap.api.routes.survey_files import EXPORT_MEDIA_TYPES
from radiomap.api.routing import RuntimeDependency, SiteSlug, create_router
from radiomap.domain.limits import MAX_BATCH_BYTES
from radiomap.domain.sites.access_point_locations import serialize_locations
from radiomap.domain.validation import Label
from radiomap.formats.options import ErrorStyle, ReadOptions, parse_column_pairs, parse_unit_option
from radiomap.services.runtime import Runtime
from radiomap.services.sites import access_point_locations
from radiomap.services.sites.access_point_locations import LocationWriteOptions

router = create_router("/v1/sites/{site}/access-point-locations", "survey")
routers = (router,)

_BODY = describe_json_body(
    "AccessPointLocationList",
    example={"access_points": [{"bssid": "a4:2b:8c:10:22:f1", "x": 2, "y": 1, "floor": "1"}]},
)
_BODY["requestBody"]["content"] |= describe_binary_content(
    EXPORT_MEDIA_TYPES["csv"], EXPORT_MEDIA_TYPES["xlsx"]
)["content"]


class LocationFileParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = Field(False, description="Count the changes and store nothing. Gives the current `ETag`.")
    column: list[str] = Field([], description="`HEADER=FIELD`, for a column whose name is not a usual one.")
    unit: str | None = Field(
        None,
        description="Of x and y: `m`, `cm`, `mm`, `km`, `ft`, or a number of meters per unit. "
        "`lat-lon` and `lon-lat` say they are degrees.",
    )
    keep_far: bool = Field(False, description="Accept locations that are far from the rest.")
    encoding: str = Field(ReadOptions.encoding, max_length=40)
    sheet: str | None = Field(None, description="The workbook's sheet to read.")
    building: Label | None = Field(None, description="For access points that name none.")
    floor: Label | None = Field(None, description="For access points that name none.")
    wording: ErrorStyle = Field("http", description="The interface in whose terms a message names an option.")


class StoredAccessPointLocations(TypedDict):
    """`stored` counts those sent. The other counts compare the site with what it had before."""

    stored: int
    added: int
    changed: int
    removed: int
    revision: int


class AccessPointLocations(TypedDict):
    """By default, each has the shape that it was sent in."""

    access_points: SkipValidation[list[dict[str, Any]]]
    revision: int


async def _write_locations(
    runtime: Runtime,
    slug: str,
    request: Request,
    response: Response,
    parameters: LocationFileParameters,
    options: LocationWriteOptions,
) -> StoredAccessPointLocations:
    await runtime.metadata_cache.get_site(slug)
    read_options = ReadOptions(
        columns=parse_column_pairs(parameters.column),
        unit=parse_unit_option(parameters.unit),
        **parameters.model_dump(exclude={"column", "unit", "dry_run"}),
    )
    file = BytesIO(await read_body(request, MAX_BATCH_BYTES))
    result = await runtime.run_write(
        access_point_locations.write_locations, slug, file, read_options, options
    )
    if options.dry_run:
        response.headers["ETag"] = f'"{result.base_version}"'
    return StoredAccessPointLocations(
        stored=result.stored_count,
        added=result.added_count,
        changed=result.changed_count,
        removed=result.removed_count,
        revision=result.revision,
    )


@router.put("", openapi_extra=_BODY)
@require_access("admin")
async def put_access_point_locations(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    request: Request,
    response: Response,
    precondition: RequestPrecondition,
    parameters: Annotated[LocationFileParameters, Query()],
) -> StoredAccessPointLocations:
    """Replace all access point locations, as JSON or a sheet. They locate scans where no survey does.

    Send the `ETag` that you read as `If-Match`, and a change that someone made meanwhile is not lost.
    """
    options = LocationWriteOptions(merge=False, dry_run=parameters.dry_run, precondition=precondition)
    return await _write_locations(runtime, slug, request, response, parameters, options)


@router.patch("", openapi_extra=_BODY)
@require_access("admin")
async def patch_access_point_locations(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    request: Request,
    response: Response,
    precondition: RequestPrecondition,
    parameters: Annotated[LocationFileParameters, Query()],
) -> StoredAccessPointLocations:
    """Add or replace the locations of the listed access points, and keep the others."""
    options = LocationWriteOptions(merge=True, dry_run=parameters.dry_run, precondition=precondition)
    return await _write_locations(runtime, slug, request, response, parameters, options)


@router.delete("/{bssid:path}")
@require_access("admin")
async def delete_access_point_location(
    runtime: RuntimeDependency, slug: SiteSlug, bssid: AccessPointName, precondition: RequestPrecondition
) -> Revised:
    """Remove one access point's location."""
    revision = await runtime.run_write(access_point_locations.delete_location, slug, bssid, precondition)
    return {"revision": revision}


@router.get("")
@require_access("read", device=Binding.UNAFFECTED)
async def get_access_point_locations(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    response: Response,
    coordinates: Annotated[
        Literal["stored", "metres"], Query(description="`metres` converts degrees to the site's x and y.")
    ] = "stored",
) -> AccessPointLocations:
    """The stored access point locations, sorted by name."""
    locations, version, revision = await runtime.run_read(
        access_point_locations.list_locations, slug, in_meters=coordinates == "metres"
    )
    response.headers.update({"ETag": f'"{version}"', "Cache-Control": "no-store"})
    return {"access_points": serialize_locations(locations), "revision": revision}
