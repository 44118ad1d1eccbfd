"""Errors reported to users, each with an HTTP `status` and a stable `code`.

The docstrings of the subclasses are published as response descriptions in the OpenAPI schema.
"""


class RadiomapError(Exception):
    """Base class of all errors reported to users. The message names the input and the cause."""

    status = 500
    code = "internal_error"


class MalformedInput(RadiomapError):
    """The bytes are not in the format that they claim."""

    status = 400
    code = "malformed_input"


class Unauthorized(RadiomapError):
    """The key is missing, unknown or revoked."""

    status = 401
    code = "unauthorized"


class Forbidden(RadiomapError):
    """The key lacks the scope, or is bound to another site or device."""

    status = 403
    code = "forbidden"


class NotFound(RadiomapError):
    """There is no such thing."""

    status = 404
    code = "not_found"


class Conflict(RadiomapError):
    """The request contradicts what is stored."""

    status = 409
    code = "conflict"


class PreconditionFailed(RadiomapError):
    """What the request meant to change is not as its sender last saw it."""

    status = 412
    code = "precondition_failed"


class TooLarge(RadiomapError):
    """The input is past a stated limit of size."""

    status = 413
    code = "too_large"


class InvalidInput(RadiomapError):
    """A field, row or parameter has a value that cannot be used."""

    status = 422
    code = "invalid_input"

    def __init__(self, message: str, path: tuple[str | int, ...] = (), cause: str = "") -> None:
        """`path` locates the invalid field, as in ("signals", 2, "rssi"); `cause` omits that path."""
        super().__init__(message)
        self.path = path
        self.cause = cause or message


class RateLimited(RadiomapError):
    """The key is past its request rate. Try again after `Retry-After` seconds."""

    status = 429
    code = "rate_limited"


class Unavailable(RadiomapError):
    """The database or the radio map cannot serve this now. Nothing was changed."""

    status = 503
    code = "unavailable"
