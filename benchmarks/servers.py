"""Server processes on loopback for the speed benchmarks, and the request bodies sent to them.

By default a server is pinned to the first CPU core, and the measuring process to the last. Linux only.
"""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import shapely

from radiomap.domain.scans.scan import SurveyScan
from radiomap.formats import export

RADIOMAP_EXECUTABLE = str(Path(sys.executable).with_name("radiomap"))
ADMIN_KEY = secrets.token_hex(16)
_CPU_IDS = sorted(os.sched_getaffinity(0))

ZONE_COUNT = 2000


@dataclass
class BenchmarkServer:
    """A running server process, with a client that holds the admin key."""

    url: str
    pid: int
    client: httpx.Client

    def send_request(self, method: str, path: str, **request_options: Any) -> httpx.Response:
        return self.client.request(method, path, **request_options).raise_for_status()

    def import_scans(self, site: str, lines: bytes) -> None:
        self.send_request("POST", f"/v1/sites/{site}/imports?create=true", content=lines)

    def wait_for_first_fix(self, site: str, scan: SurveyScan, *, calibrated: bool) -> None:
        self.send_request(
            "POST",
            f"/v1/sites/{site}/location?best_effort=true&settled={calibrated}",
            json=build_query_body(scan),
        )

    def create_key(self, scope: str) -> str:
        """Return a key whose rate limit is enforced, so that its cost is measured, but never reached."""
        fields = {"name": "benchmark", "scopes": [scope], "rate_limit": 10**9}
        return str(self.send_request("POST", "/v1/keys", json=fields).json()["key"])

    def read_memory_mb(self, field: str = "VmRSS") -> float:
        """Read `field` of the process status: VmRSS is the resident set size, and VmHWM its peak."""
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) / 1024


def build_query_body(scan: SurveyScan) -> dict[str, Any]:
    return {"signals": scan.to_json()["signals"]}


def encode_json_lines(scans: Iterable[SurveyScan]) -> bytes:
    return b"".join(export.encode_scans_jsonl(scans))


@contextmanager
def _run_server(
    command: list[str], environment: dict[str, str], is_pinned: bool = True
) -> Iterator[BenchmarkServer]:
    os.sched_setaffinity(0, _CPU_IDS[-1:] if is_pinned else _CPU_IDS)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {ADMIN_KEY}"}
    taskset = ["taskset", "-c", str(_CPU_IDS[0])] if is_pinned else []
    command = [*taskset, *command, "--port", str(port)]
    with (
        subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    # A baseline has no such route, and responds with 404.
                    if client.get("/readyz").status_code != httpx.codes.SERVICE_UNAVAILABLE:
                        break
                time.sleep(0.05)
            yield BenchmarkServer(url, process.pid, client)
        finally:
            process.terminate()


@contextmanager
def start_radiomap_server(
    *arguments: str, is_pinned: bool = True, **environment: str
) -> Iterator[BenchmarkServer]:
    """Run `radiomap serve` on an empty SQLite database, unless `environment` has RADIOMAP_DATABASE_URL."""
    with TemporaryDirectory() as temporary_directory:
        defaults = {
            "RADIOMAP_DATABASE_URL": f"sqlite:///{temporary_directory}/benchmark.db",
            "RADIOMAP_ADMIN_KEY": ADMIN_KEY,
        }
        with _run_server(
            [RADIOMAP_EXECUTABLE, "serve", *arguments], defaults | environment, is_pinned
        ) as server:
            yield server


@contextmanager
def start_baseline_server(name: str, **environment: str) -> Iterator[BenchmarkServer]:
    """Run the baseline `name`, which is "peer" or "limit", under uvicorn."""
    uvicorn = [sys.executable, "-m", "uvicorn", "--factory", "--no-access-log", "--no-proxy-headers"]
    with _run_server(
        [*uvicorn, "--no-server-header", "--lifespan=off", f"benchmarks.baselines:create_{name}_app"],
        environment,
    ) as server:
        yield server


def build_zone_grid(survey: Sequence[SurveyScan]) -> dict[str, Any]:
    """Return a GeoJSON grid of at most ZONE_COUNT rectangular zones that covers every floor of `survey`."""
    floors = sorted({scan.location.floor or "" for scan in survey})
    xs, ys = [scan.location.x or 0 for scan in survey], [scan.location.y or 0 for scan in survey]
    west, south, east, north = min(xs), min(ys), max(xs), max(ys)
    cells_per_side = int((ZONE_COUNT / len(floors)) ** 0.5)
    width, depth = (east - west) / cells_per_side, (north - south) / cells_per_side
    corners = [
        (west + column * width, south + row * depth)
        for column in range(cells_per_side)
        for row in range(cells_per_side)
    ]
    features = [
        {
            "type": "Feature",
            "properties": {"name": f"{floor} {index}", "floor": floor},
            "geometry": shapely.box(x, y, x + width, y + depth).__geo_interface__,
        }
        for floor in floors
        for index, (x, y) in enumerate(corners)
    ]
    return {"type": "FeatureCollection", "features": features}
