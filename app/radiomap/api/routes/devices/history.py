"""Routes for position history, visits and occupancy, as paged JSON or as CSV."""

import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

import orjson
from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routes.devices.events import EventFilterParameters
from radiomap.api.routes.devices.filters import CommonFilterParameters
from radiomap.api.routing import CurrentPrincipal, CurrentSite, RuntimeDependency, create_router
from radiomap.domain.devices.device import MIN_ZONE_CONFIDENCE, HistoryFilter, TimedPosition
from radiomap.domain.devices.event import AreaFields, Visit, area_to_json
from radiomap.domain.errors import InvalidInput
from radiomap.domain.fix import ZoneConfidence
from radiomap.domain.limits import MAX_PAGE_SIZE
from radiomap.domain.validation import FilterTimestamp, Label, format_time
from radiomap.formats.export import encode_csv_header, encode_csv_rows
from radiomap.services.devices import device_queries
from radiomap.services.devices.device_queries import Period

router = create_router("/v1/sites/{site}", "events")

_CSV_PAGE_SIZE = 2000
_CSV_CONTENT: dict[str, Any] = {"content": {"text/csv": {}}}
_FIX_COLUMNS = (
    "device",
    "measured_at",
    *(name for name in TimedPosition.__annotations__ if name not in ("device", "measured_at", "revision")),
)

# (cursor, limit) -> (records, total count, next cursor)
_PageReader = Callable[[str | None, int], Awaitable[tuple[Sequence[Mapping[str, Any]], int, str | None]]]


class PeriodParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: FilterTimestamp | None = None
    until: FilterTimestamp | None = None
    format: Literal["json", "csv"] = Field("json", description="`csv` gives all that matches, with no pages.")

    @property
    def period(self) -> Period:
        return Period(
            self.since.timestamp() if self.since else 0.0, self.until.timestamp() if self.until else math.inf
        )


class PeriodPageParameters(PeriodParameters):
    limit: int = Field(1000, ge=1, le=MAX_PAGE_SIZE)
    cursor: str | None = Field(
        None,
        pattern=r"^[0-9]{1,18}(\.[0-9]{1,18})?(_[^\x00]{1,600})?$",
        description="The previous page's `next_cursor`.",
    )


class DeviceHistoryParameters(PeriodPageParameters, CommonFilterParameters):
    pass


class HistoryPageParameters(DeviceHistoryParameters):
    device: Label | None = None


class VisitPageParameters(PeriodPageParameters, EventFilterParameters):
    pass


class OccupancyParameters(PeriodParameters, EventFilterParameters):
    interval_s: float = Field(3600, ge=1, le=1e9, description="With `since`: the length of each interval.")


class FixList(TypedDict):
    fixes: list[TimedPosition]
    total: int
    next_cursor: str | None


class VisitFields(AreaFields):
    """A visit that still lasts has no `left_at`, and its length so far. `last_seen_at` is its last fix."""

    device: str
    entered_at: str
    left_at: str | None
    duration_s: float
    last_seen_at: str


class VisitList(TypedDict):
    visits: list[VisitFields]
    total: int
    next_cursor: str | None


class OccupancyFields(AreaFields):
    """`count` devices were there at `at`, or at some time in the interval that begins then."""

    count: int
    at: str


class OccupancyList(TypedDict):
    occupancy: list[OccupancyFields]


def _build_csv_response(name: str, content: AsyncIterator[bytes] | list[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(content, media_type="text/csv", headers=headers)


async def _build_paged_response(
    name: str, columns: Sequence[str], page: PeriodPageParameters, read_page: _PageReader
) -> Response:
    """Return one page as JSON under the key `name`, or all pages as a streamed CSV file."""
    records, total, cursor = await read_page(
        page.cursor, page.limit if page.format == "json" else _CSV_PAGE_SIZE
    )
    if page.format == "json":
        return Response(
            orjson.dumps({name: records, "total": total, "next_cursor": cursor}),
            media_type="application/json",
        )

    async def iter_csv_chunks(cursor: str | None) -> AsyncIterator[bytes]:
        yield encode_csv_header(columns) + encode_csv_rows(columns, records)
        while cursor:
            next_records, _, cursor = await read_page(cursor, _CSV_PAGE_SIZE)
            yield encode_csv_rows(columns, next_records)

    return _build_csv_response(name, iter_csv_chunks(cursor))


@router.get("/history", responses={200: {"model": FixList, **_CSV_CONTENT}})
@require_access("devices", device=Binding.FILTERED)
async def get_site_history(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    page: Annotated[HistoryPageParameters, Query()],
) -> Response:
    """All devices' fixes, oldest first. It is empty unless the site has `history_days`."""
    device, as_json = principal.resolve_device_filter(page.device), page.format == "json"
    history_filter = HistoryFilter(device, page.building, page.floor, page.zone, tuple(page.attribute))

    async def read_page(cursor: str | None, limit: int) -> tuple[list[Any], int, str | None]:
        after_time, _, after_device = (cursor or "0").partition("_")
        after = float(after_time), after_device
        result = await runtime.run_read(
            device_queries.get_history_page,
            site,
            history_filter,
            page.period,
            after,
            limit,
            include_total=as_json,
        )
        fixes: list[Any] = [fix.to_timed_json(site.origin) for fix in result.items]
        if not as_json:
            fixes = [fix | {"zones": _format_zone_names(fix["zones"])} for fix in fixes]
        return (
            fixes,
            result.total,
            None if result.is_last else f"{result.items[-1].measured_at!r}_{result.items[-1].device}",
        )

    return await _build_paged_response("fixes", _FIX_COLUMNS, page, read_page)


@router.get(
    "/devices/{device:path}/history",
    responses={200: {"model": FixList, **_CSV_CONTENT}},
)
@require_access("devices", device=Binding.VALIDATED)
async def get_device_history(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    device: Label,
    page: Annotated[DeviceHistoryParameters, Query()],
) -> Response:
    """One device's fixes, oldest first. It is empty unless the site has `history_days`."""
    return await get_site_history(
        runtime, principal, site, HistoryPageParameters.model_construct(device=device, **dict(page))
    )


def _serialize_visit(visit: Visit) -> VisitFields:
    return {
        "device": visit.device,
        **area_to_json(visit.area),
        "entered_at": format_time(visit.entered_at),
        "left_at": None if visit.left_at is None else format_time(visit.left_at),
        "duration_s": round(max((visit.left_at or time.time()) - visit.entered_at, 0), 1),
        "last_seen_at": format_time(visit.last_seen_at or visit.entered_at),
    }


@router.get("/visits", responses={200: {"model": VisitList, **_CSV_CONTENT}})
@require_access("devices", device=Binding.FILTERED)
async def list_visits(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    page: Annotated[VisitPageParameters, Query()],
) -> Response:
    """Who stayed where, and for how long. Without `history_days`, only the visits that still last."""
    event_filter, include_total = page.to_authorized_filter(principal), page.format == "json"

    async def read_page(cursor: str | None, limit: int) -> tuple[list[VisitFields], int, str | None]:
        after_time, _, after_id = (cursor or "0_0").partition("_")
        if not re.fullmatch("[0-9]{1,18}", after_id):
            raise InvalidInput("cursor: must be a next_cursor that this route returned")
        result = await runtime.run_read(
            device_queries.get_visit_page,
            site,
            event_filter,
            page.period,
            (float(after_time), int(after_id)),
            limit,
            include_total=include_total,
        )
        return (
            list(map(_serialize_visit, result.items)),
            result.total,
            None if result.is_last else f"{result.items[-1].entered_at!r}_{result.items[-1].id}",
        )

    columns = ("device", *AreaFields.__annotations__, "entered_at", "left_at", "duration_s", "last_seen_at")
    return await _build_paged_response("visits", columns, page, read_page)


@router.get("/occupancy", responses={200: {"model": OccupancyList, **_CSV_CONTENT}})
@require_access("devices", device=Binding.FILTERED)
async def get_occupancy(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    parameters: Annotated[OccupancyParameters, Query()],
) -> Response:
    """How many devices are in each occupied place now or, with `since`, were in each interval."""
    if parameters.until and not parameters.since:
        raise InvalidInput("until: requires since")
    if parameters.since:
        result = await runtime.run_read(
            device_queries.compute_occupancy_series,
            site,
            parameters.to_authorized_filter(principal),
            parameters.period,
            parameters.interval_s,
        )
    else:
        result = await runtime.run_read(
            device_queries.get_current_occupancy, site, parameters.to_authorized_filter(principal)
        )
    rows = [{**area_to_json(area), "count": count, "at": format_time(at)} for at, area, count in result]
    if parameters.format == "csv":
        columns = ("at", *AreaFields.__annotations__, "count")
        return _build_csv_response("occupancy", [encode_csv_header(columns), encode_csv_rows(columns, rows)])
    return Response(orjson.dumps({"occupancy": rows}), media_type="application/json")


def _format_zone_names(zones: list[ZoneConfidence]) -> str:
    return "; ".join(zone["name"] for zone in zones if zone["confidence"] > MIN_ZONE_CONFIDENCE)
