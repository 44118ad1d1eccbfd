"""Importing a file of zones with POST."""

import io
import json
import zipfile

import numpy as np
import pytest

from radiomap.domain.sites.zone import MAX_ZONE_FEATURES, MAX_ZONES_BYTES
from tests.support.sites import ORIGIN, assert_problem, assert_status
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature

KITCHEN_RING = make_rectangle_ring(-2, 0, 2, 4)
UNSURVEYED_RING = make_rectangle_ring(100, 100, 104, 104)
GEOGRAPHIC_RING = make_rectangle_ring(13.3999, 52.4999, 13.4001, 52.5001)


def import_zones(site, *features, **options):
    return site.post("/zones", make_feature_collection(*features), **options)


def list_features(site):
    return assert_status(site.get("/zones", coordinates="metres"))["features"]


def list_labels(site):
    labels = (feature["properties"] for feature in list_features(site))
    return [(item["name"], item.get("building"), item.get("floor")) for item in labels]


def make_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for path, content in members.items():
            archive.writestr(path, content if isinstance(content, str) else json.dumps(content))
    return buffer.getvalue()


def test_import_replaces_zones_of_the_same_name_and_floor(site):
    old_features = [make_zone_feature("ward", UNSURVEYED_RING, floor=floor) for floor in ("1", "1", "2")]
    assert assert_status(import_zones(site, *old_features))["zone_count"] == 2
    features = make_zone_feature("Ward", KITCHEN_RING, Floor="1"), make_zone_feature("Yard", UNSURVEYED_RING)
    preview = assert_status(import_zones(site, *features, dry_run=True))
    assert preview == {
        "coordinates": "metres",
        "zone_count": 2,
        "replaced_count": 1,
        "unsurveyed_count": 1,
        "every_floor_count": 1,
        "deleted_count": 0,
        "floors": ["1"],
        "skipped": [],
        "name_properties": [],
        "revision": site.get_details()["revision"],
    }
    assert list_features(site) == old_features
    for _ in range(2):
        assert assert_status(import_zones(site, *features))["revision"] == preview["revision"] + 1
        assert list_labels(site) == [("ward", None, "2"), ("Ward", None, "1"), ("Yard", None, None)]
    assert [zone["name"] for zone in site.get_calibrated_fix()["zones"]] == ["Ward"]

    result = assert_status(site.post("/zones", features[1], replace=True, building="B", floor="7"))
    assert (result["deleted_count"], list_labels(site)) == (3, [("Yard", "B", "7")])


def test_unusable_features_are_counted_by_reason(site):
    features = [
        make_zone_feature("Shop", KITCHEN_RING, level="0;1"),
        *[make_zone_feature(None, KITCHEN_RING, Ref="101", level="0")] * 12,
        make_zone_feature("Door") | {"geometry": {"type": "Point", "coordinates": [0, 0]}},
        None,
        make_zone_feature({"en": "Hall"}, KITCHEN_RING, level_id="missing"),
        make_zone_feature("Bow", [[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]),
    ]
    result = assert_status(import_zones(site, *features))
    skipped = {item["reason"]: (item["count"], item["examples"]) for item in result["skipped"]}
    assert "'Bow' (features[16]): geometry: is not a valid polygon" in skipped.pop("invalid")[1][0]
    assert skipped == {
        "no_name": (12, [f"features[{index}]" for index in range(1, 11)]),
        "not_polygon": (2, ["'Door' (features[13])", "features[14]"]),
        "unknown_level": (1, ["'Hall' (features[15])"]),
    }
    assert (result["zone_count"], result["name_properties"]) == (2, ["ref"])

    assert_status(import_zones(site, *features, name_property="ref", floor="5"))
    assert {(name, floor) for name, _, floor in list_labels(site)} == {
        ("Shop", "0"),
        ("Shop", "1"),
        ("101", "0"),
        ("Hall", "5"),
    }


def test_imdf_zip_resolves_levels_and_converts_kept_zones(site):
    assert_status(site.put(json={"origin": ORIGIN}))
    assert_status(import_zones(site, make_zone_feature("drawn", KITCHEN_RING)))
    level = make_zone_feature({"en": "Second"}, GEOGRAPHIC_RING, ordinal=2, short_name={"en": "2"})
    units = [make_zone_feature(name, GEOGRAPHIC_RING, level_id="L2") for name in ({"en": "Café"}, None)]
    members = {
        "manifest.json": {"version": "1.0.0"},
        "__MACOSX/._unit.geojson": "not JSON",
        "unit.geojson": make_feature_collection(*units),
        "level.geojson": make_feature_collection(level | {"id": "L2"}),
    }
    result = assert_status(site.post("/zones", content=make_zip(members)))
    assert result["coordinates"] == "degrees"
    assert result["skipped"] == [{"reason": "no_name", "count": 1, "examples": ["unit.geojson features[1]"]}]
    assert list_labels(site) == [("drawn", None, None), ("Café", None, "2"), ("Second", None, "2")]
    [ring] = list_features(site)[0]["geometry"]["coordinates"]
    assert np.array(ring) == pytest.approx(np.array(KITCHEN_RING), abs=0.01)


def test_put_without_translation_keeps_imported_labels(site):
    room = make_zone_feature("Ward", KITCHEN_RING, indoor="room", level="1")
    assert_status(import_zones(site, room, building="main"))
    collection = make_feature_collection(*list_features(site))
    assert_status(site.put("/zones", collection, coordinates="metres", translate=False))
    assert list_labels(site) == [("Ward", "main", "1")]


def test_rejected_import_changes_nothing(site):
    feature = make_zone_feature("a", KITCHEN_RING)
    stale_headers = {"If-Match": site.get("/zones").headers["etag"]}
    assert_status(import_zones(site, feature))
    assert_problem(import_zones(site, feature, headers=stale_headers), 412, "changed")
    assert_problem(import_zones(site.with_new_key("map"), feature), 403, "admin")
    assert_problem(import_zones(site, None, replace=True), 422, "no valid named polygon")
    assert_problem(import_zones(site, make_zone_feature("b", GEOGRAPHIC_RING)), 422, "import them as metres")
    assert_problem(
        import_zones(site, *[make_zone_feature("b", KITCHEN_RING)] * MAX_ZONE_FEATURES), 413, "20,001"
    )
    for content, status, cause in (
        (b"[]", 422, "GeoJSON"),
        (b"name,floor", 400, "not valid JSON"),
        (make_zip({"a.geojson": "{}"})[:-10], 400, "damaged"),
        (make_zip({"a.geojson": "{}"}, zipfile.ZIP_BZIP2), 400, "Deflate"),
        (make_zip({"a.shp": ""}), 422, "no .geojson file"),
        (make_zip({"a.geojson": "{"}), 400, "'a.geojson'"),
        (make_zip({"a.geojson": " " * (MAX_ZONES_BYTES + 1)}), 413, "unpacked"),
    ):
        assert_problem(site.post("/zones", content=content, replace=True), status, cause)
    assert list_features(site) == [feature]
