"""Time from the start of `radiomap serve` to its first responses: `python -m benchmarks.startup`.

The first start has an empty Numba cache directory, and the second has the files that the first wrote.
"""

import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import typer

from benchmarks.servers import ADMIN_KEY, RADIOMAP_EXECUTABLE, BenchmarkServer, build_query_body
from radiomap.cli.output import print_table
from radiomap.simulation.building import SimulatedBuilding

WRITE_INTERVAL_S = 0.2


def _time_requests(server: BenchmarkServer, started_at: float) -> dict[str, float]:
    """Return the seconds until each first response, and the latency of writes while the first fix waits."""
    scans = SimulatedBuilding(floor_count=1, rooms_per_row=2).simulate_survey()
    times_s: dict[str, float] = {}
    while not times_s:
        with suppress(httpx.ConnectError):
            server.send_request("GET", "/console/")
            times_s["the console"] = time.perf_counter() - started_at
        time.sleep(0.02)
    server.send_request("PUT", "/v1/sites/site", json={})
    server.send_request("POST", "/v1/sites/site/scans", json={"scans": [scan.to_json() for scan in scans]})
    times_s["the first stored survey"] = time.perf_counter() - started_at

    def request_first_fix() -> float:
        server.send_request("POST", "/v1/sites/site/location", json=build_query_body(scans[0]))
        return time.perf_counter() - started_at

    latencies_s = []
    with ThreadPoolExecutor(1) as executor:
        first_fix = executor.submit(request_first_fix)
        for index in count():
            response = server.send_request("PUT", "/v1/sites/other", json={"name": f"Site {index}"})
            latencies_s.append(response.elapsed.total_seconds())
            time.sleep(WRITE_INTERVAL_S)
            if first_fix.done():
                break
    return times_s | {
        "the first fix": first_fix.result(),
        "a write meanwhile, median": median(latencies_s),
        "a write meanwhile, maximum": max(latencies_s),
    }


def _measure_start(cache_directory: Path) -> dict[str, float]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {ADMIN_KEY}"}
    with TemporaryDirectory() as data_directory:
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(cache_directory),
            "RADIOMAP_DATABASE_URL": f"sqlite:///{data_directory}/benchmark.db",
            "RADIOMAP_ADMIN_KEY": ADMIN_KEY,
        }
        command, started_at = [RADIOMAP_EXECUTABLE, "serve", "--port", str(port)], time.perf_counter()
        with (
            subprocess.Popen(command, env=environment) as process,
            httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client,
        ):
            try:
                return _time_requests(BenchmarkServer(url, process.pid, client), started_at)
            finally:
                process.terminate()


def main(cache_directory: Path | None = None) -> None:
    """Start the server twice. `cache_directory` keeps the compiled code, and should be empty at first."""
    with TemporaryDirectory() as temporary_directory:
        cold, warm = (_measure_start(cache_directory or Path(temporary_directory)) for _ in range(2))
    rows = [
        (name, f"{cold[name]:.3f}", f"{warm[name]:.3f}", f"{cold[name] / warm[name]:.1f}") for name in cold
    ]
    print_table("Seconds", ("until", "empty cache", "filled cache", "ratio"), rows)


if __name__ == "__main__":
    typer.run(main)
