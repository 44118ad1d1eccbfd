from radiomap.formats.geojson import make_point_feature


def test_point_coordinates_are_longitude_then_latitude():
    fix = {"latitude": 0.0, "longitude": 13.4, "room": "hall"}
    assert make_point_feature(fix) == {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [13.4, 0.0]},
        "properties": fix,
    }


def test_geometry_is_null_without_latitude_and_longitude():
    for fields in ({"x": 3, "y": 4, "latitude": None, "longitude": None}, {"code": "no_fix"}):
        assert make_point_feature(fields)["geometry"] is None
