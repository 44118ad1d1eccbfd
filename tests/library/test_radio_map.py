import doctest
import importlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import radiomap
from radiomap import RadioMap, RadiomapError, read_survey
from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    simulate_survey_and_queries,
    strip_volatile_fields,
)


@pytest.mark.parametrize("module", ["radiomap", "radiomap.library.radio_map", "radiomap.library.estimators"])
def test_docstring_examples_pass(module):
    result = doctest.testmod(importlib.import_module(module))
    assert result.attempted
    assert not result.failed


def test_unpickled_map_matches_service_results(sqlite_server):
    survey, queries = simulate_survey_and_queries()
    radio_map = pickle.loads(pickle.dumps(RadioMap(survey, origin=tuple(ORIGIN.values()))))
    fixes = radio_map.locate_many(query["signals"] for query in queries)
    assert [strip_volatile_fields(fix.to_json()) for fix in fixes] == SiteClient.create(
        sqlite_server, survey, origin=ORIGIN
    ).locate_batch(queries)


def test_locate_accepts_mapping_or_list_and_no_fix_is_falsy():
    radio_map = RadioMap(HOME_SURVEY)
    readings = [{"bssid": name.upper(), "rssi": rssi} for name, rssi in KITCHEN_SIGNALS.items()]
    assert radio_map.locate(KITCHEN_SIGNALS) == radio_map.locate(readings)
    assert radio_map.locate(KITCHEN_SIGNALS).room == "kitchen"
    mostly_unknown = {"unknown": -40, next(iter(KITCHEN_SIGNALS)): -85}
    assert not radio_map.locate(mostly_unknown)
    assert radio_map.locate(mostly_unknown, best_effort=True)
    assert RadioMap([]).locate(KITCHEN_SIGNALS).reason == "empty_survey"


def test_sentinels_are_dropped_and_labels_are_case_insensitive():
    scans = [
        {"location": {"room": room}, "signals": {"ap1": -40 - step, "ap2": -60, "ap3": -70, "ap4": -100}}
        for step, room in enumerate(["Hall", "hall", "HALL"])
    ]
    assert RadioMap(scans).locate({"ap1": -42, "ap2": -60, "ap3": -70}).room == "Hall"
    assert not RadioMap(scans).locate({"ap4": -100}, best_effort=True)


def test_invalid_input_error_names_json_path_or_cause():
    with pytest.raises(RadiomapError, match=r"scans\[1\]\.location"):
        RadioMap([HOME_SURVEY[0], {"signals": KITCHEN_SIGNALS}])
    with pytest.raises(RadiomapError, match="percentages"):
        RadioMap(HOME_SURVEY).locate({"ap1": 70})


def test_read_survey_returns_scans_as_json_objects(tmp_path):
    (tmp_path / "survey.csv").write_text("room;ap1;ap2\nhall;-40;\n")
    assert read_survey(tmp_path / "survey.csv") == [{"location": {"room": "hall"}, "signals": {"ap1": -40}}]


def test_import_is_lazy_and_use_changes_no_global_state():
    script = f"""
import sys, radiomap
assert "numpy" not in sys.modules
import gc, sklearn, sklearn.neighbors, threadpoolctl
def get_global_state():
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return sklearn.get_config(), threads, gc.get_threshold(), sys.getswitchinterval()
before = get_global_state()
assert radiomap.RadioMap({json.dumps(HOME_SURVEY)}).locate({KITCHEN_SIGNALS})
assert get_global_state() == before
assert not {{"fastapi", "sqlalchemy"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(hasattr(radiomap, name) for name in radiomap.__all__)


def test_concurrent_builds_restore_thread_limits():
    # In a subprocess: threadpoolctl ignores other threads once a test has set a limit.
    script = """
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from threadpoolctl import threadpool_info
from radiomap.library import radio_map
from tests.support.sites import simulate_survey_and_queries

def calibrate_with_overlap(survey):
    # If builds can run concurrently, the one that starts second finishes last.
    if first_started.is_set():
        second_started.set()
        first.result(30)
    else:
        first_started.set()
        second_started.wait(1)
    return radio_map.Calibration()

survey, _ = simulate_survey_and_queries()
radio_map.RadioMap(survey)
before, first_started, second_started = threadpool_info(), Event(), Event()
radio_map.calibrate_survey = calibrate_with_overlap
with ThreadPoolExecutor(1) as executor:
    first = executor.submit(radio_map.RadioMap, survey)
    assert first_started.wait(30)
    radio_map.RadioMap(survey)
assert threadpool_info() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
