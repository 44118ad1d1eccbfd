"""Inputs that resemble a convention which the readers infer, but do not follow it."""

import json

import pytest

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.scan import parse_survey_scan
from radiomap.formats import export
from tests.formats.reading import read_scans_as_json

A, B = "a4:11:22:33:44:01", "a4:11:22:33:44:02"
SIGNALS = {A: -48, B: -71}
READINGS = [{"bssid": name, "rssi": rssi} for name, rssi in SIGNALS.items()]


def read_json(value, **options):
    return read_scans_as_json(json.dumps(value).encode(), **options)


@pytest.mark.parametrize(("cell", "options"), [("100", {}), ("", {}), ("60", {"unsigned": True})])
def test_access_point_with_a_translated_name_is_not_read_as_a_label(cell, options):
    sign = "" if options else "-"
    text = "x,y,Sala,hall\n" + f"1,2,{cell},{sign}50\n" * 60 + f"3,4,{sign}60,{sign}70\n"
    scan = read_scans_as_json(text.encode(), **options)[-1]
    assert (scan["location"], scan["signals"]) == ({"x": 3, "y": 4}, {"sala": -60, "hall": -70})


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [("Gerät", "FritzBox", "Repeater"), ("Niveau", "Bon", "Faible"), ("data", "0201060303", "1aff4c00")],
)
def test_translated_column_of_readings_splits_no_scan(header, first, second):
    text = f"room,{header},bssid,rssi\nWard\xa07,{first},{A},-48\nWard 7,{second},{B},-71\n"
    (scan,) = read_scans_as_json(text.encode())
    assert (scan["location"], scan["signals"]) == ({"room": "Ward 7"}, SIGNALS)


def test_sensor_vector_is_not_read_as_a_position():
    with pytest.raises(InvalidInput, match="no location column"):
        read_scans_as_json(b'Spot,accel,ap1\nk,"[0.1, 0.2, 9.8]",-50\n')


@pytest.mark.parametrize("name", ["redacted", "?"])
def test_export_keeps_an_access_point_that_is_named_like_a_missing_one(name):
    scan = parse_survey_scan({"location": {"room": "a"}, "signals": {name: -50}})
    assert read_scans_as_json(b"".join(export.encode_scans_csv([scan]))) == [scan.to_json()]


@pytest.mark.parametrize(
    "first",
    [
        {"locaton": {"room": "a"}, "signals": READINGS},
        {"location": {"room": "a"}, "signal": READINGS},
        {"location": {"room": "a"}, "signals": [{"bssid": A, "rsi": -48}, READINGS[1]]},
    ],
)
def test_mistake_in_the_first_native_scan_is_an_error(first):
    with pytest.raises(InvalidInput, match=r"\[0\]"):
        read_json([first, {"location": {"room": "b"}, "signals": READINGS}], room="k")


@pytest.mark.parametrize(
    "wifi",
    [
        {"a_nomap": {"mac": A, "rssi": -48}, "b": {"mac": B, "rssi": -71}},
        {A: ["a_nomap", -48, 2412], B: ["b", -71, 2412]},
        [{"mac": A, "name": "a_nomap", "rssi": -48}, {"mac": B, "name": "b", "rssi": -71}],
        [{"ssid": "a_nomap", "aps": [READINGS[0]] * 2}, {"ssid": "b", "aps": [READINGS[1]]}],
        [{"name": "a_nomap", "radio": READINGS[0]}, {"name": "b", "radio": READINGS[1]}],
        {"macList": [A, B], "rssiList": [-48, -71], "ssidList": ["a_nomap", "b"]},
    ],
)
def test_opted_out_network_is_dropped_from_any_json_shape(wifi):
    assert [scan["signals"] for scan in read_json([{"room": "a", "wifi": wifi}])] == [{B: -71}]


def test_file_with_only_opted_out_networks_has_no_scans():
    with pytest.raises(InvalidInput, match="only readings of networks named _nomap"):
        read_json([{"room": "a", "wifi": [{"name": "a_nomap", "aps": READINGS}]}])


@pytest.mark.parametrize("location", [{"room": "a"}, {"position": [1, 2]}])
def test_opted_out_connected_network_does_not_drop_its_scan(location):
    assert read_json([{**location, "ssid": "a_nomap", "wifi": READINGS}])[0]["signals"] == SIGNALS


def test_keys_that_resemble_bands_keep_their_members_and_rooms():
    (scan,) = read_json([{"room": "a", "5g": {"floor": 2, **SIGNALS}}])
    assert scan["location"] == {"floor": "2", "room": "a"}
    scans = read_json(dict.fromkeys(["2G", "5G", "3A"], READINGS), columns={"key": "room"})
    assert [scan["location"]["room"] for scan in scans] == ["2G", "5G", "3A"]


def test_coordinates_beside_another_type_than_point_are_meters():
    (scan,) = read_json([{"type": "fingerprint", "coordinates": [12.5, 7], "wifi": READINGS}])
    assert scan["location"] == {"x": 12.5, "y": 7}


@pytest.mark.parametrize("cells", [("Bon", "Faible"), (-48, -71)])
def test_translated_attribute_of_readings_is_not_a_floor_under_translated_keys(cells):
    rows = [
        f"{room};{cell};{address};{rssi}"
        for room in "ab"
        for cell, (address, rssi) in zip(cells, SIGNALS.items(), strict=True)
    ]
    scans = read_scans_as_json("\n".join(["Salle;Niveau;bssid;rssi", *rows]))
    assert scans == [{"location": {"room": room}, "signals": SIGNALS} for room in "ab"]


def test_interleaved_translated_floors_stay_labels():
    rows = [f"{floor},1,2,{floor},{address},{rssi}" for address, rssi in SIGNALS.items() for floor in "12"]
    scans = read_scans_as_json("\n".join(["scan,x,y,Etage,bssid,rssi", *rows]))
    assert [(scan["location"]["floor"], scan["signals"]) for scan in scans] == [
        ("1", SIGNALS),
        ("2", SIGNALS),
    ]
    with pytest.raises(InvalidInput, match="only one reading"):
        read_scans_as_json("\n".join(["x,y,Etage,bssid,rssi", *(row[2:] for row in rows)]))


def test_translated_buildings_with_the_same_room_names_stay_labels():
    rows = [
        f"{building};{room};{building}{number};-5{number}"
        for building, rooms in (("Nord", ("101", "Flur")), ("Süd", ("Flur", "101")))
        for room in rooms
        for number in range(3)
    ]
    scans = read_scans_as_json("\n".join(["Gebäude;Raum;bssid;rssi", *rows]))
    assert [scan["location"]["building"] for scan in scans] == ["Nord", "Nord", "Süd", "Süd"]


def test_concatenated_scans_with_transient_access_points_are_split():
    wifi = [{"bssid": f"ap{name}", "rssi": -50} for name in "abcde123abcde456abcde789"]
    assert [len(scan["signals"]) for scan in read_json([{"room": "a", "wifi": wifi}])] == [8, 8, 8]


def test_last_seen_times_do_not_split_a_scan():
    wifi = [
        {"bssid": f"ap{age_s}", "rssi": -50, "time": 1_799_000_000 - age_s} for age_s in (0, 1, 9, 17, 28)
    ]
    assert [len(scan["signals"]) for scan in read_json([{"room": "a", "wifi": wifi}])] == [5]


def test_bands_with_counts_form_one_scan():
    bands = {"2g": {"count": 1, A: -48}, "5g": {"count": 1, B: -71}}
    assert [scan["signals"] for scan in read_json([{"room": "a", **bands}])] == [SIGNALS]


@pytest.mark.parametrize("cell", ["no", "FALSCH"])
def test_only_a_true_cell_skips_checks(cell):
    rows = [f"{x},1,-50,-60,{cell}" for x in (1, 2, 3, 4, 5, 90_000)]
    with pytest.raises(InvalidInput, match="90 km"):
        read_scans_as_json("\n".join(["x,y,ap1,ap2,skip_checks", *rows]))


def test_numbered_room_beside_unsigned_readings_is_a_label():
    (scan,) = read_scans_as_json(f"x;y;Raum;{A};{B}\n1;1;21;48;71", unsigned=True)
    assert scan == {"location": {"x": 1, "y": 1, "room": "21"}, "signals": SIGNALS}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"Raum;Datum;{A}\na;39500;-50", "'39500' is not a date"),
        (f'Spot,linear_accel,{A}\nk,"[0.1, 0.2, 9.8]",-50', "no location column"),
        ("room,bssid,rssi,walk_steps\na,<redacted>,-50,", "no addresses"),
    ],
)
def test_implausible_column_is_rejected(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_scans_as_json(content)


def test_quoted_wigle_name_with_commas_in_a_row_that_ends_at_its_type():
    header = "MAC,SSID,FirstSeen,RSSI,CurrentLatitude,CurrentLongitude,Type,RCOIs,MfgrId"
    rows = [
        f'{address},"a,b,c",2027-01-05 10:00:00,{rssi},52.4,9.7,WIFI' for address, rssi in SIGNALS.items()
    ]
    assert read_scans_as_json("\n".join([header, *rows]))[0]["signals"] == SIGNALS


def test_bands_form_one_scan_at_a_geojson_point():
    point = {"type": "Point", "coordinates": [9.7, 52.4]}
    (scan,) = read_json([{"place": point, "wifi": {"2g": READINGS[:1], "5g": READINGS[1:]}}])
    assert (scan["location"], scan["signals"]) == ({"latitude": 52.4, "longitude": 9.7}, SIGNALS)


@pytest.mark.parametrize("header_suffix", [",", ",RCOIs,MfgrId"])
def test_wigle_rows_may_end_at_their_type(header_suffix):
    header = (
        "MAC,SSID,AuthMode,FirstSeen,Channel,RSSI,CurrentLatitude,CurrentLongitude,"
        "AltitudeMeters,AccuracyMeters,Type"
    )
    rows = [
        f"{name},net,[ESS],2027-01-05 10:00:00,6,{rssi},52.4,9.7,0,5,WIFI" for name, rssi in SIGNALS.items()
    ]
    text = "\n".join(["WigleWifi-1.4,appRelease=1", header + header_suffix, *rows])
    assert [scan["signals"] for scan in read_scans_as_json(text.encode())] == [SIGNALS]
