"""Runs a large deletion as a series of short transactions, so that other writes proceed between them."""

import secrets
import time
from collections.abc import Callable

from radiomap.storage import leases
from radiomap.storage.database import Connection, Database

# Deletes a bounded number of rows, and returns whether more may remain.
type ChunkDeleter = Callable[[Connection], bool]

# A transaction starts no further chunk after this long.
BATCH_DURATION_S = 0.2
# A writer in another process polls for SQLite's lock at intervals of up to 0.1 s, so it gets the lock within
# a longer pause.
BATCH_PAUSE_S = 0.11
LEASE_DURATION_S = 5.0


def delete_batch(connection: Connection, delete_chunk: ChunkDeleter) -> bool:
    """Call `delete_chunk` at least once, for up to `BATCH_DURATION_S`. Return whether rows may remain."""
    deadline = time.monotonic() + BATCH_DURATION_S
    while delete_chunk(connection):
        if time.monotonic() >= deadline:
            return True
    return False


def delete_in_batches(database: Database, delete_chunk: ChunkDeleter, lease_name: str | None = None) -> bool:
    """Call `delete_chunk` until it returns False, with one transaction per batch, and return True.

    Returns False instead if another caller holds the lease `lease_name`. Periodic tasks pass one: they run in
    every process, and concurrent deletions would fill each other's pauses.
    """
    holder = secrets.token_hex(8)
    while True:
        with database.write() as connection:
            if lease_name and not leases.acquire_lease(connection, lease_name, holder, LEASE_DURATION_S):
                return False
            if not delete_batch(connection, delete_chunk):
                if lease_name:
                    leases.release_lease(connection, lease_name, holder)
                return True
        time.sleep(BATCH_PAUSE_S)
