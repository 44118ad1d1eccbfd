"""Whether a scan that gets no fix was nevertheless taken at the site, such as in an unsurveyed room."""

from typing import Literal

import numpy as np

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.radio_map.reference_points import rssi_to_strength
from radiomap.positioning.survey.readings import IGNORED_READING, encode_usable_readings

SiteEvidence = Literal["inside", "inconclusive", "outside"]

# A survey passes close to the site's own access points, and detects a neighbor's only through walls.
MIN_OWN_PEAK_RSSI_DBM = -60.0
# Below this, an own access point is as likely to be detected from the street.
MIN_INSIDE_RSSI_DBM = -85.0
# One router has a BSSID for each of up to three bands.
MAX_ROUTER_BSSID_COUNT = 3


def classify_unlocated_scan(estimator: Estimator, signals: Signals) -> SiteEvidence:
    """Return `inside` if `signals` detect one of the site's own access points clearly.

    `inconclusive` means that they are what remains at the site while its router restarts: mostly surveyed
    access points, or none if the survey detects a single router.
    """
    if locator := estimator.access_point_locator:
        (located,) = locator.select_readings([signals], ())
        if (located.rssi > MIN_INSIDE_RSSI_DBM).any():
            return "inside"
    if (model := estimator.model) is None:
        return "outside"
    readings = encode_usable_readings([signals], model.name_index, ())
    is_surveyed = readings.access_point_indices >= 0
    is_own = model.max_strength[readings.access_point_indices[is_surveyed]] >= rssi_to_strength(
        MIN_OWN_PEAK_RSSI_DBM
    )
    if (readings.rssi[is_surveyed][is_own] > MIN_INSIDE_RSSI_DBM).any():
        return "inside"
    usable_count = np.count_nonzero(readings.access_point_indices != IGNORED_READING)
    if not usable_count:
        is_single_router = model.scan_statistics.median_reading_count <= MAX_ROUTER_BSSID_COUNT
        return "inconclusive" if is_single_router else "outside"
    return "inconclusive" if 2 * len(is_own) >= usable_count else "outside"
