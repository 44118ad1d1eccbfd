"""JSON of other shapes, read through the sheet reader."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.formats.json import flattening
from tests.formats.reading import (
    FAST_HYPOTHESIS_SETTINGS,
    read_sample_file,
    read_scans_as_json,
    read_with_summary,
)

A, B, C, D = (f"a4:11:22:33:44:0{number}" for number in range(1, 5))
TIMESTAMP = 1_799_057_700
SIGNALS = [{A: -48, B: -71}, {A: -77, B: -52}]
POSITION = {"x": 1.125, "y": 7}


def make_readings(signals, **members):
    return [{"mac": mac, "rssi": rssi} | members for mac, rssi in signals.items()]


@pytest.mark.parametrize(
    ("name", "options", "scan_count", "location"),
    [
        ("flat-readings.json", {}, 2, {"latitude": 52.40011, "longitude": 9.70021, "floor": "2"}),
        ("nested-readings.json", {}, 2, {"x": 2.5, "y": 7}),
        ("keyed-readings.json", {"room": "hall"}, 2, {"room": "hall"}),
        ("keyed-readings.json", {"columns": {"key": "room"}}, 2, {"room": "round 1"}),
    ],
)
def test_sample_files_are_parsed(name, options, scan_count, location):
    scans = read_scans_as_json(read_sample_file(name), **options)
    assert (len(scans), scans[0]["location"], scans[0]["signals"]) == (scan_count, location, SIGNALS[0])


@pytest.mark.parametrize(
    "make_record",
    [
        lambda signals: {"pose": POSITION, "aps": make_readings(signals)},
        lambda signals: POSITION | {"signals": signals},
        lambda signals: POSITION | signals,
        lambda signals: {"location": POSITION, "signals": make_readings(signals)},
        lambda signals: {"position": [1.125, 7], "wifi": list(signals.items())},
        lambda signals: POSITION | {"wifi": {mac: {"level": rssi} for mac, rssi in signals.items()}},
        lambda signals: POSITION | {"macs": list(signals), "levels": list(signals.values())},
        lambda signals: (
            POSITION | {"wifi": [{"addr": mac, "avgRssi": rssi} for mac, rssi in signals.items()]}
        ),
        lambda signals: POSITION | {"wifi": signals, "bluetooth": {"a4:11:22:33:44:09": -60}},
        lambda signals: {"magnetometer": {"x": -30, "y": -40}, "point": POSITION, "wifi": signals},
        lambda signals: POSITION | {"id": 1, "mac": "a4:11:22:33:44:09", "rssi": -30, "wifi": signals},
        lambda signals: POSITION | {"wifi": make_readings(signals, timestamp=5_000_000_000, capabilities="")},
        lambda signals: (
            POSITION | {"wifi": make_readings(signals) + make_readings({"ap9": -50}, ssid="a_nomap")}
        ),
    ],
)
@pytest.mark.parametrize(
    "serialize",
    [
        json.dumps,
        lambda records: "\n".join(map(json.dumps, records)),
        lambda records: "".join(json.dumps(record, indent=1) for record in records),
        lambda records: json.dumps({"version": 2, "points": records}),
        lambda records: json.dumps({"scans": records}),
        lambda records: json.dumps(dict(zip("ab", records, strict=True))),
    ],
)
def test_readings_are_found_in_any_shape(make_record, serialize):
    content = serialize(list(map(make_record, SIGNALS)))
    assert read_scans_as_json(content) == [{"location": POSITION, "signals": signals} for signals in SIGNALS]


@pytest.mark.parametrize(
    "readings",
    [
        {A: [-48, -77], B: [-71, -52]},
        [{"mac": A, "rssi": [-48, -77]}, {"mac": B, "rssi": [-71, -52]}],
        make_readings(SIGNALS[0]) + make_readings(SIGNALS[1]),
        list(map(make_readings, SIGNALS)),
    ],
)
def test_repeated_measurements_at_one_position_are_separate_scans(readings):
    scans = read_scans_as_json(json.dumps(POSITION | {"wifi": readings}))
    assert [scan["signals"] for scan in scans] == SIGNALS


@pytest.mark.parametrize(
    "table",
    [
        {"room": ["hall", "loft"], A: [-48, -77], B: [-71, -52]},
        {"room": {"0": "hall", "1": "loft"}, A: {"0": -48, "1": -77}, B: {"0": -71, "1": -52}},
        {"columns": ["room", A, B], "data": [["hall", -48, -71], ["loft", -77, -52]]},
        [["room", A, B], ["hall", -48, -71], ["loft", -77, -52]],
    ],
)
def test_serialized_data_frame_is_read_by_rows(table):
    scans = read_scans_as_json(json.dumps(table))
    assert [(scan["location"]["room"], scan["signals"]) for scan in scans] == [
        ("hall", SIGNALS[0]),
        ("loft", SIGNALS[1]),
    ]


@pytest.mark.parametrize("name", ["scanId", "time"])
def test_id_or_time_that_nested_readings_share_separates_scans(name):
    expected = [SIGNALS[0], {"ap3": -60, A: -50}]
    readings = make_readings(expected[0], **{name: 1799057700}) + make_readings(
        expected[1], **{name: 1799057760}
    )
    scans = read_scans_as_json(json.dumps({"room": "hall", "wifi": readings}))
    assert [scan["signals"] for scan in scans] == expected


def read_nested_signals(readings, scan_members=None, **options):
    content = json.dumps([{"room": "hall", "wifi": readings} | (scan_members or {})])
    return [scan["signals"] for scan in read_scans_as_json(content, **options)]


def make_timed_readings(*readings, **members):
    return [{"mac": mac, "rssi": -50, "time": TIMESTAMP + offset_s} | members for mac, offset_s in readings]


@pytest.mark.parametrize("members", [{}, {"time": TIMESTAMP}, {"scanId": 7}])
def test_duplicate_address_does_not_split_a_nested_scan(members):
    readings = make_readings({A: -60, B: -71}, **members) + make_readings({A: -48, C: -80}, **members)
    assert read_nested_signals(readings) == [{A: -48, B: -71, C: -80}]


def test_array_sorted_by_repeated_address_is_rejected_as_ambiguous():
    readings = [{"mac": mac, "rssi": signals[mac]} for mac in (A, B) for signals in SIGNALS]
    with pytest.raises(InvalidInput, match=f"'{A}'.*one scan or several"):
        read_nested_signals(readings)
    numbered_readings = [reading | {"scan": index % 2} for index, reading in enumerate(readings)]
    assert read_nested_signals(numbered_readings) == SIGNALS


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(A, 0), (B, 0), (C, 60), (D, 60)], [[A, B], [C, D]]),
        ([(A, 0.1), (C, 60.2), (B, 1.3), (D, 61.4)], [[A, B], [C, D]]),
        ([(A, 0.1), (B, 0.2), (C, 60.1), (A, 60.2), (B, 60.3)], [[A, B], [A, B, C]]),
        ([(A, 0), (B, 0), (C, 2), (A, 2)], [[A, B], [A, C]]),
        ([(A, 0), (B, 0), (C, 1), (D, 1)], [[A, B, C, D]]),
        ([(A, 0), (B, 0), (A, 0), (C, 1), (D, 1)], [[A, B, C, D]]),
    ],
)
def test_nested_readings_are_grouped_by_time(readings, expected):
    assert list(map(sorted, read_nested_signals(make_timed_readings(*readings)))) == expected


def test_scans_split_by_time_keep_their_timestamps():
    times = ["2027-01-04T10:15:00Z", "2027-01-04T10:17:00Z"]
    readings = make_readings({A: -48, B: -71}, time=times[0]) + make_readings({C: -77, D: -52}, time=times[1])
    scans = read_scans_as_json(json.dumps({"room": "hall", "wifi": readings}))
    assert [scan["measured_at"] for scan in scans] == times


def test_shared_id_separates_scans_with_disjoint_addresses():
    expected = [{A: -48, B: -71}, {C: -77, D: -52}]
    readings = make_readings(expected[0], scanId=1) + make_readings(expected[1], scanId=2)
    assert read_nested_signals(readings) == expected


@pytest.mark.parametrize(
    ("scan_members", "reading_members", "options"),
    [
        ({"timestamp": TIMESTAMP}, {}, {}),
        ({}, {"capabilities": ""}, {}),
        ({}, {}, {"columns": {"time": "ignore"}}),
    ],
)
def test_last_seen_times_do_not_split_a_nested_scan(scan_members, reading_members, options):
    readings = make_timed_readings((A, 0), (B, -1), (C, -40), **reading_members)
    assert read_nested_signals(readings, scan_members, **options) == [{A: -50, B: -50, C: -50}]


def test_geojson_features_are_grouped_by_position():
    features = [
        {"geometry": {"type": "Point", "coordinates": [longitude, 52.4]}, "properties": reading}
        for longitude, signals in zip((9.7, 9.7001), SIGNALS, strict=True)
        for reading in make_readings(signals)
    ]
    scans = read_scans_as_json(json.dumps({"type": "FeatureCollection", "features": features}))
    assert (len(scans), scans[0]) == (
        2,
        {"location": {"latitude": 52.4, "longitude": 9.7}, "signals": SIGNALS[0]},
    )


def test_objects_without_addresses_are_rows_of_a_wide_sheet():
    scans, summary = read_with_summary('[{"room": "hall", "larch": -48, "birch": NaN}]')
    assert (scans[0].to_json()["signals"], summary.format) == ({"larch": -48}, "wide json")


def test_map_of_network_names_is_read_but_a_sensor_vector_is_not():
    record = {"room": "hall", "wifi": {"larch": -48, "b_nomap": -60, "oak": None}, "b": {"u": -30, "v": -40}}
    assert read_scans_as_json(json.dumps({"waypoints": [record]}))[0]["signals"] == {"larch": -48}


def test_unknown_name_for_rssi_must_be_mapped():
    content = json.dumps(POSITION | {"wifi": [{"mac": A, "power": -48}, {"mac": B, "power": -71}]})
    with pytest.raises(InvalidInput, match="rssi column"):
        read_scans_as_json(content)
    assert read_scans_as_json(content, columns={"power": "rssi"})[0]["signals"] == SIGNALS[0]


def test_error_lists_the_columns_to_map():
    content = json.dumps([{"spot": {"title": "hall"}, "wifi": SIGNALS[0]}])
    with pytest.raises(InvalidInput, match=r"no location column.*'spot\.title'"):
        read_scans_as_json(content)
    assert read_scans_as_json(content, columns={"spot.title": "room"})[0]["location"] == {"room": "hall"}


@pytest.mark.parametrize(
    "scan",
    [
        {"location": {"room": "hall", "flor": 2}, "signals": SIGNALS[0]},
        {"location": {"room": "hall"}, "devise": "tab", "signals": SIGNALS[0]},
    ],
)
def test_misspelled_native_scan_is_rejected_instead_of_flattened(scan):
    with pytest.raises(InvalidInput, match=r"^line 1: .*(flor|devise)"):
        read_scans_as_json(json.dumps(scan))


def test_only_arrays_are_read_beyond_the_document_limit(monkeypatch):
    monkeypatch.setattr(flattening, "MAX_DOCUMENT_LENGTH", 1000)
    records = [POSITION | {"wifi": SIGNALS[0], "note": "a" * 30_000}] * 100
    assert len(read_scans_as_json(json.dumps(records))) == 100
    with pytest.raises(TooLarge, match="limited to 1,000 characters"):
        read_scans_as_json(json.dumps({"points": records}))


MEMBER_NAMES = st.sampled_from([A, B, "mac", "rssi", "level", "x", "y", "room", "time", "scans", "key", ""])
JSON_VALUES = st.recursive(
    st.sampled_from([A, B, -48, -71.5, None, True, "", 10**400]) | st.floats() | st.text(max_size=3),
    lambda values: st.lists(values, max_size=4) | st.dictionaries(MEMBER_NAMES, values, max_size=4),
    max_leaves=15,
)


@FAST_HYPOTHESIS_SETTINGS
@given(JSON_VALUES)
def test_arbitrary_json_raises_only_input_errors(value):
    with suppress(InvalidInput, MalformedInput, TooLarge):
        assert read_scans_as_json(json.dumps([{"wifi": value}, value]), room="hall")
