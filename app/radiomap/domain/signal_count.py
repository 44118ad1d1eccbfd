"""Daily access point statistics: the only data stored about anonymous scans."""

from typing import NamedTuple


class SignalCount(NamedTuple):
    """Counters over the live scans of one day, floor and access point.

    `day` is in days since the Unix epoch (UTC), and a missing label is "". The counters depend on the row:

    For a surveyed access point, `expected` counts the scans that should have detected it, and `missed` those
    that did not since its last detection. For an access point absent from the survey, `heard` counts its
    detections. For `access_point` "", `heard` counts fixes.

    With `instead_of`, `heard` counts the detections whose RSSI matched that expected of the surveyed access
    point `instead_of`. If that is `access_point` itself, `heard` is its count of unexpected strong readings
    minus its count of expected ones.
    """

    day: int
    building: str
    floor: str
    access_point: str
    heard: float = 0
    expected: float = 0
    missed: float = 0
    instead_of: str = ""
