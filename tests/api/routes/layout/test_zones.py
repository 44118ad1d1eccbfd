import numpy as np
import pytest

from radiomap.domain.sites.zone import MAX_ZONE_FEATURES
from tests.support.sites import ORIGIN, assert_problem, assert_status, make_scan_json
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature

KITCHEN_RING = make_rectangle_ring(-2, 0, 2, 4)
GEOGRAPHIC_RING = make_rectangle_ring(13.3999, 52.4999, 13.4001, 52.5001)


def put_zones(site, *features, **options):
    return site.put("/zones", make_feature_collection(*features), **{"coordinates": "metres"} | options)


def get_zone_vertices(site, **query):
    return np.array(assert_status(site.get("/zones", **query))["features"][0]["geometry"]["coordinates"][0])


def test_zones_round_trip(site):
    assert assert_status(site.get("/zones"))["features"] == []
    overlapping = {
        "type": "MultiPolygon",
        "coordinates": [[make_rectangle_ring(8, 0, 11, 4)], [make_rectangle_ring(9, 1, 12, 5)]],
    }
    features = [
        make_zone_feature("Cooking", KITCHEN_RING, floor="1", building="house", fill="#f00") | {"id": 7},
        make_zone_feature("Desks") | {"geometry": overlapping},
        make_zone_feature(
            "Cooking",
            make_rectangle_ring(-9, -9, 9, 9),
            make_rectangle_ring(-1, -1, 1, 1),
            floor="1",
            building="house",
        ),
    ]
    old_revision = site.get_details()["revision"]
    stored = assert_status(put_zones(site, *features))
    assert stored == make_feature_collection(*features) | {"unsurveyed": [], "revision": old_revision + 1}
    assert assert_status(site.with_new_key("map").get("/zones", coordinates="metres")) == stored
    assert assert_status(site.put("/zones", stored, coordinates="metres")) == stored
    assert assert_status(put_zones(site))["features"] == []


def test_zones_without_reference_points_are_listed_as_unsurveyed(site):
    features = [
        make_zone_feature("any floor", KITCHEN_RING),
        make_zone_feature("other case", KITCHEN_RING, building="HOUSE", floor=1),
        make_zone_feature("upstairs", KITCHEN_RING, floor="2"),
        make_zone_feature("hole", make_rectangle_ring(-3, -1, 3, 5), KITCHEN_RING),
        make_zone_feature("two parts", make_rectangle_ring(50, 50, 51, 51)),
        make_zone_feature("Two Parts", KITCHEN_RING),
    ]
    assert assert_status(put_zones(site, *features))["unsurveyed"] == [
        {"name": "upstairs", "building": None, "floor": "2"},
        {"name": "hole", "building": None, "floor": None},
    ]
    site.store_scans(make_scan_json() | {"location": {"x": 0, "y": 1, "floor": "2"}})
    assert [
        zone["name"] for zone in assert_status(site.get("/zones", coordinates="metres"))["unsurveyed"]
    ] == ["hole"]


def test_origin_change_preserves_original_zone_coordinates(site):
    new_origin = {"latitude": 52.499, "longitude": 13.4, "rotation_deg": 90}
    assert_status(site.put(json={"origin": ORIGIN}))
    assert (
        assert_status(site.put("/zones", make_feature_collection(make_zone_feature("a", GEOGRAPHIC_RING))))[
            "unsurveyed"
        ]
        == []
    )
    assert_status(site.put(json={"origin": new_origin}))
    assert get_zone_vertices(site).tolist() == GEOGRAPHIC_RING
    assert get_zone_vertices(site, coordinates="metres")[:4].mean(axis=0) == pytest.approx(
        (-111.3, 0), abs=0.1
    )
    assert len(assert_status(site.get("/zones"))["unsurveyed"]) == 1
    assert_problem(site.put(json={"origin": None}), 409, "zones")

    assert_status(put_zones(site, make_zone_feature("a", make_rectangle_ring(0, 0, 10, 10))))
    assert get_zone_vertices(site)[0] == pytest.approx((13.4, 52.499))
    assert assert_status(site.put(json={"origin": None}))["origin"] is None
    assert_problem(site.get("/zones"), 422, "coordinates=metres")


def test_invalid_zone_is_named_in_error_and_changes_nothing(site):
    original_zones = assert_status(put_zones(site, make_zone_feature("good", KITCHEN_RING)))
    for invalid_feature, cause in (
        (make_zone_feature("Ward 7", [[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]), "Self-intersection"),
        (make_zone_feature("Ward 7", KITCHEN_RING, make_rectangle_ring(7, 7, 8, 8)), "Hole lies outside"),
        (make_zone_feature("Ward 7", KITCHEN_RING[:-1]), "must end"),
        (make_zone_feature("Ward 7", [[0, 0], [1, 1], [0, 0]]), "at least 4"),
        (make_zone_feature("Ward 7", make_rectangle_ring(0, 0, "1", 1)), "number"),
        (make_zone_feature("Ward 7"), "coordinates"),
        (make_zone_feature("Ward 7", GEOGRAPHIC_RING), "degrees"),
        (make_zone_feature("Ward 7", KITCHEN_RING, floor=["1"]), "floor"),
        (make_zone_feature("Ward 7") | {"geometry": None}, "Polygon"),
        (make_zone_feature("Ward 7") | {"geometry": {"type": "Point", "coordinates": [0, 0]}}, "Polygon"),
    ):
        assert (
            cause
            in assert_problem(
                put_zones(site, make_zone_feature("fine", KITCHEN_RING), invalid_feature), 422, "Ward 7"
            )["detail"]
        )
    assert_problem(put_zones(site, make_zone_feature(" ", KITCHEN_RING)), 422, "features[0]")
    assert_problem(put_zones(site, 7), 422, "features[0]")
    assert_problem(site.put("/zones", make_zone_feature("alone", KITCHEN_RING)), 422, "FeatureCollection")
    assert_problem(put_zones(site, *[{}] * (MAX_ZONE_FEATURES + 1)), 413, "20,000")
    assert assert_status(site.get("/zones", coordinates="metres")) == original_zones


def test_zones_in_degrees_require_origin_and_plausible_coordinates(site):
    assert_problem(
        put_zones(site, make_zone_feature("a", GEOGRAPHIC_RING), coordinates="degrees"), 422, "origin"
    )
    assert_status(site.put(json={"origin": ORIGIN}))
    for invalid_ring in (
        make_rectangle_ring(0, 0, 9, 9),
        make_rectangle_ring(0, 0, 200, 200),
        [position[::-1] for position in GEOGRAPHIC_RING],
    ):
        assert_problem(
            put_zones(site, make_zone_feature("a", invalid_ring), coordinates="degrees"),
            422,
            "coordinates=metres",
        )


def test_altitudes_are_dropped_and_property_names_are_case_insensitive(site):
    feature = make_zone_feature("", [[*position, 3] for position in KITCHEN_RING])
    stored = assert_status(put_zones(site, feature | {"properties": {"Name": "a", "FLOOR": 1.0}}))
    assert stored["features"] == [make_zone_feature("a", KITCHEN_RING, floor="1")]


def test_put_zones_rejects_stale_etag(site):
    if_match_headers = {"If-Match": site.get("/zones").headers["etag"]}
    site.store_scans(make_scan_json())
    assert_status(put_zones(site, make_zone_feature("first", KITCHEN_RING), headers=if_match_headers))
    assert_problem(
        put_zones(site, make_zone_feature("second", KITCHEN_RING), headers=if_match_headers), 412, "changed"
    )
