"""The readings checksums, access point counts and indexes that keep a write independent of a site's size."""

import io
import random
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import event, select

from radiomap.domain.access import Key
from radiomap.domain.scans.selection import ScanSelection
from radiomap.formats.options import ReadOptions
from radiomap.services.devices.erasure import erase_device
from radiomap.services.surveys.imports import import_survey_file
from radiomap.services.surveys.ingestion import store_scans
from radiomap.services.surveys.scans import delete_scans, relabel_scans
from radiomap.storage import scans, tables
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database
from tests.positioning.scans import make_survey_scan
from tests.storage.test_releases import load_dump

SHEET = b"building,floor,room,wap1,wap2\nannex,9,shed,-40,-50\nannex,9,porch,-60,-45\n"


def import_sheet(database, sheet=SHEET, *, survey="walk", dry_run=False):
    key, options = Key("id", "name", ("admin",)), ReadOptions(survey=survey)
    return import_survey_file(
        database, "home", io.BytesIO(sheet), options, key=key, create=True, dry_run=dry_run, file_name="a.csv"
    )


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_migration_computes_checksums_and_access_point_counts(database_url, release):
    load_dump(release, database_url)
    with closing(Database(database_url)) as database:
        migrate_database(database)
        with database.read() as connection:
            rows = {row.row: row for row in connection.execute(select(tables.scans))}
            expected_counts = Counter()
            for row, scan in scans.iter_scans_by_row(connection, list(rows)):
                assert rows[row].readings_checksum == scans.compute_readings_checksum(scan.signals)
                expected_counts.update((rows[row].site_id, name) for name in scan.signals.access_points)
            counts = {
                row[:2]: row.scan_count for row in connection.execute(select(tables.scan_access_points))
            }
    assert counts == expected_counts != {}


def test_copies_ignore_reading_order_and_follow_edits(database):
    import_sheet(database)
    reordered = b"building,floor,room,wap2,wap1\nannex,9,SHED,-50,-40\nannex,9,porch,-60,-45\n"
    result = import_sheet(database, reordered, survey="again", dry_run=True)
    assert (result.copy_count, result.preview["known_access_points"]) == (1, 2)
    relabel_scans(database, "home", ScanSelection(room=["shed"]), {"room": "barn"}, False)
    assert import_sheet(database, reordered, survey="again", dry_run=True).copy_count == 0
    import_sheet(database, b"room,wap2,wap3\nhall,-40,-50\n", survey="other")
    delete_scans(database, "home", ScanSelection(survey=["walk"]), False)
    assert import_sheet(database, dry_run=True).preview["known_access_points"] == 1


def record_sqlite_instructions(database):
    """Return a list that gains one item for each virtual machine instruction that `database` runs."""
    instructions = []

    @event.listens_for(database.engine, "checkout")
    def set_progress_handler(connection, *_):
        connection.set_progress_handler(lambda: instructions.append(1), 1)

    return instructions


def count_sqlite_instructions(directory, scan_count, write):
    """Return the virtual machine instructions of `write`, in a site that has `scan_count` other scans."""
    with closing(Database(f"sqlite:///{directory}/{scan_count}.db")) as database:
        migrate_database(database)
        other_scans = (make_survey_scan(-50, -60, x=index, y=0) for index in range(scan_count))
        store_scans(database, "home", other_scans, create=True)
        import_sheet(database)
        instructions = record_sqlite_instructions(database)
        write(database)
    return len(instructions)


@pytest.mark.parametrize(
    "write",
    [
        lambda database: import_sheet(database, survey="again"),
        lambda database: import_sheet(database, survey="again", dry_run=True),
        lambda database: relabel_scans(
            database, "home", ScanSelection(room=["shed"]), {"survey": "b"}, False
        ),
        lambda database: relabel_scans(database, "home", ScanSelection(room=["shed"]), {"room": "b"}, False),
        lambda database: delete_scans(database, "home", ScanSelection(survey=["walk"]), False),
    ],
)
def test_write_cost_is_independent_of_site_size(tmp_path, write):
    small_count, large_count = (count_sqlite_instructions(tmp_path, count, write) for count in (200, 2000))
    assert large_count < 1.2 * small_count


def test_relabeling_cost_is_independent_of_room_count(tmp_path):
    def count_instructions(room_count):
        """Count the instructions that assign a floor to 2,000 scans that have only a room."""
        with closing(Database(f"sqlite:///{tmp_path}/{room_count}.db")) as database:
            migrate_database(database)
            room_scans = (make_survey_scan(-50, -60, room=str(index % room_count)) for index in range(2000))
            store_scans(database, "home", room_scans, create=True)
            instructions = record_sqlite_instructions(database)
            relabel_scans(database, "home", ScanSelection(since=0), {"floor": "1"}, False)
        return len(instructions)

    assert count_instructions(100) < 1.2 * count_instructions(5)


def test_erased_device_names_do_not_remain_in_sqlite_index_pages(tmp_path):
    # With this seed, rebalancing the device index leaves a copy of an entry in a page's unallocated space.
    generator, path = random.Random(2), tmp_path / "radiomap.db"
    devices = [f"{letter}-phone-of-somebody" for letter in "abcdefgh"]
    device_scans = [
        make_survey_scan(-50, -60, room="hall")._replace(device=generator.choice(devices))
        for _ in range(1200)
    ]
    erased_devices = generator.sample(devices, 3)
    with closing(Database(f"sqlite:///{path}")) as database:
        migrate_database(database)
        store_scans(database, "home", device_scans, create=True)
        for device in erased_devices:
            erase_device(database, "home", device)
    content = path.read_bytes()
    assert {device for device in devices if device.encode() not in content} == set(erased_devices)
