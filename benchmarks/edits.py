"""The cost of imports and scan edits in a small and in a large site: `python -m benchmarks.edits DATA`.

The sites are copies of uji1, and each operation touches the same number of scans in both.
"""

import gc
import io
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.datasets import load_dataset
from benchmarks.scale import replicate_survey
from benchmarks.servers import encode_json_lines
from radiomap.cli.output import print_table
from radiomap.domain.access import Key
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.formats.options import ReadOptions
from radiomap.services.maps.live_map import MapBuilder
from radiomap.services.sites.sites import delete_site, get_site, put_site
from radiomap.services.surveys.imports import import_survey_file
from radiomap.services.surveys.ingestion import store_scans
from radiomap.services.surveys.scans import delete_scans, relabel_scans
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database

SLUG = "edits-benchmark"
EDITED_SCAN_COUNT = 20
KEY = Key("benchmark", "benchmark", ("admin",))


def _measure_duration_s(operation: Callable[[], object], clock: Callable[[], float]) -> float:
    # A full collection of the loaded scans takes longer than an edit.
    gc.collect()
    start_time = clock()
    operation()
    return clock() - start_time


def _iter_operations(
    database: Database, survey: list[SurveyScan]
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the name and the function of each operation. The caller runs each before it takes the next."""
    copies = [scan._replace(survey="again") for scan in replicate_survey(survey, 1)]
    weaker_scans = [
        scan._replace(signals=scan.signals._replace(rssi=[rssi - 1 for rssi in scan.signals.rssi]))
        for scan in copies
    ]
    for name, file_scans, dry_run in (
        (f"dry run of {len(survey):,} new scans", weaker_scans, True),
        ("  of copies of stored scans", copies, True),
        (f"import of {len(survey):,} new scans", weaker_scans, False),
    ):
        arguments = database, SLUG, io.BytesIO(encode_json_lines(file_scans)), ReadOptions(keep_far=True)
        yield name, partial(import_survey_file, *arguments, key=KEY, create=False, dry_run=dry_run)
    builder = MapBuilder(database, get_site(database, SLUG))
    estimator = builder.build(None)

    def rebuild_map() -> None:
        nonlocal estimator
        estimator = builder.build(estimator)

    new_scans = [
        scan._replace(survey="edited", location=scan.location._replace(room="old name"))
        for scan in replicate_survey(survey[:EDITED_SCAN_COUNT], 1)
    ]
    yield f"storing {EDITED_SCAN_COUNT} scans", partial(store_scans, database, SLUG, new_scans)
    yield "  its map rebuild", rebuild_map
    room = ScanSelection(room=["old name"])
    yield "relabeling their room", partial(relabel_scans, database, SLUG, room, {"room": "new name"}, False)
    yield "  its map rebuild", rebuild_map
    yield (
        "deleting their survey",
        partial(delete_scans, database, SLUG, ScanSelection(survey=["edited"]), False),
    )
    yield "  its map rebuild", rebuild_map


def _measure_site(
    database_url: str | None, survey: list[SurveyScan], copy_count: int, clock: Callable[[], float]
) -> list[tuple[str, float]]:
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Database(database_url or f"sqlite:///{directory}/radiomap.db")) as database,
    ):
        migrate_database(database)
        put_site(database, SLUG, {})
        store_scans(database, SLUG, replicate_survey(survey, copy_count))
        durations = [
            (name, _measure_duration_s(operation, clock))
            for name, operation in _iter_operations(database, survey)
        ]
        if database_url:
            delete_site(database, SLUG)
        return durations


def main(
    data_directory: Path,
    count: Annotated[int, typer.Option(help="Copies of uji1 in the large site.")] = 20,
    database_url: Annotated[str | None, typer.Option(help="Default: a temporary SQLite file.")] = None,
    cpu_time: Annotated[bool, typer.Option(help="Measure this process's CPU time.")] = False,
) -> None:
    survey = load_dataset(data_directory, "uji1").survey
    measure_site = partial(
        _measure_site, database_url, clock=time.process_time if cpu_time else time.perf_counter
    )
    with threadpool_limits(1):
        # Loads the compiled kernels.
        measure_site(survey[::20], 1)
        empty_site, large_site = measure_site(survey, 0), measure_site(survey, count)
    rows = [
        (name, f"{small_s * 1000:,.0f}", f"{large_s * 1000:,.0f}", f"{large_s / small_s:.2f}")
        for (name, small_s), (_, large_s) in zip(empty_site, large_site, strict=True)
    ]
    columns = ("", "empty at first (ms)", f"{count * len(survey):,} scans at first (ms)", "ratio")
    print_table("Imports and edits", columns, rows)


if __name__ == "__main__":
    typer.run(main)
