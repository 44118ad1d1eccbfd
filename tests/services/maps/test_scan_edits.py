"""A map that follows relabelings and deletions equals one that is loaded from scratch."""

import io
import random
from collections import Counter

import numpy as np
import pytest
from sqlalchemy import select

from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.location import Location, Origin
from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.survey.table import PER_SCAN_FIELDS
from radiomap.services.devices.erasure import erase_device
from radiomap.services.maps.live_map import MapBuilder
from radiomap.services.sites.archive import ArchiveImportOptions, import_archive, write_site_archive
from radiomap.services.sites.sites import get_site, put_site
from radiomap.services.surveys.ingestion import store_scans
from radiomap.services.surveys.rules import set_rule
from radiomap.services.surveys.scans import delete_scans, relabel_scans
from radiomap.simulation.building import SimulatedBuilding
from radiomap.storage import scan_edits, scans, tables
from tests.positioning.scans import simulate_test_scans

BUILDING = SimulatedBuilding(3, floor_count=2, rooms_per_row=3, access_points_per_floor=6)
SCANS = [
    scan._replace(id=str(index)) for index, scan in enumerate(BUILDING.simulate_survey(spacing_m=3, rounds=2))
]
QUERIES = [scan.signals for scan in simulate_test_scans(BUILDING, 20)]


@pytest.fixture
def builder(database):
    """A builder that has loaded `SCANS`."""
    put_site(database, "home", {"origin": Origin(50, 8)})
    store_scans(database, "home", SCANS)
    builder = MapBuilder(database, get_site(database, "home"))
    builder.build(None)
    return builder


@pytest.fixture
def unpacked_scan_ids(monkeypatch):
    """The ids of the scans that were read from the database."""
    scan_ids, unpack_content = [], scans._unpack_content
    monkeypatch.setattr(scans, "_unpack_content", lambda row: scan_ids.append(row[0]) or unpack_content(row))
    return scan_ids


def assert_equals_full_build(database, estimator):
    expected = MapBuilder(database, get_site(database, "home")).build(None)
    for name in (
        "access_points",
        "access_point_index_by_name",
        "labels",
        "tags",
        "has_geographic_coordinates",
    ):
        assert getattr(estimator.survey, name) == getattr(expected.survey, name), name
    for name in {"access_point_bands", *PER_SCAN_FIELDS} - {"log_indices"}:
        np.testing.assert_array_equal(getattr(estimator.survey, name), getattr(expected.survey, name), name)
    np.testing.assert_equal(estimator.survey.gather_readings(), expected.survey.gather_readings())
    options = LocateOptions(best_effort=True, explain=True)
    assert estimator.locate(QUERIES, options).answers == expected.locate(QUERIES, options).answers


def assert_access_point_counts_match_scans(database):
    with database.read() as connection:
        stored_scans = scans.iter_scans(connection, get_site(database, "home").id, ScanSelection())
        expected_counts = Counter(name for _, scan in stored_scans for name in scan.signals.access_points)
        rows = connection.execute(select(tables.scan_access_points))
        assert {row.access_point: row.scan_count for row in rows} == expected_counts


def make_random_scan(generator, scan_id):
    """Return a duplicate of a survey scan, or a variant with a rare access point, frequencies or degrees."""
    scan = generator.choice(SCANS[:6])
    signals, location = scan.signals, scan.location
    if generator.random() < 0.6:
        names = [f"rare-{generator.randrange(5)}", *signals.access_points[1:]]
        frequencies = [generator.choice([None, 2412, 5180, 5955]) for _ in names]
        signals = signals._replace(access_points=names, frequencies=frequencies)
    if generator.random() < 0.15:
        location = Location(latitude=50.0001, longitude=8.0001, floor="roof")
    return scan._replace(id=scan_id, signals=signals, location=location, survey=generator.choice("abcd"))


def apply_random_write(database, generator, step):
    selection = generator.choice(
        [
            ScanSelection(survey=[generator.choice("abcd")]),
            ScanSelection(id=[scan.id for scan in generator.sample(SCANS[:12], 2)]),
            ScanSelection(room=[generator.choice(["annex", "roof"])]),
        ]
    )
    match generator.choice(["store", "delete", "relabel"]):
        case "store":
            store_scans(database, "home", [make_random_scan(generator, f"{step}-{i}") for i in range(4)])
        case "delete":
            delete_scans(database, "home", selection, False)
        case "relabel":
            values = [
                {"room": "Annex"},
                {"floor": "0"},
                {"x": 1, "y": 2},
                {"survey": "a", "device": "tablet"},
            ]
            relabel_scans(database, "home", selection, generator.choice(values), False)


@pytest.mark.parametrize("seed", range(3))
def test_map_after_random_writes_equals_full_build(database, builder, seed):
    generator, estimator = random.Random(seed), None
    if seed:
        set_rule(database, "home", "rare-0", "rare-1" if seed == 1 else None)
    for step in range(50):
        apply_random_write(database, generator, step)
        if generator.random() < 0.5:
            estimator = builder.build(estimator)
            assert_equals_full_build(database, estimator)
    assert_access_point_counts_match_scans(database)


def test_map_and_counts_follow_erasure_and_replacement(database, builder, unpacked_scan_ids):
    archive = io.BytesIO()
    with database.read() as connection:
        write_site_archive(connection, get_site(database, "home"), archive)
    archive.seek(0)
    store_scans(database, "home", [SCANS[0]._replace(id="new", device="tablet")])
    estimator = builder.build(None)
    erase_device(database, "home", "tablet")
    unpacked_scan_ids.clear()
    estimator = builder.build(estimator)
    assert unpacked_scan_ids == ["new"]
    assert_equals_full_build(database, estimator)
    import_archive(database, "home", archive, ArchiveImportOptions(replace=True))
    assert_equals_full_build(database, builder.build(estimator))
    assert_access_point_counts_match_scans(database)


def test_rebuild_reads_only_relabeled_scans(database, builder, unpacked_scan_ids):
    relabel_scans(database, "home", ScanSelection(id=["1", "2"]), {"room": "annex"}, False)
    delete_scans(database, "home", ScanSelection(id=["2", "3"]), False)
    builder.build(None)
    assert unpacked_scan_ids == ["1"]


def test_change_of_origin_between_edits_reloads_all_scans(database, builder, unpacked_scan_ids):
    delete_scans(database, "home", ScanSelection(id=["1"]), False)
    put_site(database, "home", {"origin": Origin(51, 8)})
    delete_scans(database, "home", ScanSelection(id=["2"]), False)
    builder.build(None)
    assert len(unpacked_scan_ids) == len(SCANS) - 2


def test_expired_edit_reloads_all_scans(database, builder, unpacked_scan_ids, monkeypatch):
    monkeypatch.setattr(scan_edits, "RETAINED_REVISION_COUNT", 1)
    for scan_id in "123":
        delete_scans(database, "home", ScanSelection(id=[scan_id]), False)
    builder.build(None)
    assert len(unpacked_scan_ids) == len(SCANS) - 3


def test_repeated_relabeling_does_not_accumulate_readings(database, builder):
    initial_size = builder.build(None).survey.nbytes
    for index in range(8):
        relabel_scans(
            database, "home", ScanSelection(floor=[SCANS[0].location.floor]), {"x": index, "y": 0}, False
        )
        assert builder.build(None).survey.nbytes <= 2 * initial_size


def test_build_is_retried_after_failure_during_edit(database, builder, monkeypatch):
    relabel_scans(database, "home", ScanSelection(id=["1", "2"]), {"room": "annex"}, False)
    iter_scans_by_row = scans.iter_scans_by_row

    def fail_after_first_scan(connection, rows):
        yield from iter_scans_by_row(connection, rows[:1])
        raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(scans, "iter_scans_by_row", fail_after_first_scan)
        builder.build(None)
    assert_equals_full_build(database, builder.build(None))
