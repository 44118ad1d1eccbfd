"""Error responses as problem details (application/problem+json)."""

from http import HTTPStatus
from typing import Any, TypedDict

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from radiomap.domain import errors
from radiomap.domain.validation import format_validation_error, sanitize_message
from radiomap.services.access.rate_limit import RateLimitExceeded

MEDIA_TYPE = "application/problem+json"

_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}


class Problem(TypedDict):
    """`code` is stable. `detail` names the cause and the place."""

    code: str
    status: int
    title: str
    detail: str


def get_error_headers(status: int) -> dict[str, str]:
    """Return the headers that an error response with `status` requires."""
    return _HEADERS_BY_STATUS.get(status, {})


def build_problem_response(status: int, code: str, detail: str, headers: Any = None) -> Response:
    """Return a problem response. `headers` replaces the defaults for `status`."""
    problem = Problem(
        code=code, status=status, title=HTTPStatus(status).phrase, detail=sanitize_message(detail)
    )
    return Response(orjson.dumps(problem), status, headers or get_error_headers(status), MEDIA_TYPE)


def build_error_response(error: errors.RadiomapError) -> Response:
    """Return the problem response for `error`."""
    headers = {"Retry-After": str(error.retry_after_s)} if isinstance(error, RateLimitExceeded) else None
    return build_problem_response(error.status, error.code, str(error), headers)


def describe_error_responses() -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI response of each error class, described by its docstring."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        error_class.status: {"description": error_class.__doc__, "content": content}
        for error_class in errors.RadiomapError.__subclasses__()
    }


def install_exception_handlers(app: FastAPI) -> None:
    """Make `app` return problem responses for domain, validation and routing errors."""

    @app.exception_handler(errors.RadiomapError)
    async def handle_domain_error(_: Request, error: errors.RadiomapError) -> Response:
        return build_error_response(error)

    # FastAPI's default response echoes the input, and fails to serialize a NaN in it.
    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        field_errors = (
            {**field_error, "loc": field_error["loc"][1:] or field_error["loc"]}
            for field_error in error.errors()
        )
        return build_error_response(errors.InvalidInput(format_validation_error(field_errors)))

    @app.exception_handler(HTTPException)
    async def handle_http_exception(_: Request, error: HTTPException) -> Response:
        status = HTTPStatus(error.status_code)
        return build_problem_response(status, status.name.lower(), error.detail, error.headers)
