"""Assembles the ASGI application: the routes, the middleware and the web console's static files."""

import mimetypes
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from radiomap import __version__
from radiomap.api import openapi, problems
from radiomap.api.middleware import ErrorMiddleware, FastPathRouter, MetricsMiddleware
from radiomap.api.routes import (
    access_point_locations,
    audit_log,
    devices,
    estimated_scans,
    keys,
    layout,
    locating,
    operations,
    quality,
    receivers,
    sites,
    survey_files,
    surveys,
    webhooks,
)
from radiomap.api.routes.locating import locate
from radiomap.api.routes.locating.responses import NoFix
from radiomap.api.routing import RuntimeDependency, verify_routes
from radiomap.services.runtime import Runtime
from radiomap.services.settings import Settings

_ROUTE_MODULES = (
    locating,
    sites,
    layout,
    surveys,
    survey_files,
    access_point_locations,
    estimated_scans,
    quality,
    devices,
    receivers,
    webhooks,
    keys,
    audit_log,
    operations,
)
# Static files and the documentation page, which are the only routes without an access policy.
_PUBLIC_PATHS = frozenset(
    {"/openapi.json", "/docs", "/docs/oauth2-redirect", "/static-offline-docs", "/console"}
)
_DESCRIPTION = """Store a Wi-Fi survey of a building, then ask where a scan was taken.

Press **Authorize** and give a key. To try the examples: put the site, post the scans, get the location.
"""
# FastAPI's spans would contain URLs, and therefore scans and keys.
_TELEMETRY_DISABLED = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
_CORS_REQUEST_HEADERS = (
    "Authorization",
    "Content-Type",
    "Content-Encoding",
    "Last-Event-ID",
    "If-Match",
    "If-None-Match",
)
_CONSOLE_HEADERS = {
    # User-supplied text that reaches the page can neither run a script nor load a resource.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Revalidate, so that an upgrade never mixes old and new scripts.
    "Cache-Control": "no-cache",
}


class _ConsoleFiles(StaticFiles):
    """Serves the web console's files with `_CONSOLE_HEADERS`."""

    def __init__(self) -> None:
        # The Windows registry may map .js to text/plain, which browsers reject for modules.
        mimetypes.add_type("text/javascript", ".js")
        super().__init__(packages=[("radiomap.console", "static")], html=True)

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(_CONSOLE_HEADERS)
        return response


async def _wait_for_warm_up(runtime: RuntimeDependency) -> None:
    """For endpoints that call a compiled function to decode scans, before they wait for a radio map."""
    await runtime.warm_up.wait_until_ready()


def create_app(settings: Settings, *, on_start: Callable[[Runtime], None] | None = None) -> ASGIApp:
    """Return the service as an ASGI application.

    Its lifespan creates the `Runtime`, passes it to `on_start`, migrates the database, warms up the
    estimator and runs the background tasks.
    """
    app = FastPathRouter(MetricsMiddleware(create_fastapi_app(settings, on_start)))
    if not settings.cors_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=_CORS_REQUEST_HEADERS,
        expose_headers=["Retry-After", "ETag"],
    )


def create_fastapi_app(settings: Settings, on_start: Callable[[Runtime], None] | None = None) -> FastAPI:
    """Return the inner application that `create_app` wraps. Raises if a route has no access policy."""

    @asynccontextmanager
    async def run_lifespan(_: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
        runtime = Runtime(settings)
        if on_start:
            on_start(runtime)
        async with runtime.lifespan():
            yield {"runtime": runtime}

    app = FastAPIOffline(
        title="radiomap",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=run_lifespan,
        redoc_url=None,
        # A DELETE whose last path segment is empty must not be redirected to the site itself.
        redirect_slashes=False,
        telemetry=_TELEMETRY_DISABLED,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(ErrorMiddleware)
    problems.install_exception_handlers(app)
    openapi.install_openapi_generator(app, problems.Problem, NoFix)
    for module in _ROUTE_MODULES:
        for router in module.routers:
            dependencies = [Depends(_wait_for_warm_up)] if router is locate.router else []
            app.include_router(router, dependencies=dependencies)
    app.mount("/console", _ConsoleFiles())
    verify_routes(app, _PUBLIC_PATHS)
    return app
