"""The native locate routes: one scan, a batch of scans, or a path.

The endpoints take a plain `Request` and parse it themselves, so that `FastPathRouter` can call them.
"""

import asyncio
from typing import Any

from fastapi import Request, Response

from radiomap.api import openapi, problems
from radiomap.api.admission import cancel_on_disconnect, collect_in_thread, get_admission, read_body
from radiomap.api.authorization import Binding, require_access
from radiomap.api.openapi import describe_json_body
from radiomap.api.routes.locating.parameters import (
    describe_parameters,
    parse_options,
    parse_query_string,
    pop_geojson_flag,
    pop_query,
    pop_scanner_fields,
)
from radiomap.api.routes.locating.responses import (
    Fix,
    LocateResponse,
    Results,
    build_batch_response,
    encode_results,
)
from radiomap.api.routing import UnvalidatedUrlRoute, create_router
from radiomap.api.scan_decoding import decode_batch_observations, decode_observation, read_scanner_body
from radiomap.domain.limits import MAX_BATCH_BYTES, MAX_SMALL_BODY_BYTES
from radiomap.domain.scans.observation import Observation, parse_observation
from radiomap.formats import geojson

router = create_router("/v1/sites/{site}", "locate", UnvalidatedUrlRoute)

# A smaller batch is parsed in about the time that dispatching it to a thread would take.
_MIN_THREADED_BATCH_BYTES = 100_000

_NO_FIX_OR_PROBLEM = {"anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in ("NoFix", "Problem")]}
_SINGLE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Fix, "content": {geojson.MEDIA_TYPE: {}}},
    404: {
        "description": "A no-fix, or no such site.",
        "content": {problems.MEDIA_TYPE: {"schema": _NO_FIX_OR_PROBLEM}},
    },
}
_BATCH_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Results, "content": {geojson.MEDIA_TYPE: {}}}
}


@router.get(
    "/location",
    responses=_SINGLE_RESPONSES,
    openapi_extra={"parameters": describe_parameters(with_scan=True, example=openapi.EXAMPLE_SIGNAL_PAIRS)},
)
@require_access("locate", device=Binding.VALIDATED)
async def get_location(request: Request) -> Response:
    """Locate a short scan. Proxies often cut URLs at 8 KB, so send a long one by POST."""
    admission, fields = get_admission(request), parse_query_string(request.scope["query_string"])
    query, as_geojson = pop_query(fields), pop_geojson_flag(fields)
    [result] = await admission.runtime.locator.ingest_observations(
        admission.principal, request.scope["path_params"]["site"], (query,), parse_options(fields)
    )
    return LocateResponse(result, as_geojson)


@router.post(
    "/location",
    responses=_SINGLE_RESPONSES,
    openapi_extra={
        "parameters": describe_parameters(with_scanners=True),
        **describe_json_body("QueryFields", example=openapi.EXAMPLE_QUERY),
    },
)
@require_access("locate", device=Binding.VALIDATED)
async def post_location(request: Request) -> Response:
    """Locate a scan."""
    admission, fields = get_admission(request), parse_query_string(request.scope["query_string"])
    as_geojson = pop_geojson_flag(fields)
    scanner_fields = pop_scanner_fields(fields) if "format" in fields else None
    options = parse_options(fields)
    if scanner_fields:
        scan, scan_id = await read_scanner_body(request, *scanner_fields)
        query = parse_observation(scan)._replace(scan_id=scan_id)
    else:
        query = decode_observation(await read_body(request, MAX_SMALL_BODY_BYTES))
    [result] = await admission.runtime.locator.ingest_observations(
        admission.principal, request.scope["path_params"]["site"], (query,), options
    )
    return LocateResponse(result, as_geojson)


@router.post(
    "/locations",
    responses=_BATCH_RESPONSES,
    openapi_extra={
        "parameters": describe_parameters(),
        **describe_json_body("QueryBatch", example={"scans": [openapi.EXAMPLE_QUERY]}),
    },
)
@require_access("locate", device=Binding.VALIDATED)
async def post_locations(request: Request) -> Response:
    """Locate many scans: a fix or a no-fix for each, in order."""
    admission, fields = get_admission(request), parse_query_string(request.scope["query_string"])
    as_geojson, options = pop_geojson_flag(fields), parse_options(fields)
    queries = await _read_batch(request, require_time=False)
    fragments: list[bytes] = []
    async with cancel_on_disconnect(request):
        await admission.runtime.locator.ingest_observations(
            admission.principal,
            request.path_params["site"],
            queries,
            options,
            on_results=lambda results: fragments.append(encode_results(results, as_geojson)),
        )
    return build_batch_response(fragments, as_geojson)


@router.post(
    "/path",
    responses=_BATCH_RESPONSES,
    openapi_extra={
        "parameters": describe_parameters(),
        **describe_json_body(
            "QueryBatch",
            example={"scans": [openapi.EXAMPLE_QUERY | {"measured_at": "2027-01-04T10:15:02Z"}]},
        ),
    },
)
@require_access("locate", device=Binding.VALIDATED)
async def post_path(request: Request) -> Response:
    """Place each scan of one phone's finished walk, using the scans and steps before and after it."""
    admission, fields = get_admission(request), parse_query_string(request.scope["query_string"])
    as_geojson, options = pop_geojson_flag(fields), parse_options(fields)
    queries = await _read_batch(request, require_time=True)
    async with cancel_on_disconnect(request):
        results = await admission.runtime.locator.ingest_observations(
            admission.principal, request.path_params["site"], queries, options, is_path=True
        )
        return build_batch_response(
            [await asyncio.to_thread(encode_results, results, as_geojson)], as_geojson
        )


async def _read_batch(request: Request, *, require_time: bool) -> list[Observation]:
    """Parse the body `{"scans": [...]}`, and charge its scans to the principal's rate limit."""
    body = await read_body(request, MAX_BATCH_BYTES)
    decoded = decode_batch_observations(body, require_time=require_time)
    is_small = len(body) < _MIN_THREADED_BATCH_BYTES
    queries = list(decoded) if is_small else await collect_in_thread(request, decoded)
    admission = get_admission(request)
    admission.runtime.rate_limiter.admit_batch(admission.principal, len(queries))
    return queries
