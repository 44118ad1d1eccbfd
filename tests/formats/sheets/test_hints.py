"""Refusals of headerless and misread sheets, and the column mappings that they suggest."""

import ast
import re
from typing import Any

import pytest

from radiomap.domain.errors import InvalidInput
from tests.formats.reading import make_zip_archive, read_sample_file, read_scans_as_json

MAC_A, MAC_B = "a4:11:22:33:44:01", "a4:11:22:33:44:02"
PAIR_READINGS = read_sample_file("pair-numbered-rss.csv")


def read_with_suggested_options(content: str | bytes, cause: str, **options: Any) -> list[dict[str, Any]]:
    """Assert that `content` is refused for `cause`, and read it with the first mapping in the message."""
    with pytest.raises(InvalidInput, match=cause) as raised:
        read_scans_as_json(content, **options)
    hint = re.search(r"(no_header=True, )?columns=(\{.*?\})", str(raised.value))
    assert hint, raised.value
    options |= {"columns": ast.literal_eval(hint[2])} | ({"no_header": True} if hint[1] else {})
    return read_scans_as_json(content, **options)


@pytest.mark.parametrize(
    ("content", "scan_count", "location", "signals"),
    [
        (read_sample_file("headerless-index.csv"), 4, {"room": "0"}, {"ap1": -49, "ap2": -68, "ap3": -83}),
        (read_sample_file("headerless-long.csv"), 2, {"room": "0"}, {MAC_A: -48, MAC_B: -71}),
        ("p,-48,hall\nq,-60,hall\np,-58,attic\nq,-50,attic", 2, {"room": "hall"}, {"p": -48, "q": -60}),
        (
            "100,-41,-63,-30.5,2.5,1\n100,-48,100,-31.5,2,1",
            2,
            {"x": -30.5, "y": 2.5, "floor": "1"},
            {"ap2": -41, "ap3": -63},
        ),
        (
            "-41,-63,52.40011,9.70021\n-48,-70,52.40015,9.70025",
            2,
            {"latitude": 52.40011, "longitude": 9.70021},
            {"ap1": -41, "ap2": -63},
        ),
        ("-41.5,-110,-110,a\n-48.25,-110,-110,b", 2, {"room": "a"}, {"ap1": -41.5}),
    ],
)
def test_headerless_hint_reads_file(content, scan_count, location, signals):
    scans = read_with_suggested_options(content, "no header")
    assert (len(scans), scans[0]["location"], scans[0]["signals"]) == (scan_count, location, signals)


def test_mapping_that_fails_on_later_row_is_not_suggested():
    with pytest.raises(InvalidInput, match="add a header row") as raised:
        read_scans_as_json("-50,-60,hall\n" * 3000 + "-50,-6o,hall\n")
    assert "columns=" not in str(raised.value)


def test_row_number_mapped_to_x_is_rejected_unless_unit_is_set():
    content = read_sample_file("headerless-index.csv")
    options = {"no_header": True, "columns": {"1": "x", "5": "y", "6": "floor"}}
    assert read_with_suggested_options(content, "row numbers", **options)[0]["location"] == {"room": "0"}
    assert read_scans_as_json(content, unit="m", **options)[1]["location"]["x"] == 1


def test_row_number_of_location_file_is_ignored():
    scans = read_scans_as_json(make_zip_archive(a=read_sample_file("pair-numbered-crd.csv"), b=PAIR_READINGS))
    assert (len(scans), scans[0]) == (
        4,
        {"location": {"x": 3.15, "y": 0.42}, "signals": {"ap1": -49, "ap2": -68}},
    )


@pytest.mark.parametrize(
    ("locations", "cause", "expected"),
    [
        ("1,3,1\n2,5,2\n3,9,4\n4,2,4", "row numbers", {"x": 3, "y": 1}),
        ("1.5,3,1.2\n2,5,1.2\n3,9,4.9\n4,2,4.9", "fractions such as 1.2", {"x": 1.5, "y": 3}),
    ],
)
def test_misread_pair_is_rejected_with_working_hint(locations, cause, expected):
    content = make_zip_archive(a=locations, b=PAIR_READINGS)
    assert read_with_suggested_options(content, cause)[0]["location"] == expected


@pytest.mark.parametrize("address", [b"<redacted>", b"02:00:00:00:00:00", b""])
def test_sheet_without_addresses_suggests_network_names(address):
    content = read_sample_file("redacted-bssid.csv").replace(b"<redacted>", address)
    scans = read_with_suggested_options(content, "no addresses")
    assert [list(scan["signals"]) for scan in scans] == [["larch", "birch", "cedar"]] * 2


def test_redacted_readings_among_addresses_are_skipped():
    scans = read_scans_as_json(f"room,bssid,rssi\na,<redacted>,-50\na,<redacted>,-55\na,{MAC_A},-60")
    assert [scan["signals"] for scan in scans] == [{MAC_A: -60}]


@pytest.mark.parametrize("header", ["sample,room,bssid,rssi", "n,room,transmitter,power"])
def test_single_reading_scans_are_rejected_with_working_hint(header):
    scans = read_with_suggested_options(
        f"{header}\n1,a,p,-50\n2,a,q,-60\n3,b,p,-70\n4,b,q,-80", "one reading"
    )
    assert [scan["signals"] for scan in scans] == [{"p": -50, "q": -60}, {"p": -70, "q": -80}]


def test_columns_named_by_header_are_trusted():
    rows = "".join(f"{number},{number},{number * 2},1.25,ap{number},-50\n" for number in range(1, 6))
    assert len(read_scans_as_json("scan,x,y,floor,bssid,rssi\n" + rows)) == 5


def test_files_related_by_key_must_be_joined():
    locations, readings = map(read_sample_file, ("joined-places.csv", "joined-readings.csv"))
    bundles = make_zip_archive(a=locations, b=readings), make_zip_archive(a=readings, b=locations)
    for content in locations, readings, *bundles:
        with pytest.raises(InvalidInput, match="must be joined first"):
            read_scans_as_json(content)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("torn-row.csv", "row 4.* 11 cells, but the header has 6.*split or delete"),
        ("short-header.txt", "row 2.* 8 cells, but the header has 6.*add the missing names"),
    ],
)
def test_overlong_row_error_gives_cell_counts(name, message):
    with pytest.raises(InvalidInput, match=message):
        read_scans_as_json(read_sample_file(name))


@pytest.mark.parametrize("step", [0.5, 2])
def test_counter_in_range_of_serial_dates_is_not_read_as_dates(step):
    content = "time,room,ap1,ap2\n" + "".join(f"{43200 + step * row},a,-5{row},-60\n" for row in range(6))
    assert [scan.get("measured_at") for scan in read_with_suggested_options(content, "counter")] == [None] * 6
    assert read_scans_as_json(content, columns={"time": "date"})[0]["measured_at"].startswith("2018-04-10")
