import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.scans.sentinels import find_scan_sentinels
from radiomap.domain.scans.signals import Signals
from radiomap.positioning.survey.packing import AccessPointNameIndex
from radiomap.positioning.survey.readings import IGNORED_READING, encode_scans, mark_sentinel_readings
from tests.positioning.scans import keep_strongest_readings, locate_signals, simulate_test_scans


@pytest.mark.parametrize("sentinel", [0, -1, -95, -100, -110])
def test_sentinel_readings_do_not_change_fix(estimator, building, sentinel):
    for scan in simulate_test_scans(building, 10):
        names, rssi, *_ = signals = keep_strongest_readings(scan, 10).signals
        undetected = [name for name in building.access_points if name not in names]
        padded = Signals([*names, *undetected], [*rssi, *[sentinel] * len(undetected)])
        assert locate_signals(estimator, padded) == locate_signals(estimator, signals)
    assert locate_signals(estimator, padded, explain=True).explanation.ignored == [
        (name, "not_heard") for name in undetected
    ]


@given(
    st.lists(st.sampled_from([0, -1, -5, -60, -90, -93, -99, -100, -104]), max_size=40), st.integers(0, 30)
)
def test_prefilter_misses_no_sentinel(rssi, repeat_count):
    rssi += rssi[:1] * repeat_count
    signals = Signals([str(index) for index in range(len(rssi))], rssi)
    readings = encode_scans([signals], AccessPointNameIndex({}, -1))
    mark_sentinel_readings([signals], readings)
    assert (readings.access_point_indices == IGNORED_READING).tolist() == [
        value in find_scan_sentinels(signals) for value in rssi
    ]


@pytest.mark.parametrize(
    ("rssi", "sentinels"),
    [([-99, -99], []), ([-100] * 20, [-100]), ([-60, -100, -100], [-100]), ([0, *[-50, -70] * 100], [0])],
)
def test_few_weak_readings_are_kept_and_zero_is_always_sentinel(rssi, sentinels):
    assert find_scan_sentinels(Signals([str(index) for index in range(len(rssi))], rssi)) == sentinels
