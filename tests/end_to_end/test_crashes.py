import json
import socket
import time

from tests.support.concurrent_writers import assert_atomic_batches, run_concurrent_writers
from tests.support.events import fetch_events, open_device_stream
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import SiteClient, assert_status, make_scan_json, simulate_survey_and_queries


def test_sigkill_during_writes_preserves_acknowledged_batches_and_results(database_url, tmp_path):
    survey, queries = simulate_survey_and_queries()
    with ServerProcess(tmp_path, database_url) as server:
        idle_site, busy_site = SiteClient.create(server, survey), SiteClient.create(server, ())
        expected_results = idle_site.locate_batch(queries)
        with run_concurrent_writers([busy_site] * 4) as acknowledged:
            wait_until(lambda: len(acknowledged) >= 20)
            server.kill()
    with ServerProcess(tmp_path, database_url) as restarted_server:
        assert_atomic_batches(busy_site.with_server(restarted_server), acknowledged)
        assert idle_site.with_server(restarted_server).locate_batch(queries) == expected_results
    assert "ERROR" not in server.log + restarted_server.log


def test_sigterm_completes_requests_closes_streams_and_flushes_fixes(database_url, tmp_path):
    body = json.dumps(make_scan_json(id="late")).encode()
    with ServerProcess(tmp_path, database_url) as server:
        site = SiteClient.create(server)
        with (
            open_device_stream(site) as fixes,
            socket.create_connection(("127.0.0.1", server.port), 20) as upload,
        ):
            request_head = (
                f"POST {site.path}/scans HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {site.key}\r\n"
            )
            upload.sendall(
                f"{request_head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            )
            assert upload.recv(4096).startswith(b"HTTP/1.1 100")
            site.get_calibrated_fix(device="phone")
            server.process.terminate()
            list(fixes)
            wait_until(lambda: "Waiting for connections to close" in server.log)
            upload.sendall(body)
            assert upload.recv(4096).startswith(b"HTTP/1.1 201")
        assert server.process.wait(20) == 0
    with ServerProcess(tmp_path, database_url) as restarted_server:
        site = site.with_server(restarted_server)
        assert (site.list_scan_ids(id="late"), site.get_device_rooms()) == (["late"], {"phone": "kitchen"})


def test_server_downtime_does_not_count_toward_presence_timeout(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as server:
        site = SiteClient.create(server)
        site.get_calibrated_fix(device="at home")
        site.get_calibrated_fix(device="gone")
        assert_status(site.put("", {"away_after_s": 4}))
    time.sleep(4)
    with ServerProcess(tmp_path, database_url) as restarted_server:
        site = site.with_server(restarted_server)
        wait_until(lambda: site.get_calibrated_fix(device="at home") and site.get_device_rooms(present=False))
        assert [(event["type"], event["device"]) for event in fetch_events(site, kind="site")][2:] == [
            ("exit", "gone")
        ]
