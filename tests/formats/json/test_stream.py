import io
import json
from collections.abc import Iterator

from hypothesis import given
from hypothesis import strategies as st

from radiomap.formats.json.stream import JsonStream, iter_members

TEXT = st.text(st.characters(codec="utf-8"), max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e300, 1e300) | TEXT,
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(TEXT | st.just("scans"), children, max_size=3)
    ),
    max_leaves=12,
)


def materialize_members(members):
    return [
        (name, ("lazy", list(value)) if isinstance(value, Iterator) else value) for name, value in members
    ]


@given(VALUES, st.sampled_from([None, 1]), st.booleans())
def test_streamed_members_equal_members_of_parsed_document(value, indent, ensure_ascii):
    text = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii)
    assert materialize_members(JsonStream(io.StringIO(text)).read_single_document()) == materialize_members(
        iter_members(value)
    )
