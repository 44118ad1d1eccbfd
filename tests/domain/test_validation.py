from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from radiomap.domain.errors import InvalidInput
from radiomap.domain.sites.site import make_site_slug
from radiomap.domain.validation import FilterTimestamp, parse_optional_label


def test_parse_optional_label_normalizes_numbers_whitespace_and_unicode():
    assert {parse_optional_label(value) for value in (2, 2.0, " 2 ")} == {"2"}
    assert parse_optional_label("Ku\u0308che") == "Küche"
    assert parse_optional_label(" ") is None


@given(st.text(st.characters()) | st.floats() | st.integers())
@example("\ufb2c" * 100)
def test_parse_optional_label_rejects_or_is_idempotent(value):
    label = None
    with suppress(ValueError):
        label = parse_optional_label(value)
    assert parse_optional_label(label) == label


@given(st.text(st.characters(categories=("L", "M", "N")), min_size=1, max_size=4))
@example("ẞ\u0301")
@example("ᾷ\u0301")
def test_make_site_slug_rejects_or_is_idempotent(name):
    slug = "rejected"
    with suppress(InvalidInput):
        slug = make_site_slug(name)
    assert make_site_slug(slug) == slug


@pytest.mark.parametrize("text", ["2027-01-04T20:00:00 02:00", "2027-01-04 20:00 0200", "2027-01-04 18:00"])
def test_filter_timestamp_accepts_space_for_plus_in_offset(text):
    assert TypeAdapter(FilterTimestamp).validate_python(text) == datetime(2027, 1, 4, 18, tzinfo=UTC)
