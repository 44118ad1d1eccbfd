"""Revalidation on every route with a body, when the key or the site is deleted before the last byte."""

import json
import re
from contextlib import closing

import pytest

from radiomap.services.access.keys import revoke_key
from radiomap.storage.database import Database
from tests.support.partial_request import PartialRequest
from tests.support.server import ADMIN_KEY
from tests.support.sites import HOME_SURVEY, assert_status, make_scan_json

SCAN_BODY = json.dumps(make_scan_json()).encode()


def start_partial_requests(server, site, key, path_fragment=""):
    paths = server.admin_client.get("/openapi.json").json()["paths"]
    pending = {}
    for path, operations in paths.items():
        for method, operation in operations.items():
            if "requestBody" in operation and "x-scopes" in operation and path_fragment in path:
                url = re.sub(r"\{\w+\}", "1", path.replace("{site}", site.name))
                pending[method, path] = PartialRequest(server, method.upper(), url, key, SCAN_BODY)
    assert len(pending) >= 9
    return pending


def finish_requests(pending):
    return {route: request.send_last_byte()[0] for route, request in pending.items()}


def create_admin_key(server):
    return assert_status(
        server.admin_client.post("/v1/keys", json={"name": "slow", "scopes": ["admin"]}), 201
    )


def test_key_revoked_during_upload_is_rejected(server, site):
    created_key = create_admin_key(server)
    pending = start_partial_requests(server, site, created_key["key"])
    assert_status(server.admin_client.delete(f"/v1/keys/{created_key['id']}"), 204)
    assert finish_requests(pending) == dict.fromkeys(pending, 401)
    assert site.list_scans() == HOME_SURVEY


def test_site_recreated_during_upload_is_not_written(server, site):
    pending = start_partial_requests(server, site, ADMIN_KEY, path_fragment="{site}")
    assert_status(site.delete(), 204)
    assert_status(site.put(), 201)
    assert finish_requests(pending) == dict.fromkeys(pending, 409)
    assert site.list_scans() == []


def test_site_deleted_during_upload_is_not_recreated(server, site):
    pending = PartialRequest(server, "POST", f"{site.path}/imports?create=true", ADMIN_KEY, SCAN_BODY)
    assert_status(site.delete(), 204)
    assert (pending.send_last_byte()[0], site.get().status_code) == (404, 404)


@pytest.mark.parametrize("padding", [0, 200_000], ids=["small", "large"])
def test_write_detects_revocation_by_another_process_immediately(server, site, padding):
    created_key = create_admin_key(server)
    pending = PartialRequest(
        server, "POST", f"{site.path}/scans", created_key["key"], SCAN_BODY + b" " * padding
    )
    with closing(Database(server.database_url)) as database:
        revoke_key(database, created_key["id"])
    assert pending.send_last_byte()[0] == 401
    assert site.list_scans() == HOME_SURVEY
