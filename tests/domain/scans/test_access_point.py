from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from radiomap.domain.scans.access_point import normalize_access_point_name, parse_mac_address


@given(st.binary(min_size=6, max_size=6), st.sampled_from([str.lower, str.upper]))
def test_mac_address_notations_normalize_to_same_name(mac, convert_case):
    spellings = [
        mac.hex(),
        mac.hex(":"),
        mac.hex("-"),
        mac.hex("."),
        mac.hex(" "),
        mac.hex(".", 2),
        mac.hex("-", 3),
    ]
    spellings.append(" " + ":".join(f"{octet:x}" for octet in mac))
    assert {normalize_access_point_name(convert_case(spelling)) for spelling in spellings} == {mac.hex(":")}


@pytest.mark.parametrize("name", ["1234", "wap017", "a4:2b:8c:10:22", "a4:2b-8c:10:22:f1", "a42b8c1022f1a"])
def test_non_mac_names_are_only_lowercased(name):
    assert (parse_mac_address(name), normalize_access_point_name(name.upper())) == (None, name)


@given(st.text(st.characters(), max_size=70))
@example("İ" * 64)
def test_name_normalization_rejects_or_is_idempotent(text):
    name = "rejected"
    with suppress(ValueError):
        name = normalize_access_point_name(text)
    assert normalize_access_point_name(name.encode().decode()) == name
    assert "\n" not in name
