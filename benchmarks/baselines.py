"""The two baselines of the speed benchmark: bare ASGI services with no validation, keys or metrics."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import orjson
from starlette.types import ASGIApp, Receive, Scope, Send

from benchmarks.datasets import read_scan_file
from radiomap.positioning.classic import MISSING_RSSI_DBM

HNSW_M, HNSW_EF_SEARCH = 16, 32
NEIGHBOR_COUNT = 5


def _create_asgi_app(locate_scan: Callable[[Any], dict[str, Any]]) -> ASGIApp:
    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        body, has_more_body = b"", True
        while has_more_body:
            message = await receive()
            body, has_more_body = body + message.get("body", b""), message.get("more_body", False)
        response_body = orjson.dumps(locate_scan(orjson.loads(body)["signals"]) if body else {})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(response_body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": response_body})

    return handle_request


def create_limit_app() -> ASGIApp:
    """Create the upper bound on throughput: a service that only parses the request."""
    return _create_asgi_app(lambda signals: {"x": 1.0, "y": 2.0, "floor": "1"})


def create_peer_app() -> ASGIApp:
    """Create the fastest off-the-shelf alternative: kNN with FAISS's HNSW index over the file in $SURVEY."""
    scans = read_scan_file(Path(os.environ["SURVEY"]))
    names = sorted({name for scan in scans for name in scan.signals.access_points})
    index_by_name = {name: index for index, name in enumerate(names)}
    vectors = np.full((len(scans), len(names)), MISSING_RSSI_DBM, np.float32)
    for vector, scan in zip(vectors, scans, strict=True):
        vector[[index_by_name[name] for name in scan.signals.access_points]] = scan.signals.rssi
    faiss.omp_set_num_threads(1)
    index = faiss.IndexHNSWFlat(len(names), HNSW_M)
    index.add(vectors)
    index.hnsw.efSearch = HNSW_EF_SEARCH
    positions = [scan.location[:2] for scan in scans]
    empty_query = np.full((1, len(names)), MISSING_RSSI_DBM, np.float32)

    def locate_scan(signals: Any) -> dict[str, Any]:
        query = empty_query.copy()
        row = memoryview(query[0])
        pairs = (
            signals.items()
            if isinstance(signals, dict)
            else [(reading["bssid"], reading["rssi"]) for reading in signals]
        )
        for name, rssi in pairs:
            if name in index_by_name:
                row[index_by_name[name]] = rssi
        nearest = index.search(query, NEIGHBOR_COUNT)[1][0].tolist()
        x, y = (
            sum(values) / NEIGHBOR_COUNT
            for values in zip(*[positions[scan] for scan in nearest], strict=True)
        )
        return {"x": x, "y": y, "floor": scans[nearest[0]].location.floor}

    return _create_asgi_app(locate_scan)
