import time
from datetime import datetime

import pytest

from radiomap.domain.access import KeyFields
from radiomap.services.access.keys import create_key
from tests.support.events import open_device_stream
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, ORIGIN, SiteClient, assert_problem, assert_status


def request_token(server, key, *scopes, **fields):
    body = {"scopes": scopes, "expires_in": 600, **fields}
    return server.admin_client.post("/v1/tokens", json=body, headers={"Authorization": f"Bearer {key}"})


def create_token_client(site, *scopes, **fields):
    return SiteClient(
        site.server,
        site.name,
        assert_status(request_token(site.server, site.key, *scopes, **fields), 201)["token"],
    )


def test_token_is_limited_to_its_scopes_site_and_device(server, site, empty_site):
    backend = site.with_new_key("report", "read")
    response = request_token(server, backend.key, "report", "map", site=site.name.upper(), device="Pump-7")
    created = assert_status(response, 201)
    assert response.headers["cache-control"] == "no-store"
    assert datetime.fromisoformat(created["expires_at"]).timestamp() == pytest.approx(
        time.time() + 600, abs=30
    )
    phone = SiteClient(server, site.name, created["token"])
    key_info = assert_status(server.admin_client.get("/v1/keys/self", headers=phone.headers))
    assert (key_info["site"], key_info["device"], key_info["expires_at"]) == (
        site.name,
        "Pump-7",
        created["expires_at"],
    )
    assert phone.get_calibrated_fix(device="pump-7")["room"] == "kitchen"
    assert_status(phone.get("/plans"))
    assert_problem(phone.request_location(device="other"), 403, "device")
    assert_problem(phone.get("/devices"), 403, "devices")
    assert_problem(SiteClient(server, empty_site.name, phone.key).request_location(), 403, "bound")
    assert_problem(request_token(server, phone.key, "locate"), 403, "token")


def test_token_cannot_exceed_permissions_of_its_key(server, site):
    key = server.create_key("report", site=site.name, device="mine")
    assert_problem(request_token(server, key, "read"), 403, "read")
    assert_problem(request_token(server, key, "admin"), 403, "admin")
    assert_problem(request_token(server, key, "locate", site="other"), 403, "bound")
    assert_problem(request_token(server, key, "locate", device="other"), 403, "device")
    phone = create_token_client(SiteClient(server, site.name, key), "report")
    key_info = assert_status(server.admin_client.get("/v1/keys/self", headers=phone.headers))
    assert (key_info["site"], key_info["device"]) == (site.name, "mine")


@pytest.mark.parametrize(
    "fields",
    [
        {"scopes": ["admin"]},
        {"scopes": []},
        {"expires_in": 0},
        {"expires_in": 86_401},
        {"expires_in": None},
        {"site": "a/b"},
        {"device": " "},
        {"rate_limit": 0},
    ],
    ids=str,
)
def test_invalid_token_field_is_named_in_error(sqlite_server, fields):
    body = {"scopes": ["locate"], "expires_in": 60, **fields}
    assert_problem(sqlite_server.admin_client.post("/v1/tokens", json=body), 422, *fields)


def test_expired_token_is_rejected_and_its_stream_closes(site):
    phone = create_token_client(site, "read", expires_in=2)
    with open_device_stream(phone) as events:
        assert list(events) == []
    assert_problem(phone.get("/devices"), 401, "expired")


def test_revoking_key_revokes_its_tokens(server, site):
    created = assert_status(
        server.admin_client.post("/v1/keys", json={"name": "backend", "scopes": ["locate"]}), 201
    )
    phone = create_token_client(SiteClient(server, site.name, created["key"]), "locate")
    phone.get_calibrated_fix()
    assert_status(server.admin_client.delete(f"/v1/keys/{created['id']}"), 204)
    assert_problem(phone.request_location(), 401, "revoked")


def test_token_rate_limit_is_per_device(site):
    backend = site.with_new_key("locate", rate_limit=20)
    busy_client, idle_client = (
        create_token_client(backend, "locate", device=name) for name in ("busy", "other")
    )
    assert_problem(
        next(response for _ in range(100) if (response := busy_client.request_location()).is_error),
        429,
        "token",
    )
    assert_status(idle_client.request_location())


def test_token_authenticates_geolocate_and_find3_urls(server):
    site = SiteClient.create(server, origin=ORIGIN)
    token = assert_status(request_token(server, ADMIN_KEY, "report", site=site.name), 201)["token"]
    access_points = [{"macAddress": mac, "signalStrength": rssi} for mac, rssi in KITCHEN_SIGNALS.items()]
    with server.create_client() as client:
        assert assert_status(
            client.post(f"/v1/geolocate?key=AIza{token}", json={"wifiAccessPoints": access_points})
        )["room"]
        assert_status(
            client.post(
                f"/find3/{token}/data".lower(),
                json={"f": site.name, "d": "a", "s": {"wifi": KITCHEN_SIGNALS}},
            )
        )
    wait_until(lambda: site.get_device_rooms() == {"a": "kitchen"})


def test_key_without_public_key_issues_token_that_another_replica_accepts(database, database_url, tmp_path):
    _key, secret = create_key(database, KeyFields(name="from 0.2.0", scopes=["locate"]))
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE keys SET public_key = NULL")
    with ServerProcess(tmp_path, database_url) as issuer, ServerProcess(tmp_path, database_url) as replica:
        token = assert_status(request_token(issuer, secret, "locate"), 201)["token"]
        with replica.create_client(token) as client:
            assert assert_status(client.get("/v1/keys/self"))["name"] == "from 0.2.0"
