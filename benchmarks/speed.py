"""Request rates compared with the two baselines: `python -m benchmarks.speed DATA`. Needs wrk."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import typer

from benchmarks import load, servers
from benchmarks.datasets import DatasetSplit, load_dataset
from benchmarks.servers import (
    ZONE_COUNT,
    BenchmarkServer,
    build_query_body,
    build_zone_grid,
    encode_json_lines,
)
from radiomap.cli.output import print_table

BATCH_SIZE = 100
STEPS = [{"age_ms": age, "heading_deg": 40} for age in (1600, 1050, 500)]


class Workload(NamedTuple):
    server: BenchmarkServer
    requests: list[load.LoadRequest]
    scans_per_request: int = 1


def _generate_workloads(
    radiomap_server: BenchmarkServer, site: str, split: DatasetSplit
) -> Iterator[tuple[str, Workload]]:
    for slug in (site, f"{site}-zoned"):
        radiomap_server.import_scans(slug, encode_json_lines(split.survey))
    radiomap_server.send_request(
        "PUT", f"/v1/sites/{site}-zoned/zones?coordinates=metres", json=build_zone_grid(split.survey)
    )
    for slug in (site, f"{site}-zoned"):
        radiomap_server.wait_for_first_fix(slug, split.test[0], calibrated=True)
    path, zoned_path = f"/v1/sites/{site}/location", f"/v1/sites/{site}-zoned/location"
    queries = [build_query_body(scan) for scan in split.test]
    timed_queries = [query | {"measured_at": 1_800_000_000} for query in queries]
    fixes = radiomap_server.send_request("POST", f"{path}s", json={"scans": timed_queries}).json()["results"]
    tracked_queries = [
        query | {"track": fix["track"], "measured_at": 1_800_000_002}
        for query, fix in zip(queries, fixes, strict=True)
        if "track" in fix
    ]
    batches = [
        {"scans": queries[start : start + BATCH_SIZE]}
        for start in range(0, len(queries) - BATCH_SIZE, BATCH_SIZE)
    ]
    yield "POST", Workload(radiomap_server, load.build_post_requests(path, queries))
    yield "GET", Workload(radiomap_server, load.build_get_requests(site, split.test))
    yield (
        f"batches of {BATCH_SIZE}",
        Workload(radiomap_server, load.build_post_requests(f"{path}s", batches), BATCH_SIZE),
    )
    yield "with a track", Workload(radiomap_server, load.build_post_requests(path, tracked_queries))
    yield (
        "with a track and steps",
        Workload(
            radiomap_server,
            load.build_post_requests(path, [query | {"steps": STEPS} for query in tracked_queries]),
        ),
    )
    yield (
        f"with {ZONE_COUNT:,} zones",
        Workload(radiomap_server, load.build_post_requests(zoned_path, queries)),
    )


def _measure_site(data_directory: Path, site: str, seconds: int, connections: int, peer_only: bool) -> None:
    with ExitStack() as stack:
        radiomap_server = stack.enter_context(servers.start_radiomap_server())
        ordered_split = load_dataset(data_directory, site)
        # Shuffle, as for phones all over a site. Consecutive scans of one walk would inflate CPU cache hits.
        split = ordered_split._replace(test=Random(0).sample(ordered_split.test, len(ordered_split.test)))
        workloads, key = (
            dict(_generate_workloads(radiomap_server, site, split)),
            radiomap_server.create_key("report"),
        )
        for name in ("peer", "limit"):
            baseline = servers.start_baseline_server(
                name, SURVEY=str(data_directory / site / "survey.jsonl.gz")
            )
            workloads[f"the {name}"] = Workload(stack.enter_context(baseline), workloads["POST"].requests)
        ordered_requests = load.build_post_requests(
            f"/v1/sites/{site}/location", map(build_query_body, ordered_split.test)
        )
        workloads |= {
            f"{name}, in the file's order": Workload(workloads[name].server, ordered_requests)
            for name in ("POST", "the peer")
        }
        if peer_only:
            workloads = {name: workloads[name] for name in workloads if name.startswith(("POST", "the "))}
        request_rates = load.measure_interleaved_rates(
            [
                partial(load.run_load, workload.server, key, workload.requests, seconds, connections)
                for workload in workloads.values()
            ]
        )
        latencies_ms = {
            name: load.run_load(workloads[name].server, key, workloads[name].requests, seconds, 1).median_ms
            for name in ("POST", "the peer", "the limit")
        }
    rates = {
        name: rate * workloads[name].scans_per_request
        for name, rate in zip(workloads, request_rates, strict=True)
    }
    rows = [
        (
            name,
            f"{rate:,.0f}",
            *(f"{rate / rates[reference]:.2f}" for reference in latencies_ms),
            f"{latencies_ms[name]:.3f}" if name in latencies_ms else "",
        )
        for name, rate in rates.items()
    ]
    columns = ("", "scans a second", "/ POST", "/ peer", "/ limit", "one connection (ms)")
    print_table(f"{site}, {connections} connections", columns, rows)


def main(
    data_directory: Path,
    sites: str = "mall,uji1",
    seconds: int = 2,
    connections: int = load.CONNECTION_COUNT,
    peer_only: bool = False,
) -> None:
    """With --peer-only, measure only POST and the baselines."""
    for site in sites.split(","):
        _measure_site(data_directory, site, seconds, connections, peer_only)


if __name__ == "__main__":
    typer.run(main)
