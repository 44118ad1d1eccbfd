"""Throughput of device reports and latency of events: `python -m benchmarks.events DATA`. Needs wrk."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any
from uuid import uuid4

import httpx
import orjson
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

SCANS_PER_DEVICE = 8
PROBE_COUNT, PROBE_INTERVAL_S = 30, 0.13
EVENT_TIMEOUT_S = 60


class EventRecorder:
    """Records the total event count, and the arrival time of each device's first event."""

    def __init__(self) -> None:
        self.count = 0
        self.first_event_times: dict[str, float] = {}

    def record_events(self, events: list[dict[str, Any]]) -> None:
        self.count += len(events)
        for event in events:
            self.first_event_times.setdefault(event["device"], time.perf_counter())

    def wait_for_latencies_s(self, send_times: dict[str, float]) -> list[float]:
        """Wait up to EVENT_TIMEOUT_S for each device's first event, and return the latencies."""
        deadline = time.perf_counter() + EVENT_TIMEOUT_S
        while not send_times.keys() <= self.first_event_times.keys() and time.perf_counter() < deadline:
            time.sleep(0.05)
        return [self.first_event_times[device] - send_time for device, send_time in send_times.items()]


@contextmanager
def _start_webhook_receiver(recorder: EventRecorder) -> Iterator[str]:
    class WebhookHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            recorder.record_events(
                orjson.loads(self.rfile.read(int(self.headers["content-length"])))["events"]
            )
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), WebhookHandler) as receiver:
        Thread(target=receiver.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{receiver.server_port}"
        receiver.shutdown()


def _record_event_stream(server: BenchmarkServer, recorder: EventRecorder) -> None:
    with suppress(httpx.TransportError), server.client.stream("GET", "/v1/sites/all/event-stream") as stream:
        for line in stream.iter_lines():
            if line.startswith("data:"):
                recorder.record_events([orjson.loads(line.removeprefix("data:"))])


def _build_report_bodies(split: DatasetSplit) -> list[dict[str, Any]]:
    """Give each device consecutive test scans, so that it moves, and interleave the devices."""
    devices = range(len(split.test) // SCANS_PER_DEVICE)
    return [
        build_query_body(split.test[device * SCANS_PER_DEVICE + scan_index]) | {"device": f"phone-{device}"}
        for scan_index in range(SCANS_PER_DEVICE)
        for device in devices
    ]


def _send_probes(server: BenchmarkServer, split: DatasetSplit) -> dict[str, float]:
    """Send one report each from new devices, which causes a site entry event. Return the send times."""
    send_times = {}
    for scan in split.test[:PROBE_COUNT]:
        time.sleep(PROBE_INTERVAL_S)
        send_times[device := uuid4().hex] = time.perf_counter()
        server.send_request(
            "POST",
            "/v1/sites/all/location?best_effort=true",
            json=build_query_body(scan) | {"device": device},
        )
    return send_times


def _run_and_deliver(
    server: BenchmarkServer, key: str, requests: list[load.LoadRequest], seconds: int
) -> load.LoadResult:
    """Run the load, then wait for the webhook backlog, which would slow the next run and bias the ratios."""
    result = load.run_load(server, key, requests, seconds)
    while server.send_request("GET", "/v1/sites/all/webhooks").json()["webhooks"][0]["waiting"]:
        time.sleep(0.1)
    return result


def _print_rates(
    server: BenchmarkServer, site: str, split: DatasetSplit, webhook_recorder: EventRecorder, seconds: int
) -> None:
    key, reports = server.create_key("report"), _build_report_bodies(split)
    workloads = {
        "without a device": load.build_post_requests(
            "/v1/sites/plain/location", map(build_query_body, split.test)
        ),
        "with a device": load.build_post_requests("/v1/sites/plain/location", reports),
        f"and {ZONE_COUNT:,} zones, a webhook and history": load.build_post_requests(
            "/v1/sites/all/location", reports
        ),
    }
    rates = load.measure_interleaved_rates(
        [partial(_run_and_deliver, server, key, requests, seconds) for requests in workloads.values()]
    )
    rows = [
        (name, f"{rate:,.0f}", f"{rate / rates[0]:.2f}", f"{rate / rates[1]:.2f}")
        for name, rate in zip(workloads, rates, strict=True)
    ]
    event_rate = webhook_recorder.count / load.ROUND_COUNT / seconds
    title = f"{site}, with {event_rate:,.0f} events a second to the webhook"
    print_table(title, ("", "scans a second", "/ without a device", "/ with a device"), rows)


def _print_latencies(
    server: BenchmarkServer, site: str, split: DatasetSplit, webhook_recorder: EventRecorder
) -> None:
    stream_recorder, requests = (
        EventRecorder(),
        load.build_post_requests("/v1/sites/all/location", _build_report_bodies(split)),
    )
    Thread(target=_record_event_stream, args=(server, stream_recorder), daemon=True).start()
    probes = {"at rest": _send_probes(server, split)}
    with ThreadPoolExecutor() as executor:
        seconds = round(2 * PROBE_COUNT * PROBE_INTERVAL_S)
        load_future = executor.submit(load.run_load, server, server.create_key("report"), requests, seconds)
        probes["at the highest rate"] = _send_probes(server, split)
        load_future.result()
    rows = [
        (
            f"{channel}, {load_level}",
            *(f"{statistic(recorder.wait_for_latencies_s(send_times)):.2f}" for statistic in (median, max)),
        )
        for load_level, send_times in probes.items()
        for channel, recorder in (("stream", stream_recorder), ("webhook", webhook_recorder))
    ]
    print_table(f"{site}, from a report to its event", ("", "median (s)", "longest (s)"), rows)


def _measure_site(data_directory: Path, site: str, seconds: int) -> None:
    split, webhook_recorder = load_dataset(data_directory, site), EventRecorder()
    with (
        _start_webhook_receiver(webhook_recorder) as url,
        servers.start_radiomap_server(RADIOMAP_WEBHOOK_NETWORKS="127.0.0.1/32") as server,
    ):
        for slug in ("plain", "all"):
            server.import_scans(slug, encode_json_lines(split.survey))
        server.send_request(
            "PUT", "/v1/sites/all/zones?coordinates=metres", json=build_zone_grid(split.survey)
        )
        server.send_request("PUT", "/v1/sites/all", json={"history_days": 1})
        server.send_request("POST", "/v1/sites/all/webhooks", json={"url": url})
        for slug in ("plain", "all"):
            server.wait_for_first_fix(slug, split.test[0], calibrated=True)
        _print_rates(server, site, split, webhook_recorder, seconds)
        _print_latencies(server, site, split, webhook_recorder)


def main(data_directory: Path, sites: str = "mall,uji1", seconds: int = 2) -> None:
    for site in sites.split(","):
        _measure_site(data_directory, site, seconds)


if __name__ == "__main__":
    typer.run(main)
