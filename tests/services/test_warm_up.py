"""The warm-up in an embedded application, with a stub whose compilation the test controls."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numba
import pytest
from fastapi.testclient import TestClient

from radiomap.api import scan_decoding
from radiomap.api.application import create_app
from radiomap.positioning.compilation import watch_compilation
from radiomap.positioning.compiled import fast_min
from radiomap.services import warm_up
from radiomap.services.devices import retention
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.services.maps import live_map
from radiomap.services.settings import Settings
from radiomap.services.sites.sites import put_site
from tests.support.position_updates import make_update
from tests.support.server import ADMIN_KEY, wait_until
from tests.support.sites import KITCHEN_SIGNALS, assert_problem, assert_status, make_scan_json

SCAN = {"signals": KITCHEN_SIGNALS}
# The fast path, a routed endpoint that decodes scans, and one that only waits for the radio map.
WAITING_REQUESTS = (
    ("POST", "location", SCAN),
    ("POST", "path", {"scans": [SCAN | {"measured_at": "2027-01-04T10:15:02Z"}]}),
    ("GET", "access-points", None),
)


def compile_package_function():
    """Compile a copy of one of the package's functions, without the disk cache."""
    numba.njit(fast_min.py_func)(1.0, 2.0)


class WarmUpStub:
    """Compiles repeatedly until `finish` is set, and then raises `error` if there is one."""

    def __init__(self):
        self.finish, self.error = threading.Event(), None

    def __call__(self):
        compile_package_function()
        while not self.finish.wait(0.3):
            compile_package_function()
        if self.error:
            raise self.error


@pytest.fixture
def stub(monkeypatch):
    stub = WarmUpStub()
    monkeypatch.setattr(warm_up, "warm_up_estimator", stub)
    yield stub
    stub.finish.set()


@contextmanager
def start_application(tmp_path, on_start=None):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/radiomap.db", admin_key=ADMIN_KEY)
    app = create_app(settings, on_start=on_start)
    with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
        assert_status(client.put("/v1/sites/home"), 201)
        assert_status(client.post("/v1/sites/home/scans", json=make_scan_json(room="kitchen")), 201)
        yield client


@contextmanager
def send_waiting_requests(client, stub, monkeypatch):
    """Yield a list once all of `WAITING_REQUESTS` wait. On exit, end the warm-up and add the responses."""
    waiters, responses = [], []
    wait_until_ready = warm_up.EstimatorWarmUp.wait_until_ready

    def record_waiter(self):
        waiters.append(self)
        return wait_until_ready(self)

    monkeypatch.setattr(warm_up.EstimatorWarmUp, "wait_until_ready", record_waiter)
    with ThreadPoolExecutor(len(WAITING_REQUESTS)) as executor:
        futures = [
            executor.submit(client.request, method, f"/v1/sites/home/{path}", json=body)
            for method, path, body in WAITING_REQUESTS
        ]
        try:
            wait_until(lambda: len(waiters) == len(futures))
            yield responses
        finally:
            stub.finish.set()
        responses += [future.result() for future in futures]


def test_requests_wait_for_the_compilation_before_decoding_or_building(tmp_path, stub, monkeypatch, caplog):
    calls, pack_signals, build = [], scan_decoding.pack_signals, live_map.MapBuilder.build
    monkeypatch.setattr(
        scan_decoding, "pack_signals", lambda *args: calls.append("decode") or pack_signals(*args)
    )
    monkeypatch.setattr(live_map.MapBuilder, "build", lambda *args: calls.append("build") or build(*args))

    def set_ready_callback(runtime):
        runtime.warm_up.on_ready = lambda: calls.append("on_ready")

    with start_application(tmp_path, set_ready_callback) as client:
        with send_waiting_requests(client, stub, monkeypatch) as responses:
            assert 0 <= assert_status(client.get("/healthz"))["compilation_percent"] <= 100
            for path in ("/startupz", "/readyz"):
                assert_problem(client.get(path), 503, "being compiled")
            for method, path, body in WAITING_REQUESTS:
                headers = {"Authorization": "Bearer unknown"}
                assert_problem(
                    client.request(method, f"/v1/sites/home/{path}", json=body, headers=headers), 401
                )
            assert calls == []
        assert [response.status_code for response in responses] == [200] * len(WAITING_REQUESTS)
        assert (calls[0], set(calls[1:])) == ("on_ready", {"decode", "build"})
        assert [assert_status(client.get(path)) for path in ("/healthz", "/startupz", "/readyz")] == [
            {"status": status} for status in ("alive", "started", "ready")
        ]
    assert "failed" not in caplog.text


def test_failed_compilation_fails_the_waiting_requests_and_the_probes(tmp_path, stub, monkeypatch, caplog):
    stub.error = OSError("no space left on the cache device")
    with start_application(tmp_path) as client:
        with send_waiting_requests(client, stub, monkeypatch) as responses:
            pass
        for response in (*responses, client.get("/startupz"), client.get("/readyz")):
            assert_problem(response, 503, "could not be compiled")
        assert assert_status(client.get("/healthz")) == {"status": "alive"}
    assert "no space left" in caplog.text


def test_presence_timeouts_start_after_the_compilation(tmp_path, stub, monkeypatch):
    monkeypatch.setattr(retention, "OUTAGE_GRACE_PERIOD_S", 0)
    runtimes = []
    with start_application(tmp_path, runtimes.append) as client:
        database = runtimes[0].database
        site, _ = put_site(database, "home", {"away_after_s": 0.1})
        batch = UpdateBatch([make_update("kitchen")], time.time(), "key")
        assert DeviceStateWriter(database, 60).write_batches(site, [batch]) == [None]

        def has_exit_event():
            events = assert_status(client.get("/v1/sites/home/events"))["events"]
            return any(event["type"] == "exit" for event in events)

        time.sleep(site.away_after_s + retention.WRITE_DELAY_MARGIN_S + 3 * retention.PRESENCE_INTERVAL_S)
        assert not has_exit_event()
        stub.finish.set()
        wait_until(has_exit_event)


def test_failure_before_any_compilation_fails_the_startup(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "warm_up_estimator", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError), start_application(tmp_path):
        pass


def test_shutdown_aborts_the_compilation_of_its_own_application_only(tmp_path, stub):
    (tmp_path / "other").mkdir()
    with start_application(tmp_path) as client:
        with start_application(tmp_path / "other"):
            pass
        assert_problem(client.get("/startupz"), 503, "being compiled")
        stub.finish.set()
        wait_until(lambda: client.get("/startupz").is_success)


def test_only_compilations_of_package_functions_are_reported():
    calls = []
    with watch_compilation(lambda: calls.append("compile")):
        numba.njit(lambda: 1)()
        assert calls == []
        compile_package_function()
    compile_package_function()
    assert calls == ["compile"]
