import pytest

from tests.support.sites import HOME_SURVEY, ORIGIN, assert_problem, assert_status, make_scan_json


def test_surveys_list_devices_labels_times_and_counts(site):
    second, first = assert_status(site.get("/surveys"))["surveys"]
    assert second["survey"] == "second"
    assert first == {
        "survey": "first",
        "placement": "waypoints",
        "devices": ["laptop", "phone"],
        "buildings": ["house"],
        "floors": ["1"],
        "rooms": ["kitchen", "study"],
        "scan_count": 2,
        "first_scan_at": "2026-01-01T10:00:00Z",
        "last_scan_at": "2026-01-02T10:00:00Z",
    }


def test_points_include_scan_counts(site):
    site.store_scans(HOME_SURVEY[2] | {"id": "again"})
    point = {
        "location": HOME_SURVEY[2]["location"],
        "x": 20,
        "y": 2,
        "latitude": None,
        "longitude": None,
        "scan_count": 2,
    }
    assert assert_status(site.get("/points", floor=2)) == {"points": [point]}


def test_points_support_geojson(site):
    site.store_scans(make_scan_json(room="shed"))
    assert_status(site.put(json={"origin": ORIGIN}))
    features = assert_status(site.get("/points", format="geojson"))["features"]
    by_room = {feature["properties"]["room"]: feature for feature in features}
    assert by_room["shed"]["geometry"] is None
    assert by_room["study"]["geometry"]["coordinates"] == pytest.approx((13.400147, 52.500018), abs=1e-6)
    assert by_room["study"]["properties"].items() >= {"floor": "1", "x": 10, "scan_count": 1}.items()


def test_device_bound_key_sees_no_other_device_in_surveys_points_or_export(site):
    bound_client = site.with_new_key("read", device="phone")
    assert [walk["devices"] for walk in assert_status(bound_client.get("/surveys"))["surveys"]] == [["phone"]]
    assert [point["location"]["room"] for point in assert_status(bound_client.get("/points"))["points"]] == [
        "kitchen"
    ]
    assert_problem(bound_client.get("/points", device="laptop"), 403, "device")
    for file_format in ("jsonl", "csv"):
        exported = bound_client.get("/export", format=file_format).text
        assert "phone" in exported
        assert "laptop" not in exported
