from hypothesis import given
from hypothesis import strategies as st

from radiomap.positioning.survey.packing import AccessPointNameIndex

NAMES = st.lists(st.text("ab:é0", min_size=1, max_size=4), max_size=40)


@given(NAMES, st.lists(NAMES, max_size=3))
def test_name_index_equals_dictionary_lookup(surveyed, scans):
    index_by_name = {name: index for index, name in enumerate(surveyed)}
    expected = [index_by_name.get(name, -1) for names in scans for name in names]
    assert AccessPointNameIndex(index_by_name, -1).look_up_indices(scans).tolist() == expected
