"""Detection of changes to a building since its survey, from the daily counts over live scans."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import TypedDict

from radiomap.domain.signal_count import SignalCount

# An access point is silent after this many consecutive missed detections.
MIN_CONSECUTIVE_MISSES = 15
# An unknown access point is new if at least this number and this fraction of a floor's fixes detect it.
MIN_NEW_DETECTION_COUNT, MIN_NEW_DETECTION_RATE = 15, 0.05
# A floor needs a new survey if this fraction of its reliable detections is of silent or new access points.
RESURVEY_CHANGED_FRACTION = 0.25
MIN_FLOOR_FIX_COUNT = 20
# Minimum fraction of a successor's detections that match the silent access point in location and RSSI.
MIN_SUCCESSOR_MATCH_FRACTION = 0.6

# An access point was moved once its unexpected strong readings outnumber its expected ones by this many.
MIN_RELOCATION_NET_COUNT = 15


class Floor(TypedDict):
    building: str | None
    floor: str | None


class ChangedAccessPoint(TypedDict):
    """`scans` counts the live scans that missed a silent access point, or heard a new one."""

    bssid: str
    scans: int
    floors: list[Floor]


class SilentAccessPoint(ChangedAccessPoint):
    """`likely_successor` is the new access point that is heard in its place, if there is one."""

    likely_successor: str | None


class ChangedFloor(Floor):
    """The shares are of all clear readings that the floor's fixes had or should have had."""

    fixes: int
    silent_share: float
    new_share: float


class Drift(TypedDict):
    live_fixes: int
    silent_access_points: list[SilentAccessPoint]
    new_access_points: list[ChangedAccessPoint]
    floors_to_resurvey: list[ChangedFloor]


# (building, floor), with "" for a missing label.
FloorKey = tuple[str, str]
# Access point name -> floor -> count.
_CountsByFloor = defaultdict[str, defaultdict[FloorKey, float]]


def _create_counts_by_floor() -> _CountsByFloor:
    return defaultdict(lambda: defaultdict(float))


def resolve_canonical_name(name: str, replaces: Mapping[str, str | None]) -> str:
    """Return the root of the replacement chain of `name`, under which live scans are counted."""
    while predecessor := replaces.get(name):
        name = predecessor
    return name


def find_drift(
    all_counts: Sequence[SignalCount], surveyed_names: Container[str], replaces: Mapping[str, str | None]
) -> Drift:
    """Find silent access points, new access points and floors that need a new survey.

    `all_counts` are one site's daily counts, and `surveyed_names` the access points of its survey. `replaces`
    holds the operator's rules: it maps an access point to the one that it replaced, or to None if it is
    excluded.
    """
    counts = [row for row in all_counts if not row.instead_of]
    names_with_rules = {*replaces, *replaces.values()}
    detected, expected, missed = (
        _create_counts_by_floor(),
        _create_counts_by_floor(),
        _create_counts_by_floor(),
    )
    # A run of consecutive misses starts on the last day on which the access point was detected.
    last_detection_days = {
        row.access_point: row.day for row in sorted(counts) if not math.isclose(row.missed, row.expected)
    }
    for row in counts:
        name, floor = row.access_point, (row.building, row.floor)
        if name in surveyed_names:
            expected[name][floor] += row.expected
            missed[name][floor] += row.missed * (row.day >= last_detection_days.get(name, 0))
        elif name not in names_with_rules:
            detected[name][floor] += row.heard
    # The rows with an empty access point name count fixes.
    fix_counts = detected.pop("", defaultdict(float))
    silent = {
        name: floor_counts
        for name, floor_counts in missed.items()
        if sum(floor_counts.values()) >= MIN_CONSECUTIVE_MISSES and name not in replaces
    }
    new = {
        name: floor_counts
        for name, floor_counts in detected.items()
        if any(
            scan_count >= max(MIN_NEW_DETECTION_COUNT, MIN_NEW_DETECTION_RATE * fix_counts[floor])
            for floor, scan_count in floor_counts.items()
        )
    }
    changed_floors = []
    for floor, fix_count in sorted(fix_counts.items()):
        silent_count = sum(expected[name][floor] for name in silent)
        new_count = sum(new[name][floor] for name in new)
        total_count = new_count + sum(floor_counts[floor] for floor_counts in expected.values())
        if (
            fix_count >= MIN_FLOOR_FIX_COUNT
            and silent_count + new_count > RESURVEY_CHANGED_FRACTION * total_count
        ):
            changed_floors.append(
                ChangedFloor(
                    **_make_floor(floor),
                    fixes=int(fix_count),
                    silent_share=round(silent_count / total_count, 3),
                    new_share=round(new_count / total_count, 3),
                )
            )
    successors = _match_successors(all_counts, silent, new)
    replaced_names = set(replaces.values())
    current_names = {
        resolve_canonical_name(name, replaces): name
        for name in sorted(replaces)
        if name not in replaced_names
    }
    return Drift(
        live_fixes=int(sum(fix_counts.values())),
        silent_access_points=[
            {
                **entry,
                "bssid": current_names.get(entry["bssid"], entry["bssid"]),
                "likely_successor": successors.get(entry["bssid"]),
            }
            for entry in _list_changes(silent)
        ],
        new_access_points=_list_changes(new),
        floors_to_resurvey=changed_floors,
    )


def find_relocated_access_points(
    counts: Sequence[SignalCount], surveyed_names: Container[str]
) -> dict[str, tuple[int, Floor]]:
    """Find surveyed access points that are now strong where the survey has them weak or absent.

    Returns, by name, the count of unexpected minus expected strong readings, and the floor with the most. The
    sum starts on the day that maximizes it (a CUSUM test), so that the days before a move do not mask it.
    """
    rows_by_name: defaultdict[str, list[SignalCount]] = defaultdict(list)
    for row in counts:
        if row.instead_of == row.access_point and row.access_point in surveyed_names:
            rows_by_name[row.access_point].append(row)
    relocated = {}
    for name, rows in sorted(rows_by_name.items()):
        net_count = max(sum(row.heard for row in rows if row.day >= day) for day in {row.day for row in rows})
        if net_count >= MIN_RELOCATION_NET_COUNT:
            peak_row = max(rows, key=lambda row: row.heard)
            relocated[name] = round(net_count), _make_floor((peak_row.building, peak_row.floor))
    return relocated


def _match_successors(
    counts: Sequence[SignalCount], silent: Container[str], new: Mapping[str, Mapping[FloorKey, float]]
) -> dict[str, str]:
    """Map silent access points to new ones by greedy one-to-one matching, highest match count first."""
    match_counts: defaultdict[tuple[str, str], float] = defaultdict(float)
    for row in counts:
        if row.instead_of in silent and row.access_point in new:
            match_counts[row.instead_of, row.access_point] += row.heard
    successors: dict[str, str] = {}
    for (silent_name, new_name), match_count in sorted(
        match_counts.items(), key=lambda match: (-match[1], match[0])
    ):
        is_unmatched = silent_name not in successors and new_name not in successors.values()
        if is_unmatched and match_count >= MIN_SUCCESSOR_MATCH_FRACTION * sum(new[new_name].values()):
            successors[silent_name] = new_name
    return successors


def _make_floor(key: FloorKey) -> Floor:
    return Floor(building=key[0] or None, floor=key[1] or None)


def _list_changes(counts: dict[str, defaultdict[FloorKey, float]]) -> list[ChangedAccessPoint]:
    """List access points by descending scan count, and the floors of each in the same order."""
    entries = [
        ChangedAccessPoint(
            bssid=name,
            scans=round(sum(floor_counts.values())),
            floors=[
                _make_floor(floor)
                for floor in sorted(floor_counts, key=lambda floor: -floor_counts[floor])
                if floor_counts[floor]
            ],
        )
        for name, floor_counts in counts.items()
    ]
    return sorted(entries, key=lambda entry: (-entry["scans"], entry["bssid"]))
