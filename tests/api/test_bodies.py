"""Concurrent large request bodies, on a server with a memory limit."""

import gzip
import json
import re
import resource
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from radiomap.domain.limits import MAX_BATCH_BYTES, MAX_BATCH_SCANS, MEGABYTE
from tests.support.metrics import read_metric
from tests.support.partial_request import PartialRequest
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, SiteClient, assert_problem, assert_status

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="capping memory needs Linux")

GZIP_HEADERS = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("server")) as server:
        SiteClient.create(server).get_calibrated_fix()
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        limit_bytes = int(re.search(r"VmData:\s*(\d+)", status)[1]) * 1024 + 500 * MEGABYTE
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
        yield server


def make_batch_body(scan_count, **fields):
    return json.dumps({"scans": [{"signals": KITCHEN_SIGNALS, **fields}] * scan_count}).encode()


def test_concurrent_gzip_batches_at_the_size_limit_are_queued(site):
    client, body = site.with_new_key("locate"), gzip.compress(make_batch_body(1).ljust(MAX_BATCH_BYTES))
    with ThreadPoolExecutor(40) as executor:
        responses = list(
            executor.map(lambda _: client.post("/locations", content=body, headers=GZIP_HEADERS), range(40))
        )
    assert {assert_status(response)["results"][0]["room"] for response in responses} == {"kitchen"}


def test_stalled_uploads_hold_neither_memory_nor_a_processing_slot(server, site):
    body = make_batch_body(1).ljust(MAX_BATCH_BYTES)
    pending = [PartialRequest(server, "POST", f"{site.path}/locations", site.key, body) for _ in range(10)]
    assert_status(site.post("/locations", content=body))
    assert {request.send_last_byte()[0] for request in pending} == {200}


def test_gzip_that_understates_its_size_is_rejected(site):
    body = gzip.compress(make_batch_body(1).ljust(MEGABYTE))[:-4] + struct.pack("<I", 100)
    assert_problem(site.post("/locations", content=body, headers=GZIP_HEADERS), 400, "gzip")


def test_rate_limit_charges_each_scan_and_admits_the_largest_batch(site):
    client, body = site.with_new_key("locate", rate_limit=10), make_batch_body(MAX_BATCH_SCANS)
    assert len(assert_status(client.post("/locations", content=body))["results"]) == MAX_BATCH_SCANS
    response = client.post("/locations", content=body)
    assert_problem(response, 429, "scans")
    assert 1900 < int(response.headers["retry-after"]) <= 2000
    assert_status(client.request_location())


def test_batch_is_cancelled_when_client_disconnects(server, site):
    site.get_calibrated_fix()
    route = {"route": "/v1/sites/{site}/locations"}
    request_count, fix_count = (
        read_metric(server, "requests_total", **route),
        read_metric(server, "fixes_total"),
    )
    path = f"{site.path}/locations?method=classic"
    PartialRequest(
        server, "POST", path, site.key, make_batch_body(MAX_BATCH_SCANS)
    ).send_last_byte_and_disconnect()
    wait_until(lambda: read_metric(server, "requests_total", **route) > request_count)
    assert read_metric(server, "fixes_total") - fix_count < MAX_BATCH_SCANS / 2
    assert "failed" not in server.log
