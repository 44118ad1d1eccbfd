"""Adapter for the webhooks of LoRaWAN network servers."""

from typing import TypedDict

from fastapi import Request

from radiomap.api.admission import get_admission, read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import SiteName, UnvalidatedUrlRoute, create_router
from radiomap.domain.errors import Unavailable
from radiomap.formats.uplinks import parse_uplink

# An uplink is a few kilobytes. The limit bounds the time for which searching one blocks the event loop.
MAX_UPLINK_BYTES = 128 * 1024

_EXAMPLE = {
    "deviceInfo": {"devEui": "70b3d57ed0000001"},
    "fCnt": 7,
    "object": {"wifi": [{"mac": "a4:2b:8c:10:22:f1", "rssi": -61}]},
}

router = create_router("/v1/sites/{site}", "other clients", UnvalidatedUrlRoute)


class UplinkReply(TypedDict):
    """How many Wi-Fi scans the event had, and how many of them got a fix."""

    scan_count: int
    fix_count: int


@router.post(
    "/uplinks",
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}}
    },
)
@require_access("report", device=Binding.VALIDATED)
async def post_uplink(request: Request, site: SiteName) -> UplinkReply:
    """Record the Wi-Fi scans in a ChirpStack or Things Stack webhook, under the device's DevEUI.

    Any query string is accepted. An event without a scan changes nothing.
    """
    admission = get_admission(request)
    observations = parse_uplink(await read_body(request, MAX_UPLINK_BYTES), request.query_params.get("event"))
    if not observations:
        # A misspelled site in the webhook's URL fails from the first event on.
        await admission.runtime.metadata_cache.get_site(site)
        return UplinkReply(scan_count=0, fix_count=0)
    results = await admission.runtime.locator.ingest_observations(admission.principal, site, observations)
    if not all(result.recorded for result in results):
        raise Unavailable("the uplink was not recorded, because the database is unavailable; send it again")
    return UplinkReply(scan_count=len(results), fix_count=sum(map(bool, results)))
