"""Routes for a site's layout: its floors, floor plans and zones."""

import asyncio
from typing import Annotated, Any, Literal, TypedDict, cast

import orjson
from fastapi import Body, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from radiomap.api.admission import read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_binary_content
from radiomap.api.routes.sites import RequestPrecondition
from radiomap.api.routing import CurrentPrincipal, CurrentSite, RuntimeDependency, SiteSlug, create_router
from radiomap.domain.limits import MAX_PLAN_BYTES
from radiomap.domain.sites.floor import FloorLevel
from radiomap.domain.sites.location import Origin, OriginFields
from radiomap.domain.sites.plan import Placement, Plan
from radiomap.domain.sites.zone import MAX_ZONES_BYTES
from radiomap.domain.validation import Label
from radiomap.formats.geojson import GeoJsonPosition
from radiomap.formats.sites.zone_files import ZoneFileOptions, read_zone_file
from radiomap.formats.sites.zones import CoordinateSystem, normalize_zone_document
from radiomap.services.sites import floors, plans, zones

floor_router = create_router("/v1/sites/{site}/floors", "floors")
plan_router = create_router("/v1/sites/{site}/plans", "plans")
zone_router = create_router("/v1/sites/{site}/zones", "zones")
routers = (floor_router, plan_router, zone_router)


class FloorList(TypedDict):
    """`origin` ties the site's x and y to the globe."""

    floors: list[floors.FloorSummary]
    origin: OriginFields | None


class LevelChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    floors: list[FloorLevel] = Field(max_length=1000)


@floor_router.get("")
@require_access("map", device=Binding.FILTERED)
async def list_floors(runtime: RuntimeDependency, principal: CurrentPrincipal, slug: SiteSlug) -> FloorList:
    """Each floor with scans, a plan or zones: by building, and from the lowest up."""
    # The counts and room names come from all devices' survey scans.
    include_scan_counts = principal.has_scope("read") and principal.device is None
    site_floors = await runtime.run_read(floors.list_floors, slug, include_scan_counts=include_scan_counts)
    return FloorList(floors=site_floors.floors, origin=OriginFields.from_origin(site_floors.origin))


@floor_router.patch("")
@require_access("admin")
async def set_levels(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    changes: Annotated[LevelChanges, Body(examples=[{"floors": []}])],
) -> FloorList:
    """Put floors in order by setting their levels. Those not named keep theirs."""
    await runtime.run_write(floors.set_floor_levels, slug, changes.floors)
    return await list_floors(runtime, principal, slug)


_IMAGE_CONTENT = describe_binary_content("image/png", "image/jpeg")


class PlanDetails(TypedDict):
    """The image's bottom left corner lies at (x, y). It is turned clockwise about that by `rotation_deg`.

    Corners run clockwise from the image's top left: `corners_m` as [x, y], and `corners` as [longitude,
    latitude]. `bearing_deg` is where the image's top points, clockwise from north. Degrees need an origin.
    """

    id: int
    building: str | None
    floor: str | None
    media_type: str
    width_px: int
    height_px: int
    metres_per_pixel: float
    x: float
    y: float
    rotation_deg: float
    width_m: float
    height_m: float
    corners_m: list[GeoJsonPosition]
    corners: list[GeoJsonPosition] | None
    bearing_deg: float | None


class PlanList(TypedDict):
    plans: list[PlanDetails]


def _serialize_plan(plan: Plan, origin: Origin | None) -> PlanDetails:
    corners_deg = [list(origin.to_degrees(x, y)[::-1]) for x, y in plan.compute_corners()] if origin else None
    derived_fields = {
        "width_m": plan.width_m,
        "height_m": plan.height_m,
        "corners_m": [[round(x, 4), round(y, 4)] for x, y in plan.compute_corners()],
        "corners": corners_deg if corners_deg and [None, None] not in corners_deg else None,
        "bearing_deg": (origin.rotation_deg + plan.rotation_deg) % 360 if origin else None,
    }
    return cast(PlanDetails, plan._asdict() | derived_fields)


@plan_router.get("")
@require_access("map", device=Binding.UNAFFECTED)
async def list_plans(runtime: RuntimeDependency, site: CurrentSite) -> PlanList:
    return {
        "plans": [
            _serialize_plan(plan, site.origin) for plan in await runtime.run_read(plans.list_plans, site.slug)
        ]
    }


@plan_router.post("", status_code=201, openapi_extra={"requestBody": {"required": True, **_IMAGE_CONTENT}})
@require_access("admin")
async def upload_plan(
    runtime: RuntimeDependency,
    site: CurrentSite,
    request: Request,
    precondition: RequestPrecondition,
    building: Label | None = None,
    floor: Label | None = None,
) -> PlanDetails:
    """Store a floor's plan, in place of the one that it has."""
    content = await read_body(request, MAX_PLAN_BYTES)
    return _serialize_plan(
        await runtime.run_write(plans.put_plan, site.slug, building, floor, content, precondition),
        site.origin,
    )


@plan_router.get("/{plan_id}/image", response_class=Response, responses={200: _IMAGE_CONTENT})
@require_access("map", device=Binding.UNAFFECTED)
async def get_plan_image(runtime: RuntimeDependency, slug: SiteSlug, plan_id: int) -> Response:
    plan, content = await runtime.run_read(plans.get_plan_image, slug, plan_id)
    return Response(content, media_type=plan.media_type, headers={"X-Content-Type-Options": "nosniff"})


@plan_router.patch("/{plan_id}")
@require_access("admin")
async def place_plan(
    runtime: RuntimeDependency,
    site: CurrentSite,
    plan_id: int,
    placement: Annotated[Placement, Body(examples=[{"metres_per_pixel": 0.05}])],
) -> PlanDetails:
    """Scale, move or turn a plan, or put it on another floor. The scans stay where they are."""
    return _serialize_plan(
        await runtime.run_write(plans.update_plan_placement, site.slug, plan_id, placement), site.origin
    )


@plan_router.delete("/{plan_id}", status_code=204)
@require_access("admin")
async def delete_plan(runtime: RuntimeDependency, slug: SiteSlug, plan_id: int) -> None:
    await runtime.run_write(plans.delete_plan, slug, plan_id)


CoordinateSystemParameter = Annotated[
    CoordinateSystem,
    Query(description="`[longitude, latitude]` in degrees, or the site's `[x, y]` in metres."),
]
_EMPTY_FEATURE_COLLECTION = {"type": "FeatureCollection", "features": []}
_GEOJSON_BODY = {
    "required": True,
    "content": {"application/json": {"schema": {"type": "object"}, "example": _EMPTY_FEATURE_COLLECTION}},
}


class ZoneCollection(TypedDict):
    """GeoJSON. `unsurveyed` names the zones that hold no reference point, so that no fix falls in them."""

    type: Literal["FeatureCollection"]
    features: list[dict[str, Any]]
    unsurveyed: list[zones.ZoneName]
    revision: int


def _build_zone_response(site_zones: zones.SiteZones) -> Response:
    collection = ZoneCollection(
        type="FeatureCollection",
        revision=site_zones.revision,
        # Serialized before the features, because a reader would overlook it after them.
        unsurveyed=site_zones.unsurveyed_zones,
        features=site_zones.features,
    )
    headers = {"ETag": f'"{site_zones.version}"', "Cache-Control": "no-store"}
    return Response(orjson.dumps(collection), media_type="application/json", headers=headers)


@zone_router.get("", response_model=ZoneCollection)
@require_access("map", device=Binding.UNAFFECTED)
async def get_zones(
    runtime: RuntimeDependency, slug: SiteSlug, coordinates: CoordinateSystemParameter = "degrees"
) -> Response:
    """The site's zones as GeoJSON."""
    return _build_zone_response(await runtime.run_read(zones.get_zones, slug, coordinates))


@zone_router.put("", response_model=ZoneCollection, openapi_extra={"requestBody": _GEOJSON_BODY})
@require_access("admin")
async def put_zones(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    request: Request,
    precondition: RequestPrecondition,
    coordinates: CoordinateSystemParameter = "degrees",
    floor: Annotated[
        Label | None, Query(description="The floor of each zone that has none of its own.")
    ] = None,
    translate: Annotated[
        bool, Query(description="Read labels from OpenStreetMap and IMDF properties, such as `level`.")
    ] = True,
) -> Response:
    """Replace all zones by a FeatureCollection of polygons with a `name`, and perhaps `floor` and `building`.

    Send the `ETag` that you read as `If-Match`, and a change that someone made meanwhile is not lost.
    """
    content = await read_body(request, MAX_ZONES_BYTES)
    geojson = await asyncio.to_thread(normalize_zone_document, content, floor)
    return _build_zone_response(
        await runtime.run_write(
            zones.put_zones, slug, geojson, coordinates, precondition, translate=translate
        )
    )


class ZoneImportParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    coordinates: CoordinateSystem | None = Field(None, description="Detected from the zones' size if absent.")
    building: Label | None = Field(None, description="The building of each zone that has none of its own.")
    floor: Label | None = Field(None, description="The floor of each zone that has none of its own.")
    name_property: Label | None = Field(None, description="The property that names a polygon without `name`.")
    replace: bool = Field(False, description="Also delete the zones that the file lacks.")
    dry_run: bool = Field(False, description="Only count.")


_ZONE_FILE_BODY = {"required": True, **describe_binary_content("application/geo+json", "application/zip")}


@zone_router.post("", openapi_extra={"requestBody": _ZONE_FILE_BODY})
@require_access("admin")
async def import_zones(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    request: Request,
    precondition: RequestPrecondition,
    parameters: Annotated[ZoneImportParameters, Query()],
) -> zones.ZoneImportResult:
    """Add the zones of a GeoJSON file, or of a zip of them such as IMDF.

    Each replaces the zone of the same name and floor. Features that cannot be zones are counted in `skipped`.
    """
    content = await read_body(request, MAX_ZONES_BYTES)
    options = ZoneFileOptions(**parameters.model_dump(exclude={"replace", "dry_run"}))
    file = await asyncio.to_thread(read_zone_file, content, options)
    run_use_case = runtime.run_read if parameters.dry_run else runtime.run_write
    return await run_use_case(
        zones.import_zones, slug, file, precondition, replace=parameters.replace, dry_run=parameters.dry_run
    )
