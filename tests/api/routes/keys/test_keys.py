import time
from contextlib import closing

from radiomap.domain.validation import format_time
from radiomap.services.access.keys import create_first_admin_key, list_keys
from radiomap.storage.database import Database
from tests.support.events import open_device_stream
from tests.support.server import wait_until
from tests.support.sites import SiteClient, assert_problem, assert_status


def test_key_secret_is_returned_once_and_valid_until_revoked(server, site):
    fields = {"name": "app", "scopes": ["locate"], "site": site.name.upper()}
    created_key = assert_status(server.admin_client.post("/v1/keys", json=fields), 201)
    secret = created_key.pop("key")
    assert (secret, created_key["site"]) == (secret.lower(), site.name)
    assert created_key in assert_status(server.admin_client.get("/v1/keys"))["keys"]
    client = SiteClient(server, site.name, secret)
    assert assert_status(server.admin_client.get("/v1/keys/self", headers=client.headers)) == created_key
    client.get_calibrated_fix()
    assert_status(server.admin_client.delete(f"/v1/keys/{created_key['id']}"), 204)
    assert_problem(client.request_location(), 401, "revoked")
    assert_problem(server.admin_client.delete(f"/v1/keys/{created_key['id']}"), 404, created_key["id"])


def test_site_admin_key_is_limited_to_its_site_and_keys(server, site, empty_site):
    unbound_key = assert_status(
        server.admin_client.post("/v1/keys", json={"name": "other", "scopes": ["read"]}), 201
    )
    with server.create_client(server.create_key("admin", site=site.name)) as admin:
        fields = {"name": "app", "scopes": ["admin"]}
        for other_site in (None, empty_site.name):
            assert_problem(admin.post("/v1/keys", json=fields | {"site": other_site}), 403, "bound")
        assert_status(admin.post("/v1/keys", json=fields | {"site": site.name}), 201)
        assert [key["site"] for key in assert_status(admin.get("/v1/keys"))["keys"]] == [site.name] * 2
        assert [entry["site"] for entry in assert_status(admin.get("/v1/sites"))["sites"]] == [site.name]
        assert_problem(admin.delete(f"/v1/keys/{unbound_key['id']}"), 404)
        assert_problem(admin.get("/metrics"), 403, "bound")


def test_admin_key_cannot_be_bound_to_device(server):
    assert_problem(
        server.admin_client.post("/v1/keys", json={"name": "a", "scopes": ["admin"], "device": "b"}),
        422,
        "device",
    )


def test_rate_limit_returns_429_for_that_key_only(site):
    limited_client = site.with_new_key("locate", rate_limit=1)
    response = next(
        response
        for response in (limited_client.request_location() for _ in range(50))
        if response.status_code != 200
    )
    assert (assert_problem(response, 429)["code"], response.headers["retry-after"]) == ("rate_limited", "1")
    site.with_new_key("locate").get_calibrated_fix()
    wait_until(lambda: limited_client.request_location().is_success)


def test_expiry_ends_key_with_its_tokens_and_streams(server, site):
    expires_at = format_time(int(time.time()) + 3)
    reader = site.with_new_key("devices", expires_at=expires_at)
    fields = {"scopes": ["devices"], "expires_in": 600}
    token = assert_status(server.admin_client.post("/v1/tokens", json=fields, headers=reader.headers), 201)
    assert token["expires_at"] == expires_at
    with open_device_stream(reader) as events:
        assert list(events) == []
    assert_problem(reader.get("/devices"), 401, "key has expired")
    assert_problem(SiteClient(server, site.name, token["token"]).get("/devices"), 401, "expired")


def test_expiring_admin_key_cannot_create_longer_lived_key(server):
    expires_at, fields = format_time(time.time() + 600), {"name": "app", "scopes": ["admin"]}
    with server.create_client(server.create_key("admin", expires_at=expires_at)) as admin:
        assert assert_status(admin.post("/v1/keys", json=fields), 201)["expires_at"] == expires_at
        assert_status(admin.post("/v1/keys", json=fields | {"expires_at": expires_at}), 201)
        assert_problem(admin.post("/v1/keys", json=fields | {"expires_at": "2199-01-01"}), 403, "expires_at")
        assert_problem(admin.post("/v1/keys", json=fields | {"expires_at": "2020-01-01"}), 422, "expires_at")


def test_first_admin_key_is_replaced_after_its_expiry(database):
    assert create_first_admin_key(database)
    assert create_first_admin_key(database) is None
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE keys SET expires_at = 1")
    assert create_first_admin_key(database)


def test_last_use_is_listed_immediately_and_stored_later(server, site):
    reader = site.with_new_key("read", site=site.name)

    def get_last_use():
        listed_keys = assert_status(server.admin_client.get("/v1/keys"))["keys"]
        return next(key["last_used_at"] for key in listed_keys if key["site"] == site.name)

    assert get_last_use() is None
    assert_status(reader.get())
    first_use_at = get_last_use()
    with closing(Database(server.database_url)) as database:
        assert format_time(wait_until(lambda: list_keys(database, site.name)[0].last_used_at)) == first_use_at
    assert_status(reader.get())
    assert get_last_use() > first_use_at


def test_devices_scope_reads_positions_and_no_survey(site):
    site.get_calibrated_fix(device="phone")
    reader = site.with_new_key("devices")
    assert reader.get_device_rooms() == {"phone": "kitchen"}
    for path in ("/scans", "/export", "/points", "/surveys", "/access-points", "/floors"):
        assert_problem(reader.get(path), 403, "scope")
