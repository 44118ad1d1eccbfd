import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.sites.floor import MAX_FLOOR_LEVEL, infer_floor_level

LABELS_BY_LEVEL = {
    -2: [
        "B2",
        "b2f",
        "-2",
        "−2",
        "Level -2",
        "L-2",
        "2. UG",
        "UG2",
        "Basement 2",
        "地下2階",
        "지하 2층",
        "负2楼",
    ],
    -1: ["B1", "B-1", "B", "Basement", "UG", "Keller", "Sous-sol", "Sótano"],
    -0.5: ["LG", "Lower Ground Floor"],
    0: ["G", "g/f", "0", "00", "EG", "Ground floor", "RDC", "Rez-de-chaussée", "Planta baja", "L0"],
    0.5: ["M", "Mezzanine", "Upper ground"],
    1: [
        "1",
        "F1",
        "1F",
        "1/F",
        "01",
        "First Floor",
        "1st",
        "1. OG",
        "1er étage",
        "floor-1",
        "floor_1",
        "\uff11\uff26",
    ],
    2.5: ["2.5", "2,5", "2M"],
    3: ["Level 3", "L3", "3rd floor", "3楼", "3层", "3 этаж", "3ème étage", "3º piso"],
    None: [None, "Roof", "A", "East 2", "2-3", "P1", "floor", "1234567", "-"],
}


@pytest.mark.parametrize("level", LABELS_BY_LEVEL)
def test_infer_floor_level_parses_common_labels(level):
    assert {label: infer_floor_level(label) for label in LABELS_BY_LEVEL[level]} == dict.fromkeys(
        LABELS_BY_LEVEL[level], level
    )


def test_infer_floor_level_disambiguates_ug_by_other_labels():
    assert (infer_floor_level("UG", ["EG", "1. OG"]), infer_floor_level("UG", ["LG", "G", "1"])) == (-1, 0.5)


@given(st.text(max_size=30))
def test_infer_floor_level_is_bounded_for_any_text(label):
    assert abs(infer_floor_level(label) or 0) <= MAX_FLOOR_LEVEL + 0.5
