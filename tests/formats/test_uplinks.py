import json
from base64 import b64encode
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.formats.uplinks import parse_uplink

DEV_EUI = "70b3d57ed00000aa"
A, B, C = (f"a4:2b:8c:10:22:0{number}" for number in range(3))
BARE_A, BARE_B = (mac.replace(":", "").upper() for mac in (A, B))
READINGS = [{"mac": A, "rssi": -50}, {"mac": B, "rssi": -70}]
OTHER_READINGS = [{"mac": C, "rssi": -40}, {"mac": B, "rssi": -30}]
TIMESTAMP = 1_790_000_000


def parse_event(payload=None, **fields):
    return parse_uplink(json.dumps({"deviceInfo": {"devEui": DEV_EUI}, "object": payload} | fields).encode())


def list_scans(payload=None, **fields):
    return [dict(zip(*entry.signals[:2], strict=True)) for entry in parse_event(payload, **fields)]


@pytest.mark.parametrize(
    "payload",
    [
        {"wifi": READINGS, "mac": C, "rssi": -101, "gateways": OTHER_READINGS},
        {"wifiBssids": [{"bssid": BARE_A, "rssi": "-50"}, {"bssid": B.replace(":", "-"), "rssi": "-70dBm"}]},
        {"mac1": BARE_A, "rssi1": 50, "mac_2": BARE_B, "rssi_2": 186, "rssi": -3, "bleMac3": C},
        {"ap1": {"mac": A, "rssi": -50}, "ap2": {"mac": B, "rssi": -70}},
        {"macs": [BARE_A, BARE_B], "rssis": [-50, -70]},
        {"scan": {A: -50, B: -70}},
        {"scan": [[A, -50], [B, -70]]},
        {"scan": [{"mac": list(bytes.fromhex(BARE_A)), "signalStrength": -50}, READINGS[1]]},
        {"scan": [reading | {"time": TIMESTAMP + index} for index, reading in enumerate(READINGS)]},
        {"wifi": [*READINGS, {"mac": C, "rssi": -40, "ssid": "x_nomap"}, {"mac": "ff" * 6, "rssi": -1}]},
        {"wifi": READINGS, "bleBssids": OTHER_READINGS},
        {
            "messages": [
                [
                    {"measurementId": "5001", "measurementValue": READINGS},
                    {"measurementId": "5002", "measurementValue": OTHER_READINGS},
                ]
            ]
        },
    ],
)
def test_readings_are_found_in_any_structure(payload):
    assert list_scans(payload) == [{A: -50, B: -70}]


@pytest.mark.parametrize(
    "payload",
    [
        {"mac": A, "rssi": -90, "battery": 80},
        {"devices": [{"eui": DEV_EUI, "rssi": -50}, {"id": BARE_A, "rssi": -50}]},
        {"positioning_type": "Bluetooth positioning", "mac_data": READINGS},
        {"bleBeaconIds": READINGS, "iBeacons": [A, B], "rxInfo": READINGS},
        {"wifi": []},
        json.loads("[" * 20 + json.dumps(READINGS) + "]" * 20),
    ],
)
def test_other_data_is_not_a_scan(payload):
    assert list_scans(payload) == []


def test_numbers_and_addresses_that_resemble_each_other():
    addresses = [f"00:11:22:33:44:0{number}" for number in range(6)]
    assert list_scans({"wifi": {"macs": addresses, "rssi": [60] * 6}}) == [dict.fromkeys(addresses, -60)]
    assert list_scans({"bssids": ["001122334400", "001122334401"]}) == [dict.fromkeys(addresses[:2], -80)]


def test_scans_keep_their_own_timestamps():
    scans = [
        {"timestamp": (TIMESTAMP + 60) * 1000, "wifi": READINGS},
        {"ts": TIMESTAMP, "wifi": OTHER_READINGS},
    ]
    observations = parse_event({"log": scans}, time="2027-01-01T00:00:00.123456789Z")
    assert [(entry.measured_at, entry.signals.rssi) for entry in observations] == [
        (TIMESTAMP, [-40, -30]),
        (TIMESTAMP + 60, [-50, -70]),
    ]


@pytest.mark.parametrize(
    ("port", "frame", "expected"),
    [
        (197, f"00{BARE_A}{BARE_B}", [{A: -80, B: -80}]),
        (197, f"01ce{BARE_A}ba{BARE_B}", [{A: -50, B: -70}]),
        (197, f"01ce{BARE_A}ba", []),
        (197, "00", []),
        (198, f"00{BARE_A}{BARE_B}", []),
    ],
)
def test_lr1110_frames(port, frame, expected):
    assert list_scans(fPort=port, data=b64encode(bytes.fromhex(frame)).decode()) == expected


def test_chirpstack_v3_event():
    event = {
        "devEUI": b64encode(bytes.fromhex(DEV_EUI)).decode(),
        "objectJSON": json.dumps({"aps": READINGS}),
    }
    [observation] = parse_uplink(json.dumps(event).encode(), "up")
    assert (observation.device, observation.signals.rssi) == (DEV_EUI, [-50, -70])


def test_scan_id_depends_on_session_and_frame_counter_but_not_on_reception_time():
    def get_scan_id(**fields):
        return parse_event({"wifi": READINGS}, **{"fCnt": 1, "devAddr": "01"} | fields)[0].scan_id

    assert get_scan_id() == get_scan_id(time="2027-01-01T00:00:00Z", deduplicationId="other")
    assert len({get_scan_id(), get_scan_id(fCnt=2), get_scan_id(devAddr="02")}) == 3


FIELD_NAMES = st.sampled_from(["mac", "mac1", "rssi", "rssi1", "wifi", "time", "type", "ssid", A]) | st.text()
JSON_VALUES = st.recursive(
    st.sampled_from([A, BARE_B, None, True, "0001-01-01T00:00+23:00", 10**400])
    | st.integers()
    | st.floats()
    | st.text(),
    lambda values: st.lists(values, max_size=6) | st.dictionaries(FIELD_NAMES, values, max_size=5),
    max_leaves=15,
)


@settings(max_examples=200)
@given(JSON_VALUES, st.sampled_from(["time", "data", "fCnt", "deviceInfo", "end_device_ids"]), JSON_VALUES)
def test_parser_raises_only_input_errors(payload, field, value):
    with suppress(InvalidInput, MalformedInput):
        parse_event(payload, **{"fPort": 197, field: value})


@pytest.mark.parametrize(
    ("fields", "expected_age_s"), [({"lastGpsFixTime": 1_700_000_000}, 0), ({"age": 1800}, 1800)]
)
def test_scan_is_dated_by_its_own_age_and_by_no_other_time(fields, expected_age_s):
    (observation,) = parse_event({"wifi": READINGS} | fields, time=TIMESTAMP)
    assert observation.measured_at == TIMESTAMP - expected_age_s


def test_single_reading_in_wifi_fields_is_a_scan():
    assert list_scans({"wifi_mac": A, "wifi_rssi": -50}) == [{A: -50}]
