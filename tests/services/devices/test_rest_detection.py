"""Zone and floor events of a tag that reports rarely, with only its strongest readings."""

import pytest

from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.domain.sites.site import Site
from radiomap.services.devices.device_state import PresenceState, TrackedDevice
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.presence import PresenceStateMachine
from radiomap.services.devices.rest_detection import MAX_OUTLIER_COUNT, TagScan
from tests.support.position_updates import make_update

RESTING = {1: -50, 2: -55, 3: -60, 4: -62}
NOISY = {1: -53, 2: -52, 3: -63, 5: -61}
WEAKER = {key: rssi - 12 for key, rssi in RESTING.items()}
ELSEWHERE = {6: -50, 7: -55, 8: -60, 9: -62}


def list_zones_after(*reports, is_site_dense=False, interval_s=300):
    """Return the tag's zones after it rests in "a" and then sends `reports` of (zone, floor, readings)."""
    state_machine = PresenceStateMachine(Site(1, "mall", "Mall", None, 0, 0, 0, b""), 1)
    device = TrackedDevice("tag", "key", PresenceState())
    for index, (zone, floor, readings) in enumerate([("a", "1", RESTING), *reports]):
        fix = zone and Fix(floor=floor, zones=(ZoneProbability(zone, 0.95, None, floor),))
        update = make_update(fix, device="tag", tag_scan=TagScan(readings, is_site_dense))
        state_machine.apply_batch({"tag": device}, UpdateBatch([update], 1.8e9 + interval_s * index))
    return [visit.area.name for visit in device.state.open_visits if visit.area.kind in ("floor", "zone")]


@pytest.mark.parametrize(("zone", "floor"), [("b", "1"), ("b", "2"), (None, None)])
def test_outliers_with_unchanged_readings_are_no_exit(zone, floor):
    assert list_zones_after(*[(zone, floor, NOISY)] * MAX_OUTLIER_COUNT) == ["1", "a"]


@pytest.mark.parametrize("readings", [WEAKER, ELSEWHERE])
@pytest.mark.parametrize("floor", "12")
def test_move_shows_with_the_second_report(readings, floor):
    assert list_zones_after(("b", floor, readings)) == ["1", "a"]
    assert list_zones_after(*[("b", floor, readings)] * 2) == [floor, "b"]


def test_common_access_points_mean_rest_on_a_dense_site():
    assert list_zones_after(*[("b", "1", WEAKER)] * 2, is_site_dense=True) == ["1", "a"]


def test_persistent_outliers_are_a_move():
    assert list_zones_after(*[("b", "1", NOISY)] * (MAX_OUTLIER_COUNT + 1)) == ["1", "b"]


def test_frequent_reports_are_only_debounced():
    assert list_zones_after(*[("b", "1", NOISY)] * 2, interval_s=5) == ["1", "b"]
