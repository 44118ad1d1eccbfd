import hmac
import time
from dataclasses import replace

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from radiomap.domain.access import Key, StoredKey, TokenFields, hash_secret, issue_token
from radiomap.domain.errors import Unauthorized
from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.services.access.keyring import create_operator_keyring, derive_private_key, derive_public_key

KEY = Key("0123456789ab", "backend", ("report", "read", "survey"))
KEYRING = create_operator_keyring(None).copy_with_keys(
    [StoredKey(KEY, hash_secret(b"secret"), derive_public_key(b"secret"))]
)


def make_token(key=KEY, **fields):
    return issue_token(key, TokenFields(**{"scopes": ["locate"], "expires_in": 3600, **fields}), time.time())


PHONE_TOKEN = replace(make_token(device="phone"), expires_at=int(time.time()) + 80_000.0, serial="1")


def test_longest_token_round_trips():
    scopes = ["locate", "report", "survey", "map", "devices", "read"]
    token = make_token(scopes=scopes, site="𠀀" * 64, device="𠀀" * MAX_LABEL_LENGTH)
    assert KEYRING.find_principal(KEYRING.sign_token(token, b"secret").encode()) == token


@given(st.data())
def test_modified_or_truncated_token_is_unknown(data):
    secret = KEYRING.sign_token(PHONE_TOKEN, b"secret")
    assert KEYRING.find_principal(secret.encode())
    index = data.draw(st.integers(0, len(secret) - 1))
    other_digit = data.draw(st.sampled_from(sorted(set("0123456789abcdef") - {secret[index]})))
    assert KEYRING.find_principal((secret[:index] + other_digit + secret[index + 1 :]).encode()) is None
    assert KEYRING.find_principal(secret[:index].encode()) is None


@given(st.binary() | st.sampled_from([b"null", b"[[],0,0,0,0,0]", b'"abcdef"', b"[" * 1400]))
def test_malformed_token_is_unknown(claims):
    assert KEYRING.find_principal(b"rmt_" + (claims + bytes(64)).hex().encode()) is None
    assert KEYRING.find_principal(b"rmt_" + claims) is None


def test_changing_admin_key_invalidates_its_tokens():
    old_keyring, same_keyring, new_keyring = (
        create_operator_keyring(SecretStr(letter * 16)) for letter in "aab"
    )
    secret = old_keyring.sign_token(make_token(old_keyring.find_principal(b"a" * 16)), b"a" * 16).encode()
    assert (same_keyring.find_principal(secret).scopes, new_keyring.find_principal(secret)) == (
        ("locate",),
        None,
    )


def encode_token(sign, scopes=("locate",), lifetime_s=60):
    claims = orjson.dumps([KEY.id, scopes, None, None, time.time() + lifetime_s, "1"])
    return b"rmt_" + (claims + sign(b"rmt_" + claims)).hex().encode()


@pytest.mark.parametrize("stored_value", [hash_secret(b"secret"), derive_public_key(b"secret")])
def test_stored_values_cannot_sign_tokens(stored_value):
    assert KEYRING.find_principal(encode_token(derive_private_key(stored_value).sign)) is None
    legacy_token = encode_token(lambda message: hmac.digest(stored_value, message, "sha256")[:20])
    assert KEYRING.find_principal(legacy_token) is None


def test_verification_limits_lifetime_and_scopes():
    sign = derive_private_key(b"secret").sign
    assert KEYRING.find_principal(encode_token(sign, lifetime_s=86_400)).scopes == ("locate",)
    with pytest.raises(Unauthorized, match="lifetime"):
        KEYRING.find_principal(encode_token(sign, lifetime_s=90_000))
    for scope in ("admin", "unknown"):
        assert KEYRING.find_principal(encode_token(sign, scopes=[scope])) is None
