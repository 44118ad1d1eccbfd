"""Per-access-point summaries of a survey, and detection of access points that moved during it."""

from typing import Any, TypedDict

import numpy as np

from radiomap.domain.sites.location import Location
from radiomap.domain.validation import format_time
from radiomap.positioning.compiled import IntArray
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.readings import Readings
from radiomap.positioning.survey.table import Survey, make_location

# A reading was taken close to its access point if it is at least MIN_PROXIMITY_RSSI_DBM, and within
# PROXIMITY_MARGIN_DB of that access point's peak RSSI.
MIN_PROXIMITY_RSSI_DBM, PROXIMITY_MARGIN_DB = -65.0, 15.0
# Maximum horizontal distance between two reference points that are both close to one fixed access point.
MAX_SAME_FLOOR_RANGE_M, MAX_CROSS_FLOOR_RANGE_M = 30.0, 18.0
MIN_DISTANT_POINT_COUNT, MIN_DISTANT_POINT_FRACTION = 3, 0.3
# A fixed access point is weak at most reference points that detect it. One that is strong at this fraction
# of them was carried by the surveyor, if they are more than MIN_PORTABLE_DISTANCE_M apart.
MIN_PORTABLE_STRONG_FRACTION, MIN_PORTABLE_DISTANCE_M = 0.9, 20.0
# Number of strongest reference points that are tried as an access point's usual location.
MAX_CENTER_COUNT = 20


class AccessPoint(TypedDict):
    """`location` is where it was loudest. The times are null if its scans have none."""

    bssid: str
    scan_count: int
    strongest_rssi: float
    location: dict[str, Any]
    first_heard_at: str | None
    last_heard_at: str | None


class SignalPoint(TypedDict):
    """`share` is the part of the place's scans that heard it."""

    location: dict[str, Any]
    rssi: float
    share: float


class MovingAccessPoint(TypedDict):
    """It was loud at `far_places` reference points that are far from where it usually is.

    If it was moved after the survey, `far_places` counts live scans, and `far_location` is only a floor.
    """

    bssid: str
    far_places: int
    usual_location: dict[str, Any]
    far_location: dict[str, Any]


def _group_entries_by_access_point(readings: Readings) -> list[IntArray]:
    """Return the entry indices of each detected access point, by descending RSSI."""
    order = np.lexsort((-readings.rssi, readings.access_point_indices))
    return (
        np.split(order, np.flatnonzero(np.diff(readings.access_point_indices[order])) + 1)
        if len(order)
        else []
    )


def list_access_points(survey: Survey) -> list[AccessPoint]:
    """Summarize each access point that `survey` detected, by descending scan count."""
    readings, summaries = survey.gather_readings(), []
    scan_indices = readings.compute_scan_indices()
    for entries in _group_entries_by_access_point(readings):
        timestamps = survey.timestamps[scan_indices[entries]]
        timestamps = timestamps[timestamps > 0]
        summaries.append(
            AccessPoint(
                bssid=survey.access_points[readings.access_point_indices[entries[0]]],
                scan_count=len(entries),
                strongest_rssi=float(readings.rssi[entries[0]]),
                location=survey.get_location(scan_indices[entries[0]]).to_json(),
                first_heard_at=format_time(float(timestamps.min())) if len(timestamps) else None,
                last_heard_at=format_time(float(timestamps.max())) if len(timestamps) else None,
            )
        )
    return sorted(summaries, key=lambda summary: -summary["scan_count"])


def build_signal_map(survey: Survey, model: RadioMapModel, access_point_index: int) -> list[SignalPoint]:
    """Return an access point's mean RSSI (dBm) and detection rate at each location that detects it.

    A location is a reference point with coordinates, or a room without coordinates.
    """
    room_scans = survey.select_scans(np.flatnonzero(~survey.has_coordinates))
    return _list_point_signals(model, access_point_index) + _list_room_signals(room_scans, access_point_index)


def _list_room_signals(survey: Survey, access_point_index: int) -> list[SignalPoint]:
    """Average per room over the scans, because the model splits a room into several reference points."""
    readings = survey.gather_readings(only_fresh=True)
    entries = np.flatnonzero(readings.access_point_indices == access_point_index)
    scan_indices = np.searchsorted(readings.row_offsets, entries, "right") - 1
    # Where one access point replaced another, a scan may hold both.
    scan_indices, first_entries = np.unique(scan_indices, return_index=True)
    label_indices, rssi = survey.label_indices[scan_indices], readings.rssi[entries[first_entries]]
    detection_counts, rssi_sums = np.bincount(label_indices), np.bincount(label_indices, rssi)
    scan_counts = np.bincount(survey.label_indices)
    return [
        SignalPoint(
            location=make_location(survey.labels[label_index], np.nan, np.nan).to_json(),
            rssi=round(float(rssi_sums[label_index] / detection_counts[label_index]), 1),
            share=round(float(detection_counts[label_index] / scan_counts[label_index]), 3),
        )
        for label_index in np.flatnonzero(detection_counts)
    ]


def _list_point_signals(model: RadioMapModel, access_point_index: int) -> list[SignalPoint]:
    fingerprints = model.fingerprints
    entries = np.flatnonzero(fingerprints.access_point_indices == access_point_index)
    return [
        SignalPoint(
            location=model.get_location(point_index).to_json(),
            rssi=round(float(fingerprints.rssi[entry]), 1),
            share=round(float(fingerprints.detection_rate[entry]), 3),
        )
        for entry, point_index in zip(
            entries, np.searchsorted(fingerprints.row_offsets, entries, "right") - 1, strict=True
        )
        if model.reference_points.has_coordinates[point_index]
    ]


def find_strongest_location(model: RadioMapModel, access_point_index: int) -> Location:
    """Return the location of the reference point with the access point's highest mean RSSI."""
    entry = np.where(
        model.fingerprints.access_point_indices == access_point_index, model.fingerprints.rssi, -np.inf
    ).argmax()
    return model.get_location(int(np.searchsorted(model.fingerprints.row_offsets, entry, "right")) - 1)


def find_moving_access_points(model: RadioMapModel) -> list[MovingAccessPoint]:
    """Find access points that are strong at distant reference points, by descending count of those points.

    Reference points without coordinates have no distances and are ignored.
    """
    points, findings = model.reference_points, []
    fingerprints = model.fingerprints.to_readings()
    detecting_point_counts = np.bincount(fingerprints.access_point_indices)
    fingerprints = fingerprints.filter_entries(
        (fingerprints.rssi >= MIN_PROXIMITY_RSSI_DBM)
        & points.has_coordinates[fingerprints.compute_scan_indices()]
    )
    point_indices = fingerprints.compute_scan_indices()
    for entries in _group_entries_by_access_point(fingerprints):
        if len(entries) <= MIN_DISTANT_POINT_COUNT:
            continue
        # The peak is the third highest RSSI, because one device or one reading may be an outlier.
        close_points = point_indices[
            entries[fingerprints.rssi[entries] >= fingerprints.rssi[entries[2]] - PROXIMITY_MARGIN_DB]
        ]
        centers = close_points[:MAX_CENTER_COUNT, None]
        distances_m = np.hypot(
            points.x[close_points] - points.x[centers], points.y[close_points] - points.y[centers]
        )
        access_point_index = fingerprints.access_point_indices[entries[0]]
        if len(entries) >= MIN_PORTABLE_STRONG_FRACTION * detecting_point_counts[access_point_index]:
            is_distant = distances_m > MIN_PORTABLE_DISTANCE_M
            center_index = int(is_distant.sum(axis=1).argmax())
        else:
            is_same_floor = points.floor_indices[close_points] == points.floor_indices[centers]
            is_distant = distances_m > np.where(
                is_same_floor, MAX_SAME_FLOOR_RANGE_M, MAX_CROSS_FLOOR_RANGE_M
            )
            center_index = int(is_distant.sum(axis=1).argmin())
        distant_points = close_points[is_distant[center_index]]
        if len(distant_points) >= max(
            MIN_DISTANT_POINT_COUNT, MIN_DISTANT_POINT_FRACTION * len(close_points)
        ):
            findings.append(
                MovingAccessPoint(
                    bssid=model.access_points[access_point_index],
                    far_places=len(distant_points),
                    usual_location=model.get_location(close_points[center_index]).to_json(),
                    far_location=model.get_location(distant_points[0]).to_json(),
                )
            )
    return sorted(findings, key=lambda finding: -finding["far_places"])
