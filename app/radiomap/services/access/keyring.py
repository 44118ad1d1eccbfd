"""Resolves a secret to its key or token in memory, and signs tokens.

A token is `rmt_` followed by its JSON claims and their Ed25519 signature, in hexadecimal. Unlike a JWT it
survives FIND3's app, which lower-cases the URL that carries it. The private key is derived from the issuing
key's secret, so the database, which has only its hash and the public key, cannot sign.
"""

import hashlib
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr, TypeAdapter

from radiomap.domain.access import Key, Scope, StoredKey, Token, derive_scoped_token, hash_secret
from radiomap.domain.errors import Forbidden, InvalidInput, Unauthorized
from radiomap.domain.limits import MAX_TOKEN_LIFETIME_S
from radiomap.domain.validation import FiniteNumber, Label, format_time

TOKEN_PREFIX = b"rmt_"
OPERATOR_KEY_ID = "environment"
_SIGNATURE_BYTES = 64
_SEED_BYTES = 32
_DERIVATION_CONTEXT = b"radiomap token signing key"
# Exceeds the longest valid token, and bounds the memory of a cached invalid one.
_MAX_TOKEN_LENGTH = 3100
_TOKEN_CACHE_SIZE = 16_384
# The clock of the replica that issued a token may be ahead by this much.
_MAX_CLOCK_SKEW_S = 60
# Key id, scopes, site, device, expiry and serial.
_CLAIMS_ADAPTER = TypeAdapter(tuple[str, tuple[Scope, ...], Label | None, Label | None, FiniteNumber, str])


class Keyring:
    """An immutable snapshot of the keys, which is replaced when they change."""

    def __init__(self, keys: Iterable[StoredKey], operator_private_key: Ed25519PrivateKey | None) -> None:
        self._keys_by_id = {stored.key.id: stored for stored in keys}
        self._keys_by_hash = {stored.secret_hash: stored.key for stored in self._keys_by_id.values()}
        self._operator_private_key = operator_private_key
        self._decode_cached_token = lru_cache(_TOKEN_CACHE_SIZE)(partial(_decode_token, self._keys_by_id))

    def copy_with_keys(self, keys: Iterable[StoredKey]) -> Keyring:
        """Return a keyring with these keys and `keys`."""
        return Keyring([*keys, *self._keys_by_id.values()], self._operator_private_key)

    def find_principal(self, secret: bytes) -> Key | None:
        """Return the key or token for `secret`, or None. Raises `Unauthorized` if it has expired."""
        if secret.startswith(TOKEN_PREFIX) and len(secret) <= _MAX_TOKEN_LENGTH:
            token: Token | None = self._decode_cached_token(secret)
            if token:
                self.require_valid_key(token)
                return token
        key = self._keys_by_hash.get(hash_secret(secret))
        if key and key.expires_at is not None:
            self.require_valid_key(key)
        return key

    def require_valid_key(self, key: Key) -> None:
        """Raise `Unauthorized` if `key` was revoked, has expired, or is a token with too long a lifetime."""
        if key.id not in self._keys_by_id:
            raise make_unknown_key_error()
        if key.expires_at is None:
            return
        remaining_s = key.expires_at - time.time()
        if not isinstance(key, Token):
            if remaining_s <= 0:
                raise Unauthorized(f"the key has expired: its expires_at is {format_time(key.expires_at)}")
        elif remaining_s <= 0:
            raise Unauthorized("the token has expired; get a new one")
        elif remaining_s > MAX_TOKEN_LIFETIME_S + _MAX_CLOCK_SKEW_S:
            raise Unauthorized(f"the token's lifetime exceeds the maximum of {MAX_TOKEN_LIFETIME_S} s")

    def has_public_key(self, key_id: str) -> bool:
        """Return whether the tokens of `key_id` can be verified."""
        return key_id in self._keys_by_id and self._keys_by_id[key_id].public_key is not None

    def sign_token(self, token: Token, key_secret: bytes) -> str:
        """Return the secret that represents `token`. `key_secret` is that of the issuing key."""
        self.require_valid_key(token)
        claims = orjson.dumps(
            [token.id, token.scopes, token.site, token.device, token.expires_at, token.serial]
        )
        private_key = self._operator_private_key if token.id == OPERATOR_KEY_ID else None
        signature = (private_key or derive_private_key(key_secret)).sign(TOKEN_PREFIX + claims)
        return TOKEN_PREFIX.decode() + (claims + signature).hex()


def derive_private_key(key_secret: bytes) -> Ed25519PrivateKey:
    """Return the key that signs tokens. It cannot be computed from `hash_secret(key_secret)`."""
    seed = HKDF(SHA256(), _SEED_BYTES, salt=None, info=_DERIVATION_CONTEXT).derive(key_secret)
    return Ed25519PrivateKey.from_private_bytes(seed)


def derive_public_key(key_secret: bytes) -> bytes:
    """Return the raw public key that verifies the tokens of the key with `key_secret`."""
    return derive_private_key(key_secret).public_key().public_bytes_raw()


def _decode_token(keys_by_id: Mapping[str, StoredKey], secret: bytes) -> Token | None:
    try:
        signed = bytes.fromhex(secret.removeprefix(TOKEN_PREFIX).decode())
        claims, signature = signed[:-_SIGNATURE_BYTES], signed[-_SIGNATURE_BYTES:]
        key_id, scopes, site, device, expires_at, serial = _CLAIMS_ADAPTER.validate_json(claims)
        key, _secret_hash, public_key = keys_by_id[key_id]
        if public_key is None:
            return None
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, TOKEN_PREFIX + claims)
        # A key's holder can sign any claims, so they are checked against the key again.
        return derive_scoped_token(key, scopes, site, device, expires_at, serial)
    except ValueError, KeyError, InvalidSignature, Forbidden, InvalidInput:
        return None


def create_operator_keyring(admin_key: SecretStr | None) -> Keyring:
    """Return a keyring with only `admin_key` (RADIOMAP_ADMIN_KEY), or an empty one."""
    if admin_key is None:
        return Keyring((), None)
    key, secret = (
        Key(OPERATOR_KEY_ID, "RADIOMAP_ADMIN_KEY", ("admin",)),
        admin_key.get_secret_value().encode(),
    )
    # The key may have low entropy, and a token allows offline guessing, so stretch it with scrypt.
    stretched_secret = hashlib.scrypt(secret, salt=TOKEN_PREFIX, n=2**14, r=8, p=1)
    stored_key = StoredKey(key, hash_secret(secret), derive_public_key(stretched_secret))
    return Keyring([stored_key], derive_private_key(stretched_secret))


def make_unknown_key_error() -> Unauthorized:
    """Return the error for a secret that matches no valid key."""
    return Unauthorized("the key is unknown or revoked")
