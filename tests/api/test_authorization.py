"""Access control on every route of the application: credentials, scopes, site binding and device binding."""

import io
import re
import zipfile
from typing import get_args

import pytest
from fastapi import APIRouter, FastAPI, WebSocket
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from radiomap.api.application import create_app, create_fastapi_app
from radiomap.api.authorization import allow_anonymous, require_access
from radiomap.api.routes import quality
from radiomap.api.routing import AdmissionRoute, create_router, verify_routes
from radiomap.domain.access import Scope
from radiomap.services.settings import Settings
from tests.support.device_scans import make_device_scans
from tests.support.images import make_image
from tests.support.server import ADMIN_KEY
from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_problem,
    assert_status,
    format_signal_pairs,
)

ALL_ROUTES = list(iter_route_contexts(create_fastapi_app(Settings()).routes))
# Includes the routes that the OpenAPI document omits.
HTTP_ROUTES = [route for route in ALL_ROUTES if isinstance(route.original_route, AdmissionRoute)]
ANONYMOUS_PATHS = {"/healthz", "/startupz", "/readyz", "/", "/console"}
URL_KEY_PATHS = {"/v1/geolocate", "/geolocation/v1/geolocate", "/find3/{key}/data", "/find3/{key}/passive"}
INCLUDING_SCOPE = {"locate": "report", "map": "read", "devices": "read"}


def get_expected_scopes(method, path):
    """Restate the rule independently of the routes' declarations, so that a wrong declaration fails."""
    if re.search(r"\{site\}/(locations?|path)$", path):
        return {"locate"}
    if path.endswith(("/uplinks", "/sightings")):
        return {"report"}
    if method == "GET" and re.search(r"\{site\}/(device|event|history|visits|occupancy|receivers)", path):
        return {"devices"}
    if "/webhooks" in path or path == "/v1/audit-log":
        return {"admin"}
    if "/captures" in path:
        return {"survey", "read"}
    if method == "POST" and path.endswith(("/scans", "/imports", "/walks")):
        return {"survey"}
    if path in ("/v1/keys/self", "/v1/tokens"):
        return set()
    if method == "GET" and re.search(r"\{site\}/(floors|plans|zones)", path):
        return {"map"}
    return {"read"} if method == "GET" and path != "/v1/keys" else {"admin"}


def test_only_static_files_and_the_find3_socket_are_outside_the_enumerated_routes():
    assert {route.path for route in ALL_ROUTES if route not in HTTP_ROUTES} == {
        "/openapi.json",
        "/docs",
        "/docs/oauth2-redirect",
        "/static-offline-docs",
        "/console",
        "/find3/{key}/ws",
    }


def test_missing_key_wrong_scope_and_wrong_site_are_rejected_before_the_body_is_read(server, site):
    documented_paths = server.admin_client.get("/openapi.json").json()["paths"]
    assert documented_paths.keys() > URL_KEY_PATHS | {"/healthz", "/readyz"}
    key_without = {
        scope: server.create_key(*set(get_args(Scope)) - {scope, "admin", INCLUDING_SCOPE.get(scope)})
        for scope in get_args(Scope)
    }
    other_site_key = server.create_key("admin", site=f"{site.name}-b")
    with server.create_client() as client:
        for route in HTTP_ROUTES:
            path, [method] = route.path_format, route.methods
            if path in ANONYMOUS_PATHS | URL_KEY_PATHS:
                continue
            url = re.sub(r"\{\w+\}", "1", path.replace("{site}", site.name))
            scopes = get_expected_scopes(method, path)
            if route.include_in_schema:
                assert set(documented_paths[path][method.lower()]["x-scopes"]) == scopes, path
            cases = [
                ("", 401, "key"),
                ("Bearer unknown", 401, "key"),
                (f"Basic {other_site_key}", 401, "key"),
            ]
            cases += [(f"Bearer {key_without[scope]}", 403, scope) for scope in scopes]
            cases += [(f"Bearer {other_site_key}", 403, "bound")] * ("{site}" in path or path == "/metrics")
            for header, status, expected_detail in cases:
                response = client.request(method, url, content=b"{", headers={"Authorization": header})
                assert_problem(response, status, expected_detail)
                assert ("www-authenticate" in response.headers) == (status == 401)
    assert site.list_scans() == HOME_SURVEY


def test_routes_with_the_key_in_the_url_reject_unknown_key_and_wrong_site(sqlite_server):
    site = SiteClient.create(sqlite_server, origin=ORIGIN)
    other_site_key = sqlite_server.create_key("admin", site=f"{site.name}-b")
    find3_body = {"f": site.name, "d": "cart", "s": {"wifi": KITCHEN_SIGNALS}}
    with sqlite_server.create_client() as client:
        for key, find3_status, geolocate_status in (("unknown", 401, 400), (other_site_key, 403, 404)):
            for body in (find3_body, find3_body | {"l": "hall"}):
                assert_status(client.post(f"/find3/{key}/data", json=body), find3_status)
            assert_status(client.post(f"/find3/{key}/passive", json=find3_body), find3_status)
            for path in URL_KEY_PATHS - {"/find3/{key}/data", "/find3/{key}/passive"}:
                response = client.post(path, params={"key": key}, json=make_geolocate_body(KITCHEN_SIGNALS))
                assert_status(response, geolocate_status)
            with pytest.raises(InvalidStatus, match="403"), open_find3_socket(site, key, "cart"):
                pass
    assert (site.list_scans(), site.get_device_rooms()) == (HOME_SURVEY, {})


def test_route_without_policy_cannot_be_declared():
    with pytest.raises(TypeError, match="get_example has no access policy"):

        @create_router("", "example").get("/example")
        async def get_example() -> None: ...


def test_route_on_a_plain_router_fails_startup(monkeypatch):
    router = APIRouter()

    @router.get("/example")
    @allow_anonymous
    async def get_example() -> None: ...

    monkeypatch.setattr(quality, "routers", (router,))
    with pytest.raises(TypeError, match="/example enforces no access policy"):
        create_app(Settings())


def test_websocket_route_that_skips_authorization_fails_verification():
    app = FastAPI()

    @app.websocket("/example")
    @require_access("read")
    async def stream_example(socket: WebSocket) -> None: ...

    with pytest.raises(TypeError, match="WebSocketPrincipal"):
        verify_routes(app, {route.path for route in app.routes})


OWN_DEVICE, OTHER_DEVICE = "own-phone", "private-tag"
OTHER_ACCESS_POINT = "b8:00:00:00:00:01"
OTHER_SIGNALS = {f"b8:00:00:00:00:0{number}": -40 - 7 * number for number in range(1, 5)}
# Matches the other device's name, its room and survey labels, and its x coordinates.
OTHER_DEVICE_DATA = re.compile(r"private-|\b7[0-9]\.625")
BINDABLE_SCOPES = sorted(set(get_args(Scope)) - {"admin"})
# Besides the admin routes. These expose data that is aggregated over all devices.
DENIED_TO_BOUND_KEYS = {
    "get_report",
    "list_holdouts",
    "get_health",
    "list_access_points",
    "get_signal_map",
    "get_metrics",
}


def make_geolocate_body(signals):
    return {
        "wifiAccessPoints": [{"macAddress": name, "signalStrength": rssi} for name, rssi in signals.items()]
    }


def open_find3_socket(site, key, device):
    url = f"ws://127.0.0.1:{site.server.port}/find3/{key}/ws?family={site.name}&device={device}"
    return connect(url, proxy=None)


def make_survey_scan(device, x, room, signals, **fields):
    return {
        "location": {"x": x, "y": 2, "floor": "1", "room": room},
        "device": device,
        "signals": signals,
        **fields,
    }


@pytest.fixture
def shared_site(server):
    """A site where both devices have survey scans, a last fix, history, events and a capture."""
    site = SiteClient.create(server, (), origin=ORIGIN, history_days=1)
    site.store_scans(*(make_survey_scan(OWN_DEVICE, x, "kitchen", KITCHEN_SIGNALS) for x in range(4)))
    other_scans = [
        make_survey_scan(OTHER_DEVICE, 70.625 + offset, "private-room", OTHER_SIGNALS, survey="private-walk")
        for offset in range(4)
    ]
    # Its signals contradict its location, so the health report lists it.
    other_scans.append(make_survey_scan(OTHER_DEVICE, 79.625, "private-room", KITCHEN_SIGNALS | {"ap": -90}))
    assert_status(site.post("/imports", {"scans": other_scans}), 201)
    site.plan_id = assert_status(site.post("/plans", content=make_image(), floor="1"), 201)["id"]
    site.capture_ids = {}
    for device, signals in ((OTHER_DEVICE, OTHER_SIGNALS), (OWN_DEVICE, KITCHEN_SIGNALS)):
        site.locate_batch(make_device_scans(signals, signals, device=device))
        capture = {"device": device, "location": None, "seconds": 600}
        site.capture_ids[device] = assert_status(site.post("/captures", capture), 201)["id"]
        site.get_calibrated_fix(signals, device=device)
        assert device in site.get_device_rooms()
    return site


def make_request_body(route_name, site, device):
    """Return a valid body for a route that a bound key may call, naming `device` where it can."""
    query = {"signals": KITCHEN_SIGNALS, "device": device, "measured_at": "2027-01-04T10:15:04Z"}
    survey_scan = make_survey_scan(device, 1, "kitchen", KITCHEN_SIGNALS)
    waypoints = [{"x": x, "y": 2, "at": f"2027-01-04T10:15:0{2 * x}Z"} for x in (0, 3)]
    walk_scans = [{name: query[name] for name in ("signals", "measured_at")}]
    return {
        "post_location": query,
        "post_locations": {"scans": [query]},
        "post_path": {"scans": [query]},
        "post_scans": survey_scan,
        "import_file": survey_scan,
        "post_walk": {
            "survey": "walk",
            "device": device,
            "floor": "1",
            "waypoints": waypoints,
            "scans": walk_scans,
        },
        "start_capture": {"device": device, "location": None},
        "create_token": {"scopes": ["read"], "expires_in": 60, "device": device},
        # A DevEUI cannot spell `device`, so test_uplinks.py tests this route's device binding.
        "post_uplink": {"end_device_ids": {}, "join_accept": {}},
        "post_sightings": {"sightings": [{"receiver": "door", "device": device, "rssi": -60}]},
        "post_find3_sightings": {"f": site.name, "d": "door", "s": {"wifi": {device: -60}}},
        "post_find3_data": {"f": site.name, "d": device, "s": {"wifi": KITCHEN_SIGNALS}},
        "geolocate": make_geolocate_body(KITCHEN_SIGNALS),
        "geolocate_at_googles_path": make_geolocate_body(KITCHEN_SIGNALS),
    }.get(route_name)


def call_route(site, key, route, device, query=None):
    """Call `route` with `device` in its path and body, and return the status and the response text."""
    path_values = {
        "site": site.name,
        "key": key,
        "device": device,
        "capture_id": site.capture_ids[device],
        "plan_id": site.plan_id,
        "bssid": OTHER_ACCESS_POINT,
    }
    url = re.sub(r"\{(\w+)\}", lambda match: str(path_values.get(match[1], 1)), route.path_format)
    required_parameters = {
        "get_location": {"signals": format_signal_pairs(KITCHEN_SIGNALS)},
        "stream_events": {"after": 0},
        "geolocate": {"key": key},
        "geolocate_at_googles_path": {"key": key},
    }.get(route.name, {})
    [method] = route.methods
    with site.server.admin_client.stream(
        method,
        url,
        params=required_parameters | (query or {}),
        json=make_request_body(route.name, site, device),
        headers={"Authorization": f"Bearer {key}"},
    ) as response:
        content = b""
        for chunk in response.iter_bytes():
            content += chunk
            # A stream never ends. The own device reported last, so its message follows the other's.
            if route.name.startswith("stream_") and OWN_DEVICE.encode() in content:
                break
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    return response.status_code, content.decode(errors="replace")


def list_query_variants(operation):
    """Return the queries that select another view of a route: each `format`, `explain` and `since`."""
    variants = []
    for parameter in operation.get("parameters", ()):
        if parameter["name"] == "format":
            variants += [{"format": name} for name in parameter["schema"].get("enum", ())]
        elif parameter["name"] == "explain":
            variants.append({"explain": True})
        elif parameter["name"] == "interval_s":
            variants.append({"since": "2020-01-01T00:00:00Z", "interval_s": 1e8})
    return variants


def get_other_device_state(site):
    state = {path: assert_status(site.get(path, device=OTHER_DEVICE)) for path in ("/history", "/events")}
    capture_path = f"/captures/{site.capture_ids[OTHER_DEVICE]}/scans"
    return state | {
        "scans": site.list_scans(device=OTHER_DEVICE),
        "fix": assert_status(site.get(f"/devices/{OTHER_DEVICE}/location")) | {"age_s": None},
        "collected": assert_status(site.get(capture_path))["scans"],
    }


def test_other_devices_data_is_visible_to_an_unbound_key(shared_site):
    """The control for the next test: the fixture and the pattern can detect a leak on these routes."""
    exposing_routes = {
        route.name
        for route in HTTP_ROUTES
        if route.methods == {"GET"}
        and OTHER_DEVICE_DATA.search(call_route(shared_site, ADMIN_KEY, route, OTHER_DEVICE)[1])
    }
    assert exposing_routes >= {
        *("get_health", "get_report", "list_access_points", "get_signal_map", "list_floors"),
        *("list_scans", "list_surveys", "list_points", "list_imports", "export_scans"),
        *("list_devices", "get_device_location", "get_site_history", "get_device_history"),
        *("list_events", "list_visits", "get_occupancy", "stream_devices", "stream_events"),
        *("list_captures", "get_capture"),
    }


@pytest.mark.parametrize("principal_type", ["key", "token"])
def test_device_bound_principal_cannot_read_or_change_another_device_on_any_route(
    shared_site, principal_type
):
    site, server = shared_site, shared_site.server
    if principal_type == "key":
        key = server.create_key(*BINDABLE_SCOPES, device=OWN_DEVICE)
    else:
        fields = {"scopes": BINDABLE_SCOPES, "expires_in": 600, "device": OWN_DEVICE}
        key = assert_status(server.admin_client.post("/v1/tokens", json=fields), 201)["token"]
    documented_paths = server.admin_client.get("/openapi.json").json()["paths"]
    initial_state = get_other_device_state(site)
    assert all(initial_state.values())

    # Starting a capture ends the device's previous one, which the other capture routes need.
    for route in sorted(HTTP_ROUTES, key=lambda route: route.name == "start_capture"):
        path, [method] = route.path_format, route.methods
        operation = documented_paths.get(path, {}).get(method.lower(), {})
        is_denied = (
            route.name in DENIED_TO_BOUND_KEYS
            or (route.name == "create_token" and principal_type == "token")
            or (path not in ANONYMOUS_PATHS | URL_KEY_PATHS and "admin" in get_expected_scopes(method, path))
        )
        status, text = call_route(site, key, route, OWN_DEVICE)
        assert status == 403 if is_denied else status < 400, (route.name, status, text)
        responses = [text]
        responses += [
            call_route(site, key, route, OWN_DEVICE, query=query)[1]
            for query in list_query_variants(operation)
        ]

        status, text = call_route(site, key, route, OTHER_DEVICE)
        responses.append(text)
        body = make_request_body(route.name, site, OTHER_DEVICE)
        if OTHER_DEVICE in str(body) or re.search(r"\{(device|capture_id)\}", path):
            assert status == 403, (route.name, status, text)
        if method == "GET" and any(
            (parameter["name"], parameter["in"]) == ("device", "query")
            for parameter in operation.get("parameters", ())
        ):
            status, text = call_route(site, key, route, OWN_DEVICE, query={"device": OTHER_DEVICE})
            responses.append(text)
            assert status == 403, (route.name, status, text)
        assert not OTHER_DEVICE_DATA.search("\n".join(responses)), (route.name, responses)

    bound_client = SiteClient(server, site.name, key)
    assert_problem(bound_client.request_location(OTHER_SIGNALS, explain=True), 403, "explain")
    find3_survey_scan = make_request_body("post_find3_data", site, OTHER_DEVICE) | {"l": "kitchen"}
    assert_status(server.admin_client.post(f"/find3/{key}/data", json=find3_survey_scan), 403)
    with pytest.raises(InvalidStatus, match="403"), open_find3_socket(site, key, OTHER_DEVICE):
        pass
    assert get_other_device_state(site) == initial_state
