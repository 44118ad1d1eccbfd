"""Scaling to one large site and to many small ones: `python -m benchmarks.scale DATA`. Needs wrk."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import typer

from benchmarks import load, servers
from benchmarks.datasets import DatasetSplit, load_dataset
from benchmarks.outcomes import BenchmarkEvaluation
from benchmarks.servers import BenchmarkServer, build_query_body, encode_json_lines
from radiomap.cli.output import print_table
from radiomap.domain.fix import Fix, NoFix
from radiomap.domain.scans.scan import SurveyScan
from radiomap.simulation.building import SimulatedBuilding

COPY_SPACING_M = 1000
# Two million scans exceed the size limit of one import.
IMPORT_COUNT = 4
# One for each field of `SiteMeasurements`, and one for the request rate.
ROW_LABELS = (
    "scans",
    "error m",
    "storing s",
    "first settled answer s",
    "following a scan s",
    "peak megabytes",
    "GETs a second",
)


class SiteMeasurements(NamedTuple):
    scan_count: int
    error_m: float
    import_s: float
    calibration_s: float
    update_latency_s: float
    peak_memory_mb: float


def replicate_survey(scans: Iterable[SurveyScan], copy_count: int) -> Iterator[SurveyScan]:
    """Yield `copy_count` copies of each scan. Each copy has its own access points and buildings."""
    for scan in scans:
        location, signals = scan.location, scan.signals
        for copy_index in range(copy_count):
            yield scan._replace(
                location=location._replace(
                    x=(location.x or 0) + copy_index * COPY_SPACING_M,
                    building=f"{copy_index}-{location.building}",
                ),
                signals=signals._replace(
                    access_points=[f"{name}-{copy_index}" for name in signals.access_points]
                ),
            )


def _measure_update_latency_s(server: BenchmarkServer, scan: SurveyScan) -> float:
    """Store `scan`, and time a query that waits for the map to include it."""
    revision = server.send_request("POST", "/v1/sites/campus/scans", json=scan.to_json()).json()["revision"]
    start_time = time.perf_counter()
    server.send_request(
        "POST",
        f"/v1/sites/campus/location?best_effort=true&min_revision={revision}",
        json=build_query_body(scan),
    )
    return time.perf_counter() - start_time


def _measure_site(
    server: BenchmarkServer, split: DatasetSplit, copy_count: int, seconds: int
) -> tuple[SiteMeasurements, Callable[[], load.LoadResult]]:
    """Import `copy_count` copies into an empty server. Return the measurements and a load function."""
    test = list(replicate_survey(split.test, copy_count))[:: copy_count // 10 + 1]
    import_s = 0.0
    for import_index in range(IMPORT_COUNT):
        lines = encode_json_lines(replicate_survey(split.survey[import_index::IMPORT_COUNT], copy_count))
        start_time = time.perf_counter()
        server.import_scans("campus", lines)
        import_s += time.perf_counter() - start_time
    start_time = time.perf_counter()
    server.wait_for_first_fix("campus", test[0], calibrated=True)
    calibration_s = time.perf_counter() - start_time
    batch = {"scans": [build_query_body(scan) for scan in test]}
    response = server.send_request("POST", "/v1/sites/campus/locations?best_effort=true", json=batch).json()
    fixes = [
        Fix(fix["x"], fix["y"], fix["floor"]) if "x" in fix else NoFix(fix["reason"])
        for fix in response["results"]
    ]
    update_latency_s = median(_measure_update_latency_s(server, scan) for scan in test[:3])
    server.wait_for_first_fix("campus", test[0], calibrated=True)
    error_m = BenchmarkEvaluation.from_answers(test, fixes).mean_3d_error_m
    peak_memory_mb = server.read_memory_mb("VmHWM")
    return (
        SiteMeasurements(
            copy_count * len(split.survey), error_m, import_s, calibration_s, update_latency_s, peak_memory_mb
        ),
        partial(
            load.run_load,
            server,
            server.create_key("locate"),
            load.build_get_requests("campus", test),
            seconds,
        ),
    )


def _measure_many_sites(site_count: int, budget_mb: int, seconds: int) -> tuple[str, ...]:
    requests = []
    with servers.start_radiomap_server(RADIOMAP_MAP_MEMORY_MB=str(budget_mb)) as server:
        for seed in range(site_count):
            scans = SimulatedBuilding(seed, floor_count=1, rooms_per_row=2).simulate_survey(rounds=1)
            server.import_scans(f"home-{seed}", encode_json_lines(scans))
            requests += load.build_get_requests(f"home-{seed}", scans[:1])
        start_time = time.perf_counter()
        for request in requests:
            server.send_request("GET", request.target)
        first_request_ms = (time.perf_counter() - start_time) / site_count * 1000
        for request in requests:
            server.send_request("GET", f"{request.target}&settled=true")
        rate = load.run_load(server, server.create_key("locate"), requests, seconds).requests_per_s
        loaded_map_count = (
            server.send_request("GET", "/metrics").text.partition("\nradiomap_maps_loaded ")[2].split()[0]
        )
        return (
            f"{budget_mb}",
            f"{first_request_ms:.1f}",
            f"{rate:,.0f}",
            f"{float(loaded_map_count):.0f}",
            f"{server.read_memory_mb('VmHWM'):.0f}",
        )


def main(data_directory: Path, seconds: int = 2, count: int = 100, sites: int = 300) -> None:
    split = load_dataset(data_directory, "uji1")
    with servers.start_radiomap_server() as small_server, servers.start_radiomap_server() as large_server:
        small_site, small_load = _measure_site(small_server, split, 1, seconds)
        large_site, large_load = _measure_site(large_server, split, count, seconds)
        small_rate, large_rate = load.measure_interleaved_rates([small_load, large_load])
    rows = [
        (name, f"{small:,.2f}", f"{large:,.2f}", f"{large / small:.2f}")
        for name, small, large in zip(
            ROW_LABELS, (*small_site, small_rate), (*large_site, large_rate), strict=True
        )
    ]
    print_table("One site", ("", "uji1", f"{count} copies", "ratio"), rows)
    columns = ("budget (MB)", "first answer (ms)", "requests a second", "maps loaded", "peak megabytes")
    print_table(
        f"{sites:,} small sites, asked in turn",
        columns,
        [_measure_many_sites(sites, budget_mb, seconds) for budget_mb in (512, 8)],
    )


if __name__ == "__main__":
    typer.run(main)
