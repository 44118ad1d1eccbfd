"""Routes for keys and tokens. An admin key that is bound to a site manages only that site's keys."""

import time
from typing import Annotated, TypedDict

from fastapi import Body, Request, Response

from radiomap.api.admission import get_admission
from radiomap.api.authorization import Binding, get_bearer_secret, require_access
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, create_router
from radiomap.domain.access import Key, KeyFields, Scope, TokenFields, issue_token
from radiomap.domain.validation import format_time
from radiomap.services.access import keys

key_router = create_router("/v1/keys", "keys")
token_router = create_router("/v1/tokens", "keys")
routers = (key_router, token_router)


class KeyDetails(TypedDict):
    id: str
    name: str
    scopes: list[Scope]
    site: str | None
    device: str | None
    rate_limit: int | None
    created_at: str | None
    expires_at: str | None
    last_used_at: str | None


class NewKey(KeyDetails):
    """`key` is shown this once."""

    key: str


class OwnKey(KeyDetails):
    """For a token, `id` and `name` are those of its key. `last_used_at` excludes this request."""


class KeyList(TypedDict):
    keys: list[KeyDetails]


def _serialize_key(key: Key, local_use_at: float | None = None) -> KeyDetails:
    """`local_use_at` is a use in this process, which the database may not have yet."""
    last_used_at = max(key.last_used_at or 0, local_use_at or 0)
    return KeyDetails(
        id=key.id,
        name=key.name,
        scopes=list(key.scopes),
        site=key.site,
        device=key.device,
        rate_limit=key.rate_limit,
        created_at=format_time(int(key.created_at)) if key.created_at else None,
        expires_at=format_time(key.expires_at) if key.expires_at else None,
        last_used_at=format_time(last_used_at) if last_used_at else None,
    )


@key_router.post("", status_code=201)
@require_access("admin", site=Binding.VALIDATED)
async def create_key(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    request: Request,
    fields: Annotated[
        KeyFields, Body(examples=[{"name": "visitor app", "scopes": ["locate"], "site": "demo"}])
    ],
) -> NewKey:
    principal.require_site(fields.site)
    key, secret = await runtime.run_write(keys.create_key, fields, principal.expires_at)
    get_admission(request).audited_site = key.site
    return {**_serialize_key(key), "key": secret}


@key_router.get("")
@require_access("admin", site=Binding.FILTERED)
async def list_keys(runtime: RuntimeDependency, principal: CurrentPrincipal) -> KeyList:
    stored_keys = await runtime.run_read(keys.list_keys, principal.site)
    return {"keys": [_serialize_key(key, runtime.key_usage.get_last_use(key.id)) for key in stored_keys]}


@key_router.get("/self")
@require_access(site=Binding.UNAFFECTED, device=Binding.UNAFFECTED)
async def get_own_key(principal: CurrentPrincipal, request: Request) -> OwnKey:
    """What the calling key or token may do."""
    return _serialize_key(principal, get_admission(request).previous_use_at)


@key_router.delete("/{key_id}", status_code=204)
@require_access("admin", site=Binding.FILTERED)
async def revoke_key(
    runtime: RuntimeDependency, principal: CurrentPrincipal, request: Request, key_id: str
) -> None:
    """Every replica refuses it within two seconds."""
    key = await runtime.run_write(keys.revoke_key, key_id, principal.site)
    get_admission(request).audited_site = key.site


_TOKEN_EXAMPLE = {"scopes": ["report", "map"], "expires_in": 3600, "site": "demo", "device": "phone-17"}


class NewToken(TypedDict):
    token: str
    expires_at: str


@token_router.post("", status_code=201)
@require_access(site=Binding.VALIDATED, device=Binding.VALIDATED)
async def create_token(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    request: Request,
    response: Response,
    fields: Annotated[TokenFields, Body(examples=[_TOKEN_EXAMPLE])],
) -> NewToken:
    """A token is sent like a key. It can do no more than the calling key, and cannot outlive it."""
    token = issue_token(principal, fields, time.time())
    key_secret = get_bearer_secret(request)
    if not runtime.metadata_cache.has_public_key(principal.id):
        await runtime.run_write(keys.store_public_key, principal.id, key_secret)
    # Any key can name any site here, so only an existing one is logged: names cannot flood the log.
    if token.site in runtime.metadata_cache.sites:
        get_admission(request).audited_site = token.site
    response.headers["Cache-Control"] = "no-store"
    return {
        "token": runtime.metadata_cache.sign_token(token, key_secret),
        "expires_at": format_time(token.expires_at),
    }
