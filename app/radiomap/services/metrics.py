"""Prometheus metrics. Several workers share theirs through the directory in PROMETHEUS_MULTIPROC_DIR."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    generate_latest,
    multiprocess,
)

_MULTIPROCESS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_LATENCY_BUCKETS = (0.0005, 0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)
_REBUILD_BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)

_registry = CollectorRegistry()


def _create_counter(name: str, description: str, *labels: str) -> Counter:
    return Counter(f"radiomap_{name}", description, labels, registry=_registry)


request_counter = _create_counter("requests", "HTTP requests answered.", "method", "route", "status")
fix_counter = _create_counter("fixes", "Scans that got a fix.")
no_fix_counter = _create_counter("no_fixes", "Scans that got a no-fix.", "reason")
dropped_sighting_counter = _create_counter("dropped_sightings", "ESPresense sightings over a site's limits.")
rebuild_failure_counter = _create_counter("rebuild_failures", "Rebuilds of a radio map that failed.")
request_duration = Histogram(
    "radiomap_request_duration_seconds",
    "Time until the reply starts.",
    ("method", "route"),
    buckets=_LATENCY_BUCKETS,
    registry=_registry,
)
rebuild_duration = Histogram(
    "radiomap_rebuild_duration_seconds",
    "Time to build a radio map.",
    buckets=_REBUILD_BUCKETS,
    registry=_registry,
)
map_age = Gauge(
    "radiomap_map_age_seconds",
    "How long the stalest loaded map has been behind its site; 0 when all are current.",
    multiprocess_mode="livemax",
    registry=_registry,
)
database_up = Gauge(
    "radiomap_database_up",
    "1 while the database answers, and 0 while it does not.",
    multiprocess_mode="livemin",
    registry=_registry,
)
# A worker that is still starting must not look like an outage.
database_up.set(1)
maps_loaded = Gauge(
    "radiomap_maps_loaded", "Radio maps in memory.", multiprocess_mode="livesum", registry=_registry
)
map_memory = Gauge(
    "radiomap_map_memory_bytes",
    "Memory used by the loaded radio maps.",
    multiprocess_mode="livesum",
    registry=_registry,
)
mqtt_connected = Gauge(
    "radiomap_mqtt_connected",
    "1 while a worker is connected to the MQTT broker.",
    multiprocess_mode="livemax",
    registry=_registry,
)
mqtt_denied = Gauge(
    "radiomap_mqtt_denied",
    "1 while the MQTT broker denies publishing to a topic.",
    multiprocess_mode="livemax",
    registry=_registry,
)


class _ScrapeCollector:
    """Calls the last of `callbacks`: with several applications in a process, each name must appear once."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[], list[Metric]]] = []

    def collect(self) -> list[Metric]:
        return [metric for callback in self.callbacks[-1:] for metric in callback()]


_scrape_collector = _ScrapeCollector()
_registry.register(_scrape_collector)


@contextmanager
def collect_on_scrape(callback: Callable[[], list[Metric]]) -> Iterator[None]:
    """Until the block ends, add the metrics of `callback` to each scrape. Workers do not share them."""
    _scrape_collector.callbacks.append(callback)
    try:
        yield
    finally:
        _scrape_collector.callbacks.remove(callback)


def render_metrics() -> bytes:
    """Return the metrics of all workers in the Prometheus text format."""
    if _MULTIPROCESS_DIRECTORY_VARIABLE not in os.environ:
        return generate_latest(_registry)
    _remove_dead_worker_gauges()
    multiprocess_registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(multiprocess_registry)  # type: ignore[no-untyped-call]
    multiprocess_registry.register(_scrape_collector)
    return generate_latest(multiprocess_registry)


def _remove_dead_worker_gauges() -> None:
    """Remove the gauges of exited workers. Their counters remain in the totals."""
    if os.name != "posix":
        return
    for path in Path(os.environ[_MULTIPROCESS_DIRECTORY_VARIABLE]).glob("gauge_livesum_*.db"):
        pid = int(path.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
