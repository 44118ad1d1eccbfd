"""Derives what the audit log records from a route's access policy and method, so no route can omit it."""

from collections.abc import Collection
from enum import Enum, auto

import orjson
from fastapi import Request, Response
from pydantic import TypeAdapter

from radiomap.api.admission import RequestAdmission
from radiomap.api.authorization import AccessPolicy
from radiomap.domain.audit import AuditEntry
from radiomap.domain.validation import parse_optional_label, sanitize_text
from radiomap.services.access.keyring import OPERATOR_KEY_ID

# Only these are copied from a request or a response, so no position, URL or secret reaches the log.
_CREATED_ID_FIELDS = ("id", "import_id")
_TARGET_PATH_PARAMETERS = ("key_id", "webhook_id", "capture_id", "plan_id", "bssid")
_TARGET_QUERY_PARAMETERS = ("scan_id", "import_id")
_BOOLEAN_ADAPTER = TypeAdapter(bool)


class AuditMode(Enum):
    """How a route's successful requests are logged."""

    # One entry per request, committed before the response.
    CHANGE = auto()
    # One entry per request, and the response does not depend on its commit.
    EXPORT = auto()
    # Repeated requests share an entry, and the response does not depend on its commit.
    COALESCED = auto()


def get_audit_mode(policy: AccessPolicy, method: str, path: str) -> AuditMode | None:
    """Return how requests to the route with the template `path` are logged, or None if they are not."""
    if policy.is_write(method):
        return AuditMode.CHANGE
    if path.endswith("/export"):
        return AuditMode.EXPORT
    if "devices" in policy.scopes or path.endswith(("/scans", "/v1/tokens")):
        return AuditMode.COALESCED
    return None


async def record_request(
    request: Request,
    response: Response,
    admission: RequestAdmission,
    mode: AuditMode,
    action: str,
    query_parameters: Collection[str],
    started_at: float,
) -> None:
    """Log `request` unless it failed or was a dry run. `query_parameters` are those that the route parses."""
    query = {name: values for name in query_parameters if (values := request.query_params.getlist(name))}
    if response.status_code >= 400 or _BOOLEAN_ADAPTER.validate_python(query.get("dry_run", [False])[-1]):
        return
    principal, audit_log = admission.principal, admission.runtime.audit_log
    entry = AuditEntry(
        started_at,
        principal.id,
        principal.name,
        action,
        admission.audited_site,
        is_bound_key=principal.device is not None and principal.id != OPERATOR_KEY_ID,
    )
    path_device = request.path_params.get("device")
    devices = [path_device] if path_device else query.get("device", [])
    device_entries = [
        entry._replace(target=parse_optional_label(device), is_device_target=True) for device in devices
    ]
    if mode is AuditMode.EXPORT:
        await audit_log.record_export(entry._replace(target=query.get("format", ["jsonl"])[-1]))
        return
    if mode is AuditMode.COALESCED:
        await audit_log.record_coalesced(device_entries or [entry])
        return
    target = _find_resource_id(request, response, query)
    is_device_change = len(device_entries) == 1 and (path_device or target is None)
    await audit_log.record_change(device_entries[0] if is_device_change else entry._replace(target=target))


def _find_resource_id(request: Request, response: Response, query: dict[str, list[str]]) -> str | None:
    """Return the id of the resource that a change addressed or created, if there is exactly one."""
    ids = [request.path_params.get(name) for name in _TARGET_PATH_PARAMETERS]
    ids += [query[name][0] for name in _TARGET_QUERY_PARAMETERS if len(query.get(name, ())) == 1]
    if request.method == "POST" and response.media_type == "application/json":
        created = orjson.loads(response.body)
        ids += map(created.get, _CREATED_ID_FIELDS) if isinstance(created, dict) else ()
    return next((sanitize_text(resource_id) for resource_id in ids if resource_id is not None), None)
