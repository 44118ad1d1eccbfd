"""Entries of the audit log, and the filter that selects them."""

from typing import NamedTuple

# The target of the entry that stands for all reads above a key's limit of distinct targets.
OVERFLOW_TARGET = "*"
SITE_DELETION_ACTION = "delete_site"


class AuditEntry(NamedTuple):
    """One action by one key. `key_id` is None for a command that opens the database directly.

    `at` is an epoch time and `site` a slug. `is_device_target` marks a `target` that an erasure clears.
    """

    at: float
    key_id: str | None
    key_name: str | None
    action: str
    site: str | None = None
    target: str | None = None
    is_device_target: bool = False
    # Whether the key is bound to a device, so that `key_name` may identify a person. It is not stored.
    is_bound_key: bool = False


class AuditFilter(NamedTuple):
    """Selects entries. `since` and `until` are inclusive.

    `is_site_bound` excludes the entries of a deleted site that had the same slug as `site`.
    """

    since: float
    until: float | None = None
    site: str | None = None
    key_id: str | None = None
    action: str | None = None
    is_site_bound: bool = False


class AuditPage(NamedTuple):
    entries: list[AuditEntry]
    total: int
    next_cursor: int | None
