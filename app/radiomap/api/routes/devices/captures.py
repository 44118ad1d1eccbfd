"""Routes for captures, which store a device's scans as survey scans or collect them for a walk."""

import math
import time
from typing import Annotated, Any, TypedDict, cast

from fastapi import Body, Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, SiteSlug, create_router
from radiomap.domain.devices.device import Capture
from radiomap.domain.limits import MAX_CAPTURE_DURATION_S
from radiomap.domain.sites.location import Location, WireLocation
from radiomap.domain.validation import FiniteNumber, Label, format_time
from radiomap.services.devices import captures

router = create_router("/v1/sites/{site}/captures", "survey")

MAX_COLLECTION_DURATION_S = 3600

_EXAMPLE = {"device": "surveyor", "location": {"x": 2, "y": 1, "floor": "1"}}


class CaptureFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    device: Label
    location: WireLocation | None = Field(description="Null only collects the scans, for a walk.")
    seconds: Annotated[FiniteNumber, Field(ge=1, le=MAX_COLLECTION_DURATION_S)] = 15

    @model_validator(mode="after")
    def _validate_duration(self) -> CaptureFields:
        if self.location is not None and self.seconds > MAX_CAPTURE_DURATION_S:
            raise ValueError(f"seconds: a capture at one location lasts at most {MAX_CAPTURE_DURATION_S}")
        return self


class CaptureState(TypedDict):
    """The stored scans carry `survey` as their walk."""

    id: str
    device: str
    location: dict[str, Any] | None
    survey: str
    ends_at: str
    seconds_left: float
    stored: int


class CaptureList(TypedDict):
    captures: list[CaptureState]


class CollectedScans(TypedDict):
    """Ready for `walks`. Their times are by the server's clock, which reads `now`."""

    now: str
    scans: list[dict[str, Any]]


def _serialize_capture(capture: Capture, scan_count: int) -> CaptureState:
    return CaptureState(
        id=capture.id,
        device=capture.device,
        location=capture.location.to_json() if capture.location else None,
        survey=capture.survey,
        ends_at=format_time(capture.ends_at),
        seconds_left=math.ceil(max(capture.ends_at - time.time(), 0) * 10) / 10,
        stored=scan_count,
    )


@router.post("", status_code=201)
@require_access("survey", "read", device=Binding.VALIDATED)
async def start_capture(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    fields: Annotated[CaptureFields, Body(examples=[_EXAMPLE])],
) -> CaptureState:
    """For some seconds, store the scans that this device reports as survey scans at this location.

    It replaces the device's capture at another location. Its captures that only collect continue.
    """
    principal.require_device(fields.device)
    location = cast(Location | None, fields.location)
    return _serialize_capture(
        await runtime.run_write(captures.start_capture, slug, fields.device, location, fields.seconds), 0
    )


@router.get("")
@require_access("survey", "read", device=Binding.FILTERED)
async def list_captures(
    runtime: RuntimeDependency, principal: CurrentPrincipal, slug: SiteSlug
) -> CaptureList:
    """Those that are running."""
    return {
        "captures": [
            _serialize_capture(capture, scan_count)
            for capture, scan_count in await runtime.run_read(captures.list_active_captures, principal, slug)
        ]
    }


@router.get("/{capture_id}/scans")
@require_access("survey", "read", device=Binding.VALIDATED)
async def list_collected_scans(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    slug: SiteSlug,
    capture_id: str,
    after: Annotated[int, Query(ge=0, le=10**6, description="How many of them you have already.")] = 0,
    limit: Annotated[int, Query(ge=1, le=captures.MAX_COLLECTED_SCANS)] = captures.MAX_COLLECTED_SCANS,
) -> CollectedScans:
    """What a capture without a location has collected."""
    scans = await runtime.run_read(captures.list_collected_scans, principal, slug, capture_id, after, limit)
    return {"now": format_time(time.time()), "scans": scans}


@router.get("/{capture_id}")
@require_access("survey", "read", device=Binding.VALIDATED)
async def get_capture(
    runtime: RuntimeDependency, principal: CurrentPrincipal, slug: SiteSlug, capture_id: str
) -> CaptureState:
    return _serialize_capture(
        *await runtime.run_read(captures.get_capture_progress, principal, slug, capture_id)
    )


@router.delete("/{capture_id}", status_code=204)
@require_access("survey", "read", device=Binding.VALIDATED)
async def stop_capture(
    runtime: RuntimeDependency, principal: CurrentPrincipal, slug: SiteSlug, capture_id: str
) -> None:
    """End it early. What it has stored stays, and what it has only collected goes."""
    await runtime.run_write(captures.stop_capture, principal, slug, capture_id)
