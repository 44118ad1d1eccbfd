"""Load generation with wrk, which cycles through a list of requests."""

import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import orjson

from benchmarks.servers import BenchmarkServer
from radiomap.domain.scans.scan import SurveyScan

CONNECTION_COUNT = 32
ROUND_COUNT = 9
# A no-fix counts as a failure, so some are expected. Above this rate the run has timed error responses.
MAX_FAILURE_RATE = 0.05


class LoadRequest(NamedTuple):
    method: str
    target: str
    body: str = ""


class LoadResult(NamedTuple):
    requests_per_s: float
    median_ms: float
    p99_ms: float
    failure_rate: float


def build_get_requests(site: str, scans: Iterable[SurveyScan], extra_query: str = "") -> list[LoadRequest]:
    signal_lists = (
        ",".join(f"{name}:{rssi:g}" for name, rssi in zip(*scan.signals[:2], strict=True)) for scan in scans
    )
    return [
        LoadRequest("GET", f"/v1/sites/{site}/location?signals={signals}{extra_query}")
        for signals in signal_lists
    ]


def build_post_requests(path: str, bodies: Iterable[Any]) -> list[LoadRequest]:
    return [LoadRequest("POST", path, orjson.dumps(body).decode()) for body in bodies]


def run_load(
    server: BenchmarkServer,
    key: str,
    requests: Sequence[LoadRequest],
    seconds: int,
    connections: int = CONNECTION_COUNT,
) -> LoadResult:
    """Send `requests` to `server` for `seconds` over `connections` connections."""
    with NamedTemporaryFile("w") as file:
        file.writelines("\t".join(request) + "\n" for request in requests)
        file.flush()
        options = [
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout",
            "60s",
            "-H",
            f"Authorization: Bearer {key}",
        ]
        command = [
            "wrk",
            *options,
            "-s",
            str(Path(__file__).with_name("load.lua")),
            server.url,
            "--",
            file.name,
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    result = LoadResult(*map(float, output.splitlines()[-1].split()))
    if result.failure_rate > MAX_FAILURE_RATE:
        raise RuntimeError(
            f"{result.failure_rate:.0%} of the requests failed (limit {MAX_FAILURE_RATE:.0%}); "
            f"the first request is {str(requests[0])[:200]}"
        )
    return result


def measure_interleaved_rates(loads: Sequence[Callable[[], LoadResult]]) -> list[float]:
    """Return each load's median request rate. They are interleaved, so that noise affects all equally."""
    rounds = [[run().requests_per_s for run in loads] for _ in range(ROUND_COUNT)]
    return [median(rates) for rates in zip(*rounds, strict=True)]
