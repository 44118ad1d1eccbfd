import re
from contextlib import ExitStack

from tests.support.concurrent_writers import assert_atomic_batches, run_concurrent_writers
from tests.support.events import fetch_events
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    SiteClient,
    assert_status,
    simulate_survey_and_queries,
    strip_volatile_fields,
)


def test_replicas_start_concurrently_agree_and_survive_a_killed_replica(postgres, tmp_path):
    database_url, (survey, queries) = postgres.create_database(), simulate_survey_and_queries()
    with ExitStack() as stack:
        servers = [ServerProcess(tmp_path, database_url, admin_key="") for _ in range(3)]
        for server in servers:
            stack.callback(server.kill)
        for server in servers:
            server.__enter__()
        (key,) = re.findall(r"RADIOMAP_KEY=(\S+)", "".join(server.log for server in servers))
        sites = first, second, third = [SiteClient(server, "shared", key) for server in servers]

        assert_status(first.put(), 201)
        for index, site in enumerate(sites):
            revision = site.store_scans(*survey[index::3])["revision"]
            for reader in sites:
                response = reader.request_location(
                    survey[0]["signals"], min_revision=revision, best_effort=True
                )
                assert assert_status(response)["revision"] == revision
        expected_results = first.locate_batch(queries)
        assert second.locate_batch(queries) == third.locate_batch(queries) == expected_results

        first_options = {"measured_at": "2026-01-01T10:00:00Z", "best_effort": True}
        token = first.get_calibrated_fix(survey[0]["signals"], **first_options)["track"]
        second_query = {
            "signals": survey[1]["signals"],
            **first_options,
            "measured_at": "2026-01-01T10:00:02Z",
        }
        tracked_fix = strip_volatile_fields(first.get_calibrated_fix(track=token, **second_query))
        assert (
            strip_volatile_fields(second.get_calibrated_fix(track=token, **second_query))
            == tracked_fix
            != strip_volatile_fields(second.get_calibrated_fix(**second_query))
        )

        busy_sites = [SiteClient(server, "busy", key) for server in servers]
        assert_status(busy_sites[0].put(), 201)
        with run_concurrent_writers(busy_sites) as acknowledged:
            wait_until(lambda: len(acknowledged) >= 10)
            servers[0].kill()
            count_at_kill = len(acknowledged)
            wait_until(lambda: len(acknowledged) >= count_at_kill + 10)
        assert_atomic_batches(busy_sites[1], acknowledged)
        assert third.locate_batch(queries) == expected_results


def test_device_alternating_between_replicas_gets_each_event_once(database_url, tmp_path):
    with (
        ServerProcess(tmp_path, database_url) as first_server,
        ServerProcess(tmp_path, database_url) as second_server,
    ):
        site = SiteClient.create(first_server, history_days=1)
        replica_clients, received_events = [site, site.with_server(second_server)], [{"id": ""}]
        for client in replica_clients:
            client.get_calibrated_fix()
        for number, signals in enumerate(([KITCHEN_SIGNALS] * 3 + [ATTIC_SIGNALS] * 3) * 3):
            assert_status(replica_clients[number % 2].request_location(signals, device="pump"))
        wait_until(lambda: assert_status(site.get("/history"))["total"] == 18)
        while page := fetch_events(
            replica_clients[len(received_events) % 2], after=received_events[-1]["id"], limit=3, kind="room"
        ):
            received_events += page
    rooms = [event["name"] for event in received_events[1:] if event["type"] == "enter"]
    assert rooms == ["kitchen", "attic"] * 3
    assert [event["type"] for event in received_events[1:]] == ["enter", "exit"] * 5 + ["enter"]
