"""A real server with an empty Numba cache. It is stopped before it has compiled the estimator."""

from contextlib import closing
from http.client import HTTPConnection

from tests.support.programs import RADIOMAP_EXECUTABLE
from tests.support.server import ADMIN_KEY, START_TIMEOUT_S, ServerProcess, wait_until
from tests.support.sites import assert_problem, assert_status, make_scan_json


def test_server_accepts_writes_while_it_compiles_and_stops_on_sigterm(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    server = ServerProcess(tmp_path, command=(RADIOMAP_EXECUTABLE, "serve"))
    # Enough MAC addresses that decoding them calls a compiled function.
    signals = ",".join(f"06:00:00:00:00:{index:02x}:-50" for index in range(16))
    try:
        with (
            server.admin_client as client,
            closing(HTTPConnection("127.0.0.1", server.port, timeout=90)) as pending,
        ):
            wait_until(lambda: "Uvicorn running" in server.log, START_TIMEOUT_S)
            site = server.create_site([make_scan_json()])
            headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
            pending.request("GET", f"/v1/sites/{site}/location?signals={signals}", headers=headers)

            wait_until(lambda: client.get("/healthz").json()["compilation_percent"] > 0, START_TIMEOUT_S)
            assert client.get("/console/").is_success
            assert_status(client.post(f"/v1/sites/{site}/scans", json=make_scan_json(room="hall")), 201)
            assert_problem(client.get("/readyz"), 503, "being compiled")

            server.process.terminate()
            response = pending.getresponse()
            assert (response.status, b"shutting down" in response.read()) == (503, True)
        assert server.process.wait(60) == 0
    finally:
        server.kill()
    assert "% done" in server.log
    assert "Stopped compiling" in server.log
    assert "ERROR" not in server.log
