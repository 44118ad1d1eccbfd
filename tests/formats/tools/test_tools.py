"""Parsing of the file formats of other positioning tools."""

import json
import re
from contextlib import suppress
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.cli.import_export import format_read_summary
from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from tests.formats.reading import (
    FAST_HYPOTHESIS_SETTINGS,
    make_zip_archive,
    read_external_data_file,
    read_sample_file,
    read_scans_as_json,
    read_with_summary,
)

BSSID_A, BSSID_B = "a4:11:22:33:44:01", "a4:11:22:33:44:02"
GEOGRAPHIC_LOCATION = {"latitude": 52.40011, "longitude": 9.70021}
TOOL_SAMPLES = [
    ("anyplace-log.txt", 2, GEOGRAPHIC_LOCATION | {"floor": "1"}, {BSSID_A: -48, BSSID_B: -71}),
    ("anyplace-radiomap.txt", 4, GEOGRAPHIC_LOCATION, {BSSID_A: -48, BSSID_B: -71}),
    ("find3.csv", 2, {"room": "pantry"}, {BSSID_A: -48, BSSID_B: -70, "a4:11:22:33:44:03": -81}),
    ("find3.jsons", 2, {"room": "pantry"}, {BSSID_A: -48, BSSID_B: -70}),
    (
        "getsensordata.txt",
        1,
        {"latitude": 47.30002, "longitude": 8.5, "building": "10", "floor": "1"},
        {BSSID_A: -55, BSSID_B: -72},
    ),
    ("competition-trace.txt", 1, {"x": 12.5, "y": 30.25}, {BSSID_A: -55, BSSID_B: -72}),
    ("wigle.csv", 2, {"latitude": 47.30001, "longitude": 8.50002}, {BSSID_A: -55}),
]


def get_rssi_by_access_point(scan):
    return dict(zip(scan.signals.access_points, scan.signals.rssi, strict=True))


@pytest.mark.parametrize(("name", "scan_count", "location", "signals"), TOOL_SAMPLES)
def test_tool_formats_are_parsed_without_options(name, scan_count, location, signals):
    scans, _ = read_with_summary(read_sample_file(name))
    assert (len(scans), scans[0].location.to_json(), get_rssi_by_access_point(scans[0])) == (
        scan_count,
        location,
        signals,
    )
    assert read_scans_as_json(
        b"\xef\xbb\xbf" + read_sample_file(name).replace(b"\n", b"\r\n")
    ) == read_scans_as_json(read_sample_file(name))


@pytest.mark.parametrize("name", ["getsensordata.txt", "competition-trace.txt", "wigle.csv"])
def test_nomap_networks_are_skipped(name):
    scans, summary = read_with_summary(read_sample_file(name).replace(b"Birch", b"Birch_nomap"))
    assert [get_rssi_by_access_point(scan) for scan in scans] == [{BSSID_A: -55}]
    assert summary.skipped["readings of networks named _nomap"] == 1


def test_json_reading_with_nomap_ssid_is_skipped():
    signals = [
        {"bssid": BSSID_A, "rssi": -50, "ssid": "a"},
        {"bssid": BSSID_B, "rssi": -50, "ssid": "b_nomap"},
    ]
    assert read_scans_as_json(json.dumps({"location": {"room": "a"}, "signals": signals}))[0]["signals"] == {
        BSSID_A: -50
    }


def test_find3_keeps_beacons_and_skips_records_without_room():
    find3_record = {
        "t": 0,
        "d": "tab",
        "l": "loft",
        "s": {"wifi": {BSSID_A: -50}, "bluetooth": {BSSID_B.upper(): -70}},
    }
    find_record = {"username": "tab", "location": "loft", "wifi-fingerprint": [{"mac": BSSID_A, "rssi": -50}]}
    lines = "\n".join(map(json.dumps, [find3_record, find3_record | {"l": ""}, find_record]))
    scan = {"location": {"room": "loft"}, "device": "tab", "signals": {BSSID_A: -50, f"ble:{BSSID_B}": -70}}
    assert read_scans_as_json(lines) == [scan, scan | {"signals": {BSSID_A: -50}}]
    assert (
        read_scans_as_json(f"location,wifi-{BSSID_A},bluetooth-{BSSID_B}\nloft,-50,-70")[0]["signals"]
        == scan["signals"]
    )


def test_anyplace_log_is_parsed_with_optional_header_and_labels():
    log = "# Timestamp, X, Y, HEADING, MAC Address of AP, RSS, Floor, BUID\n"
    log += f"1700000000000 52.40011 9.70021 0 {BSSID_A} -48 -1 b7"
    assert read_scans_as_json(log)[0]["location"] == GEOGRAPHIC_LOCATION | {"floor": "-1", "building": "b7"}
    assert read_scans_as_json(f"1700000000000 12.0 340.0 90 {BSSID_A} -48")[0]["location"] == {
        "x": 12,
        "y": 340,
    }


def test_getsensordata_log_is_parsed_without_frequency_and_with_malformed_ssid():
    log = (
        read_sample_file("getsensordata.txt")
        .replace(b";2437", b"")
        .replace(b";5180", b"")
        .replace(b"Larch", b"a;\xba")
    )
    assert get_rssi_by_access_point(read_with_summary(log)[0][0]) == {BSSID_A: -55, BSSID_B: -72}


@pytest.mark.parametrize("record_type", [b"POSI", b"WIFI"])
def test_out_of_range_log_timestamp_is_rejected(record_type):
    log = re.sub(
        rb"(?m)^%b;[\d.]+" % record_type,
        record_type + b";1e300",
        read_sample_file("getsensordata.txt"),
        count=1,
    )
    with pytest.raises(InvalidInput, match=r"line \d+: the timestamp 1e\+300 s is out of range"):
        read_scans_as_json(log)


def test_competition_trace_yields_ages_and_floor_despite_missing_line_ending():
    trace = b"#\tSiteID:1\tFloorName:B1\n" + read_sample_file("competition-trace.txt").replace(
        b"400\n", b"400"
    )
    (scan,) = read_scans_as_json(trace, building="north", survey="monday")
    assert [reading["age_ms"] for reading in scan["signals"]] == [500, 600]
    assert (scan["survey"], scan["location"]["floor"], scan["location"]["building"]) == (
        "monday",
        "B1",
        "north",
    )


def test_wigle_rows_without_a_position_are_skipped():
    scans, summary = read_with_summary(
        read_sample_file("wigle.csv").replace(b"-72,47.30001,8.50002", b"-72,0.0,0.0")
    )
    assert (len(scans), summary.skipped["readings without a position"]) == (1, 1)


def test_zip_members_of_different_formats_are_parsed_in_order():
    waypoints = [{"x": x, "y": 0, "at": f"2027-01-04T10:00:{x}Z"} for x in (10, 20)]
    walk = {
        "scans": [{"measured_at": "2027-01-04T10:00:12Z", "signals": {BSSID_A: -50}}],
        "waypoints": waypoints,
    }
    bundle = make_zip_archive(
        a=json.dumps(walk, indent=1), b=read_sample_file("competition-trace.txt"), c="x,y,ap1\n1,2,-50"
    )
    assert [scan["location"]["x"] for scan in read_scans_as_json(bundle, survey="monday")] == [12, 12.5, 1]
    with pytest.raises(InvalidInput, match=r"^b: row 2"):
        read_scans_as_json(make_zip_archive(a="x,y,ap1\n1,2,-50", b="x,y,ap1\n1,,-50"))


@FAST_HYPOTHESIS_SETTINGS
@given(
    st.sampled_from(
        [read_sample_file(name) for name, *_ in TOOL_SAMPLES]
        + [make_zip_archive(a=read_sample_file("pair-rss.csv"), b=read_sample_file("pair-crd.csv"))]
    ),
    st.integers(0, 600),
    st.integers(0, 12),
    st.binary(max_size=4) | st.sampled_from([b";", b"\t", b" ", b"\n", b"9" * 30, b"-", b"nan"]),
)
def test_corrupt_tool_file_raises_only_input_errors(content, offset, length, corruption):
    offset %= len(content)
    with suppress(InvalidInput, MalformedInput, TooLarge):
        assert read_scans_as_json(content[:offset] + corruption + content[offset + length :])


def test_wigle_detection_ignores_case_and_punctuation():
    assert read_scans_as_json(
        read_sample_file("wigle.csv").replace(b"Current", b"current_").replace(b"WIFI", b"Wi-Fi")
    ) == read_scans_as_json(read_sample_file("wigle.csv"))


def test_competition_trace_can_start_with_a_record_type_that_has_a_digit():
    trace = read_sample_file("competition-trace.txt")
    assert read_scans_as_json(b"1700000000001\tTYPE_DIST1\t1\t2\t3\n" + trace) == read_scans_as_json(trace)


def test_interleaved_anyplace_lines_are_grouped_by_time_and_position():
    first, second, third = read_sample_file("anyplace-log.txt").splitlines(keepends=True)
    assert read_scans_as_json(first + third + second) == read_scans_as_json(first + second + third)


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("name", "scan_count", "skipped"),
    [("anyplace-rss-log.gz", 983, {}), ("competition-trace.txt.gz", 4, {"scans outside the waypoints": 1})],
)
def test_published_logs_are_parsed(name, scan_count, skipped):
    scans, summary = read_with_summary(read_external_data_file(f"real-files/{name}"))
    assert (len(scans), summary.skipped) == (scan_count, skipped)


@pytest.mark.parametrize(
    ("accelerometer_time", "expected_ages_ms"), [(b"10.51", (500, 2000)), (b"99999.01", (0, 1500))]
)
def test_getsensordata_ages_use_the_accelerometer_clock_only_if_wifi_shares_it(
    accelerometer_time, expected_ages_ms
):
    log = read_sample_file("getsensordata.txt").replace(b"10.01", accelerometer_time)
    (scan,), _ = read_with_summary(log.replace(b"13.00;Birch", b"11.50;Birch"))
    assert tuple(scan.signals.ages_ms) == expected_ages_ms


@pytest.mark.parametrize(
    "ssid",
    [b'"Larch', b'La"rch"', b"a,b,", b'"a,b"', b'",', b"caf\xe9", b"a\0b", b"a\nb", b"a\r,b", b'"a\nb"', b""],
)
def test_wigle_ssid_can_contain_any_byte(ssid):
    content = read_sample_file("wigle.csv")
    assert read_scans_as_json(
        content.replace(b"Larch", ssid).replace(b"Birch", b'Birch"')
    ) == read_scans_as_json(content)


def test_wigle_unquoted_ssid_with_commas_can_opt_out():
    scans, _ = read_with_summary(read_sample_file("wigle.csv").replace(b"Birch", b'"a,b_nomap'))
    assert [get_rssi_by_access_point(scan) for scan in scans] == [{BSSID_A: -55}]


@pytest.mark.parametrize("line_ending", [b"\n", b""])
def test_wigle_truncated_row_is_skipped_and_counted(line_ending):
    content = read_sample_file("wigle.csv").replace(b"0002,410,6,WIFI\n", line_ending, 1)
    scans, summary = read_with_summary(content)
    assert [get_rssi_by_access_point(scan) for scan in scans] == [{BSSID_B: -72}]
    assert summary.skipped["truncated rows"] == 1


def test_wigle_summary_warns_once_of_incomplete_scans():
    content = read_sample_file("wigle.csv")
    _, summary = read_with_summary(make_zip_archive(a=content, b=content))
    warnings = [line for line in format_read_summary(asdict(summary)) if line.startswith("Warning")]
    assert len(warnings) == 1
    assert "not complete scans" in warnings[0]
