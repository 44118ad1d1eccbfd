"""Routes for operators: liveness, startup and readiness probes, metrics, and the redirect to the console."""

import asyncio
from typing import NotRequired, TypedDict

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST

from radiomap.api.authorization import allow_anonymous, require_access
from radiomap.api.routing import RuntimeDependency, UnvalidatedUrlRoute, create_router
from radiomap.domain.errors import Unavailable
from radiomap.services import metrics

router = create_router("", "operations")
# Shared links to a page often gain tracking parameters, which must be ignored.
page_router = APIRouter(route_class=UnvalidatedUrlRoute)
routers = (router, page_router)


class Status(TypedDict):
    status: str


class Liveness(Status):
    """`compilation_percent` is present only while the process compiles the estimator."""

    compilation_percent: NotRequired[int]


@router.get("/healthz")
@allow_anonymous
async def get_liveness(runtime: RuntimeDependency) -> Liveness:
    """The process is alive."""
    if (percent := runtime.warm_up.progress_percent) is not None:
        return {"status": "alive", "compilation_percent": percent}
    return {"status": "alive"}


@router.get("/startupz")
@allow_anonymous
async def get_startup_status(runtime: RuntimeDependency) -> Status:
    """The process has loaded the estimator. Unlike `/readyz`, this does not depend on the database."""
    runtime.warm_up.require_ready()
    return {"status": "started"}


@router.get("/readyz")
@allow_anonymous
async def get_readiness(runtime: RuntimeDependency) -> Status:
    """The process can serve every route: it has the estimator, reaches its database and is not stopping."""
    if runtime.is_stopping or runtime.metadata_cache.database_error:
        raise Unavailable(
            "the server is shutting down" if runtime.is_stopping else "the database cannot be reached"
        )
    runtime.warm_up.require_ready()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
@require_access("read")
async def get_metrics() -> Response:
    """For Prometheus. The figures cover all sites, so the key must not be bound to one."""
    return Response(await asyncio.to_thread(metrics.render_metrics), media_type=CONTENT_TYPE_LATEST)


@page_router.get("/", include_in_schema=False)
@page_router.get("/console", include_in_schema=False)
@allow_anonymous
async def redirect_to_console() -> RedirectResponse:
    return RedirectResponse("console/")
