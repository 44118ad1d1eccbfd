"""Walks without waypoints, access point locations and ranges, over HTTP."""

import pytest

from radiomap.domain.scans.signals import signals_to_json
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from tests.support.device_scans import make_device_scans
from tests.support.events import list_event_summaries
from tests.support.server import wait_until
from tests.support.sites import SiteClient, assert_problem, assert_status, strip_volatile_fields
from tests.support.walks import make_walk_json, simulate_end_surveys
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature

CORRIDOR = [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)]
LOCATIONS = [{"bssid": f"ap{x}", "x": x, "y": 0, "floor": "1"} for x in (0, 10, 20, 30)]


def list_placements(site, **query):
    surveys = assert_status(site.get("/surveys", **query))["surveys"]
    return {survey["survey"]: (survey["placement"], survey.get("reason")) for survey in surveys}


def test_walk_without_waypoints_extends_the_map_until_it_is_deleted(server):
    building = SimulatedBuilding(3, floor_count=1)
    site = SiteClient.create(server, simulate_end_surveys(building))
    query = {"signals": signals_to_json(building.simulate_scan(SimulatedPosition(28, 10, 0)))}

    def locate():
        return strip_volatile_fields(
            assert_status(site.post("/location", query, settled=True, best_effort=True))
        )

    original, walk = locate(), make_walk_json(building, "corridor", CORRIDOR)
    assert assert_status(site.post("/walks", walk), 201)["stored"] == len(walk["scans"])
    assert assert_status(site.post("/walks", walk, settled=True), 201)["stored"] == 0
    assert_status(site.post("/walks", make_walk_json(SimulatedBuilding(4), "mall", CORRIDOR)), 201)
    expected = {
        "floor 1, walk 1": ("waypoints", None),
        "corridor": ("estimated", None),
        "mall": ("rejected", "no_common_access_points"),
    }
    wait_until(lambda: list_placements(site) == expected)
    assert locate()["x"] == pytest.approx(28, abs=4) != original["x"]
    assert [floor["floor"] for floor in assert_status(site.get("/floors"))["floors"]] == ["1"]
    for path in "/report", "/health", "/points", "/access-points", "/holdouts":
        assert_status(site.get(path))
    assert_status(site.delete("/scans", survey=["corridor", "mall"]))
    assert locate() == original


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx", "site"])
def test_walks_ranges_and_locations_survive_export(server, file_format):
    readings = [{"bssid": "a", "rssi": -50, "distance_m": -0.25}, {"bssid": "b", "rssi": -60}]
    site = SiteClient.create(server, [{"id": "r", "location": {"x": 1, "y": 2}, "signals": readings}])
    assert_status(site.post("/walks", make_walk_json(SimulatedBuilding(3), "w", CORRIDOR[:4])), 201)
    assert_status(site.put("/access-point-locations", {"access_points": LOCATIONS}))
    copy = SiteClient.create(server, ())
    assert_status(copy.post("/imports", content=site.get("/export", format=file_format).content), 201)
    scans = copy.list_scans()
    assert scans == site.list_scans() and scans[0]["signals"] == readings and scans[2]["steps"]
    assert assert_status(copy.get("/access-point-locations"))["access_points"] == (
        LOCATIONS if file_format == "site" else []
    )


def test_walk_file_without_waypoints_is_imported(empty_site):
    walk = make_walk_json(SimulatedBuilding(3), "w", CORRIDOR)
    assert assert_status(empty_site.post("/imports", walk, floor="2"), 201)["stored"] == len(walk["scans"])
    assert empty_site.list_scans()[0]["location"] == {"floor": "2"}
    assert list_placements(empty_site, settled=True) == {"w": ("pending", "no_overlap")}
    assert_problem(empty_site.request_location(settled=True), 404, "no survey scans")


def test_access_point_locations_give_tracked_fixes_zones_and_events(empty_site):
    site, sheet = empty_site, "BSSID;X;Y;Floor\n" + "".join(f"AP{x};{x};0;1\n" for x in (0, 10, 20, 30))
    assert assert_status(site.put("/access-point-locations", content=sheet))["stored"] == 4
    assert assert_status(site.get("/access-point-locations"))["access_points"] == LOCATIONS
    assert_status(site.put("", {"history_days": 1}))
    assert_status(
        site.put(
            "/zones",
            make_feature_collection(make_zone_feature("west", make_rectangle_ring(-15, -15, 15, 15))),
            coordinates="metres",
        )
    )
    signals = {"ap0": -45, "ap10": -60, "ap20": -72}
    fix = site.get_calibrated_fix(signals)
    assert (fix["source"], fix["floor"], fix["zones"][0]["name"]) == ("access_point_locations", "1", "west")
    moved = assert_status(site.post("/location", {"track": fix["track"], "steps": []}))
    assert (moved["source"], moved["zones"][0]["name"]) == ("access_point_locations", "west")
    site.locate_batch(make_device_scans(signals, signals))
    assert "enter west" in list_event_summaries(site)
    assert assert_status(site.get("/devices/pump/location"))["source"] == "access_point_locations"
    assert_problem(
        site.put("/access-point-locations", {"access_points": [{"bssid": "a"}]}), 422, "access_points[0]"
    )
    assert_status(site.put("/access-point-locations", {"access_points": []}))
    assert site.request_location(signals, settled=True).json()["reason"] == "empty_survey"


def test_access_point_locations_in_degrees_set_and_require_the_origin(empty_site):
    locations = [{"bssid": "a4:2b:8c:10:22:f1", "latitude": 52.5, "longitude": 13.4}]
    assert_status(empty_site.put("/access-point-locations", {"access_points": locations}))
    assert empty_site.get_calibrated_fix({"a4:2b:8c:10:22:f1": -50})["latitude"] == pytest.approx(52.5)
    assert_problem(empty_site.put("", {"origin": None}), 409, "access point locations")


def test_posted_range_selects_among_points_of_equal_rssi(server):
    def make_readings(x):
        return [
            {"bssid": name, "rssi": -50 - 5 * index, "distance_m": x + index}
            for index, name in enumerate("abc")
        ]

    site = SiteClient.create(
        server, [{"location": {"x": x, "y": 0}, "signals": make_readings(x)} for x in range(12)]
    )
    assert assert_status(site.post("/location", {"signals": make_readings(3)}, settled=True))[
        "x"
    ] == pytest.approx(3, abs=0.3)
    assert_problem(site.post("/location", {"signals": make_readings(100_000)}), 422, "distance_m")


def test_walk_sent_in_parts_equals_the_whole_walk(empty_site):
    walk = make_walk_json(SimulatedBuilding(3), "w", CORRIDOR[:6])
    for scan in walk["scans"]:
        assert_status(empty_site.post("/walks", walk | {"scans": [scan]}), 201)
    assert assert_status(empty_site.post("/walks", walk), 201)["stored"] == 0
    assert list_placements(empty_site, settled=True) == {"w": ("pending", "no_overlap")}
    for room in "hall", None:
        assert assert_status(empty_site.patch("/scans", {"room": room}, survey="w"))["matched"] == 5
