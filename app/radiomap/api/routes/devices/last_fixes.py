"""Routes for each device's last fix, as a list, singly and as a stream, and for erasing a device."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, TypedDict

import orjson
from fastapi import Depends, Query, Response
from pydantic import Field, PlainValidator

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routes.devices.filters import CommonFilterParameters
from radiomap.api.routes.devices.streaming import (
    EventStreamResponse,
    StreamSlot,
    create_sse_response,
    format_sse_message,
)
from radiomap.api.routing import (
    CurrentPrincipal,
    CurrentSite,
    DeviceName,
    RuntimeDependency,
    SiteSlug,
    create_router,
)
from radiomap.domain.access import Key
from radiomap.domain.devices.device import DeviceFilter, DevicePosition, StoredFix, StoredPosition
from radiomap.domain.errors import InvalidInput, NotFound
from radiomap.domain.limits import MAX_COORDINATE_M, MAX_PAGE_SIZE
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import Label, sanitize_text
from radiomap.formats import geojson
from radiomap.services.devices import device_queries, erasure
from radiomap.services.devices.feeds import DeviceChange, FilteredDeviceFeed
from radiomap.services.runtime import Runtime
from radiomap.storage.database import Database

router = create_router("/v1/sites/{site}", "devices")

ResponseFormat = Literal["json", "geojson"]
_GEOJSON_CONTENT: dict[str, Any] = {"content": {geojson.MEDIA_TYPE: {}}}


class DeviceList(TypedDict):
    devices: list[DevicePosition]
    next_cursor: str | None


def _parse_point(text: str) -> tuple[float, float]:
    with suppress(ValueError):
        x, y = map(float, text.split(","))
        if abs(x) <= MAX_COORDINATE_M and abs(y) <= MAX_COORDINATE_M:
            return x, y
    raise ValueError("must be X,Y in meters, such as 12.5,40")


class DeviceFilterParameters(CommonFilterParameters):
    device: Label | None = None
    room: Label | None = None
    present: bool | None = None
    registered: bool | None = None

    def to_authorized_filter(self, principal: Key) -> DeviceFilter:
        """Return the filter, restricted to the device that `principal` is bound to."""
        return DeviceFilter(
            principal.resolve_device_filter(self.device),
            self.building,
            self.floor,
            self.room,
            self.present,
            self.registered,
            tuple(self.attribute),
            self.zone,
        )


class DevicePageParameters(DeviceFilterParameters):
    device_contains: Label | None = Field(
        None, description="Only devices whose name contains this text, in any letter case. No wildcards."
    )
    silent_for_s: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="Only devices that have sent no report for this long."
    )
    near: Annotated[Any, PlainValidator(_parse_point, json_schema_input_type=str)] | None = Field(
        None, description="`X,Y` in meters, with `floor`: present devices, nearest first, with `distance_m`."
    )
    limit: int = Field(MAX_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    cursor: str | None = Field(
        None, pattern=r"^[^\x00-\x1f]{1,240}$", description="The previous page's `next_cursor`."
    )
    format: ResponseFormat = "json"

    def to_authorized_filter(self, principal: Key) -> DeviceFilter:
        silent_since = None if self.silent_for_s is None else time.time() - self.silent_for_s
        device_filter = super().to_authorized_filter(principal)
        return device_filter._replace(silent_since=silent_since, device_contains=self.device_contains)


def _build_response(content: Mapping[str, Any], response_format: ResponseFormat) -> Response:
    return Response(
        orjson.dumps(content),
        media_type=geojson.MEDIA_TYPE if response_format == "geojson" else "application/json",
    )


async def _fetch_last_fixes(
    runtime: Runtime, site: Site, device_filter: DeviceFilter, after: str, limit: int
) -> list[DevicePosition]:
    def read_fixes(database: Database) -> list[DevicePosition]:
        fixes = device_queries.list_last_fixes(
            database, site, runtime.settings.fix_ttl_s, device_filter, after, limit
        )
        return [fix.to_json(site.origin, time.time()) for fix in fixes]

    return await runtime.run_read(read_fixes)


async def _fetch_nearest_fixes(
    runtime: Runtime,
    site: Site,
    device_filter: DeviceFilter,
    point: tuple[float, float],
    cursor: str | None,
    limit: int,
) -> tuple[list[DevicePosition], str | None]:
    """Return a page of the devices nearest to `point`, and the next cursor, which is "DISTANCE_NAME"."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?)_(.+)", cursor or "")
    if cursor and not match:
        raise InvalidInput("cursor: must be a next_cursor that this route returned with near")
    after = (float(match[1]), match[2]) if match else (0.0, "")

    def read_page(database: Database) -> tuple[list[DevicePosition], str | None]:
        nearest = device_queries.list_nearest_fixes(
            database, site, runtime.settings.fix_ttl_s, device_filter, point, after, limit + 1
        )
        fixes: list[DevicePosition] = [
            {**fix.to_json(site.origin, time.time()), "distance_m": round(distance_m, 2)}
            for distance_m, fix in nearest[:limit]
        ]
        return fixes, f"{nearest[-2][0]!r}_{fixes[-1]['device']}" if len(nearest) > limit else None

    return await runtime.run_read(read_page)


@router.get("/devices", responses={200: {"model": DeviceList, **_GEOJSON_CONTENT}})
@require_access("devices", device=Binding.FILTERED)
async def list_devices(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    page: Annotated[DevicePageParameters, Query()],
) -> Response:
    """Each device's last fix, in the order of their names or, with `near`, of their distances."""
    device_filter = page.to_authorized_filter(principal)
    if page.near:
        fixes, next_cursor = await _fetch_nearest_fixes(
            runtime, site, device_filter, page.near, page.cursor, page.limit
        )
    else:
        fixes_with_next = await _fetch_last_fixes(
            runtime, site, device_filter, page.cursor or "", page.limit + 1
        )
        fixes = fixes_with_next[: page.limit]
        next_cursor = fixes[-1]["device"] if len(fixes_with_next) > len(fixes) else None
    content = geojson.make_point_collection(fixes) if page.format == "geojson" else {"devices": fixes}
    return _build_response({**content, "next_cursor": next_cursor}, page.format)


@router.get(
    "/devices/{device:path}/location",
    responses={200: {"model": DevicePosition, **_GEOJSON_CONTENT}},
)
@require_access("devices", device=Binding.VALIDATED)
async def get_device_location(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    device: Label,
    format: ResponseFormat = "json",
) -> Response:
    """One device's last fix."""
    fixes = await _fetch_last_fixes(
        runtime, site, DeviceFilter(principal.resolve_device_filter(device)), "", 1
    )
    if not fixes or fixes[0]["measured_at"] is None:
        raise NotFound(f"device '{sanitize_text(device)}' has no fix, or it has expired")
    return _build_response(geojson.make_point_feature(fixes[0]) if format == "geojson" else fixes[0], format)


@router.delete("/devices/{device:path}", status_code=204)
@require_access("admin")
async def erase_device(
    runtime: RuntimeDependency, slug: SiteSlug, site: CurrentSite, device: DeviceName
) -> None:
    """Its registration, fix, events, visits and history go. Its survey scans stay, but lose its name."""
    await runtime.run_write(erasure.erase_device, slug, device)


@router.delete("/devices", status_code=204)
@require_access("admin")
async def erase_device_by_query(
    runtime: RuntimeDependency, slug: SiteSlug, site: CurrentSite, device: Annotated[Label, Query()]
) -> None:
    """Erase one device. Unlike a path, a query keeps a name such as `..` intact in browsers and proxies."""
    await runtime.run_write(erasure.erase_device, slug, device)


async def _get_device_filter(
    principal: CurrentPrincipal, filters: Annotated[DeviceFilterParameters, Query()]
) -> DeviceFilter:
    return filters.to_authorized_filter(principal)


@router.get("/device-stream", response_class=EventStreamResponse)
@require_access("devices", device=Binding.FILTERED)
async def stream_devices(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    device_filter: Annotated[DeviceFilter, Depends(_get_device_filter)],
    _: StreamSlot,
) -> Response:
    """Server-sent events: each device's last fix, then each new one, as in the list of devices.

    A device that stops matching the filters is sent once more, as a `left` event. One that is erased or
    has expired is sent as a `removed` event, with no position.
    """
    feed = FilteredDeviceFeed(runtime.database, site, runtime.settings.fix_ttl_s, device_filter)
    matching_devices: set[str] = set()
    return create_sse_response(
        runtime.stream_manager.stream_pages(principal, site, feed.read_page),
        partial(_format_change_message, matching_devices),
    )


def _format_change_message(matching_devices: set[str], change: tuple[DeviceChange, bool]) -> bytes:
    """Return the message for `change`, or b'' if there is none, and update `matching_devices`."""
    (device, fix), is_match = change
    if fix and is_match:
        matching_devices.add(device)
        return format_sse_message(fix)
    if device not in matching_devices:
        return b""
    matching_devices.remove(device)
    if fix:
        return format_sse_message(fix, "left")
    removal_fields = StoredFix(device, 0, StoredPosition(), present=False).to_json(None, 0)
    return format_sse_message({**removal_fields, "removed": True}, "removed")
