"""`--workers 2`, on each database."""

import socket
from contextlib import suppress
from copy import copy

import pytest

from tests.conftest import DATABASES
from tests.support.concurrent_writers import assert_atomic_batches, run_concurrent_writers
from tests.support.events import open_device_stream
from tests.support.metrics import read_metric
from tests.support.server import ADMIN_KEY, ServerProcess, wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
)


@pytest.fixture(scope="module", params=DATABASES)
def server(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None
    with ServerProcess(tmp_path_factory.mktemp("server"), url, workers=2) as server:
        wait_until(lambda: server.log.count("startup complete") == 2, 120)
        yield server


@pytest.fixture
def workers(server):
    """One copy of `server` per worker, each with a persistent connection to that worker.

    The workers are distinguished by a marker site, whose map only one of them has loaded.
    """
    marker_site, workers_by_map_state = SiteClient.create(server), {}
    marker_site.get_calibrated_fix()

    def connect_to_next_worker():
        worker = copy(server)
        worker.admin_client = server.create_client(ADMIN_KEY, keep_alive_s=120)
        if (
            workers_by_map_state.setdefault(
                marker_site.with_server(worker).get_details()["map"] is None, worker
            )
            is not worker
        ):
            worker.admin_client.close()
        return len(workers_by_map_state) == 2

    wait_until(connect_to_next_worker)
    yield list(workers_by_map_state.values())
    for worker in workers_by_map_state.values():
        worker.admin_client.close()


def test_write_in_one_worker_is_visible_in_the_other(workers):
    first_client = SiteClient.create(workers[0], [make_scan_json()])
    second_client = first_client.with_server(workers[1])
    assert assert_status(second_client.request_location())["room"] == "kitchen"
    first_client.store_scans(make_scan_json(STUDY_SIGNALS, "study"))
    wait_until(lambda: second_client.request_location(STUDY_SIGNALS).json().get("room") == "study")
    revision = first_client.store_scans(make_scan_json(ATTIC_SIGNALS, "attic"))["revision"]
    assert (
        assert_status(second_client.request_location(ATTIC_SIGNALS, min_revision=revision))["room"] == "attic"
    )
    assert_status(first_client.delete(), 204)
    wait_until(lambda: second_client.request_location().json().get("code") == "not_found")


def test_min_revision_never_uses_the_map_of_a_deleted_site_with_the_same_name(workers):
    first_client = SiteClient.create(workers[0])
    second_client = first_client.with_server(workers[1])
    second_client.get_calibrated_fix()
    assert_status(first_client.delete(), 204)
    assert_status(first_client.put(), 201)
    revision = first_client.store_scans(make_scan_json(KITCHEN_SIGNALS, "pantry"))["revision"]
    assert assert_status(second_client.request_location(min_revision=revision))["room"] == "pantry"


def test_concurrent_writers_in_both_workers_get_no_lock_errors(workers, empty_site):
    with run_concurrent_writers([empty_site.with_server(worker) for worker in workers]) as acknowledged:
        wait_until(lambda: len(acknowledged) >= 40)
    assert_atomic_batches(empty_site, acknowledged)


def test_key_creation_and_revocation_reach_the_other_worker(workers, site):
    created_key = assert_status(
        workers[0].admin_client.post("/v1/keys", json={"name": "app", "scopes": ["locate"]}), 201
    )
    second_client = SiteClient(workers[1], site.name, created_key["key"])
    second_client.get_calibrated_fix()
    assert_status(workers[0].admin_client.delete(f"/v1/keys/{created_key['id']}"), 204)
    wait_until(lambda: second_client.request_location().status_code == 401)


def test_positions_and_captures_reach_the_other_worker(workers, site):
    first_client, second_client = (site.with_server(worker) for worker in workers)
    first_client.get_calibrated_fix(device="a")
    wait_until(lambda: second_client.get_device_rooms() == {"a": "kitchen"})
    assert_status(
        second_client.post("/captures", {"device": "a", "location": {"room": "hall"}, "seconds": 100}), 201
    )
    wait_until(
        lambda: (
            first_client.get_calibrated_fix(STUDY_SIGNALS, device="a")
            and second_client.list_scans(room="hall")
        )
    )
    with open_device_stream(second_client, device="b") as events:
        first_client.get_calibrated_fix(ATTIC_SIGNALS, device="b")
        assert next(events) == ("b", "attic")


def test_metrics_aggregate_both_workers(workers, site):
    def read_totals(worker):
        route = {"route": "/v1/sites/{site}/location", "method": "GET"}
        return [
            read_metric(worker, "requests_total", **route, status="200"),
            read_metric(worker, "request_duration_seconds_count", **route),
            read_metric(worker, "fixes_total"),
            read_metric(worker, "no_fixes_total", reason="too_few_access_points"),
            read_metric(worker, "requests_total", route="/v1/sites/{site}/scans", status="422"),
        ]

    initial_totals = read_totals(workers[0])
    for worker in workers:
        site.with_server(worker).get_calibrated_fix()
        assert_problem(site.with_server(worker).request_location({}), 404)
        assert_problem(site.with_server(worker).delete("/scans"), 422)
    for worker in workers:
        assert [
            current - initial for current, initial in zip(read_totals(worker), initial_totals, strict=True)
        ] == [2, 4, 2, 2, 2]
    assert read_metric(workers[0], "rebuild_duration_seconds_count") >= 2


def test_token_works_in_the_other_worker_until_its_key_is_revoked(workers, site):
    created_key = assert_status(
        workers[0].admin_client.post("/v1/keys", json={"name": "backend", "scopes": ["locate"]}), 201
    )
    token_fields, headers = (
        {"scopes": ["locate"], "expires_in": 600},
        {"Authorization": f"Bearer {created_key['key']}"},
    )
    token = assert_status(
        workers[0].admin_client.post("/v1/tokens", json=token_fields, headers=headers), 201
    )["token"]
    second_client = SiteClient(workers[1], site.name, token)
    second_client.get_calibrated_fix()
    assert_status(workers[0].admin_client.delete(f"/v1/keys/{created_key['id']}"), 204)
    wait_until(lambda: second_client.request_location().status_code == 401)


def test_workers_release_the_port_when_their_parent_is_killed(tmp_path):
    def is_port_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", server.port)):
            return True

    with ServerProcess(tmp_path, workers=2) as server:
        wait_until(lambda: server.log.count("startup complete") == 2, 120)
        server.process.kill()
        wait_until(is_port_free)
        wait_until(lambda: server.log.count("Finished server process") == 2)
