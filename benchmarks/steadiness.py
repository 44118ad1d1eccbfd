"""Query latency during concurrent work: `python -m benchmarks.steadiness DATA`. Needs wrk."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

import orjson
import typer

from benchmarks import load, servers
from benchmarks.datasets import load_dataset
from benchmarks.servers import BenchmarkServer, build_query_body, encode_json_lines
from radiomap.cli.output import print_table
from radiomap.domain.scans.scan import SurveyScan

SITE_PATH = "/v1/sites/uji1"


@contextmanager
def repeat_in_background(task: Callable[[], object], interval_s: float = 0.0) -> Iterator[None]:
    """Call `task` every `interval_s` in a thread while the context is open, and propagate its exception."""
    stop_event = threading.Event()

    def repeat_task() -> None:
        next_run_time = time.monotonic()
        while not stop_event.wait(next_run_time - time.monotonic()):
            next_run_time += interval_s
            task()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(repeat_task)
        try:
            yield
        finally:
            stop_event.set()
        future.result()


def _measure_update_latency_s(server: BenchmarkServer, scan: SurveyScan) -> float:
    """Store `scan` and poll until the map includes it. `min_revision` would trigger an earlier rebuild."""
    revision = server.send_request("POST", f"{SITE_PATH}/scans", json=scan.to_json()).json()["revision"]
    start_time = time.monotonic()
    while (
        server.client.post(f"{SITE_PATH}/location", json=build_query_body(scan)).json()["revision"] < revision
    ):
        time.sleep(0.02)
    return time.monotonic() - start_time


def main(data_directory: Path, seconds: int = 10, connections: int = 8) -> None:
    survey, test = load_dataset(data_directory, "uji1")
    lines, scans, counter = encode_json_lines(survey), cycle(survey), count()
    batch = orjson.dumps({"scans": [build_query_body(scan) for scan in survey]})
    with servers.start_radiomap_server() as server:
        server.import_scans("uji1", lines)
        server.wait_for_first_fix("uji1", test[0], calibrated=True)
        key, requests = server.create_key("locate"), load.build_get_requests("uji1", test)

        def store_scan() -> None:
            server.send_request("POST", f"{SITE_PATH}/scans", json=next(scans).to_json())

        def request_report() -> None:
            store_scan()
            server.send_request("GET", f"{SITE_PATH}/report")

        background_tasks: dict[str, tuple[Callable[[], object], float]] = {
            "nothing": (lambda: None, 1),
            "batches of 19,861": (
                lambda: server.send_request("POST", f"{SITE_PATH}/locations", content=batch),
                0,
            ),
            "imports of 19,861": (lambda: server.import_scans(f"copy-{next(counter)}", lines), 0),
            "10 survey scans a second": (store_scan, 0.1),
            "reports": (request_report, 0),
        }
        results = {}
        for name, (task, interval_s) in background_tasks.items():
            with repeat_in_background(task, interval_s):
                results[name] = load.run_load(server, key, requests, seconds, connections)
        with repeat_in_background(store_scan, 0.1):
            max_latency_s = max(_measure_update_latency_s(server, scan) for scan in survey[:10])
    rows = [
        (
            name,
            f"{result.requests_per_s:,.0f}",
            f"{result.p99_ms:.2f}",
            f"{result.p99_ms / results['nothing'].p99_ms:.1f}",
        )
        for name, result in results.items()
    ]
    print_table(f"GET on {connections} connections", ("beside", "a second", "p99 (ms)", "/ quiet"), rows)
    print(f"\nWhile 10 scans a second are surveyed, the slowest of 10 counted after {max_latency_s:.2f} s.")


if __name__ == "__main__":
    typer.run(main)
