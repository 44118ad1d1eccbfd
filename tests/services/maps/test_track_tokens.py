from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.fix import Fix
from radiomap.domain.sites.location import Origin
from radiomap.positioning.tracking.track import start_track
from radiomap.services.maps.track_tokens import TrackTokenCodec

TRACK = start_track(Fix(3, 4, "1", "A", "Küche", accuracy_m=2.5, floor_confidence=0.99), 1000.0)
CODEC = TrackTokenCodec(b"secret", Origin(52, 13))


def test_token_decodes_only_with_the_same_secret_and_origin():
    token = CODEC.encode(TRACK)
    assert TrackTokenCodec(b"secret", Origin(52, 13)).decode(token) == TRACK
    for other_codec in (
        TrackTokenCodec(b"another", Origin(52, 13)),
        TrackTokenCodec(b"secret", Origin(52, 13.001)),
    ):
        assert other_codec.decode(token) is None


@given(st.integers(0, 90), st.text(max_size=3) | st.text(min_size=104, max_size=104))
def test_corrupted_token_never_decodes_to_another_track(index, replacement):
    token = CODEC.encode(TRACK)
    assert CODEC.decode(token[:index] + replacement + token[index + 1 :]) in (None, TRACK)
