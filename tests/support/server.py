"""A `radiomap serve` process for tests, and a polling helper."""

import os
import secrets
import signal
import subprocess
import time
from contextlib import suppress

import httpx

from tests.support.forked_process import ForkedProcess
from tests.support.programs import RADIOMAP_EXECUTABLE, find_free_port

ADMIN_KEY = "the-tests-own-admin-key"
START_TIMEOUT_S = 120


def build_environment(**settings):
    """Return this process's environment with its RADIOMAP_ variables replaced by `settings`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RADIOMAP_")}
    return inherited | {f"RADIOMAP_{name.upper()}": str(value) for name, value in settings.items()}


class ServerProcess:
    """A server that starts on construction. The context manager waits for readiness, and stops it."""

    def __init__(self, working_directory, database_url=None, *, command=None, workers=1, **settings):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.working_directory = working_directory
        self.database_url = database_url or f"sqlite:///{working_directory}/radiomap.db"
        self._log_path = working_directory / f"server-{self.port}.log"
        self.admin_client = self.create_client(ADMIN_KEY)
        options = ["--port", str(self.port), *(["--workers", str(workers)] if workers > 1 else [])]
        variables = build_environment(
            **{"database_url": self.database_url, "admin_key": ADMIN_KEY, **settings}
        )
        with self._log_path.open("w") as log:
            if command is None and workers == 1:
                self.process = ForkedProcess(
                    ["serve", *options], variables, working_directory, self._log_path
                )
            else:
                self.process = subprocess.Popen(
                    [*(command or (RADIOMAP_EXECUTABLE, "serve")), *options],
                    env=variables,
                    cwd=working_directory,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

    @property
    def log(self):
        return self._log_path.read_text()

    def create_client(self, key=None, keep_alive_s=5):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Limits(keepalive_expiry=keep_alive_s)
        return httpx.Client(base_url=self.url, headers=headers, limits=limits, timeout=90, trust_env=False)

    def create_key(self, *scopes, **fields):
        response = self.admin_client.post("/v1/keys", json={"name": "test", "scopes": scopes, **fields})
        return response.raise_for_status().json()["key"]

    def create_site(self, scans=(), **fields):
        """Create a site with `scans` (dicts or `SurveyScan`s) and the settings `fields`; return its name."""
        name = f"site-{secrets.token_hex(4)}"
        self.admin_client.put(f"/v1/sites/{name}", json=fields).raise_for_status()
        if scans:
            batch = [scan if isinstance(scan, dict) else scan.to_json() for scan in scans]
            self.admin_client.post(f"/v1/sites/{name}/scans", json={"scans": batch}).raise_for_status()
        return name

    def __enter__(self):
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.admin_client.get("/readyz").is_success:
                    return self
            time.sleep(0.05)
        self.kill()
        raise AssertionError(f"the server did not start:\n{self.log}")

    def __exit__(self, *_):
        self.admin_client.close()
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill()

    def kill(self):
        """Send SIGKILL to the server and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # A process that was just forked has no group of its own yet.
        self.process.kill()
        self.process.wait()


def wait_until(condition, timeout_s=20):
    """Poll `condition()` and return its first truthy value. Fails after `timeout_s`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout_s} s"
        time.sleep(0.05)
    return value
