"""Whether a tag that reports rarely, with only its strongest readings, has moved.

Its fixes are too far apart to be tracked, and now and then err by tens of meters. Its readings are steadier
evidence: while they resemble its recent ones, a fix in another zone or on another floor is an outlier.
"""

import math
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.estimator import Estimator

# RSSI in dBm by the 16-bit checksum of the access point's name.
type TagReadings = dict[int, int]

# A tag sends at most this many readings, and at most half as many as a typical survey scan has.
MAX_TAG_READING_COUNT, MIN_TRUNCATION_RATIO = 16, 2
RECENT_SCAN_COUNT = 6
# Scans at one position differ by less than this RMS, which is that of two readings with 4 dB of noise each.
MAX_REST_DISTANCE_DB = 5.5
# Where a tag sends a tenth of the detectable access points, they are the nearest, whatever their RSSI. So
# it is also at rest if it has recently detected this fraction of them.
DENSE_TRUNCATION_RATIO, MIN_REST_OVERLAP = 10, 1 / 3
# After this many consecutive outliers the fixes are believed, so that a short move is not missed for good.
MAX_OUTLIER_COUNT = 12


class TagScan(NamedTuple):
    readings: TagReadings
    is_site_dense: bool


def make_tag_scan(signals: Signals, estimator: Estimator) -> TagScan | None:
    """Return None unless `signals` are a small part of what the survey of `estimator` detects."""
    if not 0 < len(signals.rssi) <= MAX_TAG_READING_COUNT or estimator.model is None:
        return None
    ratio = estimator.model.scan_statistics.median_reading_count / len(signals.rssi)
    if ratio < MIN_TRUNCATION_RATIO:
        return None
    pairs = zip(signals.access_points, signals.rssi, strict=True)
    readings = {crc32(name.encode()) & 0xFFFF: round(rssi) for name, rssi in pairs}
    return TagScan(readings, ratio >= DENSE_TRUNCATION_RATIO)


class RestState(Struct, array_like=True):
    """A tag's scans at its resting position, oldest first. It is serialized by position."""

    recent_scans: list[TagReadings]
    # The previous scan, if it did not resemble `recent_scans`.
    differing_scan: TagReadings | None = None
    outlier_count: int = 0

    def matches_scan(self, scan: TagScan) -> bool:
        """Return whether `scan` resembles one of `recent_scans`."""
        overlap = len(scan.readings.keys() & set().union(*self.recent_scans)) / len(scan.readings)
        if scan.is_site_dense and overlap >= MIN_REST_OVERLAP:
            return True
        distances_db = (_compute_distance_db(scan.readings, recent) for recent in self.recent_scans)
        return overlap > 0 and min(distances_db) < MAX_REST_DISTANCE_DB

    def add_scan(self, scan: TagScan, contradicts_areas: bool) -> bool:
        """Record `scan`, and return whether the tag has moved out of an area.

        `contradicts_areas` means that its fix is off the tag's floor or outside one of its zones. A move
        takes two such fixes whose scans both differ from the recent ones.
        """
        is_match, previous = self.matches_scan(scan), self.differing_scan
        self.outlier_count = self.outlier_count + 1 if contradicts_areas else 0
        is_confirmed = not is_match and previous is not None
        has_moved = self.outlier_count > (1 if is_confirmed else MAX_OUTLIER_COUNT)
        if has_moved:
            self.recent_scans, self.outlier_count = [], 0
        if has_moved or is_match or (is_confirmed and not contradicts_areas):
            new_scans = [previous, scan.readings] if previous and is_confirmed else [scan.readings]
            self.recent_scans, self.differing_scan = (
                (self.recent_scans + new_scans)[-RECENT_SCAN_COUNT:],
                None,
            )
        else:
            self.differing_scan = scan.readings
        return has_moved


def _compute_distance_db(first: TagReadings, second: TagReadings) -> float:
    """Return the RMS difference of two scans. A missing reading is at most the weakest of its scan."""
    first_minimum, second_minimum = min(first.values()), min(second.values())
    differences = [
        *(
            rssi - second[key] if key in second else max(rssi - second_minimum, 0)
            for key, rssi in first.items()
        ),
        *(max(rssi - first_minimum, 0) for key, rssi in second.items() if key not in first),
    ]
    return math.hypot(*differences) / math.sqrt(len(differences))
