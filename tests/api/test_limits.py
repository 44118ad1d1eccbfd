"""Input at and above each documented limit, on a server with a memory limit."""

import gzip
import json
import re
import resource
import socket
from pathlib import Path

import pytest

from radiomap.domain import limits
from radiomap.domain.limits import MEGABYTE
from tests.support.images import make_image
from tests.support.server import ADMIN_KEY, ServerProcess
from tests.support.sites import HOME_SURVEY, assert_problem, assert_status, make_scan_json

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="capping memory needs Linux")

MEMORY_HEADROOM_BYTES = 600 * MEGABYTE
GZIP_HEADERS = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("server")) as server:
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        limit_bytes = int(re.search(r"VmData:\s*(\d+)", status)[1]) * 1024 + MEMORY_HEADROOM_BYTES
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
        yield server


def make_signals(count):
    return {f"ap{number}": -60 for number in range(count)}


def test_reading_count_limit_is_enforced(site):
    at_limit, above_limit = make_signals(limits.MAX_READINGS), make_signals(limits.MAX_READINGS + 1)
    site.store_scans(make_scan_json(at_limit, "x" * limits.MAX_LABEL_LENGTH))
    assert site.locate_batch([{"signals": at_limit}])[0]["room"] == "x" * limits.MAX_LABEL_LENGTH
    as_list = [{"bssid": name, "rssi": rssi} for name, rssi in above_limit.items()]
    for response in (
        site.post("/scans", make_scan_json(above_limit)),
        site.post("/location", {"signals": as_list}),
    ):
        assert_problem(response, 422, str(limits.MAX_READINGS))
    assert_problem(site.get(f"/location?signals={'a:-5,' * len(above_limit)}"), 422, str(limits.MAX_READINGS))


def test_batch_and_page_size_limits_are_enforced(empty_site):
    at_limit = [make_scan_json({"a": -50})] * limits.MAX_BATCH_SCANS
    for path, item in (("/scans", at_limit[0]), ("/locations", {"signals": {}})):
        assert_problem(
            empty_site.post(path, {"scans": [item] * (len(at_limit) + 1)}), 413, str(len(at_limit))
        )
    assert (
        empty_site.store_scans(*at_limit)["stored"] == empty_site.get_details()["scan_count"] == len(at_limit)
    )
    assert len(empty_site.list_scans()) == limits.MAX_PAGE_SIZE
    assert_problem(empty_site.get("/scans", limit=limits.MAX_PAGE_SIZE + 1), 422, "limit")


def test_large_batch_is_stored_and_paged_within_the_reading_limit(empty_site):
    long_scan = make_scan_json({f"a42b8c10{number:04x}": -60.5 for number in range(2000)})
    body = json.dumps({"scans": [long_scan] * 750})
    assert len(body) > 32 * MEGABYTE
    assert_status(empty_site.post("/scans", content=body), 201)
    first_page = assert_status(empty_site.get("/scans", limit=1000))
    remaining_scans = empty_site.list_scans(cursor=first_page["next_cursor"])
    assert (len(first_page["scans"]), len(remaining_scans)) == (limits.MAX_PAGE_READINGS / 2000, 250)


@pytest.mark.parametrize(
    ("method", "path", "limit"),
    [
        ("POST", "/location", limits.MAX_SMALL_BODY_BYTES),
        ("PUT", "", limits.MAX_SMALL_BODY_BYTES),
        ("POST", "/plans", limits.MAX_PLAN_BYTES),
        ("POST", "/scans", limits.MAX_BATCH_BYTES),
        ("POST", "/locations", limits.MAX_BATCH_BYTES),
    ],
)
def test_body_size_limit_applies_to_declared_chunked_and_gzip_bodies(site, method, path, limit):
    body, expected_detail = b" " * (limit + 1), f"{limit // MEGABYTE} MB"
    assert_problem(site.request(method, path, content=body), 413, expected_detail)
    assert_problem(site.request(method, path, content=iter([body])), 413, expected_detail)
    assert_problem(
        site.request(method, path, content=gzip.compress(body, 1), headers=GZIP_HEADERS), 413, expected_detail
    )


@pytest.mark.parametrize("path", ["/scans", "/locations", "/imports"])
@pytest.mark.parametrize(("prefix", "status"), [(b'{"scans":[', 422), (b'{"scans":[{"signals":[', 413)])
def test_json_with_millions_of_objects_is_rejected_within_the_memory_limit(site, path, prefix, status):
    body = prefix + b"{}," * (limits.MAX_BATCH_BYTES // 3 - 20)
    assert_problem(site.post(path, content=gzip.compress(body, 1), headers=GZIP_HEADERS), status, "scan")
    assert site.list_scans() == HOME_SURVEY


def test_import_that_decompresses_above_the_limit_is_rejected(site):
    compressed_body = gzip.compress(b"\n" * MEGABYTE) * (limits.MAX_IMPORT_BYTES // MEGABYTE + 1)
    assert_problem(site.post("/imports", content=compressed_body), 413, "unpacked")


def test_plan_pixel_limit_is_enforced(site):
    assert_status(site.post("/plans", content=make_image((10_000, limits.MAX_PLAN_PIXELS // 10_000))), 201)
    for height in (limits.MAX_PLAN_PIXELS // 10_000 + 1, 20_000):
        assert_problem(site.post("/plans", content=make_image((10_000, height))), 413, "pixels")


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (f"POST {{}}/imports HTTP/1.1\r\n{{}}Content-Length: {limits.MAX_IMPORT_BYTES + 1}\r\n\r\n", 413),
        (f"GET {{}}/location?signals={'a' * limits.MAX_REQUEST_HEAD_BYTES} HTTP/1.1\r\n{{}}\r\n", 413),
        (f"GET {{}} HTTP/1.1\r\n{{}}Endless: {'a' * MEGABYTE}", 413),
        ("GET {}/büro HTTP/1.1\r\n{}\r\n", 400),
    ],
    ids=["declared import", "long URL", "endless header", "raw bytes in the URL"],
)
def test_oversized_or_malformed_request_head_is_rejected(server, site, head, status):
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        connection.sendall(
            head.format(site.path, f"Host: a\r\nAuthorization: Bearer {site.key}\r\n").encode()
        )
        response = connection.recv(4096)
    assert response.startswith(b"HTTP/1.1 %d" % status)
    assert b"application/problem+json" in response


def test_oversized_trailers_are_rejected(sqlite_server):
    with socket.create_connection(("127.0.0.1", sqlite_server.port), timeout=30) as connection:
        prefix = f"PUT /v1/sites/x HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        connection.sendall(
            prefix.encode() + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"a: b\r\n" * 200_000
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
