"""Builders of GeoJSON zones."""


def make_rectangle_ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def make_zone_feature(name, *rings, **properties):
    """Return a Polygon feature. `rings` are the exterior ring and then the holes."""
    geometry = {"type": "Polygon", "coordinates": list(rings)}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name, **properties}}


def make_feature_collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}
