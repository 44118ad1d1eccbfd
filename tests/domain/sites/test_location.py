import math

import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.sites.location import Origin

METERS = st.floats(-500, 500)


def make_origin_strategy(max_latitude):
    return st.builds(
        Origin, st.floats(-max_latitude, max_latitude), st.floats(-180, 180), st.floats(-360, 360)
    )


@given(make_origin_strategy(89), METERS, METERS)
def test_to_meters_inverts_to_degrees(origin, x, y):
    assert origin.to_meters(*origin.to_degrees(x, y)) == pytest.approx((x, y), abs=0.002)


@given(make_origin_strategy(60), METERS, METERS)
def test_to_degrees_matches_rotated_enu_frame(origin, x, y):
    bearing, distance = math.radians(origin.rotation_deg) + math.atan2(x, y), math.hypot(x, y)
    east, north, _ = pymap3d.geodetic2enu(*origin.to_degrees(x, y), 0, origin.latitude, origin.longitude, 0)
    assert (east, north) == pytest.approx(
        (distance * math.sin(bearing), distance * math.cos(bearing)), abs=0.15
    )


def test_conversions_wrap_at_antimeridian():
    assert Origin(0, 180).to_meters(0, -179.999) == pytest.approx((111.32, 0), abs=0.01)
    assert Origin(0, 180).to_degrees(111.32, 0) == pytest.approx((0, -179.999))


def test_to_degrees_returns_none_beyond_pole():
    assert Origin(90, 0).to_degrees(0, 10) == (None, None)
