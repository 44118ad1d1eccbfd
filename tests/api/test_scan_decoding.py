import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomap.api.routes.locating.parameters import pop_query
from radiomap.api.scan_decoding import decode_observation
from radiomap.domain.errors import RadiomapError
from radiomap.domain.scans.access_point import PLACEHOLDER_MAC_ADDRESSES
from radiomap.domain.scans.observation import parse_observation
from radiomap.positioning.survey.packing import PackedNames

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
NAME, RSSI = st.sampled_from(["a", "B", "A4-2B-8C-10-22-F1", " "]), st.integers(-130, 2)
READING = st.fixed_dictionaries(
    {"bssid": NAME, "rssi": RSSI},
    optional={
        "age_ms": st.integers(-1, 9) | st.none(),
        "ssid": st.just("x_nomap") | JSON_VALUES,
        "other": JSON_VALUES,
    },
)
SIGNALS = st.lists(READING, max_size=3) | st.dictionaries(NAME, RSSI | JSON_VALUES) | JSON_VALUES
QUERY = st.fixed_dictionaries(
    {"signals": SIGNALS}, optional={"device": NAME | JSON_VALUES, "steps": st.just([])}
)


def get_result_or_error(parse, source):
    try:
        query = parse(source)
    except RadiomapError as error:
        return str(error)
    return query._replace(signals=query.signals and [part and list(part) for part in query.signals])


@settings(max_examples=400)
@given(QUERY | JSON_VALUES)
def test_decode_query_matches_parse_query(query):
    assert get_result_or_error(decode_observation, json.dumps(query).encode()) == get_result_or_error(
        parse_observation, query
    )


PHONE_READINGS = [
    {"bssid": f"06:74:9c:2e:9e:{number:02x}", "rssi": -40 - number, "age_ms": number, "frequency": 2412}
    for number in range(12)
]
READING_OVERRIDES = st.sampled_from(
    [
        {"bssid": name}
        for name in (
            *PLACEHOLDER_MAC_ADDRESSES,
            PHONE_READINGS[3]["bssid"],
            "06:74:9C:2e:9e:ff",
            "06-74-9c-2e-9e-ff",
        )
    ]
    + [
        {"bssid": name}
        for name in ("06:74:9c:2e:9e:f", "06:74:9c:2e:9e:fff", "06:74:9c:2e:9e:é", "06:74:9c\n2e:9e:ff")
    ]
    + [{"rssi": rssi} for rssi in (0, 1, -126, -126.5, -0.5)]
    + [{"age_ms": None}, {"frequency": None}, {"ssid": "Cafe_NoMap "}, {"ssid": "a_nomap2"}, {"ssid": 7}]
)


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, len(PHONE_READINGS) - 1), READING_OVERRIDES, max_size=2))
def test_packed_scan_is_normalized_like_a_parsed_scan(overrides):
    query = {
        "device": "a",
        "signals": [reading | overrides.get(index, {}) for index, reading in enumerate(PHONE_READINGS)],
    }
    assert get_result_or_error(decode_observation, json.dumps(query).encode()) == get_result_or_error(
        parse_observation, query
    )


@given(
    st.integers(0, len(PHONE_READINGS) - 1), READING_OVERRIDES | st.just({"bssid": "06:74:9c:2e:9e:f\udc80"})
)
def test_query_string_scan_is_normalized_like_a_parsed_scan(index, override):
    readings = [*PHONE_READINGS[:index], PHONE_READINGS[index] | override, *PHONE_READINGS[index + 1 :]]
    text = ",".join(f"{reading['bssid']}:{reading['rssi']}" for reading in readings)
    reading_list = [{"bssid": reading["bssid"], "rssi": reading["rssi"]} for reading in readings]
    assert get_result_or_error(pop_query, {"signals": text}) == get_result_or_error(
        parse_observation, {"signals": reading_list}
    )


def test_scan_of_mac_addresses_is_packed():
    assert isinstance(
        decode_observation(json.dumps({"signals": PHONE_READINGS}).encode()).signals.access_points,
        PackedNames,
    )


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({"a": -50, "b": math.nan}, "signals.b: must be a finite number"),
        (
            [{"bssid": "a", "rssi": -50}, {"bssid": "b", "rssi": "-50"}],
            "signals[1].rssi: must be a finite number",
        ),
        ([{"bssid": "a"}], "signals[0].rssi: is required"),
        ([{"bssid": 7, "rssi": -50}], "signals[0].bssid: must be text"),
        ([{"bssid": "a", "rssi": -50, "age_ms": -1}], "signals[0].age_ms: must be >= 0"),
        ([-50], "signals[0]: must be an object"),
        ("a:-50", 'signals: must be {"AP": RSSI} or a list'),
    ],
)
def test_validation_error_names_the_invalid_reading(signals, message):
    assert get_result_or_error(decode_observation, json.dumps({"signals": signals}).encode()).startswith(
        message
    )
