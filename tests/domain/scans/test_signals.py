import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.observation import parse_observation
from radiomap.domain.scans.signals import DiscardedReading, make_signals, parse_signal_pairs, signals_to_json

NAMES = st.binary(min_size=6, max_size=6).map(lambda mac: mac.hex(":")) | st.text("ab:@é", min_size=1)
READINGS = st.tuples(NAMES, st.floats(-200, -1), st.none() | st.floats(0, 1e9))
FRAGMENTS = st.sampled_from(["a", ":", ",", "@", "-", "50", ".5", "e9", "nan", "inf", " ", "\0", "\ud800"])


@given(st.lists(READINGS))
def test_parse_signal_pairs_matches_json_parsing(readings):
    text = ",".join(f"{name}:{rssi}" + ("" if age is None else f"@{age}") for name, rssi, age in readings)
    json_readings = [{"bssid": name, "rssi": rssi, "age_ms": age} for name, rssi, age in readings]
    assert parse_signal_pairs(text) == parse_observation({"signals": json_readings}).signals


@given(st.lists(FRAGMENTS).map(lambda parts: "a:-50" + "".join(parts)) | st.text())
@example("a:-50@1e300")
def test_parse_signal_pairs_rejects_or_round_trips_any_text(text):
    try:
        signals = parse_signal_pairs(text)
    except InvalidInput as error:
        assert str(error).startswith("signals: ")
    else:
        assert parse_observation({"signals": signals_to_json(signals)}).signals == signals._replace(
            discarded=()
        )


def test_duplicate_readings_keep_newest_then_strongest():
    signals = parse_signal_pairs("a:-40@9000,A:-70@10,b:-60,b:-50")
    assert (signals.access_points, signals.rssi) == (["a", "b"], [-70, -50])
    assert signals.discarded == (DiscardedReading("a", "repeated"), DiscardedReading("b", "repeated"))


def test_make_signals_rejects_percentages_but_drops_single_invalid_rssi():
    with pytest.raises(ValueError, match="percentages"):
        make_signals("abc", [70, 0, 100])
    assert make_signals("abc", [70, -60, -127]).access_points == ["b"]
