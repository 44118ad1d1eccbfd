import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from radiomap.domain.errors import TooLarge
from radiomap.domain.scans.scan import SurveyScan, parse_survey_scan
from radiomap.formats import export
from tests.formats.reading import FAST_HYPOTHESIS_SETTINGS, read_scans_as_json

LABELS = st.sampled_from(
    ["007", "=1+1", "'=1", "-1", "1.0", "-1.0", "NA", "<r>&</r>", "_x0041_", 'a,"b";']
) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
READINGS = st.fixed_dictionaries(
    {"bssid": LABELS, "rssi": st.floats(-120, -1)},
    optional={"age_ms": st.floats(0, 1e6), "frequency": st.integers(2412, 7000)},
)
METERS = st.floats(-1e7, 1e7)
SCANS = st.fixed_dictionaries(
    {
        "location": st.fixed_dictionaries(
            {"x": METERS, "y": METERS}, optional={"room": LABELS, "floor": LABELS}
        ),
        "signals": st.lists(READINGS, min_size=1, max_size=3),
    },
    optional={"id": LABELS, "device": LABELS, "measured_at": st.integers(1, 4_000_000_000)},
).map(parse_survey_scan)
# Random coordinates and RSSI values would fail the plausibility checks.
NO_PLAUSIBILITY_CHECKS = {"keep_far": True, "unit": "m", "not_heard": "none"}
SCAN_WITH_FORMULA_LABEL = parse_survey_scan(
    {"location": {"room": "=1+1", "floor": "007"}, "signals": {"a": -1, "b": -2}}
)


def encode_xlsx(scans: list[SurveyScan]) -> bytes:
    file = io.BytesIO()
    export.write_xlsx(scans, file)
    return file.getvalue()


@settings(FAST_HYPOTHESIS_SETTINGS, max_examples=50)
@given(st.lists(SCANS, min_size=1, max_size=4))
def test_every_export_format_round_trips(scans: list[SurveyScan]) -> None:
    expected = [scan.to_json() for scan in scans]
    assert (
        read_scans_as_json(b"".join(export.encode_scans_jsonl(scans)), **NO_PLAUSIBILITY_CHECKS) == expected
    )
    assert read_scans_as_json(b"".join(export.encode_scans_csv(scans)), **NO_PLAUSIBILITY_CHECKS) == expected
    assert read_scans_as_json(encode_xlsx(scans), **NO_PLAUSIBILITY_CHECKS) == expected


def test_formula_and_numeric_labels_are_exported_as_text() -> None:
    assert b",007,'=1+1," in b"".join(export.encode_scans_csv([SCAN_WITH_FORMULA_LABEL]))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(encode_xlsx([SCAN_WITH_FORMULA_LABEL])))
    row = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[1]
    assert row[7:9] == ["007", "=1+1"]


def test_xlsx_export_rejects_readings_above_row_limit(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(export, "MAX_EXCEL_ROWS", 3)
    assert len(read_scans_as_json(encode_xlsx([SCAN_WITH_FORMULA_LABEL]))) == 1
    with pytest.raises(TooLarge, match="csv or jsonl"):
        encode_xlsx([SCAN_WITH_FORMULA_LABEL, SCAN_WITH_FORMULA_LABEL])
