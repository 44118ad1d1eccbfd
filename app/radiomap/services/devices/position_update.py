"""The position update: the result of locating a scan that was sent with a device name."""

import random
from collections.abc import Sequence
from copy import copy
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct, msgpack

from radiomap.domain.fix import Fix, LocateResult
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.step import Step
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.site_evidence import SiteEvidence, classify_unlocated_scan
from radiomap.positioning.tracking.tracker import OverruledFix
from radiomap.services.devices.rest_detection import TagScan, make_tag_scan

# The `key_id` of scans that were joined from sightings. They add no device, since it may have been erased.
RECEIVERS_KEY_ID = "(receivers)"
# An id that collides with a recent one drops a report. With 4 bytes a busy site would lose some each day.
CHECKSUM_BYTES = 8

_encode_msgpack = msgpack.Encoder(enc_hook=float).encode


def compute_checksum(value: object) -> int:
    """Return a 64-bit hash of `value` that is the same in every process."""
    return int.from_bytes(blake2b(_encode_msgpack(value), digest_size=CHECKSUM_BYTES).digest())


class PositionUpdate(Struct):
    """The input of `PresenceStateMachine`."""

    device: str
    # Epoch seconds by the device's clock, or None if it sent no timestamp.
    measured_at: float | None
    # None for a no-fix.
    fix: Fix | None
    # Equal for a report and its retries. Random if nothing distinguishes a retry from a new report.
    update_id: int
    # Whether `fix` is already tracked, by a client-held track or as part of a path.
    is_tracked: bool = False
    steps: Sequence[Step] | None = None
    # Whether latitude and longitude, rather than x and y, remain valid when the site's origin changes.
    in_degrees: bool = False
    # For a no-fix: whether it had no scan, so that the server's track may derive a fix from `steps`.
    has_only_steps: bool = False
    # For a no-fix: what its scan says about the device's presence.
    site_evidence: SiteEvidence = "outside"
    # Whether `fix` was an `OverruledFix`.
    is_overruled: bool = False
    # The checksum of the scan's names and RSSI values, and the age of its newest reading.
    readings_checksum: int = 0
    scan_age_s: float = 0.0
    tag_scan: TagScan | None = None

    @classmethod
    def from_observation(
        cls, observation: Observation, result: LocateResult, estimator: Estimator, is_tracked: bool
    ) -> PositionUpdate:
        """Return the update for `observation`, which `estimator` located as `result`."""
        signals = observation.signals
        update = cls(
            observation.device or "",
            observation.measured_at,
            None,
            0,
            is_tracked,
            observation.steps,
            in_degrees=estimator.survey.has_geographic_coordinates,
            # A client-held track has already had the chance to use the steps.
            has_only_steps=not result and signals is None and observation.track is None,
            is_overruled=type(result) is OverruledFix,
        )
        if result:
            update.fix = copy(result)
            update.fix.explanation = None
        elif signals is not None:
            update.site_evidence = classify_unlocated_scan(estimator, signals)
        if signals is not None:
            update.readings_checksum = compute_checksum(("\n".join(signals.access_points), [*signals.rssi]))
            update.tag_scan = make_tag_scan(signals, estimator)
            if signals.ages_ms and None not in signals.ages_ms:
                update.scan_age_s = min(signals.ages_ms) / 1000  # type: ignore[type-var,operator]
        if observation.scan_id is not None:
            update.update_id = compute_checksum(observation.scan_id)
        elif observation.measured_at is not None:
            update.update_id = compute_checksum((update.measured_at, update.readings_checksum, update.steps))
        else:
            update.update_id = random.getrandbits(8 * CHECKSUM_BYTES)
        return update


class UpdateBatch(NamedTuple):
    """The updates of one request, which are stored together or not at all.

    `received_at` is in epoch seconds, `key_id` is the API key that sent them, and `estimator` located them.
    """

    updates: Sequence[PositionUpdate]
    received_at: float
    key_id: str = ""
    estimator: Estimator | None = None
