"""Duration of routes and commands on a small and a large site: `python -m benchmarks.interfaces DATA`."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from benchmarks import servers
from benchmarks.datasets import load_dataset
from benchmarks.scale import replicate_survey
from benchmarks.servers import (
    ADMIN_KEY,
    RADIOMAP_EXECUTABLE,
    ZONE_COUNT,
    BenchmarkServer,
    build_query_body,
    build_zone_grid,
    encode_json_lines,
)
from radiomap.cli.output import print_table
from radiomap.domain.scans.scan import SurveyScan
from radiomap.simulation.building import SimulatedBuilding

SITE_PATH = "/v1/sites/site"


def _build_walk_body(scans: list[SurveyScan]) -> dict[str, Any]:
    start_time, location = time.time() - len(scans), scans[0].location.to_json()
    waypoints = [
        {"x": location["x"] + distance_m, "y": location["y"], "at": start_time + distance_m * 100}
        for distance_m in (0, len(scans) / 100)
    ]
    timed_scans = [
        build_query_body(scan) | {"measured_at": start_time + second} for second, scan in enumerate(scans)
    ]
    return {"survey": "a walk", "floor": location["floor"], "waypoints": waypoints, "scans": timed_scans}


def _generate_operations(
    server: BenchmarkServer, scans: list[SurveyScan], file: Path
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield named operations, which must run in order: each depends on the state that the others leave."""

    def run_command(*arguments: str) -> None:
        environment = os.environ | {"RADIOMAP_URL": server.url, "RADIOMAP_KEY": ADMIN_KEY}
        subprocess.run(
            [RADIOMAP_EXECUTABLE, *arguments],
            env=environment,
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def bind_request(method: str, path: str, body: object = None) -> Callable[[], object]:
        return partial(server.send_request, method, SITE_PATH + path, json=body)

    scan, archive = scans[0], str(file.with_name("site.zip"))
    access_point, floor_filter = scan.signals.access_points[0], f"floor={scan.location.floor}"
    yield "radiomap --version", partial(run_command, "--version")
    yield (
        "radiomap import --dry-run",
        partial(run_command, "import", str(file), "--site", "site", "--dry-run"),
    )
    yield "radiomap import", partial(run_command, "import", str(file), "--site", "site")
    yield "radiomap import, again", partial(run_command, "import", str(file), "--site", "site")
    yield "first location", bind_request("POST", "/location", build_query_body(scan))
    yield "settled location", bind_request("POST", "/location?settled=true", build_query_body(scan))
    for options in ("explain=true", "method=classic", "method=classic&k=9"):
        yield f"location?{options}", bind_request("POST", f"/location?{options}", build_query_body(scan))
    for path in (
        "",
        "/scans",
        f"/scans?{floor_filter}",
        "/scans?limit=10000",
        "/surveys",
        "/floors",
        "/points",
        "/devices",
    ):
        yield f"GET site{path.replace(floor_filter, 'floor')}", bind_request("GET", path)
    for path in ("/access-points", "/report", "/health", "/export", "/export?format=csv"):
        yield f"GET site{path}", bind_request("GET", path)
    yield "GET signal-map", bind_request("GET", f"/access-points/{access_point}/signal-map")
    for name in ("sites", "surveys", "health", "export", "access-points list", "scans list"):
        yield f"radiomap {name}", partial(run_command, *name.split())
    path_scans = [
        build_query_body(scan) | {"measured_at": time.time() - 2000 + second, "device": "cart"}
        for second in range(1000)
    ]
    yield "PUT history", bind_request("PUT", "", {"history_days": 1})
    yield "POST a path of 1,000 scans", bind_request("POST", "/path", {"scans": path_scans})
    for path in ("/events", "/visits", "/occupancy", "/devices/cart/history", "/export?format=site"):
        yield f"GET site{path}", bind_request("GET", path)
    yield "radiomap export, as an archive", partial(run_command, "export", "--site", "site", "-o", archive)
    yield "radiomap import of the archive", partial(run_command, "import", archive, "--site", "copy")
    yield (
        f"PUT {ZONE_COUNT:,} zones",
        bind_request("PUT", "/zones?coordinates=metres", build_zone_grid(scans)),
    )
    yield "GET site/zones", bind_request("GET", "/zones?coordinates=metres")
    yield "location after them", bind_request("POST", "/location?min_revision=3", build_query_body(scan))
    yield (
        "POST a batch of 1,000",
        bind_request("POST", "/locations", {"scans": list(map(build_query_body, scans[:1000]))}),
    )
    yield "POST a walk of 1,000 scans", bind_request("POST", "/walks", _build_walk_body(scans[:1000]))
    yield (
        "POST a token",
        partial(server.send_request, "POST", "/v1/tokens", json={"scopes": ["locate"], "expires_in": 60}),
    )
    yield "POST a scan", bind_request("POST", "/scans", {**scan.to_json(), "id": "one"})
    yield "location after it", bind_request("POST", "/location?min_revision=5", build_query_body(scan))
    yield "PATCH a scan", bind_request("PATCH", "/scans?id=one", {"room": "hall"})
    yield "location after that", bind_request("POST", "/location?min_revision=6", build_query_body(scan))
    yield "PUT a rule", bind_request("PUT", f"/access-point-rules/{access_point}", {"excluded": True})
    yield "DELETE a device", bind_request("DELETE", "/devices/cart")
    yield "DELETE a floor", bind_request("DELETE", f"/scans?{floor_filter}")
    yield "DELETE the site", bind_request("DELETE", "")
    yield "radiomap evaluate FILE", partial(run_command, "evaluate", str(file))


def _measure_operations(scans: list[SurveyScan]) -> dict[str, str]:
    durations_ms = {}
    with TemporaryDirectory() as temporary_directory, servers.start_radiomap_server() as server:
        file = Path(temporary_directory, "survey.jsonl")
        file.write_bytes(encode_json_lines(scans))
        for name, operation in _generate_operations(server, scans, file):
            start_time = time.perf_counter()
            operation()
            durations_ms[name] = f"{(time.perf_counter() - start_time) * 1000:,.0f}"
        return durations_ms | {"peak megabytes": f"{server.read_memory_mb('VmHWM'):,.0f}"}


def compare_survey_sizes(data_directory: Path, measure: Callable[[list[SurveyScan]], dict[str, str]]) -> None:
    """Print the results of `measure` for the simulated building and for ten copies of uji1."""
    surveys = (
        SimulatedBuilding().simulate_survey(),
        list(replicate_survey(load_dataset(data_directory, "uji1").survey, 10)),
    )
    small, large = map(measure, surveys)
    columns = ("", *(f"{len(scans):,} scans" for scans in surveys))
    print_table("Milliseconds", columns, [(name, small[name], large[name]) for name in small])


def main(data_directory: Path) -> None:
    compare_survey_sizes(data_directory, _measure_operations)


if __name__ == "__main__":
    typer.run(main)
