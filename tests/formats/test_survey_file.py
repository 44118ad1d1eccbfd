import gzip
import io
import json
import pickle
from contextlib import suppress
from typing import Any

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain import limits
from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from tests.formats.reading import (
    FAST_HYPOTHESIS_SETTINGS,
    make_zip_archive,
    read_sample_file,
    read_scans_as_json,
)

SCAN = {"id": "7", "location": {"room": "hall"}, "signals": {"ap1": -60}}
SCAN_LINE = json.dumps(SCAN) + "\n"
ROWS: list[list[Any]] = [["id", "room", "ap1"], [7, "hall", -60]]
INPUT_ERRORS = (InvalidInput, MalformedInput, TooLarge)


def make_workbook(
    first_row_index: int = 0, extra_cell: str | None = None, **sheets: list[list[Any]]
) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows, first_row_index):
                sheet.write_row(row_index, 1, row)
            if extra_cell:
                sheet.write(extra_cell, 1)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        SCAN_LINE,
        json.dumps(SCAN, indent=2),
        json.dumps([SCAN]),
        json.dumps({"scans": [SCAN]}, indent=2),
        gzip.compress(SCAN_LINE.encode()),
        make_workbook(notes=[["Read me"]], empty=[], survey=ROWS),
        gzip.compress(make_workbook(survey=ROWS)),
    ],
    ids=range(7),
)
def test_format_is_detected_from_content(content: str | bytes) -> None:
    assert read_scans_as_json(content) == [SCAN]


def test_json_array_longer_than_record_limit_is_parsed() -> None:
    assert read_scans_as_json("[" + ("," + " " * 5000).join([SCAN_LINE] * 1500) + "]") == [SCAN] * 1500


def test_multiple_survey_sheets_require_sheet_option() -> None:
    content = make_workbook(one=[ROWS[0], [8, "attic", -50]], two=ROWS)
    assert read_scans_as_json(content, sheet="Two") == [SCAN]
    with pytest.raises(InvalidInput, match="sheet='one'"):
        read_scans_as_json(content)


def test_access_point_list_is_not_selected_as_survey_sheet() -> None:
    content = make_workbook(
        locations=[["AP", "x", "y"], ["dock", 1, 2]], walk=[["room", "dock"], ["hall", -50]]
    )
    assert read_scans_as_json(content) == [{"location": {"room": "hall"}, "signals": {"dock": -50}}]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (SCAN_LINE + "\n{oops}\n", MalformedInput, "line 3: not valid JSON"),
        (SCAN_LINE + SCAN_LINE.replace("-60", "NaN"), InvalidInput, "line 2: signals.ap1"),
        ("[" + SCAN_LINE, MalformedInput, "not valid JSON"),
        ("[" + SCAN_LINE.replace("-60", "NaN"), InvalidInput, r"scans\[0\].signals.ap1: .*finite"),
        ("[" * 100_000, MalformedInput, "nested"),
        ("[]", InvalidInput, "no scans"),
        ("", InvalidInput, "no scans"),
        ("a" * 3_000_000, TooLarge, "row 1 is longer"),
        ('{"id": "' + "a" * 9_000_000, TooLarge, "line 1"),
        (gzip.compress(SCAN_LINE.encode())[:-9], MalformedInput, "gzip"),
        (make_workbook(extra_cell="XFD1048576", survey=ROWS), TooLarge, "cells"),
        (make_workbook(3, survey=[*ROWS, [8, "hall", "weak"]]), InvalidInput, "row 6, column 'ap1'"),
        ("room,ap1" + "\n" * 1_200_000, TooLarge, "blank rows"),
        ("room" + ",a" * 60_000, TooLarge, "columns"),
    ],
    ids=range(14),
)
def test_invalid_files_raise_specific_errors(
    content: str | bytes, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        read_scans_as_json(content)


def test_size_limit_applies_to_uncompressed_size(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "MAX_IMPORT_BYTES", 100_000)
    for content in gzip.compress(SCAN_LINE.encode() * 9000), make_workbook(survey=[["a" * 9000]] * 20):
        with pytest.raises(TooLarge, match="unpacked"):
            read_scans_as_json(content)


@pytest.mark.parametrize("encoding", ["nope", "hex", "idna", "undefined", "utf-16", "\0", "", "\ud800"])
def test_invalid_encoding_error_names_option(encoding: str) -> None:
    with pytest.raises(INPUT_ERRORS, match="encoding"):
        read_scans_as_json("room,ap1\né,-60", encoding=encoding)


@FAST_HYPOTHESIS_SETTINGS
@given(
    st.sampled_from([SCAN_LINE.encode(), b"x,y,time,ap1\n1,2,2024-01-01,-60\n", make_workbook(survey=ROWS)]),
    st.integers(0, 6000),
    st.binary(max_size=8),
)
def test_corrupt_file_raises_only_input_errors(content: bytes, offset: int, corruption: bytes) -> None:
    offset %= len(content)
    with suppress(*INPUT_ERRORS):
        assert read_scans_as_json(content[:offset] + corruption + content[offset + len(corruption) :])


@FAST_HYPOTHESIS_SETTINGS
@given(
    st.sampled_from(["room,time,ap1", "x,y,other", "lat,lon,ap1", "room,mac,rssi", "id,room,mac,rssi,age"]),
    st.lists(st.lists(st.sampled_from(["-60", "1", ""]) | st.text("0123456789-+:./e TZ"), max_size=5)),
)
def test_arbitrary_cells_raise_only_input_errors(header: str, rows: list[list[str]]) -> None:
    with suppress(*INPUT_ERRORS):
        assert read_scans_as_json("\n".join([header, *map(",".join, rows)]))


def test_merged_cell_value_applies_to_every_row() -> None:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B2", ["room", "ap1"])
        sheet.merge_range("B3:B4", "hall")
        sheet.write("B5", "attic")
        sheet.write_column("C3", [-60, -61, -62])
    assert [scan["location"]["room"] for scan in read_scans_as_json(file.getvalue())] == [
        "hall",
        "hall",
        "attic",
    ]


@pytest.mark.parametrize(
    ("name", "options", "scan_count", "location", "signals"),
    [
        ("sentinel.csv", {}, 4, {"room": "foyer"}, {"labnet": -51, "guest": -67}),
        ("zeros.jsonl", {}, 2, {"room": "foyer"}, {"ap1": -51, "ap2": -67, "ap3": -80}),
        ("ecoord.csv", {}, 2, {"x": 3.5, "y": 8, "floor": "2"}, {"mac1": -47, "mac2": -66}),
        (
            "thousands-points.csv",
            {},
            3,
            {"x": 43.17, "y": 132.2, "floor": "F1"},
            {"ap1": -45.5, "ap2": -60.5, "ap3": -70},
        ),
        (
            "headerless.txt",
            {"no_header": True, "columns": {"4": "room"}},
            4,
            {"room": "1"},
            {"ap1": -52, "ap2": -61, "ap3": -74},
        ),
        (
            "unsigned.csv",
            {"unsigned": True},
            3,
            {"x": 1, "y": 1},
            {"rssi a": -41, "rssi b": -63, "rssi c": -72},
        ),
        (
            "one-room.csv",
            {"room": "loft", "floor": "2"},
            2,
            {"room": "loft", "floor": "2"},
            [
                {"bssid": "larch", "rssi": -55, "frequency": 2437},
                {"bssid": "birch", "rssi": -72, "frequency": 5180},
            ],
        ),
    ],
)
def test_sample_files_are_parsed(name, options, scan_count, location, signals):
    scans = read_scans_as_json(read_sample_file(name), **options)
    assert (len(scans), scans[0]) == (scan_count, {"location": location, "signals": signals})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("row-at-0-0.csv", {}, "^row 2: latitude 0"),
        ("scaled-readings.csv", {}, "not dBm"),
        ("headerless.txt", {"wording": "command"}, "no header.*--no-header --column 4=room$"),
        ("headerless.txt", {"wording": "http"}, "no_header=true&column=4=room$"),
        ("headerless.txt", {"wording": "console"}, "“No header”, “Column: 4=room”$"),
        ("headerless.txt", {"columns": {"1": "room"}}, r"no_header=True, columns=\{'4': 'room'\}$"),
        ("unsigned.csv", {}, "unsigned=True"),
        ("one-room.csv", {}, "room='hall'"),
        ("pair-rss.csv", {}, "second file"),
        ("numbered-groups.csv", {}, "scan,x,y,bssid,rssi"),
    ],
)
def test_error_message_names_cause_or_corrective_option(name, options, message):
    with pytest.raises(InvalidInput, match=message):
        read_scans_as_json(read_sample_file(name), **options)


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (read_sample_file("weka.arff"), "ARFF"),
        (b"% A comment\n\n@RELATION rooms\n", "ARFF"),
        (b"SQLite format 3\0\x10\0", "SQLite"),
        (read_sample_file("matlab-survey.mat"), "MATLAB"),
        (gzip.compress(read_sample_file("fingerprints.osm")), "OpenStreetMap"),
        (b"<scans>\n <scan x='1'/>\n</scans>", "XML"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (make_zip_archive(a=b"\x93NUMPY\x01\0", b=b"\x93NUMPY\x01\0"), "NumPy"),
        (b"PAR1\x15\x04", "Parquet"),
        (pickle.dumps(SCAN), "pickle"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\x01\0\x02\x03", "binary"),
    ],
    ids=range(13),
)
def test_unsupported_format_is_named(content: bytes, description: str) -> None:
    with pytest.raises(MalformedInput, match=f"{description}.* as CSV"):
        read_scans_as_json(content)


def test_sheet_title_in_angle_brackets_is_not_taken_for_xml() -> None:
    assert read_scans_as_json("<survey>\nid,room,ap1\n7,hall,-60") == [SCAN]
