"""Track tokens: a track as a signed string that the client holds, so that any replica can continue it."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import lru_cache
from hashlib import blake2b

from msgspec import msgpack

from radiomap.domain.sites.location import Origin
from radiomap.positioning.tracking.track import Track

_SIGNATURE_BYTES = 12
# Increment to invalidate old tokens when `Track` changes other than by a new last field with a default.
_FORMAT_VERSION = 2
_encode_track, _decode_track = msgpack.Encoder().encode, msgpack.Decoder(Track).decode


class TrackTokenCodec:
    """Encodes a track as MessagePack with a keyed BLAKE2b signature, in unpadded URL-safe Base64."""

    def __init__(self, secret: bytes, origin: Origin | None) -> None:
        # A track is in meters from `origin`, so signing the origin invalidates tokens when it changes.
        signing_context = repr((_FORMAT_VERSION, origin)).encode()
        self._signer = blake2b(signing_context, key=secret, digest_size=_SIGNATURE_BYTES)

    def _compute_signature(self, payload: bytes) -> bytes:
        signer = self._signer.copy()
        signer.update(payload)
        return signer.digest()

    def encode(self, track: Track) -> str:
        """Return the token for `track`."""
        payload = _encode_track(track)
        return urlsafe_b64encode(self._compute_signature(payload) + payload).rstrip(b"=").decode()

    def decode(self, token: str) -> Track | None:
        """Return the track, or None if `token` is corrupt or was signed for another site or origin."""
        try:
            signed_payload = urlsafe_b64decode(token + "==")
        except ValueError:
            return None
        signature, payload = signed_payload[:_SIGNATURE_BYTES], signed_payload[_SIGNATURE_BYTES:]
        return (
            _decode_track(payload)
            if hmac.compare_digest(signature, self._compute_signature(payload))
            else None
        )


get_track_token_codec = lru_cache(maxsize=1024)(TrackTokenCodec)
