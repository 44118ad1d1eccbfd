"""Rates and CPU cost on PostgreSQL: `python -m benchmarks.postgresql DATA DATABASE_URL`. Needs wrk.

The database must be empty. The CPU time of every `postgres` process on this machine is attributed to it.
Nothing is pinned to a core.
"""

import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psycopg
import typer

from benchmarks import load, servers
from benchmarks.datasets import load_dataset
from benchmarks.servers import BenchmarkServer, build_query_body, encode_json_lines
from radiomap.cli.output import print_table
from radiomap.domain.scans.scan import SurveyScan

# (replicas, workers of each)
DEPLOYMENTS = {"one worker": (1, 1), "two workers": (1, 2), "two replicas": (2, 1)}
SITES = ("plain", "history")
CONNECTION_COUNT = 64
DEVICE_COUNT, SCANS_PER_DEVICE = 4000, 3
ROUND_COUNT = 3
# The servers are idle once they use less than this fraction of a core.
MAX_IDLE_CPU_FRACTION = 0.2
IDLE_TIMEOUT_S = 120


class Counters(NamedTuple):
    """Cumulative resource use."""

    server_cpu_s: float
    database_cpu_s: float
    wal_bytes: float


def _read_cpu_s(pids: Iterable[str]) -> float:
    ticks = 0
    for pid in pids:
        # Fields 14 to 17: user and system time of the process, and of its children that have ended.
        with suppress(FileNotFoundError, ProcessLookupError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _find_pids(*pgrep_arguments: str) -> list[str]:
    return subprocess.run(["pgrep", *pgrep_arguments], capture_output=True, text=True).stdout.split()


def _read_server_cpu_s(replicas: Sequence[BenchmarkServer]) -> float:
    parent_pids = [str(replica.pid) for replica in replicas]
    return _read_cpu_s(parent_pids + _find_pids("-P", ",".join(parent_pids)))


def _wait_until_idle(replicas: Sequence[BenchmarkServer]) -> None:
    """Wait until each worker has calibrated its own map, since a request cannot select a worker."""
    for _ in range(IDLE_TIMEOUT_S):
        start_cpu_s = _read_server_cpu_s(replicas)
        time.sleep(1)
        if _read_server_cpu_s(replicas) - start_cpu_s < MAX_IDLE_CPU_FRACTION:
            return
    raise TimeoutError(f"the servers are not idle after {IDLE_TIMEOUT_S} s")


def _read_counters(replicas: Sequence[BenchmarkServer], database_url: str) -> Counters:
    server_cpu_s = _read_server_cpu_s(replicas)
    database_cpu_s = _read_cpu_s(_find_pids("-x", "postgres"))
    with psycopg.connect(database_url) as connection:
        ((wal_bytes,),) = connection.execute("SELECT pg_current_wal_lsn() - '0/0'")
    return Counters(server_cpu_s, database_cpu_s, float(wal_bytes))


def _build_reports(site: str, scans: Sequence[SurveyScan]) -> list[load.LoadRequest]:
    """Give each device consecutive `scans`, so that it moves, and interleave the devices."""
    return load.build_post_requests(
        f"/v1/sites/{site}/location",
        (
            build_query_body(scans[(device + scan_index) % len(scans)]) | {"device": f"tag-{device}"}
            for scan_index in range(SCANS_PER_DEVICE)
            for device in range(DEVICE_COUNT)
        ),
    )


def _measure_workload(
    replicas: Sequence[BenchmarkServer],
    database_url: str,
    requests: list[load.LoadRequest],
    seconds: int,
) -> tuple[float, ...]:
    """Return the medians of the request rate, the 99th percentile in ms, and each counter per request."""
    key, sent_count, rounds = replicas[0].create_key("report"), 0, []

    def run_replica_load(replica: BenchmarkServer) -> load.LoadResult:
        # Each round continues the last, since a device's repeat of its last scan is cheaper to record.
        offset = (sent_count + replicas.index(replica) * len(requests) // len(replicas)) % len(requests)
        rotated = requests[offset:] + requests[:offset]
        return load.run_load(replica, key, rotated, seconds, CONNECTION_COUNT // len(replicas))

    with ThreadPoolExecutor() as executor:
        for round_index in range(1 + ROUND_COUNT):
            before = _read_counters(replicas, database_url)
            results = list(executor.map(run_replica_load, replicas))
            after = _read_counters(replicas, database_url)
            rate = sum(result.requests_per_s for result in results)
            costs = ((end - start) / (rate * seconds) for start, end in zip(before, after, strict=True))
            rounds.append((rate, max(result.p99_ms for result in results), *costs))
            sent_count += round(rate * seconds / len(replicas))
            if round_index == 0:
                _wait_until_idle(replicas)
    # The first round loads each worker's map and creates the devices.
    return tuple(map(median, zip(*rounds[1:], strict=True)))


def _generate_rows(data_directory: Path, database_url: str, site: str, seconds: int) -> Iterator[list[str]]:
    survey, test = load_dataset(data_directory, site)
    workloads = {
        "locating": load.build_post_requests("/v1/sites/plain/location", map(build_query_body, test)),
        "reports": _build_reports("plain", test),
        "reports with history": _build_reports("history", test),
    }
    for deployment, (replica_count, worker_count) in DEPLOYMENTS.items():
        with ExitStack() as stack:
            replicas = [
                stack.enter_context(
                    servers.start_radiomap_server(
                        "--workers", str(worker_count), is_pinned=False, RADIOMAP_DATABASE_URL=database_url
                    )
                )
                for _ in range(replica_count)
            ]
            for slug in SITES:
                replicas[0].import_scans(slug, encode_json_lines(survey))
                replicas[0].wait_for_first_fix(slug, test[0], calibrated=True)
            replicas[0].send_request("PUT", "/v1/sites/history", json={"history_days": 1})
            for name, requests in workloads.items():
                rate, p99_ms, server_s, database_s, wal_bytes = _measure_workload(
                    replicas, database_url, requests, seconds
                )
                values = rate, p99_ms, server_s * 1e6, database_s * 1e6, wal_bytes
                yield [deployment, name, *(f"{value:,.0f}" for value in values)]


def main(data_directory: Path, database_url: str, site: str = "mall", seconds: int = 3) -> None:
    columns = ("", "", "a second", "p99 (ms)", "server CPU (µs)", "database CPU (µs)", "WAL (bytes)")
    rows = list(_generate_rows(data_directory, database_url, site, seconds))
    print_table(f"{site}, {CONNECTION_COUNT} connections; costs are per request", columns, rows)


if __name__ == "__main__":
    typer.run(main)
