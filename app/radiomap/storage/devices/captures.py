"""Queries on captures, and on the scans that they collect."""

from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from radiomap.domain.devices.device import Capture
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import normalize_label
from radiomap.storage.database import build_dialect_insert
from radiomap.storage.tables import captures, collected_scans

_SELECT_ENDING_AFTER = select(captures).where(captures.c.ends_at > bindparam("time"))


def list_captures_ending_after(connection: Connection, time: float) -> list[Capture]:
    rows = connection.execute(_SELECT_ENDING_AFTER, {"time": time})
    return [Capture(*row)._replace(location=row.location and Location(*row.location)) for row in rows]


def get_site_captures(connection: Connection, site_id: int) -> dict[str, Capture]:
    """Return the captures of the site by id, including those that have ended."""
    return {
        capture.id: capture
        for capture in list_captures_ending_after(connection, 0)
        if capture.site_id == site_id
    }


def list_device_captures(connection: Connection, site_id: int, device: str) -> list[Capture]:
    """Return the captures of `device`, including those that have ended."""
    return [
        capture
        for capture in get_site_captures(connection, site_id).values()
        if normalize_label(capture.device) == normalize_label(device)
    ]


def insert_capture(connection: Connection, capture: Capture) -> None:
    connection.execute(
        insert(captures), {**capture._asdict(), "location": capture.location and list(capture.location)}
    )


def set_clock_lag(connection: Connection, capture_id: str, clock_lag_s: float) -> None:
    connection.execute(update(captures).where(captures.c.id == capture_id).values(clock_lag_s=clock_lag_s))


def delete_captures(connection: Connection, capture_ids: list[str]) -> int:
    return connection.execute(delete(captures).where(captures.c.id.in_(capture_ids))).rowcount


def delete_device_captures(connection: Connection, site_id: int, device: str) -> int:
    return delete_captures(
        connection, [capture.id for capture in list_device_captures(connection, site_id, device)]
    )


def delete_expired_captures(connection: Connection, before: float) -> None:
    connection.execute(delete(captures).where(captures.c.ends_at < before))


def count_collected_scans(connection: Connection, capture_id: str) -> int:
    return connection.scalar(select(func.count()).where(collected_scans.c.capture_id == capture_id)) or 0


def insert_collected_scan(
    connection: Connection, capture_id: str, readings_id: str, number: int, scan: dict[str, Any]
) -> None:
    """Insert `scan` at index `number`, unless the capture already has a scan with the hash `readings_id`."""
    row = {"capture_id": capture_id, "readings_id": readings_id, "number": number, "scan": scan}
    connection.execute(build_dialect_insert(connection, collected_scans).values(row).on_conflict_do_nothing())


def list_collected_scans(
    connection: Connection, capture_id: str, offset: int, limit: int
) -> list[dict[str, Any]]:
    query = select(collected_scans.c.scan).where(
        collected_scans.c.capture_id == capture_id, collected_scans.c.number >= offset
    )
    return list(connection.scalars(query.order_by(collected_scans.c.number).limit(limit)))
