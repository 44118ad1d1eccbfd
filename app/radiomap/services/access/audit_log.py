"""The audit log: buffers, coalesces, stores, lists and expires its entries."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from radiomap.domain.audit import OVERFLOW_TARGET, AuditEntry, AuditFilter, AuditPage
from radiomap.domain.sites.site import SECONDS_PER_DAY
from radiomap.domain.validation import normalize_label
from radiomap.services.background import log_failure, logger
from radiomap.services.devices.retention import TOMBSTONE_TTL_S
from radiomap.storage import audit_log
from radiomap.storage.database import Connection, Database

COALESCING_WINDOW_S = 600.0
# Per key, action, site and window. It bounds the entries of a client that iterates over names.
MAX_TARGETS_PER_WINDOW = 20
RETRY_INTERVAL_S = 1.0
# A read waits this long for its entry's commit, so that other processes normally list the entry at once.
_READ_COMMIT_TIMEOUT_S = 0.1
_LIST_COMMIT_TIMEOUT_S = 5.0
# Bounds memory while the database rejects writes. Only coalesced entries are dropped.
_MAX_PENDING_ENTRIES = 100_000
_MAX_ENTRIES_PER_COMMIT = 200
_COMMAND_LINE_KEY_NAME = "command line"


class _PendingEntry(NamedTuple):
    entry: AuditEntry
    is_coalesced: bool


class _Window(NamedTuple):
    started_at: float
    targets: set[str | None]


class AuditLog:
    """This process's writer and reader of the log. Call its coroutines on the event loop.

    An entry that cannot be committed stays in memory until `flush` succeeds.
    """

    def __init__(self, database: Database, retention_days: float) -> None:
        self._database = database
        self._retention_s = retention_days * SECONDS_PER_DAY
        self._pending: list[_PendingEntry] = []
        # Keyed by key id, action and site, in order of `started_at`.
        self._windows: dict[tuple[str | None, str, str | None], _Window] = {}
        self._writer: asyncio.Task[None] | None = None
        self._next_commit: asyncio.Future[None] | None = None
        self._is_failing = False

    async def record_change(self, entry: AuditEntry) -> None:
        """Append `entry` and wait for its commit. The change is already committed, so this never fails."""
        if entry.is_device_target and entry.target:
            # If this is an erasure, the entries that stand for further reads have lost the name.
            for window in self._windows.values():
                window.targets.discard(normalize_label(entry.target))
        self._pending.append(_PendingEntry(entry, is_coalesced=False))
        await self.flush()

    async def record_export(self, entry: AuditEntry) -> None:
        """Append `entry`. Never fails, and waits only briefly."""
        self._pending.append(_PendingEntry(entry, is_coalesced=False))
        await self.flush(_READ_COMMIT_TIMEOUT_S)

    async def record_coalesced(self, entries: Sequence[AuditEntry]) -> None:
        """Append those of `entries` that are new in their window. Never fails, and waits only briefly."""
        new_entries = [new_entry for entry in entries if (new_entry := self._coalesce_entry(entry))]
        if new_entries and len(self._pending) < _MAX_PENDING_ENTRIES:
            self._pending += [_PendingEntry(entry, is_coalesced=True) for entry in new_entries]
            await self.flush(_READ_COMMIT_TIMEOUT_S)

    async def flush(self, timeout_s: float | None = None) -> None:
        """Wait up to `timeout_s` for an attempt to commit the pending entries. Callers share commits."""
        if not self._pending:
            return
        if self._next_commit is None:
            self._next_commit = asyncio.get_running_loop().create_future()
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._run_writer())
        await asyncio.wait([self._next_commit], timeout=timeout_s)

    async def list_entries(
        self, selection: AuditFilter, cursor: int, limit: int, *, descending: bool = False
    ) -> AuditPage:
        """Return a page of the retained entries, after committing those of this process."""
        await self.flush(_LIST_COMMIT_TIMEOUT_S)
        selection = selection._replace(since=max(selection.since, time.time() - self._retention_s))

        def read_page() -> AuditPage:
            with self._database.read() as connection:
                return audit_log.list_entries(connection, selection, cursor, limit, descending=descending)

        return await asyncio.to_thread(read_page)

    def delete_expired_entries(self) -> None:
        """Delete the entries that are older than the retention period. It blocks: call it in a thread."""
        cutoff = time.time() - self._retention_s
        with self._database.read() as connection:
            if not audit_log.has_entries_before(connection, cutoff):
                return
        with self._database.write() as connection:
            audit_log.delete_entries_before(connection, cutoff)

    def _coalesce_entry(self, entry: AuditEntry) -> AuditEntry | None:
        """Return the entry to store for `entry`, or None if its window has an equivalent one."""
        while self._windows:
            oldest_key = next(iter(self._windows))
            if entry.at - self._windows[oldest_key].started_at < COALESCING_WINDOW_S:
                break
            del self._windows[oldest_key]
        window = self._windows.setdefault((entry.key_id, entry.action, entry.site), _Window(entry.at, set()))
        target = entry.target and normalize_label(entry.target)
        if target not in window.targets and len(window.targets) >= MAX_TARGETS_PER_WINDOW:
            # No name is empty, so this marker is distinct from a device that is named OVERFLOW_TARGET.
            target, entry = "", entry._replace(target=OVERFLOW_TARGET, is_device_target=False)
        if target in window.targets:
            return None
        window.targets.add(target)
        return entry

    async def _run_writer(self) -> None:
        while commit := self._next_commit:
            self._next_commit = None
            try:
                await self._store_pending_entries()
            except Exception as error:
                if not self._is_failing:
                    log_failure("writing the audit log", error)
                self._is_failing = True
            else:
                if self._is_failing:
                    logger.info("writing the audit log works again")
                self._is_failing = False
            finally:
                commit.set_result(None)

    async def _store_pending_entries(self) -> None:
        remaining_count = len(self._pending)
        while remaining_count > 0:
            batch = self._pending[:_MAX_ENTRIES_PER_COMMIT]
            await asyncio.to_thread(_store_entries, self._database, batch)
            del self._pending[: len(batch)]
            remaining_count -= len(batch)


def _store_entries(database: Database, batch: Sequence[_PendingEntry]) -> None:
    with database.write() as connection:
        audit_log.lock_log(connection)
        for pending_entry, is_coalesced in batch:
            entry = _redact_erased_device(connection, pending_entry, is_coalesced)
            # A request can outlast the revocation that cleared its key's name.
            if entry.is_bound_key and not audit_log.is_key_stored(connection, entry.key_id):
                entry = entry._replace(key_name=None)
            # Another process may have logged the same read.
            if not is_coalesced or not audit_log.has_equivalent_entry(
                connection, entry, entry.at - COALESCING_WINDOW_S
            ):
                audit_log.insert_entry(connection, entry)


def _redact_erased_device(connection: Connection, entry: AuditEntry, is_read: bool) -> AuditEntry:
    """Return `entry` without its device's name, if an erasure may have preceded this insert.

    A tombstone expires, so a read names only a device that exists: polling must not undo an erasure.
    """
    if not entry.is_device_target or entry.target is None:
        return entry
    erased_at = audit_log.get_erasure_time(connection, entry.site, entry.target)
    is_erased = (erased_at or 0) >= entry.at or time.time() - entry.at >= TOMBSTONE_TTL_S
    if not is_erased and (is_read or erased_at):
        is_erased = not audit_log.is_device_stored(connection, entry.site, entry.target)
    return entry._replace(target=None) if is_erased else entry


def record_command(
    connection: Connection, action: str, site: str | None = None, target: str | None = None
) -> None:
    """Log a command that opens the database directly, in the transaction of its change."""
    audit_log.lock_log(connection)
    audit_log.insert_entry(
        connection, AuditEntry(time.time(), None, _COMMAND_LINE_KEY_NAME, action, site, target)
    )
