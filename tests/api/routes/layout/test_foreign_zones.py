"""GeoJSON as OpenStreetMap, IMDF and QGIS write it."""

import json

import pytest
from shapely.geometry import shape

from tests.support.sites import ORIGIN, SiteClient, assert_problem, assert_status

CLOCKWISE_RING = [[-2, 0], [-2, 4], [2, 4], [2, 0], [-2, 0]]
UTM_CRS = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25833"}}


def make_collection(properties, ring=CLOCKWISE_RING, **members):
    feature = {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    return {"type": "FeatureCollection", "features": [feature], **members}


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"level": "5", "building": "yes"}, [("a", None, "5")]),
        ({"LEVEL": 5, "floor": None}, [("a", None, "5")]),
        ({"level": "5", "floor": "F5", "building": "main"}, [("a", "main", "F5")]),
        (
            {"level": "-1-0;2", "indoor": "room", "building": "retail"},
            [("a", None, floor) for floor in ("-1", "0", "2")],
        ),
        ({"name": {"de": "Halle", "en-US": "Hall"}}, [("Hall", None, None)]),
        ({"BUILDING": "yes", "Level": "5"}, [("a", None, "5")]),
        ({"Building": "retail", "INDOOR": "room"}, [("a", None, None)]),
        ({"floor": None, "Floor": "2"}, [("a", None, "2")]),
        ({"floor": " ", "level": "3"}, [("a", None, "3")]),
        ({"floor": "2", "level_id": "missing"}, [("a", None, "2")]),
    ],
)
def test_foreign_properties_become_labels_that_round_trip(site, properties, expected):
    collection = make_collection({"name": "a"} | properties)
    for _ in range(2):
        collection = assert_status(site.put("/zones", collection, coordinates="metres"))
        labels = [feature["properties"] for feature in collection["features"]]
        assert [(item["name"], item.get("building"), item.get("floor")) for item in labels] == expected
    assert shape(collection["features"][0]["geometry"]).exterior.is_ccw


@pytest.mark.parametrize("coordinates", ["degrees", "metres"])
def test_projected_layer_is_rejected_and_names_the_required_crs(server, coordinates):
    ring = [[391_000 + x, 5_820_000 + y] for x, y in CLOCKWISE_RING]
    reply = SiteClient.create(server, origin=ORIGIN).put(
        "/zones", make_collection({"name": "a"}, ring, crs=UTM_CRS), coordinates=coordinates
    )
    assert_problem(reply, 422, "EPSG:4326")


def make_imdf_feature(feature_type, name, **properties):
    [feature] = make_collection({"name": {"en": name}} | properties)["features"]
    return feature | {"id": f"id-{name}", "feature_type": feature_type}


def put_features(site, *features, **query):
    collection = {"type": "FeatureCollection", "features": features}
    return site.put("/zones", collection, coordinates="metres", **query)


def list_zone_floors(response):
    labels = [feature["properties"] for feature in assert_status(response)["features"]]
    return [(item["name"], item.get("floor")) for item in labels]


@pytest.mark.parametrize("query", [{}, {"floor": "9"}])
def test_imdf_level_id_resolves_to_the_floor_of_its_level(site, query):
    response = put_features(
        site,
        make_imdf_feature("unit", "shop", level_id="id-ground"),
        make_imdf_feature("unit", "office", LEVEL_ID="id-upper"),
        make_imdf_feature("geofence", "atrium", level_ids=["id-ground", "id-upper"]),
        make_imdf_feature("level", "ground", ordinal=0, id=7),
        make_imdf_feature(None, "upper", ordinal=1, short_name={"en": "2"}, floor="F2", id="id-upper")
        | {"id": 2},
        **query,
    )
    expected = [
        ("shop", "0"),
        ("office", "F2"),
        ("atrium", "0"),
        ("atrium", "F2"),
        ("ground", "0"),
        ("upper", "F2"),
    ]
    assert list_zone_floors(response) == expected
    assert list_zone_floors(put_features(site, *response.json()["features"])) == expected


def test_unresolved_imdf_level_requires_a_default_floor(site):
    unit = make_imdf_feature("unit", "shop", level_id="id-ground")
    detail = assert_problem(put_features(site, unit), 422, "level_id: 'id-ground'")["detail"]
    assert "level.geojson" in detail
    assert "floor=" in detail
    assert_problem(put_features(site, make_imdf_feature("level", "ground"), unit), 422, "ordinal")
    others = [make_imdf_feature("venue", "mall"), make_imdf_feature("unit", "office", floor="1")]
    response = put_features(site, unit, *others, floor="3")
    assert list_zone_floors(response) == [("shop", "3"), ("mall", "3"), ("office", "1")]


def test_zone_file_is_decoded_as_utf8_or_utf16(site):
    collection = make_collection({"NAME": {"de": "Halle", "EN": "Café"}, "floor": "2"})
    text = json.dumps(collection, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        response = site.put("/zones", content=text.encode(encoding), coordinates="metres")
        assert list_zone_floors(response) == [("Café", "2")]
    for content in (text.encode("cp1252"), json.dumps(collection).encode("utf-16-le")):
        assert_problem(site.put("/zones", content=content, coordinates="metres"), 400, "save it as UTF-8")
