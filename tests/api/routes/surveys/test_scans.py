import gzip
import json

import pytest

from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    assert_problem,
    assert_status,
    make_scan_json,
)


def test_scans_round_trip(empty_site):
    readings = [
        {"bssid": "wap1", "rssi": -61.25, "age_ms": 420, "frequency": 5180},
        {"bssid": "b", "rssi": -70},
    ]
    detailed = make_scan_json(readings, "Küche 厨房", id="one", measured_at="2026-05-06T07:08:09.123456Z")
    assert assert_status(empty_site.post("/scans", detailed), 201)["revision"] == 1
    assert empty_site.store_scans(*HOME_SURVEY)["revision"] == 2
    assert empty_site.list_scans() == [detailed, *HOME_SURVEY]
    assert empty_site.get_details()["scan_count"] == 4


def test_names_labels_and_times_are_normalized(empty_site):
    location, signals = {"room": " hall ", "floor": 2}, {"A4-2B-8C-10-22-F1": -50, "WAP017": -60}
    empty_site.store_scans(
        {"id": 7, "location": location, "signals": signals, "measured_at": "2026-01-01T12:00+02:00"}
    )
    assert empty_site.list_scans(floor=2) == [
        {
            "id": "7",
            "location": {"room": "hall", "floor": "2"},
            "signals": {"a4:2b:8c:10:22:f1": -50, "wap017": -60},
            "measured_at": "2026-01-01T10:00:00Z",
        }
    ]


def test_unusable_readings_are_dropped_and_reported(empty_site):
    result = empty_site.store_scans(
        make_scan_json(), make_scan_json(KITCHEN_SIGNALS | {"02:00:00:00:00:00": -40, "broken": -200})
    )
    assert result["dropped"] == [
        {"scan": 1, "bssid": "02:00:00:00:00:00", "reason": "placeholder"},
        {"scan": 1, "bssid": "broken", "reason": "impossible_rssi"},
    ]
    assert [stored["signals"] for stored in empty_site.list_scans()] == [KITCHEN_SIGNALS, KITCHEN_SIGNALS]


def test_duplicates_are_detected_by_id_not_by_content(site):
    reordered = HOME_SURVEY[0] | {"signals": dict(reversed(KITCHEN_SIGNALS.items()))}
    assert site.store_scans(reordered).items() >= {"stored": 0, "duplicates": 1, "revision": 1}.items()
    result = site.store_scans(
        make_scan_json(), make_scan_json(), make_scan_json(id="new"), make_scan_json(id="new")
    )
    assert result.items() >= {"stored": 3, "duplicates": 1, "revision": 2}.items()


@pytest.mark.parametrize(
    ("last_scan", "status", "expected_detail"),
    [
        (make_scan_json(id="study"), 409, "'study'"),
        (make_scan_json(STUDY_SIGNALS, id="0"), 409, "'0'"),
        ({"signals": KITCHEN_SIGNALS}, 422, "scans[600].location"),
    ],
)
def test_batch_is_atomic(site, last_scan, status, expected_detail):
    batch = [*(make_scan_json(id=number) for number in range(600)), last_scan]
    assert_problem(site.post("/scans", {"scans": batch}), status, expected_detail)
    assert (site.list_scans(), site.get_details()["revision"]) == (HOME_SURVEY, 1)


def test_body_may_be_gzipped_or_have_form_content_type(empty_site):
    body = json.dumps(make_scan_json()).encode()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert_status(
        empty_site.post("/scans", content=gzip.compress(body), headers={"Content-Encoding": "gzip"}), 201
    )
    assert_status(empty_site.post("/scans", content=body, headers=form), 201)
    assert assert_status(empty_site.put(content=b'{"name": "Home"}', headers=form))["scan_count"] == 2


def test_list_scans_applies_filters(site):
    for filters, expected in [
        ({"id": ["attic", "kitchen"]}, ["kitchen", "attic"]),
        ({"survey": "first"}, ["kitchen", "study"]),
        ({"device": "laptop"}, ["study", "attic"]),
        ({"building": "annex"}, ["attic"]),
        ({"floor": 1, "device": "laptop"}, ["study"]),
        ({"room": "cellar"}, []),
        ({"x": 10, "y": 2}, ["study"]),
        ({"without": "room"}, []),
        ({"since": "2026-01-02T10:00:00Z"}, ["study", "attic"]),
        ({"until": "2026-01-02T11:00:00+01:00"}, ["kitchen", "study"]),
        ({"since": "2026-01-02", "until": "2026-01-03"}, ["study"]),
    ]:
        assert site.list_scan_ids(**filters) == expected, filters


def test_pagination_is_stable_across_deletion(site):
    first = assert_status(site.get("/scans", limit=2))
    assert (first["scans"], first["total"]) == (HOME_SURVEY[:2], 3)
    assert_status(site.delete("/scans", id="kitchen"))
    second = assert_status(site.get("/scans", limit=1, cursor=first["next_cursor"]))
    assert (second["scans"], second["total"], second["next_cursor"]) == (HOME_SURVEY[2:], 2, None)


def test_sentinel_readings_are_dropped_and_reported(empty_site):
    scan_with_sentinels = make_scan_json({"a": -50, "b": -100, "c": -100, "d": 0})
    assert {dropped["reason"] for dropped in empty_site.store_scans(scan_with_sentinels)["dropped"]} == {
        "not_heard"
    }
    assert_status(empty_site.post("/scans", scan_with_sentinels, not_heard="none"), 201)
    assert [stored["signals"] for stored in empty_site.list_scans()] == [
        {"a": -50},
        scan_with_sentinels["signals"],
    ]


def make_scan_at(**location):
    return {"location": location, "signals": KITCHEN_SIGNALS}


def test_implausible_coordinates_are_rejected_in_single_scan_requests(empty_site):
    assert_problem(empty_site.post("/scans", make_scan_at(latitude=0, longitude=0)), 422, "latitude 0")
    empty_site.store_scans(make_scan_at(latitude=45.07001, longitude=7.68002))
    swapped = make_scan_at(latitude=7.68002, longitude=45.07001)
    assert_problem(empty_site.post("/scans", swapped), 422, "km from the site's other scans")
    assert_problem(empty_site.post("/imports", swapped), 422, "line 1")
    assert_problem(empty_site.post("/scans", make_scan_at(x=7.68003, y=45.07002)), 422, "degrees")
    empty_site.store_scans(make_scan_at(x=7.68003, y=12.07002))
    assert_status(empty_site.post("/scans", swapped, keep_far=True), 201)


def test_degrees_posted_as_meters_are_detected_at_second_location(empty_site):
    empty_site.store_scans(make_scan_at(x=52.40011, y=9.70021))
    assert_problem(empty_site.post("/scans", make_scan_at(x=52.40019, y=9.70026)), 422, "unit=lat-lon")
