from io import BytesIO

import pytest
from xlsxwriter import Workbook

from radiomap.domain.errors import InvalidInput
from radiomap.formats.device_sheet import read_device_sheet
from radiomap.formats.options import ReadOptions


def read_devices(content, device_column=None, **options):
    file = BytesIO(content.encode() if isinstance(content, str) else content)
    return dict(read_device_sheet(file, ReadOptions(**options), device_column).registrations)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_title_rows_and_empty_rows_are_skipped(separator, encoding):
    text = "Pumps, 2027\n\nName~DEVICE ID~Type\nGerät~007~tag\n~~\n~12345678901234567890~\n"
    assert read_devices(text.replace("~", separator).encode(encoding), encoding=encoding) == {
        "007": {"Name": "Gerät", "Type": "tag"},
        "12345678901234567890": {},
    }


def test_single_column_keeps_spaces_and_stored_attributes():
    assert read_devices("Device ID\npump 7\n") == {"pump 7": None}
    assert read_devices("device type\na pump\n") == {"a": {"type": "pump"}}


def test_device_column_can_be_selected():
    assert read_devices("Serial,Kind\n1,tag\n", "serial") == {"1": {"Kind": "tag"}}


def test_workbook_sheet_with_device_column_is_read():
    file = BytesIO()
    with Workbook(file) as workbook:
        workbook.add_worksheet("Notes").write_row(0, 0, ["room", "x", "y"])
        sheet = workbook.add_worksheet("Pumps")
        for index, row in enumerate(
            [["Inventory"], [], ["Tag", "Bay"], ["007", 3], [123456789012345, "a\nb"]]
        ):
            sheet.write_row(index, 1, row)
    assert read_devices(file.getvalue()) == {"007": {"Bay": "3"}, "123456789012345": {"Bay": "a b"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("device,type\n", "no devices below"),
        ("serial,type\n1,pump\n", "row 1: no device column"),
        ("serial,type\n1,tag\n2,pump\n", "row 2: either this row or row 1"),
        ("tag,mac\n1,2\n", "row 1: columns 'tag', 'mac'"),
        ("device,type,TYPE\na,b,c\n", "row 1: column 'TYPE' occurs twice"),
        ("device,type\na,b\n,c\n", "row 3, column 'device': must not be empty"),
        ("device,,type\na,b,c\n", "row 2, column 2"),
        ("device,type\n1.23457E+15,b\n", "row 2, column 'device': is a rounded number"),
    ],
)
def test_invalid_sheet_is_rejected_with_its_row(text, message):
    with pytest.raises(InvalidInput, match=message):
        read_devices(text)


def test_dev_eui_names_the_device_as_uplinks_do():
    assert read_devices("Device name,DevEUI\nPump 1,70-B3-D5-7E-D0-00-00-01\n") == {
        "70b3d57ed0000001": {"Device name": "Pump 1"}
    }


@pytest.mark.parametrize("text", ["id,type,\n1,tag,note\n2,pump,\n", "Serial,Label\nA1,Name\nA2,B\n"])
def test_data_row_is_not_taken_for_the_header(text):
    with pytest.raises(InvalidInput, match="row 1 is the header"):
        read_devices(text)


def test_dev_eui_of_only_separators_is_rejected():
    with pytest.raises(InvalidInput, match="row 2, column 'DevEUI'"):
        read_devices("Device name,DevEUI\nPump 1,-\n")
