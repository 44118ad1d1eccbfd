"""Header languages, date and label notations, and the layouts of published sheets."""

import io
from datetime import date, time

import pytest
import xlsxwriter

from radiomap.domain.errors import InvalidInput
from tests.formats.reading import read_sample_file, read_scans_as_json, read_with_summary


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "header",
    [
        "Gebäude;Etage;Raum;Datum;Zeit",
        "BATIMENT;Étage;Pièce;Date;Heure",
        "Edificio;Planta;Habitación;Fecha;Hora",
        "Edificio;Piano;Stanza;Data;Ora",
        "Budynek;Piętro;Pokój;Data;Godzina",
        "Gebouw\u00a0;Verdieping;Room\u00a0name;Datum;Tijd",
    ],
)
def test_european_headers_are_mapped(header, encoding):
    content = f"\ufeff{header};AP1\nB;2;4;05.01.2027;10:15;-50,5\u00a0dBm".encode(encoding)
    assert read_scans_as_json(content) == [
        {
            "location": {"building": "B", "floor": "2", "room": "4"},
            "measured_at": "2027-01-05T10:15:00Z",
            "signals": {"ap1": -50.5},
        }
    ]


def test_translated_names_require_matching_values():
    assert read_scans_as_json("x,y,Sala,Piano,Datum,Zeit\n1,2,-50,-60,WGS84,10:15") == [
        {"location": {"x": 1, "y": 2}, "signals": {"sala": -50, "piano": -60}}
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ";46392,4270833333",
        ";46392.42708",
        "46392;0,427083",
        "46392;10:15",
        "5.1.27;10.15",
        "05.01.2027;10h15",
        "05.01.2027;10:15 Uhr",
        "2027-01-05 00:00:00;10:15:00",
    ],
)
def test_date_and_time_notations_parse_to_same_timestamp(cells):
    scans = read_scans_as_json(f"room;date;time;ap1\na;{cells};-50")
    assert scans[0]["measured_at"] == "2027-01-05T10:15:00Z"


def test_millisecond_counter_is_not_serial_date():
    with pytest.raises(InvalidInput, match="'46392' is not a date"):
        read_scans_as_json("room,time_ms,ap1\na,46392,-50")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["4.0", "12.0"], ["4", "12"]), (["4.0", "4.1"], ["4.0", "4.1"]), (["'4.0"], ["4.0"])],
)
def test_integral_float_rooms_are_integers_unless_rooms_have_decimals(cells, expected):
    scans = read_scans_as_json("room,ap1\n" + "".join(f"{cell},-50\n" for cell in cells))
    assert [scan["location"]["room"] for scan in scans] == expected


def test_question_mark_is_missing_reading():
    assert read_scans_as_json("room,ap1,ap2\na,?,-50") == [
        {"location": {"room": "a"}, "signals": {"ap2": -50}}
    ]


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("Ground Truth", "[2.5, 7.25]", {"x": 2.5, "y": 7.25}),
        ("Location", "(2, 7, 1)", {"x": 2, "y": 7}),
        ("Position (x/y)", "2,5; 7,25", {"x": 2.5, "y": 7.25}),
        ("coordinates (cm)", "[250 725]", {"x": 2.5, "y": 7.25}),
        ("lon_lat", "POINT (9.7 52.4)", {"latitude": 52.4, "longitude": 9.7}),
        ("Location", "2,5", {"room": "2,5"}),
    ],
)
def test_coordinates_in_one_cell_are_split(name, cell, expected):
    assert read_scans_as_json(f'ap1,{name}\n-50,"{cell}"')[0]["location"] == expected


def test_position_column_is_reported():
    scans, summary = read_with_summary(read_sample_file("place-in-one-cell.csv"))
    assert (len(scans), summary.columns) == (3, {"Ground Truth": "position"})


def test_vector_column_beside_room_is_not_position():
    assert read_scans_as_json('room,gravity,ap1\na,"[0.1, 0.2, 9.8]",-50')[0]["location"] == {"room": "a"}


def test_packets_are_grouped_by_location():
    assert [len(scan["signals"]) for scan in read_scans_as_json(read_sample_file("packets.csv"))] == [3, 3]


def test_packet_scan_ends_at_late_repeat_or_maximum_duration():
    packets = [(0.1, "p"), (0.2, "p"), (0.3, "q"), (2.1, "p"), (2.2, "q"), (30.5, "r"), (30.6, "p")]
    rows = "".join(f"{1_799_000_000 + time_s},a,{name},-50\n" for time_s, name in packets)
    scans, summary = read_with_summary("time,room,bssid,rssi\n" + rows)
    assert ["".join(scan.signals.access_points) for scan in scans] == ["pq", "pq", "rp"]
    assert summary.skipped == {"repeats of a reading within a second": 1}


@pytest.mark.parametrize("unit", [0.05, "0.05", "0,05"])
def test_numeric_unit_scales_coordinates(unit):
    assert read_scans_as_json(read_sample_file("pixels.csv"), unit=unit)[0]["location"] == {"x": 20, "y": 6}


@pytest.mark.parametrize("unit", [0, -1, "nan", "inf", "px"])
def test_invalid_unit_is_rejected(unit):
    with pytest.raises(InvalidInput, match="positive number of meters per unit"):
        read_scans_as_json(read_sample_file("pixels.csv"), unit=unit)


def test_workbook_numbers_are_read_as_labels_and_dates():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Raum", "Datum", "Uhrzeit", "AP1"])
        # Without a number format, the date and the time are serial numbers.
        sheet.write_row(1, 0, [4.0, date(2027, 1, 5), time(10, 15), -50])
    assert read_scans_as_json(file.getvalue()) == [
        {"location": {"room": "4"}, "measured_at": "2027-01-05T10:15:00Z", "signals": {"ap1": -50}}
    ]
