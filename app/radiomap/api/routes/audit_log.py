"""The route that reads the audit log. No route changes it."""

from typing import Annotated, Literal, TypedDict

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routing import CurrentPrincipal, RuntimeDependency, create_router
from radiomap.domain.audit import AuditFilter
from radiomap.domain.limits import MAX_PAGE_SIZE
from radiomap.domain.validation import FilterTimestamp, Label, format_time, normalize_label

router = create_router("/v1/audit-log", "keys")
routers = (router,)


class AuditLogParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: FilterTimestamp | None = Field(None, description="At this time or later.")
    until: FilterTimestamp | None = Field(None, description="At this time or earlier.")
    site: Label | None = None
    key_id: Label | None = None
    action: Label | None = None
    order: Literal["asc", "desc"] = Field("asc", description="`desc` lists the newest entry first.")
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: int = Field(0, ge=0, lt=2**63, description="The previous page's `next_cursor`.")


class AuditLogEntry(TypedDict):
    """`action` is the route's operation id. `key_id` is null for the command line."""

    at: str
    key_id: str | None
    key_name: str | None
    action: str
    site: str | None
    target: str | None


class AuditLogPage(TypedDict):
    """`total` counts all entries that match."""

    entries: list[AuditLogEntry]
    total: int
    next_cursor: int | None


@router.get("")
@require_access("admin", site=Binding.FILTERED)
async def list_audit_entries(
    runtime: RuntimeDependency, principal: CurrentPrincipal, filters: Annotated[AuditLogParameters, Query()]
) -> AuditLogPage:
    """Changes, exports, erasures and reads of devices' positions, in the order stored."""
    if filters.site:
        principal.require_site(filters.site)
    selection = AuditFilter(
        since=filters.since.timestamp() if filters.since else 0,
        until=filters.until.timestamp() if filters.until else None,
        site=normalize_label(filters.site) if filters.site else principal.site,
        key_id=filters.key_id,
        action=filters.action,
        is_site_bound=principal.site is not None,
    )
    page = await runtime.audit_log.list_entries(
        selection, filters.cursor, filters.limit, descending=filters.order == "desc"
    )
    entries = [
        AuditLogEntry(
            at=format_time(entry.at),
            key_id=entry.key_id,
            key_name=entry.key_name,
            action=entry.action,
            site=entry.site,
            target=entry.target,
        )
        for entry in page.entries
    ]
    return AuditLogPage(entries=entries, total=page.total, next_cursor=page.next_cursor)
