"""The ASGI layers around FastAPI's router, outermost first: the fast path, metrics and error handling."""

import re
from collections.abc import Callable
from functools import cache
from time import perf_counter

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from radiomap.api.authorization import authorize_request, get_access_policy
from radiomap.api.problems import build_error_response
from radiomap.api.routes.locating import locate
from radiomap.domain.errors import RadiomapError, Unavailable
from radiomap.services import metrics
from radiomap.services.background import log_failure

_FAST_PATH_PATTERN = re.compile(r"/v1/sites/([^/]+)/(locations?)")
# (method, last path segment) -> (endpoint, its access policy, route template)
_FAST_PATH_ROUTES = {
    (method, segment): (endpoint, get_access_policy(endpoint), "/v1/sites/{site}/" + segment)
    for method, segment, endpoint in (
        ("GET", "location", locate.get_location),
        ("POST", "location", locate.post_location),
        ("POST", "locations", locate.post_locations),
    )
}
# Any other method is labeled "other", which bounds the number of time series.
_LABELED_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})


class FastPathRouter:
    """Calls the three busiest endpoints directly, and passes every other request to `app`.

    FastAPI's routing and dependency resolution cost more than locating a scan does. The fast path also
    skips the middleware below, and calls the functions behind it instead.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            runtime = scope["runtime"] = scope["state"]["runtime"]
        except KeyError:
            raise RuntimeError(
                "the application's lifespan is not running; use `with TestClient(app)`"
            ) from None
        match = _FAST_PATH_PATTERN.fullmatch(scope["path"])
        # A WebSocket scope has no method.
        if match is None or (route := _FAST_PATH_ROUTES.get((scope.get("method", ""), match[2]))) is None:
            return await self._app(scope, receive, send)

        started_at = perf_counter()
        endpoint, policy, template = route
        scope["path_params"] = {"site": match[1]}
        request = Request(scope, receive)
        try:
            admission = await authorize_request(request, policy)
            # Decoding a scan calls a compiled function.
            if runtime.warm_up.is_pending:
                await runtime.warm_up.wait_until_ready()
            try:
                response = await endpoint(request)
            finally:
                if admission.exit_stack:
                    await admission.exit_stack.aclose()
        except Exception as error:
            response = _handle_exception(error, template)
        _record_request(scope["method"], template, response.status_code, started_at)
        return await response(scope, receive, send)


class MetricsMiddleware:
    """Counts each HTTP request, and measures the time until its response starts."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_at = perf_counter()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in _LABELED_METHODS else "other"
                _record_request(method, _get_route_template(scope), message["status"], started_at)
            await send(message)

        await self._app(scope, receive, send_and_record)


class ErrorMiddleware:
    """Turns an unhandled exception into a problem response, where Starlette would send plain text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_response_started = False

        async def send_and_track(message: Message) -> None:
            nonlocal has_response_started
            has_response_started = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_track)
        except Exception as error:
            response = _handle_exception(error, _get_route_template(scope))
            # A response that has started is left incomplete, so that the client detects the truncation.
            if not has_response_started:
                await response(scope, receive, send)
        return None


def _get_route_template(scope: Scope) -> str:
    """Return the template for logs and metrics. The path itself may contain a key or a device name."""
    return str(getattr(scope.get("route"), "path", "other"))


@cache
def _get_recorders(
    method: str, template: str, status: int
) -> tuple[Callable[[], None], Callable[[float], None]]:
    counter = metrics.request_counter.labels(method, template, status)
    return counter.inc, metrics.request_duration.labels(method, template).observe


def _record_request(method: str, template: str, status: int, started_at: float) -> None:
    increment_count, observe_duration = _get_recorders(method, template, status)
    increment_count()
    observe_duration(perf_counter() - started_at)


def _handle_exception(error: Exception, template: str) -> Response:
    """Return the response for `error`, and log it if it is unexpected."""
    if isinstance(error, RadiomapError):
        return build_error_response(error)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    log_failure(f"a request to {template}", error)
    if isinstance(error, OSError):
        return build_error_response(Unavailable(f"disk I/O failed on the server: {error.strerror}"))
    return build_error_response(
        RadiomapError(f"internal server error on {template}; see the server log for the traceback")
    )
