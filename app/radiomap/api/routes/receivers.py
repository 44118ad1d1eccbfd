"""Routes for fixed receivers: their sightings of registered devices, and whether they are online."""

import time
from typing import TypedDict

from fastapi import Request

from radiomap.api.admission import read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_json_body
from radiomap.api.routing import CurrentPrincipal, CurrentSite, RuntimeDependency, create_router
from radiomap.domain.sighting import MAX_SIGHTINGS_BYTES, parse_sighting_batch
from radiomap.domain.validation import format_time, load_json
from radiomap.services.receivers import intake
from radiomap.storage.database import Database

router = create_router("/v1/sites/{site}", "receivers")
routers = (router,)

_EXAMPLE = {"sightings": [{"receiver": "kitchen", "device": "tag-7", "rssi": -63}]}


class SightingCounts(TypedDict):
    """A sighting is ignored if its device is not registered, or its `rssi` is impossible."""

    accepted: int
    ignored: int


class ReceiverDetails(TypedDict):
    """`last_seen_at` is null for a receiver that has a location but has never reported."""

    receiver: str
    online: bool
    last_seen_at: str | None


class ReceiverList(TypedDict):
    receivers: list[ReceiverDetails]


@router.post("/sightings", openapi_extra=describe_json_body("SightingBatchFields", example=_EXAMPLE))
@require_access("report", device=Binding.VALIDATED)
async def post_sightings(
    request: Request, runtime: RuntimeDependency, principal: CurrentPrincipal, site: CurrentSite
) -> SightingCounts:
    """Each device's sightings of about one second are joined into a scan, which is then its report."""
    body = await read_body(request, MAX_SIGHTINGS_BYTES)

    def ingest_body(database: Database) -> SightingCounts:
        sightings, online_receivers = parse_sighting_batch(load_json(body))
        accepted_count = intake.ingest_sightings(database, principal, site, sightings, online_receivers)
        return {"accepted": accepted_count, "ignored": len(sightings) - accepted_count}

    return await runtime.run_read(ingest_body)


@router.get("/receivers")
@require_access("devices", device=Binding.UNAFFECTED)
async def list_receivers(runtime: RuntimeDependency, site: CurrentSite) -> ReceiverList:
    """A receiver is offline after a minute without a message, or once its MQTT status says so."""
    receivers, now = await runtime.run_read(intake.list_receivers, site), time.time()
    return {
        "receivers": [
            {
                "receiver": receiver.name,
                "online": receiver.is_online(now),
                "last_seen_at": None if receiver.last_seen_at is None else format_time(receiver.last_seen_at),
            }
            for receiver in receivers
        ]
    }
