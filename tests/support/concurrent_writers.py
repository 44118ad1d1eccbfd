"""Concurrent clients that store batches of scans, and a check of their atomicity."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import httpx

from tests.support.sites import assert_status, make_scan_json

BATCH_SIZE = 50
MAX_BATCH_COUNT = 500


@contextmanager
def run_concurrent_writers(sites):
    """Run a writer thread for each of `sites`, until its server stops or the block exits.

    Yields the growing list of the survey names of acknowledged batches.
    """
    acknowledged, stop_event = [], Event()

    def write_batches(writer_index, site):
        with suppress(httpx.TransportError):
            for number in range(MAX_BATCH_COUNT):
                if stop_event.is_set():
                    return
                site.store_scans(*[make_scan_json(survey=f"{writer_index}-{number}")] * BATCH_SIZE)
                acknowledged.append(f"{writer_index}-{number}")

    with ThreadPoolExecutor(len(sites)) as pool:
        results = pool.map(write_batches, range(len(sites)), sites)
        try:
            yield acknowledged
        finally:
            stop_event.set()
        list(results)


def assert_atomic_batches(site, acknowledged):
    scan_counts = {
        entry["survey"]: entry["scan_count"] for entry in assert_status(site.get("/surveys"))["surveys"]
    }
    assert scan_counts.keys() >= set(acknowledged)
    assert set(scan_counts.values()) == {BATCH_SIZE}
    details = site.get_details()
    assert (details["revision"], details["scan_count"]) == (len(scan_counts), BATCH_SIZE * len(scan_counts))
