"""Adapter for the FIND3 protocol, as spoken by its Android app and its command-line scanner."""

import asyncio
import time
from contextlib import suppress
from typing import Any, TypedDict

import orjson
from fastapi import APIRouter, Request, Response, WebSocket, WebSocketDisconnect, status
from fastapi.requests import HTTPConnection
from pydantic import BaseModel, Field, TypeAdapter

from radiomap.api import problems
from radiomap.api.admission import RequestAdmission, get_admission, read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import ThirdPartyRoute, WebSocketPrincipal
from radiomap.domain.errors import RadiomapError
from radiomap.domain.limits import MAX_SMALL_BODY_BYTES
from radiomap.domain.scans.access_point import BEACON_PREFIX
from radiomap.domain.scans.observation import parse_observation
from radiomap.domain.scans.scan import parse_survey_scan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sighting import ReceiverName, Sighting
from radiomap.domain.validation import (
    FiniteNumber,
    Label,
    OptionalLabel,
    format_time,
    load_json,
    normalize_label,
    to_epoch_seconds,
    validate_input,
)
from radiomap.formats.tools.find3 import sensors_to_signals
from radiomap.services import third_party
from radiomap.services.devices.timeline import MIN_PLAUSIBLE_TIMESTAMP
from radiomap.services.receivers import intake

_KEY_CHECK_INTERVAL_S = 2.0
_SKIPPED_MESSAGE = "skipped: a cached scan of the last room"
_EXAMPLE = {"f": "demo", "d": "phone", "l": "kitchen", "s": {"wifi": {"a4:2b:8c:10:22:f1": -42}}}
_PASSIVE_EXAMPLE = {"f": "demo", "d": "kitchen", "s": {"bluetooth": {"c4:7c:8d:6a:01:07": -63}}}


class _SensorData(BaseModel):
    """FIND3's request body. Its `family` is the site name."""

    family: Label = Field(alias="f")
    device: Label = Field(alias="d")
    room: OptionalLabel = Field(None, alias="l")
    time: float | None = Field(None, alias="t", ge=0, le=7e12)
    sensors: Any = Field({}, alias="s")

    def to_scan_json(self, bound_device: str | None) -> dict[str, Any]:
        """Return the scan in the native JSON shape."""
        # The app lower-cases the device name, so the spelling of `bound_device` is restored.
        is_bound_device = bound_device and normalize_label(bound_device) == normalize_label(self.device)
        epoch_s = to_epoch_seconds(self.time or 0)
        return {
            "signals": sensors_to_signals(self.sensors),
            "device": bound_device if is_bound_device else self.device,
            "measured_at": format_time(epoch_s) if epoch_s > MIN_PLAUSIBLE_TIMESTAMP else None,
        }


class _PassiveData(BaseModel):
    """A passive scanner's request body. `sensors` has RSSI by device for each kind of radio."""

    family: Label = Field(alias="f")
    receiver: ReceiverName = Field(alias="d")
    sensors: dict[str, dict[str, FiniteNumber] | None] = Field({}, alias="s")


_SENSOR_DATA_ADAPTER = TypeAdapter(_SensorData)
_PASSIVE_DATA_ADAPTER = TypeAdapter(_PassiveData)


class Find3Reply(TypedDict):
    success: bool
    message: str


def _build_response(status_code: int, message: str) -> Response:
    body = orjson.dumps(Find3Reply(success=status_code == 200, message=message))
    return Response(body, status_code, problems.get_error_headers(status_code), "application/json")


class _Find3Route(ThirdPartyRoute):
    def format_error(self, error: RadiomapError) -> Response:
        return _build_response(error.status, str(error))


router = APIRouter(prefix="/find3/{key}", tags=["other clients"], route_class=_Find3Route)


def _get_path_secret(connection: HTTPConnection) -> bytes:
    return str(connection.path_params["key"]).encode()


def _describe_route(example: dict[str, Any]) -> dict[str, Any]:
    content = {"application/json": {"schema": {"type": "object"}, "example": example}}
    return {
        "responses": {
            200: {"model": Find3Reply},
            "default": {"model": Find3Reply, "description": "An error."},
        },
        "openapi_extra": {"requestBody": {"content": content}},
    }


@router.post("/passive", **_describe_route(_PASSIVE_EXAMPLE))
@require_access("report", site=Binding.VALIDATED, device=Binding.VALIDATED, get_secret=_get_path_secret)
async def post_find3_sightings(request: Request, key: str) -> Response:
    """The devices that the fixed receiver `d` detects. Only registered ones are tracked."""
    data = validate_input(_PASSIVE_DATA_ADAPTER, load_json(await read_body(request, MAX_SMALL_BODY_BYTES)))
    admission = get_admission(request)
    admission.principal.require_site(data.family)
    # `t` is left out: receivers' clocks differ, and they send each scan at once.
    sightings = [
        Sighting(data.receiver, device, rssi)
        for rssi_by_device in data.sensors.values()
        for device, rssi in (rssi_by_device or {}).items()
    ]
    site = await admission.runtime.metadata_cache.get_site(data.family)
    accepted_count = await admission.runtime.run_read(
        intake.ingest_sightings, admission.principal, site, sightings, [data.receiver]
    )
    return _build_response(200, f"accepted {accepted_count} of {len(sightings)} sightings")


@router.post("/data", **_describe_route(_EXAMPLE))
# The body determines the scope, the site and the device, so the service that receives it checks them.
@require_access(site=Binding.VALIDATED, device=Binding.VALIDATED, get_secret=_get_path_secret)
async def post_find3_data(request: Request, key: str) -> Response:
    """With a room in `l`, a survey scan (needs `survey`); without, device `d`'s position (needs `report`)."""
    data = validate_input(_SENSOR_DATA_ADAPTER, load_json(await read_body(request, MAX_SMALL_BODY_BYTES)))
    admission = get_admission(request)
    message = await (
        _survey_room(admission, data, data.room) if data.room else _locate_device(admission, data)
    )
    return _build_response(200, message)


async def _survey_room(admission: RequestAdmission, data: _SensorData, room: str) -> str:
    """Submit a survey scan, and return the response message."""
    labels = {"location": {"room": room}, "survey": f"find3 {format_time(time.time())[:10]}"}
    scan = parse_survey_scan(data.to_scan_json(admission.principal.device) | labels)
    stored_signals = await third_party.ingest_survey_scan(
        admission.runtime, admission.principal, data.family, scan, signals_field="s"
    )
    _publish_echo(admission, data, stored_signals, room if stored_signals else _SKIPPED_MESSAGE)
    return f"stored in {room}" if stored_signals else _SKIPPED_MESSAGE


async def _locate_device(admission: RequestAdmission, data: _SensorData) -> str:
    """Submit an observation, and return the response message. A no-fix succeeds, so the app keeps sending."""
    principal = admission.principal
    query = parse_observation(data.to_scan_json(principal.device))
    [result] = await admission.runtime.locator.ingest_observations(principal, data.family, [query])
    if result:
        label = result.room or ""
        message = f"located in {label}" if label else "located"
    else:
        label = message = f"no fix: {result.reason}"
    if not result.recorded:
        message += "; not recorded: the database is unavailable"
    _publish_echo(
        admission, data, query.signals, label if third_party.can_publish_position(principal) else ""
    )
    return message


def _publish_echo(
    admission: RequestAdmission, data: _SensorData, signals: Signals | None, label: str
) -> None:
    """Send the app the message from which it displays `label` and a count of readings for each sensor."""
    names = signals.access_points if signals else ()
    beacon_count = sum(name.startswith(BEACON_PREFIX) for name in names)
    counts = {"wifi": len(names) - beacon_count, "bluetooth": beacon_count}
    sensors = {sensor: dict.fromkeys(map(str, range(count)), 0) for sensor, count in counts.items()}
    # The app discards a message whose `t` is 3 s old by its own clock.
    now_ms = int(max(time.time(), to_epoch_seconds(data.time or 0)) * 1000)
    echo = {"sensors": {"t": now_ms, "f": data.family, "d": data.device, "l": label, "s": sensors}}
    channel = third_party.authorize_device_channel(admission.principal, data.family, data.device)
    admission.runtime.pubsub.publish(channel, orjson.dumps(echo).decode())


@router.websocket("/ws")
@require_access(site=Binding.VALIDATED, device=Binding.VALIDATED, get_secret=_get_path_secret)
async def stream_find3_echoes(
    socket: WebSocket, principal: WebSocketPrincipal, family: str = "", device: str = ""
) -> None:
    """Send a message for each scan that this key posts as `device`. The app has no other feedback."""
    admission = get_admission(socket)
    try:
        channel = third_party.authorize_device_channel(principal, family, device)
        with (
            admission.runtime.stream_manager.acquire_stream_slot(principal),
            admission.runtime.pubsub.subscribe(channel) as echoes,
        ):
            await socket.accept()
            sender = asyncio.create_task(_send_echoes(admission, socket, echoes))
            try:
                while (await socket.receive())["type"] != "websocket.disconnect":
                    pass
            finally:
                sender.cancel()
    except RadiomapError:
        await socket.close(status.WS_1008_POLICY_VIOLATION)


async def _send_echoes(admission: RequestAdmission, socket: WebSocket, echoes: asyncio.Queue[str]) -> None:
    with suppress(WebSocketDisconnect):
        while admission.runtime.metadata_cache.is_key_valid(admission.principal):
            with suppress(TimeoutError):
                await socket.send_text(await asyncio.wait_for(echoes.get(), _KEY_CHECK_INTERVAL_S))
        await socket.close(status.WS_1008_POLICY_VIOLATION)
