"""The route class that admits every routed request, and the dependencies that endpoints receive from it.

`AdmissionRoute.admit_and_handle` lists the steps in order. `verify_routes` makes startup fail if a route
would bypass them.
"""

import time
from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import nullcontext
from copy import copy
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

from fastapi import (
    APIRouter,
    Depends,
    FastAPI,
    Path,
    Request,
    Response,
    WebSocket,
    WebSocketException,
    status,
)
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, APIWebSocketRoute, iter_route_contexts
from starlette.routing import Match
from starlette.types import Scope

from radiomap.api.admission import RequestAdmission, get_admission, read_body
from radiomap.api.auditing import get_audit_mode, record_request
from radiomap.api.authorization import authorize_request, get_access_policy
from radiomap.api.problems import describe_error_responses
from radiomap.domain.access import Key
from radiomap.domain.errors import InvalidInput, RadiomapError
from radiomap.domain.limits import MAX_SMALL_BODY_BYTES
from radiomap.domain.sites.site import Site, make_site_slug
from radiomap.domain.validation import Label, load_json, sanitize_text
from radiomap.services.runtime import Runtime

type RequestHandler = Callable[[Request], Coroutine[Any, Any, Response]]

_REPLACEMENT_CHARACTER = "\ufffd"
# The last segments of the routes below /devices/{device}.
_DEVICE_SUBRESOURCES = ("location", "history")


class _RouteInputs(NamedTuple):
    """What a route accepts.

    `query_parameters` maps each name to whether it may be repeated. `body_mode` is "parsed" if FastAPI
    parses the body, "raw" if the endpoint reads it, and None if there is none.
    """

    query_parameters: dict[str, bool]
    body_mode: Literal["parsed", "raw"] | None


class AdmissionRoute(APIRoute):
    """A route that enforces its endpoint's access policy. It cannot be constructed without one."""

    validates_url = True

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.policy = get_access_policy(endpoint)
        # The documented scopes are derived from the enforced ones, so the two cannot differ.
        options["openapi_extra"] = self.policy.to_openapi() | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Match as Starlette does, except that "%2F" is part of a parameter and never a path separator."""
        match, child_scope = super().matches(scope)
        # The path must match both decoded and raw, so only a route that matches parses the raw path.
        if match is Match.NONE or b"%" not in (scope.get("raw_path") or b""):
            return match, child_scope
        match, child_scope = super().matches({**scope, "path": "/".join(_split_raw_path(scope))})
        if match is not Match.NONE:
            parameters = child_scope["path_params"]
            child_scope["path_params"] = {name: unquote(value) for name, value in parameters.items()}
        return match, child_scope

    def get_route_handler(self) -> RequestHandler:
        call_endpoint = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            return await self.admit_and_handle(request, call_endpoint)

        return handle_request

    async def admit_and_handle(self, request: Request, call_endpoint: RequestHandler) -> Response:
        """Authorize the request, validate its URL, read its body, queue it, call the endpoint and log it."""
        admission = await authorize_request(request, self.policy) if self.policy.get_secret else None
        if self.validates_url:
            _validate_url(request, self._inputs.query_parameters)
        if admission is None:
            return await call_endpoint(request)
        started_at = time.time()
        response = await self._handle_authorized_request(request, admission, call_endpoint)
        if mode := get_audit_mode(self.policy, request.method, self.path):
            await record_request(
                request, response, admission, mode, self.name, self._inputs.query_parameters, started_at
            )
        return response

    async def _handle_authorized_request(
        self, request: Request, admission: RequestAdmission, call_endpoint: RequestHandler
    ) -> Response:
        is_write = self.policy.is_write(request.method)
        try:
            async with admission.enter_write_scope() if is_write else nullcontext():
                # Reading a body acquires the write slot and revalidates access, here or in the endpoint.
                if self._inputs.body_mode == "parsed":
                    request = _JsonRequest(request, await read_body(request, MAX_SMALL_BODY_BYTES))
                elif is_write and self._inputs.body_mode is None:
                    await admission.acquire_write_slot(None)
                    await admission.revalidate_access()
                return await call_endpoint(request)
        finally:
            if admission.exit_stack:
                await admission.exit_stack.aclose()

    @cached_property
    def _inputs(self) -> _RouteInputs:
        """Derived from the route's OpenAPI operation, so that exactly what is documented is accepted."""
        route = copy(self)
        route.include_in_schema, route.openapi_extra = True, None
        (operations,) = get_openapi(title="route", version="0", routes=[route])["paths"].values()
        generated, declared = next(iter(operations.values())), self.openapi_extra or {}
        parameters = {
            parameter["name"]: _is_array_schema(parameter["schema"])
            for parameter in (*generated.get("parameters", ()), *declared.get("parameters", ()))
            if parameter["in"] == "query"
        }
        if "requestBody" in generated:
            return _RouteInputs(parameters, "parsed")
        return _RouteInputs(parameters, "raw" if "requestBody" in declared else None)


class UnvalidatedUrlRoute(AdmissionRoute):
    """For endpoints that parse their own query string, or must ignore unknown parameters."""

    validates_url = False


class ThirdPartyRoute(UnvalidatedUrlRoute):
    """For another product's protocol. A subclass formats every error, those of authorization included."""

    def format_error(self, error: RadiomapError) -> Response:
        """Return the protocol's response for `error`."""
        raise NotImplementedError

    async def admit_and_handle(self, request: Request, call_endpoint: RequestHandler) -> Response:
        try:
            return await super().admit_and_handle(request, call_endpoint)
        except RadiomapError as error:
            return self.format_error(error)


def create_router(prefix: str, tag: str, route_class: type[AdmissionRoute] = AdmissionRoute) -> APIRouter:
    """Return a router for paths below `prefix`, whose errors are documented as problem details."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=route_class, responses=describe_error_responses())


def verify_routes(app: FastAPI, public_paths: Collection[str]) -> None:
    """Raise `TypeError` if a route of `app` outside `public_paths` does not enforce an access policy."""
    for context in iter_route_contexts(app.routes):
        route = context.original_route
        if isinstance(route, APIWebSocketRoute):
            get_access_policy(route.endpoint)
            if not any(
                dependency.call is _authorize_websocket for dependency in route.dependant.dependencies
            ):
                raise TypeError(f"WebSocket route {context.path} must have a WebSocketPrincipal parameter")
        elif not isinstance(route, AdmissionRoute) and context.path not in public_paths:
            raise TypeError(f"route {context.path} enforces no access policy: add it through create_router")


def _split_raw_path(scope: Scope) -> list[str]:
    """Return the segments of the request's path, percent-decoded except for "%" and "/"."""
    return [
        unquote(segment).replace("%", "%25").replace("/", "%2F") for segment in scope["raw_path"].split(b"/")
    ]


def _is_array_schema(schema: Mapping[str, Any]) -> bool:
    return schema.get("type") == "array" or any(map(_is_array_schema, schema.get("anyOf", ())))


def _validate_url(request: Request, is_repeatable: Mapping[str, bool]) -> None:
    """Reject unknown, repeated and undecodable parameters, all of which FastAPI accepts.

    An ignored `dry_run`, a second `since` or a corrupted name would make a request change the wrong data.
    """
    for name, value in request.path_params.items():
        if _REPLACEMENT_CHARACTER in value and not _is_utf8(request.scope["raw_path"]):
            raise InvalidInput(f"{name}: is not valid UTF-8")
    seen_names = set()
    query_string = request.scope["query_string"].decode("latin-1")
    for name, value in parse_qsl(query_string, keep_blank_values=True, errors="surrogateescape"):
        if name not in is_repeatable:
            raise InvalidInput(f"{sanitize_text(name)}: is not a parameter of this route")
        if name in seen_names and not is_repeatable[name]:
            raise InvalidInput(f"{name}: give this parameter once")
        if value.encode(errors="replace").decode() != value:
            raise InvalidInput(f"{name}: is not valid UTF-8")
        seen_names.add(name)


def _is_utf8(percent_encoded: bytes) -> bool:
    raw = unquote_to_bytes(percent_encoded)
    return raw.decode(errors="replace").encode() == raw


class _JsonRequest(Request):
    """A request whose `body` is parsed as JSON whatever its Content-Type, since `curl -d` declares a form."""

    def __init__(self, request: Request, body: bytes) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._content = body
        # Parsed here, because FastAPI would replace an error raised in `json` with a generic one.
        self._document = load_json(body) if body else None

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._document


# The dependencies are coroutines, because FastAPI runs a synchronous one in a thread.

SiteName = Annotated[str, Path(description="The site's name, in any letter case.", examples=["demo"])]


async def _get_runtime(request: Request) -> Runtime:
    runtime: Runtime = request.scope["runtime"]
    return runtime


async def _get_principal(request: Request) -> Key:
    return get_admission(request).principal


async def _authorize_websocket(socket: WebSocket) -> Key:
    try:
        return (await authorize_request(socket, get_access_policy(socket.scope["endpoint"]))).principal
    except RadiomapError:
        raise WebSocketException(status.WS_1008_POLICY_VIOLATION) from None


async def _get_site_slug(site: SiteName) -> str:
    return make_site_slug(site)


async def _get_site(request: Request, site: SiteName) -> Site:
    cache = get_admission(request).runtime.metadata_cache
    await cache.try_refresh()
    return await cache.get_site(site)


async def _get_device_name(request: Request, device: Label) -> str:
    """Return the `device` that ends the path, unless the path also denotes another device's subresource."""
    last_segment = _split_raw_path(request.scope)[-1]
    if last_segment in _DEVICE_SUBRESOURCES and device != last_segment:
        raise InvalidInput(
            f"device: a path that ends in /{last_segment} is ambiguous; "
            "remove that suffix, or encode its slash as %2F if it is part of the name"
        )
    return device


RuntimeDependency = Annotated[Runtime, Depends(_get_runtime)]
CurrentPrincipal = Annotated[Key, Depends(_get_principal)]
WebSocketPrincipal = Annotated[Key, Depends(_authorize_websocket)]
SiteSlug = Annotated[str, Depends(_get_site_slug)]
CurrentSite = Annotated[Site, Depends(_get_site)]
# For routes whose path ends in /devices/{device:path}.
DeviceName = Annotated[str, Depends(_get_device_name)]
