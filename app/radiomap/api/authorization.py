"""Access policies: what each route declares, and the one function that enforces it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from fastapi.requests import HTTPConnection

from radiomap.api.admission import ADMISSION_SCOPE_KEY, RequestAdmission, get_header
from radiomap.domain.access import Scope
from radiomap.domain.errors import Unauthorized
from radiomap.services.runtime import Runtime

_POLICY_ATTRIBUTE = "access_policy"
_WRITE_SCOPES = frozenset({"survey", "admin"})


class Binding(Enum):
    """How a route confines a principal (a key or token) that is bound to one site or one device."""

    # The route does not confine it, so it gets 403.
    DENIED = auto()
    # The route reads and writes nothing that belongs to a particular site or device.
    UNAFFECTED = auto()
    # The route narrows its queries to the principal's site or device.
    FILTERED = auto()
    # Each site or device that the request names is compared with the principal's.
    VALIDATED = auto()


def get_bearer_secret(connection: HTTPConnection) -> bytes:
    """Return the secret in the `Authorization` header."""
    scheme, _, secret = (get_header(connection, b"authorization") or b"").partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthorized("no bearer credentials: send a key as 'Authorization: Bearer KEY'")
    return secret.strip()


@dataclass(frozen=True, slots=True)
class AccessPolicy:
    """Who may call a route. `require_access` describes the fields; a public route has no `get_secret`."""

    scopes: tuple[Scope, ...]
    site: Binding
    device: Binding
    get_secret: Callable[[HTTPConnection], bytes] | None

    def is_write(self, method: str) -> bool:
        """Whether a request with the HTTP `method` changes a survey, a site's configuration or keys."""
        return method not in ("GET", "HEAD") and not _WRITE_SCOPES.isdisjoint(self.scopes)

    def to_openapi(self) -> dict[str, Any]:
        """Return the fields that document this policy in the route's OpenAPI operation."""
        if self.get_secret is not get_bearer_secret:
            return {}
        return {"x-scopes": list(self.scopes), "security": [{"key": []}]}


def require_access[F](
    *scopes: Scope,
    site: Binding = Binding.DENIED,
    device: Binding = Binding.DENIED,
    get_secret: Callable[[HTTPConnection], bytes] | None = get_bearer_secret,
) -> Callable[[F], F]:
    """Declare an endpoint's access policy. Apply it below the router's decorator.

    The principal must have all of `scopes`. `device` states how the endpoint confines a device-bound
    principal. `site` states the same for a site-bound one, and applies only if the path has no `{site}`
    parameter, which is always validated. `get_secret` extracts the credentials from the request.
    """

    def attach_policy(endpoint: F) -> F:
        setattr(endpoint, _POLICY_ATTRIBUTE, AccessPolicy(scopes, site, device, get_secret))
        return endpoint

    return attach_policy


def allow_anonymous[F](endpoint: F) -> F:
    """Declare that an endpoint requires no credentials."""
    return require_access(get_secret=None)(endpoint)


def get_access_policy(endpoint: Callable[..., Any]) -> AccessPolicy:
    """Return the policy declared on `endpoint`, or raise `TypeError` if there is none."""
    policy: AccessPolicy | None = getattr(endpoint, _POLICY_ATTRIBUTE, None)
    if policy is None:
        raise TypeError(
            f"endpoint {endpoint.__name__} has no access policy: "
            "decorate it with @require_access or @allow_anonymous"
        )
    return policy


async def authorize_request(connection: HTTPConnection, policy: AccessPolicy) -> RequestAdmission:
    """Authenticate and rate-limit a request, and enforce `policy`, before any of the body is read.

    Routed requests, the fast path and WebSocket handshakes all pass through here. The result is also
    stored in the ASGI scope, for `get_admission`.
    """
    if policy.get_secret is None:
        raise TypeError("policy: a route that allows anonymous requests has no principal to authorize")
    scope = connection.scope
    runtime: Runtime = scope["runtime"]
    cache, secret = runtime.metadata_cache, policy.get_secret(connection)
    principal = cache.find_cached_key(secret) or await cache.authenticate(secret)
    previous_use_at = runtime.key_usage.record_use(principal.id)
    runtime.rate_limiter.admit_request(principal)

    site_name: str | None = scope["path_params"].get("site")
    for required_scope in policy.scopes:
        principal.require_scope(required_scope)
    if principal.site is not None and (site_name is not None or policy.site is Binding.DENIED):
        principal.require_site(site_name)
    if principal.device is not None and policy.device is Binding.DENIED:
        principal.require_no_device_binding("this route")

    admission = scope[ADMISSION_SCOPE_KEY] = RequestAdmission(runtime, principal, site_name, previous_use_at)
    return admission
