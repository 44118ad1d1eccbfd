"""Adapter for the geolocation protocol of Google and Mozilla Ichnaea."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.requests import HTTPConnection
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from radiomap.api import problems
from radiomap.api.admission import get_admission, read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import ThirdPartyRoute
from radiomap.domain.errors import InvalidInput, NotFound, RadiomapError
from radiomap.domain.limits import MAX_AGE_MS, MAX_READINGS, MAX_SMALL_BODY_BYTES
from radiomap.domain.scans.access_point import BEACON_PREFIX, parse_mac_address
from radiomap.domain.scans.signals import DEFAULT_RSSI_DBM, Signals, make_signals
from radiomap.domain.validation import load_json, validate_input
from radiomap.services import third_party

# Google's client libraries reject a key without this prefix, so it is accepted in front of a radiomap key.
GOOGLE_KEY_PREFIX = "AIza"

# Native status -> the protocol's status, domain and reason.
_PROTOCOL_ERRORS = {
    401: (400, "usageLimits", "keyInvalid"),
    403: (400, "usageLimits", "keyInvalid"),
    404: (404, "geolocation", "notFound"),
    429: (429, "usageLimits", "userRateLimitExceeded"),
    503: (503, "global", "serviceUnavailable"),
}
_PARSE_ERROR = (400, "global", "parseError")
_JSON_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}}
_OPENAPI_OPTIONS: dict[str, Any] = {
    "responses": {
        200: _JSON_OBJECT,
        "default": {"description": "An error, in the protocol's shape.", **_JSON_OBJECT},
    },
    "openapi_extra": {"requestBody": _JSON_OBJECT},
}


class _Transmitter(BaseModel):
    mac_address: str = Field("", alias="macAddress")
    signal_strength: FiniteFloat | None = Field(None, alias="signalStrength")
    age: Annotated[float, Field(ge=-MAX_AGE_MS, le=MAX_AGE_MS)] | None = None


class _GeolocateRequest(BaseModel):
    wifi: list[_Transmitter] | None = Field(None, alias="wifiAccessPoints", max_length=MAX_READINGS)
    beacons: list[_Transmitter] | None = Field(None, alias="bluetoothBeacons", max_length=MAX_READINGS)


_REQUEST_ADAPTER = TypeAdapter(_GeolocateRequest)


class _GeolocateRoute(ThirdPartyRoute):
    def format_error(self, error: RadiomapError) -> Response:
        status, domain, reason = _PROTOCOL_ERRORS.get(error.status, _PARSE_ERROR)
        cause = {"domain": domain, "reason": reason, "message": str(error)}
        body = {"error": {"code": status, "message": str(error), "errors": [cause]}}
        return Response(orjson.dumps(body), status, problems.get_error_headers(status), "application/json")


router = APIRouter(tags=["other clients"], route_class=_GeolocateRoute)


def _get_query_secret(connection: HTTPConnection) -> bytes:
    return connection.query_params.get("key", "").removeprefix(GOOGLE_KEY_PREFIX).encode()


def _parse_scans(body: bytes) -> list[Signals]:
    """Return the scans to try in order: all readings in `body`, then its Wi-Fi readings alone.

    Passers-by carry Bluetooth devices that no survey knows, which can make a scan seem to be from elsewhere.
    """
    request = validate_input(_REQUEST_ADAPTER, load_json(body) if body.strip() else {})
    wifi, beacons = _name_readings(request.wifi, ""), _name_readings(request.beacons, BEACON_PREFIX)
    scans = [_build_signals(wifi, "wifiAccessPoints")] if wifi or not beacons else []
    return [_build_signals(wifi + beacons, "bluetoothBeacons"), *scans] if beacons else scans


def _name_readings(entries: list[_Transmitter] | None, prefix: str) -> list[tuple[str, _Transmitter]]:
    """Pair each of `entries` with its access point name, skipping those without a valid MAC address."""
    return [
        (prefix + address, entry)
        for entry in entries or ()
        if (address := parse_mac_address(entry.mac_address))
    ]


def _build_signals(readings: list[tuple[str, _Transmitter]], field: str) -> Signals:
    try:
        return make_signals(
            [address for address, _ in readings],
            [entry.signal_strength or DEFAULT_RSSI_DBM for _, entry in readings],
            [entry.age and max(entry.age, 0) for _, entry in readings],
        )
    except ValueError as error:
        raise InvalidInput(f"{field}: {error}") from None


@router.post("/v1/geolocate", **_OPENAPI_OPTIONS)
@router.post("/geolocation/v1/geolocate", name="geolocate_at_googles_path", **_OPENAPI_OPTIONS)
@require_access("locate", site=Binding.FILTERED, device=Binding.UNAFFECTED, get_secret=_get_query_secret)
async def geolocate(request: Request, key: str = "") -> Response:
    """Picks the site from the access points heard, among those with an origin that the key may see.

    For a client that takes only keys like Google's, put `AIza` in front of the key.
    """
    admission = get_admission(request)
    for signals in _parse_scans(await read_body(request, MAX_SMALL_BODY_BYTES)):
        if match := await third_party.locate_in_any_site(admission.runtime, admission.principal, signals):
            break
    else:
        raise NotFound("Not found")
    site, fix = match
    body = {
        "location": {"lat": fix.latitude, "lng": fix.longitude},
        "accuracy": fix.to_json()["accuracy95_m"],
        "site": site.slug,
        "building": fix.building,
        "floor": fix.floor,
        "room": fix.room,
    }
    return Response(orjson.dumps(body), media_type="application/json")
