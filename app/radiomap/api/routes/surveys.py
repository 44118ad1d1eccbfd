"""Routes that store, list, summarize, relabel and delete survey scans."""

import asyncio
from typing import Annotated, Any, Literal, TypedDict

from fastapi import Body, Query, Request
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, SkipValidation, with_config

from radiomap.api import openapi
from radiomap.api.admission import read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_json_body
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, SiteSlug, create_router
from radiomap.api.scan_decoding import iter_batch_items, read_scanner_body
from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_BATCH_BYTES, MAX_BATCH_SCANS, MAX_PAGE_SIZE
from radiomap.domain.scans.scan import parse_survey_scan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.walk import WalkStatus
from radiomap.domain.sites.location import Location, LocationFields
from radiomap.domain.validation import FilterTimestamp, Label, OptionalLabel
from radiomap.formats.geojson import PointCollection, make_point_collection
from radiomap.formats.json.scans import read_walk
from radiomap.formats.json.stream import iter_body_members
from radiomap.formats.options import ReadOptions, parse_sentinel_option, parse_unit_option
from radiomap.formats.scanner_output import ScannerName
from radiomap.services.surveys import ingestion, scans
from radiomap.services.surveys.ingestion import StoreResult, store_walk

router = create_router("/v1/sites/{site}", "survey")
routers = (router,)

LabelList = Annotated[list[Label], Field(max_length=1000)]
NumberList = Annotated[list[FiniteFloat], Field(max_length=1000)]
OptionalScanField = Literal["survey", "device", "building", "floor", "room", "x", "latitude"]


class ScanFilterParameters(BaseModel):
    """Selects scans. An unknown or empty filter is rejected, so that a typo cannot widen a delete."""

    model_config = ConfigDict(extra="forbid")

    id: LabelList = []
    import_id: LabelList = []
    survey: LabelList = []
    device: LabelList = []
    building: LabelList = []
    floor: LabelList = []
    room: LabelList = []
    x: NumberList = []
    y: NumberList = []
    latitude: NumberList = []
    longitude: NumberList = []
    without: list[OptionalScanField] = Field([], description="Fields that the scan must lack.")
    since: FilterTimestamp | None = Field(
        None, description="Measured (or, lacking that, stored) at this time or later."
    )
    until: FilterTimestamp | None = Field(None, description="At this time or earlier.")
    max_revision: int | None = Field(
        None, ge=0, lt=2**63, description="Leaves out scans stored or relabelled after this `revision`."
    )

    def to_selection(self) -> ScanSelection:
        """Return the selection, with times as epoch seconds."""
        values = {
            name: getattr(self, name)
            for name in ScanFilterParameters.model_fields
            if getattr(self, name) not in (None, [])
        }
        return ScanSelection(
            **values | {name: values[name].timestamp() for name in values.keys() & {"since", "until"}}
        )


class ReadParameters(BaseModel):
    """The query parameters that specify how to interpret posted scans."""

    model_config = ConfigDict(extra="forbid")

    unit: str | None = Field(
        None,
        description="Of x and y: `m`, `cm`, `mm`, `km`, `ft`, or a number of meters per unit. "
        "`lat-lon` and `lon-lat` say they are degrees.",
    )
    not_heard: str | None = Field(
        None, description="The value that means 'not heard', or `none`. By default it is found."
    )
    keep_far: bool = Field(False, description="Accept places that are far from the rest.")

    def to_read_options(self) -> ReadOptions:
        """Return the parameters as options for the survey readers."""
        sentinel = parse_sentinel_option(self.not_heard)
        return ReadOptions(
            unit=parse_unit_option(self.unit), not_heard=sentinel, keep_far=self.keep_far, wording="http"
        )


class DroppedReading(TypedDict):
    """`scan` counts from 0 in the order sent."""

    scan: int
    bssid: str
    reason: str


class Stored(TypedDict):
    """Pass `revision` as `min_revision` to locate with these scans. `dropped` lists the first few."""

    stored: int
    duplicates: int
    revision: int
    dropped_readings: int
    dropped: list[DroppedReading]


def serialize_store_result(result: StoreResult) -> Stored:
    """Return the response body for stored scans."""
    return Stored(
        stored=result.stored_count,
        duplicates=result.duplicate_count,
        revision=result.revision,
        dropped_readings=result.dropped_reading_count,
        dropped=[
            DroppedReading(scan=scan_index, bssid=name, reason=reason)
            for scan_index, (name, reason) in result.dropped_examples
        ],
    )


ScanIdList = Annotated[
    list[Label],
    Field(
        min_length=1,
        max_length=MAX_BATCH_SCANS,
        description="Like the `id` filter, for more than a URL holds.",
    ),
]


class ScannerParameters(BaseModel):
    """The query parameters that carry a scan's fields when the body is a scanner's raw output."""

    model_config = ConfigDict(extra="forbid")

    format: ScannerName | None = Field(
        None, description="The body is this scanner's raw output, and the scan's other fields are parameters."
    )
    room: Label | None = None
    floor: Label | None = None
    building: Label | None = None
    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    latitude: FiniteFloat | None = None
    longitude: FiniteFloat | None = None
    id: Label | None = None
    survey: Label | None = None
    device: Label | None = None
    measured_at: str | None = None


class PostScanParameters(ScannerParameters, ReadParameters):
    def get_scan_fields(self) -> dict[str, Any]:
        """Return the fields of the scan that were given as parameters."""
        return self.model_dump(include=ScannerParameters.model_fields.keys() - {"format"}, exclude_none=True)


class ScanPageParameters(ScanFilterParameters):
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: int = Field(0, ge=0, lt=2**63, description="The previous page's `next_cursor`.")


class ScanChangeParameters(ScanFilterParameters):
    dry_run: bool = Field(False, description="Count the matching scans and change nothing.")


class ScanPage(TypedDict):
    """Scans in the shape that they were posted in. `total` counts all that match."""

    scans: SkipValidation[list[dict[str, Any]]]
    total: int
    next_cursor: int | None
    revision: int


@with_config(ConfigDict(extra="forbid"))
class Relabelling(LocationFields, total=False):
    """The fields to set; null clears one. A location's may also stand in `location`, as in a scan."""

    location: LocationFields
    survey: OptionalLabel
    device: OptionalLabel
    ids: ScanIdList


@with_config(ConfigDict(extra="forbid"))
class NamedScans(TypedDict):
    ids: ScanIdList


class Changed(TypedDict):
    matched: int
    dry_run: bool
    revision: int


@router.post(
    "/scans",
    status_code=201,
    openapi_extra=describe_json_body("SurveyScanFields", "SurveyBatch", example=openapi.EXAMPLE_SURVEY),
)
@require_access("survey", device=Binding.VALIDATED)
async def post_scans(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    request: Request,
    parameters: Annotated[PostScanParameters, Query()],
) -> Stored:
    """Store one survey scan or a batch, all or nothing. A repeated `id` stores nothing new."""
    await runtime.metadata_cache.get_site(slug)
    fields, options = parameters.get_scan_fields(), parameters.to_read_options()
    if parameters.format is not None:
        fields["device"] = principal.resolve_device_filter(parameters.device)
        location = {name: fields.pop(name) for name in Location._fields if name in fields}
        scan_json, _ = await read_scanner_body(request, parameters.format, fields | {"location": location})
        scan = parse_survey_scan(scan_json)
        return serialize_store_result(
            await runtime.run_write(
                ingestion.store_scanner_scan, slug, scan, parameters.format, principal, options
            )
        )
    if fields:
        raise InvalidInput(f"{min(fields)}: belongs in the JSON body, unless format names a scanner")
    items = iter_batch_items(await read_body(request, MAX_BATCH_BYTES), allow_single_scan=True)
    # A generator, so that the scans are parsed in the thread that stores them.
    parsed_scans = (
        (json_path or "location", parse_survey_scan(item, json_path)) for item, json_path in items
    )
    return serialize_store_result(
        await runtime.run_write(ingestion.store_posted_scans, slug, parsed_scans, principal, options)
    )


@router.get("/scans")
@require_access("read", device=Binding.FILTERED)
async def list_scans(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    filters: Annotated[ScanPageParameters, Query()],
) -> ScanPage:
    """Scans in the order stored. Repeat a filter to match any of several values."""
    selection = filters.to_selection().restrict_to_principal(principal)
    page = await runtime.run_read(scans.list_scans, slug, selection, filters.cursor, filters.limit)
    return ScanPage(scans=page.scans, total=page.total, next_cursor=page.next_row, revision=page.revision)


def _select_scans(filters: ScanFilterParameters, ids: list[str] | None) -> ScanSelection:
    if ids and filters.id:
        raise InvalidInput("ids: name the scans in the body or with the id filter, not both")
    return filters.to_selection()._replace(id=ids or filters.id or ())


@router.patch("/scans")
@require_access("admin")
async def relabel_scans(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    filters: Annotated[ScanChangeParameters, Query()],
    changes: Annotated[Relabelling, Body(examples=[{"room": "pantry"}])],
) -> Changed:
    """Set fields of the matching scans. This also renames and merges rooms, and corrects a spelling."""
    selection = _select_scans(filters, changes.pop("ids", None))
    values: dict[str, Any] = {**changes.pop("location", {}), **changes}
    change = await runtime.run_write(scans.relabel_scans, slug, selection, values, filters.dry_run)
    return Changed(matched=change.matched_count, dry_run=filters.dry_run, revision=change.revision)


@router.delete("/scans")
@require_access("admin")
async def delete_scans(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    filters: Annotated[ScanChangeParameters, Query()],
    named: NamedScans | None = None,
) -> Changed:
    """Remove the matching scans. With no filter, this is refused."""
    selection = _select_scans(filters, named["ids"] if named else None)
    change = await runtime.run_write(scans.delete_scans, slug, selection, filters.dry_run)
    return Changed(matched=change.matched_count, dry_run=filters.dry_run, revision=change.revision)


_WALK_EXAMPLE = {
    "survey": "corridor, Monday",
    "floor": "1",
    "waypoints": [
        {"x": 2, "y": 6, "at": "2027-01-04T10:15:00Z"},
        {"x": 14, "y": 6, "at": "2027-01-04T10:15:10Z"},
    ],
    "scans": [{"measured_at": "2027-01-04T10:15:04Z", "signals": openapi.EXAMPLE_QUERY["signals"]}],
}


_SETTLED_DESCRIPTION = "Wait until the walks without waypoints have been placed."


class WalkParameters(ReadParameters):
    settled: bool = Field(False, description=_SETTLED_DESCRIPTION)


class StoredWalk(Stored):
    """`skipped` scans lie outside the waypoints' times. Cached repeats are among the `duplicates`."""

    skipped: int


@router.post(
    "/walks",
    status_code=201,
    openapi_extra=describe_json_body("WalkFields", example=_WALK_EXAMPLE),
)
@require_access("survey", device=Binding.VALIDATED)
async def post_walk(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    request: Request,
    parameters: Annotated[WalkParameters, Query()],
) -> StoredWalk:
    """Store a walk, all or nothing. Repeating it stores nothing new.

    Each scan is placed between its waypoints or, with fewer than two, by its steps and readings.
    """
    await runtime.metadata_cache.get_site(slug)
    walk = await asyncio.to_thread(read_walk, iter_body_members(await read_body(request, MAX_BATCH_BYTES)))
    result, skipped_count = await runtime.run_write(
        store_walk, slug, walk, principal, parameters.to_read_options()
    )
    if parameters.settled:
        await runtime.report_service.get_walk_statuses(await runtime.metadata_cache.get_site(slug), wait=True)
    return {**serialize_store_result(result), "skipped": skipped_count}


class SurveyList(TypedDict):
    surveys: list[scans.SurveySummary]


class PointList(TypedDict):
    points: list[scans.Point]


class PointParameters(ScanFilterParameters):
    format: Literal["json", "geojson"] = "json"


@router.get("/surveys")
@require_access("read", device=Binding.FILTERED)
async def list_surveys(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    settled: Annotated[bool, Query(description=_SETTLED_DESCRIPTION)] = False,
) -> SurveyList:
    """Each walk or batch, with who, where, when and how many."""
    surveys = await runtime.run_read(
        scans.list_surveys, slug, ScanSelection().restrict_to_principal(principal)
    )
    if unplaced_surveys := [survey for survey in surveys if survey["placement"] == "pending"]:
        await runtime.metadata_cache.try_refresh()
        site = await runtime.metadata_cache.get_site(slug)
        statuses = await runtime.report_service.get_walk_statuses(site, wait=settled)
        if statuses is not None:
            for survey in unplaced_surveys:
                # A walk whose access points are all excluded is not in the radio map at all.
                status = statuses.get(
                    survey["survey"] or "", WalkStatus("rejected", "no_common_access_points")
                )
                survey["placement"] = status.placement
                if status.reason:
                    survey["reason"] = status.reason
    return {"surveys": surveys}


@router.get("/points")
@require_access("read", device=Binding.FILTERED)
async def list_points(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    filters: Annotated[PointParameters, Query()],
) -> PointList | PointCollection:
    """The distinct locations of the matching scans."""
    points = await runtime.run_read(
        scans.list_reference_points, slug, filters.to_selection().restrict_to_principal(principal)
    )
    if filters.format == "json":
        return PointList(points=points)
    return make_point_collection(map(_flatten_point, points))


def _flatten_point(point: scans.Point) -> dict[str, Any]:
    """Move the labels to the top level, since map libraries cannot filter or style by nested properties."""
    labels = {name: point["location"].get(name) for name in ("building", "floor", "room")}
    return labels | {name: value for name, value in point.items() if name != "location"}
