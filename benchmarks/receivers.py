"""Accuracy and throughput of fixed receivers, over HTTP: `python -m benchmarks.receivers DATA`."""

import gzip
import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import batched
from pathlib import Path
from statistics import mean
from typing import Any

import orjson
import typer

from benchmarks import servers
from benchmarks.datasets import DatasetSplit, load_dataset
from benchmarks.servers import BenchmarkServer, encode_json_lines
from radiomap.cli.output import print_table

SIGHTINGS_PER_REQUEST = 100
COPY_COUNT = 10
# The history counts as complete once it has not grown for this long.
SETTLE_TIMEOUT_S = 3.0


def _create_site(server: BenchmarkServer, site: str, split: DatasetSplit, devices: Iterable[str]) -> None:
    server.import_scans(site, encode_json_lines(split.survey))
    server.send_request("PUT", f"/v1/sites/{site}", json={"history_days": 3660})
    server.wait_for_first_fix(site, split.test[0], calibrated=True)
    for device in devices:
        server.send_request("PUT", f"/v1/sites/{site}/devices/{device}", json={})


def _replay_sightings(server: BenchmarkServer, site: str, sightings: Sequence[dict[str, Any]]) -> float:
    """Send `sightings`, and return the seconds until the last fix was stored."""
    bodies = [
        orjson.dumps({"sightings": chunk})
        for chunk in batched(sightings, SIGHTINGS_PER_REQUEST, strict=False)
    ]
    started_at = time.perf_counter()
    for body in bodies:
        server.send_request("POST", f"/v1/sites/{site}/sightings", content=body)
    fix_count, changed_at = 0, time.perf_counter()
    while time.perf_counter() < changed_at + SETTLE_TIMEOUT_S:
        time.sleep(0.1)
        total = server.send_request("GET", f"/v1/sites/{site}/history?limit=1").json()["total"]
        if total != fix_count:
            fix_count, changed_at = total, time.perf_counter()
    return changed_at - started_at


def _compute_mean_error_m(server: BenchmarkServer, site: str, split: DatasetSplit) -> tuple[float, int]:
    """Return the mean error of the last fix at the end of each test second, and the number of fixes."""
    fixes = server.send_request("GET", f"/v1/sites/{site}/history?limit=10000").json()["fixes"]
    errors_m = []
    for device in {scan.survey for scan in split.test}:
        track = [fix for fix in fixes if fix["device"] == device]
        times = [datetime.fromisoformat(fix["measured_at"]).timestamp() for fix in track]
        for scan in (scan for scan in split.test if scan.survey == device):
            fix = track[max(bisect_right(times, scan.measured_at or 0) - 1, 0)]
            errors_m.append(
                abs(complex(fix["x"], fix["y"]) - complex(scan.location.x or 0, scan.location.y or 0))
            )
    return mean(errors_m), len(fixes)


def main(data_directory: Path) -> None:
    split = load_dataset(data_directory, "tetam")
    with gzip.open(data_directory / "tetam" / "sightings.jsonl.gz") as lines:
        sightings = sorted(map(orjson.loads, lines), key=lambda sighting: sighting["at"])
    receivers = sorted({sighting["receiver"] for sighting in sightings})
    cases = {
        "all receivers": sightings,
        "a third of them offline": [item for item in sightings if item["receiver"] not in receivers[::3]],
    }
    with servers.start_radiomap_server() as server:
        rows = []
        for index, (name, case_sightings) in enumerate(cases.items()):
            _create_site(server, f"site{index}", split, {item["device"] for item in sightings})
            _replay_sightings(server, f"site{index}", case_sightings)
            error_m, fix_count = _compute_mean_error_m(server, f"site{index}", split)
            rows.append((name, f"{error_m:.2f}", f"{fix_count:,}"))
        print_table("tetam's sightings", ("", "tracked error (m)", "fixes"), rows)
        copies = [
            item | {"device": f"{item['device']}-{copy}"} for item in sightings for copy in range(COPY_COUNT)
        ]
        _create_site(server, "load", split, {item["device"] for item in copies})
        rate = len(copies) / _replay_sightings(server, "load", copies)
        print(f"{rate:,.0f} sightings a second, until located")


if __name__ == "__main__":
    typer.run(main)
