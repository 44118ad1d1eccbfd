"""Applies the position updates that release 0.2.0 had acknowledged but not yet applied when it stopped."""

from msgspec import Struct, msgpack

from radiomap.domain.fix import Fix
from radiomap.domain.scans.step import Step
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch, compute_checksum
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import last_fixes


class _StoredUpdate(Struct, array_like=True):
    """An item of `waiting_reports.reports`."""

    device: str
    measured_at: float
    received_at: float
    fix: Fix | None
    is_tracked: bool = False
    steps: list[Step] | None = None
    readings_age_s: float = 0.0
    in_degrees: bool = False
    key_id: str = ""

    def to_batch(self) -> UpdateBatch:
        update = PositionUpdate(
            self.device,
            self.measured_at,
            self.fix,
            compute_checksum(self),
            self.is_tracked,
            self.steps,
            self.in_degrees,
        )
        return UpdateBatch([update], self.received_at, self.key_id)


def apply_stored_updates(database: Database, ttl_s: float) -> None:
    """Apply and delete the rows of `waiting_reports`. If replicas do so concurrently, one sees retries."""
    with database.read() as connection:
        rows = [
            (sites.get_site_by_id(connection, site_id), encoded_updates)
            for site_id, encoded_updates in last_fixes.list_stored_updates(connection)
        ]
    for site, encoded_updates in rows:
        updates = msgpack.decode(encoded_updates, type=list[_StoredUpdate])
        updates.sort(key=lambda update: update.measured_at)
        if updates:
            DeviceStateWriter(database, ttl_s).write_batches(site, [update.to_batch() for update in updates])
        with database.write() as connection:
            last_fixes.delete_stored_updates(connection, site.id)
