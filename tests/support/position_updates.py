"""Builders of position updates, for tests that bypass the estimator."""

import random

from radiomap.domain.fix import Fix
from radiomap.services.devices.position_update import PositionUpdate, compute_checksum


def make_update(fix, measured_at=None, device="phone", **fields):
    """Return an update whose id, like the service's, identifies a retry only if it has a timestamp.

    A string `fix` is the room of a confident fix.
    """
    if isinstance(fix, str):
        fix = Fix(room=fix, room_confidence=0.999)
    update_id = random.getrandbits(32) if measured_at is None else compute_checksum((measured_at, fix))
    return PositionUpdate(device, measured_at, fix, update_id, **fields)
