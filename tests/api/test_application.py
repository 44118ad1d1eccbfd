import gc
import re
import signal
import sys

import pytest
from fastapi.testclient import TestClient
from threadpoolctl import threadpool_info

from radiomap.api.application import create_app
from radiomap.services.maps.locating import Locator
from radiomap.services.settings import Settings
from tests.support.server import ADMIN_KEY, ServerProcess
from tests.support.sites import KITCHEN_SIGNALS, SiteClient, assert_problem, assert_status, make_scan_json

ALLOWED_ORIGIN = "https://app.example"


def test_probes_and_pages_need_no_key_and_load_no_external_assets(sqlite_server):
    with sqlite_server.create_client() as client:
        assert [assert_status(client.get(path))["status"] for path in ("/healthz", "/readyz")] == [
            "alive",
            "ready",
        ]
        console = client.get("/", follow_redirects=True)
        assert (console.status_code, console.url.path) == (200, "/console/")
        assert "default-src 'none'" in console.headers["content-security-policy"]
        page = client.get("/docs").text
        assert "://" not in page
        assets = re.findall(r'(?:src|href)="([^"]+)"', page)
        assert {client.get(asset).status_code for asset in assets} == {200}


def get_allowed_origins(server, origin):
    """Return the origins allowed by the preflight, and by a fix and an error on the fast path."""
    site, headers = SiteClient.create(server), {"Origin": origin}
    preflight_headers = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, last-event-id, if-match, if-none-match",
    }
    responses = (
        site.request("OPTIONS", "/location", headers=headers | preflight_headers),
        site.request_location(headers=headers),
        site.get("/location", headers=headers),
    )
    assert responses[0].is_success or "access-control-allow-origin" not in responses[0].headers
    return {response.headers.get("access-control-allow-origin") for response in responses}


def test_cors_allows_only_listed_origins(sqlite_server, tmp_path):
    assert get_allowed_origins(sqlite_server, ALLOWED_ORIGIN) == {None}
    with ServerProcess(tmp_path, cors_origins=f"https://other.example, {ALLOWED_ORIGIN}/") as server:
        assert get_allowed_origins(server, ALLOWED_ORIGIN) == {ALLOWED_ORIGIN}
        assert get_allowed_origins(server, "https://unlisted.example") == {None}


def get_process_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    threads = [pool["num_threads"] for pool in threadpool_info()]
    return handlers, threads, sys.getswitchinterval(), gc.get_threshold(), gc.get_freeze_count()


def test_two_applications_share_a_process_without_changing_its_state(database_url, tmp_path):
    initial_state, headers = get_process_state(), {"Authorization": f"Bearer {ADMIN_KEY}"}
    first_app, second_app = (
        create_app(Settings(database_url=url, admin_key=ADMIN_KEY))
        for url in (database_url, f"sqlite:///{tmp_path}/second.db")
    )

    def locate_room(client):
        return assert_status(
            client.post("/v1/sites/home/location?settled=true", json={"signals": KITCHEN_SIGNALS})
        )["room"]

    with (
        TestClient(first_app, headers=headers) as first_client,
        TestClient(second_app, headers=headers) as second_client,
    ):
        for client, name in ((first_client, "kitchen"), (second_client, "pantry")):
            assert_status(client.put("/v1/sites/home"), 201)
            assert_status(client.post("/v1/sites/home/scans", json=make_scan_json(room=name)), 201)
        assert (locate_room(first_client), locate_room(second_client)) == ("kitchen", "pantry")
    with TestClient(first_app, headers=headers) as restarted_client:
        assert locate_room(restarted_client) == "kitchen"
    assert get_process_state() == initial_state


@pytest.mark.parametrize("segment", ["locations", "path"], ids=["fast path", "routed"])
def test_unexpected_exception_returns_problem_that_names_only_the_route_template(
    tmp_path, monkeypatch, segment
):
    async def raise_unexpected_error(*_, **__):
        raise ZeroDivisionError("confidential detail")

    monkeypatch.setattr(Locator, "ingest_observations", raise_unexpected_error)
    app = create_app(Settings(database_url=f"sqlite:///{tmp_path}/radiomap.db", admin_key=ADMIN_KEY))
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
        response = client.post(f"/v1/sites/home/{segment}", json={"scans": []})
    assert_problem(response, 500, f"/v1/sites/{{site}}/{segment}")
    assert "confidential" not in response.text


def test_request_without_lifespan_raises_runtime_error():
    with pytest.raises(RuntimeError, match="lifespan"):
        TestClient(create_app(Settings())).get("/healthz")


def test_every_native_route_rejects_unknown_query_parameter(sqlite_server):
    site = SiteClient.create(sqlite_server)
    for path, operations in sqlite_server.admin_client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if operation["tags"] != ["other clients"]:
                url = re.sub(r"\{\w+\}", "1", path.replace("{site}", site.name))
                signals_parameter = "&signals=a:-50" if operation["operationId"] == "get_location" else ""
                assert_problem(
                    sqlite_server.admin_client.request(method, f"{url}?best_efort=true{signals_parameter}"),
                    422,
                    "best_efort",
                )
