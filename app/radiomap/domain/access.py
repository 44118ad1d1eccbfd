"""Principals (API keys and the tokens derived from them), their scopes and their bindings."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from radiomap.domain.errors import Forbidden, InvalidInput
from radiomap.domain.limits import MAX_TOKEN_LIFETIME_S
from radiomap.domain.sites.site import make_site_slug
from radiomap.domain.validation import FilterTimestamp, FiniteNumber, Label, normalize_label, validate_input

Scope = Literal["locate", "report", "survey", "map", "devices", "read", "admin"]

# Scope -> the scopes that grant it. Reporting a position also returns it, so `report` includes `locate`.
_GRANTED_BY: dict[Scope, frozenset[Scope]] = {
    "locate": frozenset({"locate", "report", "admin"}),
    "report": frozenset({"report", "admin"}),
    "survey": frozenset({"survey", "admin"}),
    "map": frozenset({"map", "read", "admin"}),
    "devices": frozenset({"devices", "read", "admin"}),
    "read": frozenset({"read", "admin"}),
    "admin": frozenset({"admin"}),
}


@dataclass(frozen=True)
class Key:
    """A principal: an API key without its secret, or a `Token`.

    `site` (a slug) and `device` are its bindings, if any. `rate_limit` is in requests per second: None for
    the server's default, 0 for unlimited. Times are epoch seconds, and `last_used_at` is as of loading.
    The `require_` methods raise `Forbidden`.
    """

    id: str
    name: str
    scopes: tuple[Scope, ...]
    site: str | None = None
    device: str | None = None
    rate_limit: int | None = None
    created_at: float = 0.0
    expires_at: float | None = None
    last_used_at: float | None = None

    @property
    def principal_id(self) -> str:
        """The identity to which quotas and rate limits are charged."""
        return self.id

    def has_scope(self, scope: Scope) -> bool:
        """Whether this principal has `scope`, directly or through a scope that includes it."""
        return not _GRANTED_BY[scope].isdisjoint(self.scopes)

    def can_access_site(self, site: str) -> bool:
        """Whether this principal is bound to no site, or to the one named `site`."""
        return self.site is None or self.site == normalize_label(site)

    def require_scope(self, scope: Scope) -> None:
        """Require `scope`, or a scope that includes it."""
        if _GRANTED_BY[scope].isdisjoint(self.scopes):
            raise Forbidden(f"this request requires a key with the '{scope}' scope")

    def require_site(self, site: str | None) -> None:
        """Require access to the site named `site`, or to all sites if it is None."""
        if self.site is not None and (site is None or not self.can_access_site(site)):
            raise Forbidden(f"this key is bound to site '{self.site}'")

    def require_device(self, device: str) -> None:
        """Require access to `device`, compared case-insensitively."""
        if self.device is not None and normalize_label(self.device) != normalize_label(device):
            raise Forbidden("device: this key is bound to another device")

    def require_no_device_binding(self, resource: str) -> None:
        """Require access to all devices. `resource` names what exposes them, for the error message."""
        if self.device is not None:
            raise Forbidden(f"{resource} requires access to all devices, but this key is bound to one device")

    def resolve_device_filter(self, requested_device: str | None) -> str | None:
        """Return `requested_device` after checking access to it, or else the bound device, if any."""
        if requested_device:
            self.require_device(requested_device)
        return requested_device or self.device


class StoredKey(NamedTuple):
    """A key with what verifies it. `public_key` is None until a key of 0.2.0 or earlier issues a token."""

    key: Key
    secret_hash: bytes
    public_key: bytes | None


class KeyFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Label
    scopes: list[Scope] = Field(min_length=1, max_length=20)
    site: Label | None = None
    device: Label | None = None
    rate_limit: Annotated[int, Field(strict=True, ge=0, le=10**9)] | None = Field(
        None, description="Requests a second: 0 for no limit, null for the server's default."
    )
    expires_at: FilterTimestamp | None = Field(
        None, description="When the key stops working. By default, when the calling key does, if ever."
    )


def parse_key(value: object) -> KeyFields:
    """Validate `value` as the fields of a new key."""
    return validate_input(TypeAdapter(KeyFields), value)


def generate_key_secret() -> str:
    """Return a new secret. It is lower-case, because FIND3's app lower-cases the URL that carries it."""
    return "rm_" + secrets.token_hex(20)


def hash_secret(secret: bytes) -> bytes:
    """Return the SHA-256 of `secret`. With 160 random bits, a slow password hash would add nothing."""
    return hashlib.sha256(secret).digest()


@dataclass(frozen=True)
class Token(Key):
    """A short-lived, down-scoped key. `id` and `rate_limit` are the issuing key's; `serial` is unique."""

    expires_at: float = 0.0
    serial: str = ""
    is_admin_issued: bool = False

    @property
    def principal_id(self) -> str:
        """All tokens for one device share a quota, so that requesting more tokens does not raise it."""
        return (
            f"{self.id} device {normalize_label(self.device)}"
            if self.device
            else f"{self.id} token {self.serial}"
        )


class TokenFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scopes: list[Scope] = Field(min_length=1, max_length=20)
    expires_in: Annotated[FiniteNumber, Field(ge=1, le=MAX_TOKEN_LIFETIME_S, description="Seconds.")]
    site: Label | None = Field(None, description="The key's site, if absent.")
    device: Label | None = Field(None, description="The key's device, if absent.")


def derive_scoped_token(
    key: Key, scopes: tuple[Scope, ...], site: str | None, device: str | None, expires_at: float, serial: str
) -> Token:
    """Return a token of `key`. Raises `Forbidden` if `scopes`, `site` or `device` exceed the key's access.

    The token expires at `expires_at`, or with `key` if that is earlier.
    """
    for scope in scopes:
        key.require_scope(scope)
    key.require_site(site or key.site)
    if device:
        key.require_device(device)
    if "admin" in scopes:
        raise InvalidInput("scopes: a token cannot have 'admin', which could create keys that outlive it")
    return Token(
        id=key.id,
        name=key.name,
        scopes=scopes,
        site=site or key.site,
        device=key.device or device,
        rate_limit=key.rate_limit,
        created_at=key.created_at,
        expires_at=min(expires_at, key.expires_at or expires_at),
        last_used_at=key.last_used_at,
        serial=serial,
        is_admin_issued="admin" in key.scopes,
    )


def issue_token(key: Key, fields: TokenFields, now: float) -> Token:
    """Return a new token of `key` that expires `fields.expires_in` seconds after the epoch time `now`."""
    if isinstance(key, Token):
        raise Forbidden("a token cannot issue tokens; use a key")
    site = None if fields.site is None else make_site_slug(fields.site)
    scopes = tuple(dict.fromkeys(fields.scopes))
    return derive_scoped_token(
        key, scopes, site, fields.device, round(now + fields.expires_in, 3), secrets.token_hex(6)
    )
