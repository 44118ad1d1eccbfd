import gzip
from typing import Any

import pytest

from radiomap.domain.errors import InvalidInput, MalformedInput
from tests.formats.reading import (
    make_zip_archive,
    read_external_data_file,
    read_sample_file,
    read_scans_as_json,
    read_with_summary,
)

BASE_CSV = "x,y,room,AP1,AP2\n1.5,2,Café,-60,\n3,4,病房,100,-70.5\n"
EXPECTED_SCANS = [
    {"location": {"x": 1.5, "y": 2, "room": "Café"}, "signals": {"ap1": -60}},
    {"location": {"x": 3, "y": 4, "room": "病房"}, "signals": {"ap2": -70.5}},
]


@pytest.mark.parametrize(
    "content",
    [
        BASE_CSV,
        gzip.compress(BASE_CSV.encode()),
        "\ufeff" + BASE_CSV.replace("\n", "\r\n"),
        "\ufeff" + BASE_CSV.replace("\n3", "\n\ufeffx,y,room,AP1,AP2\n3"),
        BASE_CSV + "4.5,6,Total,-60,-70.5\n",
        BASE_CSV.replace(",", "\t"),
        "sep=;\n" + BASE_CSV.replace(",", ";").replace(".", ","),
        "[Survey], first floor\n\n" + BASE_CSV.replace("\n", "\n,,,,\n"),
        BASE_CSV.replace(",", " , ").replace("-60", "−60 dBm"),
        BASE_CSV.replace("x,y,room,AP1", "X (m),Pos_Y,ROOM NAME,AP1 (dBm)"),
        BASE_CSV.replace("x,", "x (cm),").replace("1.5", "150").replace("\n3", "\n300"),
    ],
)
def test_csv_dialects_parse_to_same_scans(content: str | bytes) -> None:
    assert read_scans_as_json(content) == EXPECTED_SCANS


def test_access_point_columns_are_detected_by_name_or_values() -> None:
    scans, summary = read_with_summary(
        "room,lobby,AP9,temperature,userid,count\na,-60,100,-25,-30,3\nb,,,,,\n"
    )
    assert scans[0].signals.access_points == ["lobby"]
    assert summary.ignored_columns == ["temperature", "userid", "count"]
    assert (summary.access_point_columns, summary.first_empty_rows) == (2, [3])


def test_zero_sentinels_are_dropped_and_counted() -> None:
    scans, summary = read_with_summary("room,ap1,ap2\na,-60,0\nb,0,-50\n")
    assert [scan.signals.rssi for scan in scans] == [[-60], [-50]]
    assert summary.dropped_readings == 2


def test_columns_and_encoding_options_are_applied() -> None:
    content = "Pièce,x,ap1,odd\nSéjour,1,-60,-5\n".encode("cp1252")
    columns = {"pièce": "room", "X": "ignore", "odd": "access_point"}
    assert read_scans_as_json(content, columns=columns, encoding="cp1252") == [
        {"location": {"room": "Séjour"}, "signals": {"ap1": -60, "odd": -5}}
    ]
    with pytest.raises(MalformedInput, match=r"near 'Pi.ce.*encoding='cp1252'"):
        read_scans_as_json(content)


def test_projected_coordinates_in_degree_columns_are_read_as_meters() -> None:
    scans = read_scans_as_json("longitude,latitude,ap1\n-7000,4800000,-60\n-7001,4800002,-61\n")
    assert scans[0]["location"] == {"x": -7000, "y": 4800000}


@pytest.mark.parametrize(
    ("cell", "order"),
    [
        ("2024-02-01 11:30:00+01:00", None),
        ("1706783400", None),
        ("1706783400000", None),
        ("1 Feb 2024 10:30", None),
        ("2024/02/01 12:30 UTC+2", None),
        ("01.02.2024 10:30", "dmy"),
        ("2/1/24 10:30 AM", "mdy"),
    ],
)
def test_time_formats_parse_to_same_timestamp(cell: str, order: str | None) -> None:
    assert (
        read_scans_as_json(f"room,time,ap1\na,{cell},-60", date_order=order)[0]["measured_at"]
        == "2024-02-01T10:30:00Z"
    )


def test_date_order_is_detected_from_later_row() -> None:
    scans = read_scans_as_json("room,date,time,ap1\na,01/02/2024,9:05,-60\na,13/02/2024,9:06,-60")
    assert scans[0]["measured_at"] == "2024-02-01T09:05:00Z"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("scan_id,room,mac,rssi\n1,a,p,-1\n2,a,p,-2\n1,,q,-3", [{"p": -2}, {"p": -1, "q": -3}]),
        ("time,room,mac,rssi\n1706783400,a,p,-1\n1706783401,a,q,-2", [{"p": -1}, {"q": -2}]),
        ("room,bssid,level\na,p,-1\na,q,-2\na,p,-3\nb,q,-4", [{"p": -1, "q": -2}, {"p": -3}, {"q": -4}]),
        ("date,room,mac,rssi\n2024-01-01,a,p,-1\n2024-01-01,a,p,-2", [{"p": -1}, {"p": -2}]),
        ("id,room,mac,rssi\n1,a,p,-1\n2,a,q,-2", [{"p": -1, "q": -2}]),
        ("scan,room,mac,rssi\n1,a,p,-1\n1,b,q,-2", [{"p": -1}, {"q": -2}]),
        ("scan,x,y,mac,rssi\n1,2,3,p,-1\n1,\uff12,3,q,-2", [{"p": -1, "q": -2}]),
    ],
)
def test_long_sheet_rows_are_grouped_into_scans(content: str, expected: list[dict[str, Any]]) -> None:
    assert [scan["signals"] for scan in read_scans_as_json(content)] == expected


def make_timed_sheet(scans: list[str], interval_s: float, devices: str = "a") -> str:
    """Each character of an item of `scans` is an access point. Each device starts 10 ms after the last."""
    return "time,device,room,bssid,rssi\n" + "".join(
        f"{1_799_000_000 + scan_index * interval_s + device_index / 100:.3f},{device},hall,{name},-50\n"
        for scan_index, names in enumerate(scans)
        for device_index, device in enumerate(devices)
        for name in names
    )


@pytest.mark.parametrize("interval_s", [0.2, 0.5, 3])
@pytest.mark.parametrize("devices", ["a", "ab"])
def test_sparse_scans_are_not_regrouped_as_packets(interval_s: float, devices: str) -> None:
    expected = ["p", "pq", "q", "p", "qr", "r"]
    scans, summary = read_with_summary(make_timed_sheet(expected, interval_s, devices))
    assert ["".join(scan.signals.access_points) for scan in scans if scan.device == "a"] == expected
    assert not summary.skipped


def test_packets_with_coinciding_times_are_one_scan() -> None:
    scans, _ = read_with_summary(make_timed_sheet(["p", "qr", "s", "t"], 0.001))
    assert ["".join(scan.signals.access_points) for scan in scans] == ["pqrst"]


@pytest.mark.parametrize("interval_s", [0.3, 0.8])
def test_slow_capture_that_cycles_through_access_points_is_grouped(interval_s: float) -> None:
    scans, _ = read_with_summary(make_timed_sheet(list("pqrstu" * 3), interval_s))
    assert ["".join(scan.signals.access_points) for scan in scans] == ["pqrstu"] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("room,ap1\na,-60\nb,-6o", "row 3, column 'ap1': '-6o' is not a number"),
        ("room,lobby\na,-60\nb,-6o", "row 3, column 'lobby'"),
        ("room,ap1,ap2\na,60,45", "row 2, column 'ap1': .*percentages"),
        ("room,mac,signal\na,p,60%", "row 2, column 'signal': .*percentage"),
        ("x,y,ap1\n1,,-60", "row 2, column 'y': x and y must be given together"),
        ('x,y,ap1\n"1,234",2.5,-60', "row 2, column 'x': .*decimals or thousands"),
        ("x,y,ap1\n1,5,2,-60", "row 2, column 4: the row has 4 cells"),
        ("lat,lon,ap1\n39.9,0.1,-60\n399000,0.1,-60", "row 3, column 'lat'"),
        ("lat,lon,ap1\n399000,0.1,-60", "row 2, column 'lat'"),
        ("room,time,ap1\na,01/02/2024,-60", "row 2, column 'time': .*date_order='dmy'"),
        ("room,time,ap1\na,10:30,-60", "row 2, column 'time': .*not a date"),
        ("room,time,ap1\na,13/02/2024,-60\na,02/13/2024,-60", "row 3, column 'time'"),
        ("scan_id,room,mac,rssi\n1,a,p,-1\n1,b,q,-2", "row 3, column 'room': differs from row 2"),
        ("room,mac,rssi,age\na,p,-1,5\na,q,-2,-5", "row 3, column 'age'"),
        ("room,ap1,AP1\na,-1,-2", "column 'AP1': an earlier column"),
        ('room,ap1\n"a,-60\nb,-70\n', "row 2: a quoted cell has no closing quote"),
        ("where,ap1\na,-60", "no location column"),
        ("room,ap1\n", "no scans"),
    ],
)
def test_errors_name_row_column_and_cause(content: str, message: str) -> None:
    with pytest.raises((InvalidInput, MalformedInput), match=message):
        read_scans_as_json(content)


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("original_name", "converted_name", "expected_counts"),
    [("trainingData", "survey", (19_861, 76)), ("validationData", "test", (1_111, 0))],
)
def test_original_ujiindoorloc_csv_matches_converted_data_set(
    original_name: str, converted_name: str, expected_counts: tuple[int, int]
) -> None:
    scans, summary = read_with_summary(read_external_data_file(f"datasets/uji1/{original_name}.csv.gz"))
    expected, _ = read_with_summary(read_external_data_file(f"datasets/uji1/{converted_name}.jsonl.gz"))
    assert (summary.scans, summary.empty_rows) == expected_counts
    for scan, expected_scan in zip(scans, expected, strict=True):
        assert (scan.signals, scan.measured_at) == (expected_scan.signals, expected_scan.measured_at)
        assert scan.location == pytest.approx(expected_scan.location, abs=0.001)


def test_unicode_variants_of_label_do_not_split_scan() -> None:
    assert read_scans_as_json("room,floor,mac,rssi\nCafé,2.0,p,-1\nCafe\u0301,2.0,q,-2") == [
        {"location": {"floor": "2", "room": "Café"}, "signals": {"p": -1, "q": -2}}
    ]


def test_error_message_summarizes_access_point_columns_as_count():
    with pytest.raises(InvalidInput, match="among 'Ost', 'Nord', 14 access points;"):
        read_scans_as_json(read_sample_file("ecoord.csv").replace(b"ECoord,NCoord,FloorID", b"Ost,Nord,"))


def test_rssi_file_and_location_file_are_joined():
    readings, locations = read_sample_file("pair-rss.csv"), read_sample_file("pair-crd.csv")
    scans = read_scans_as_json(make_zip_archive(a=readings, b=locations))
    assert scans == read_scans_as_json(make_zip_archive(a=locations, b=readings))
    assert (len(scans), scans[0]) == (
        2,
        {"location": {"x": 2, "y": 5, "floor": "1"}, "signals": {"ap1": -49, "ap2": -68}},
    )
    five_column_scans = read_scans_as_json(
        make_zip_archive(a="-30.5,-41,7.4,2.000,1.0e+00", b="-49,100,100,100,100,100")
    )
    assert five_column_scans[0]["location"] == {"x": -30.5, "y": -41, "floor": "2", "building": "1"}
    with pytest.raises(InvalidInput, match="row 3: the two files differ"):
        read_scans_as_json(make_zip_archive(a=readings, b=locations + b"1,1,1\n"))


def test_thousands_separators_are_inferred_from_field_and_delimiter():
    first_reading = read_scans_as_json(read_sample_file("thousands-commas.csv"))[0]["signals"][0]
    assert (first_reading["age_ms"], first_reading["frequency"]) == (12_000, 5180)
    assert read_scans_as_json("room;mac;rssi;age;freq\na;p;-50;12.000;5.180")[0]["signals"] == [
        first_reading | {"bssid": "p"}
    ]
    assert read_scans_as_json("room,mac,rssi,age,freq\na,p,-50,12.000,5.18")[0]["signals"] == [
        first_reading | {"bssid": "p", "age_ms": 12}
    ]


def test_label_case_variants_use_first_spelling():
    locations = [scan["location"] for scan in read_scans_as_json(read_sample_file("letter-case.csv"))]
    assert locations == [*[{"floor": "f1", "room": "Kitchen"}] * 3, {"floor": "F2", "room": "Loft"}]
    assert read_scans_as_json("room,mac,rssi\nHall,p,-50\nhall,q,-60") == [
        {"location": {"room": "Hall"}, "signals": {"p": -50, "q": -60}}
    ]


@pytest.mark.parametrize(
    ("columns", "location"),
    [
        ("X-Koordinate;Y-Koordinate", {"x": -31.5, "y": -44.25}),
        ("coordenada x (m);coordenada y (m)", {"x": -31.5, "y": -44.25}),
        ("Punkt X;Punkt Y", {}),
        ("Abszisse;Ordinate", {}),
    ],
)
def test_coordinate_columns_are_not_detected_as_access_points(columns, location):
    scan = {"location": {"room": "a", **location}, "signals": {"ap1": -50, "ap2": -60}}
    assert read_scans_as_json(f"room;{columns};AP1;AP2\na;-31,5;-44,25;-50;-60") == [scan]


def test_header_of_column_indices_is_not_data():
    assert read_scans_as_json("0,1,2\n-50,-60,hall", columns={"2": "room"})[0]["signals"] == {
        "0": -50,
        "1": -60,
    }


def test_headerless_space_delimited_text_is_parsed():
    columns = {"1": "x", "2": "y"}
    assert read_scans_as_json("1.5  2  -50 100\n", no_header=True, columns=columns) == [
        {"location": {"x": 1.5, "y": 2}, "signals": {"ap1": -50}}
    ]
