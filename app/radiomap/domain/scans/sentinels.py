"""Detection and removal of sentinels: RSSI values, such as 0 or -100, that mean "not detected"."""

from collections import Counter
from collections.abc import Collection, Mapping

from radiomap.domain.scans.signals import DiscardedReading, Signals

# Near the sensitivity limit of receivers, so values at or below this are common sentinels.
MAX_LIKELY_SENTINEL_DBM = -99
# Some sources use a slightly higher value. That needs more evidence: real readings are common there.
MAX_POSSIBLE_SENTINEL_DBM = -90
# No real reading is this strong, even next to the antenna.
MIN_IMPLAUSIBLE_RSSI_DBM = -1
_MAX_TYPICAL_RSSI_DBM = -10
# A sentinel is a histogram spike: no real value is this many times more frequent than every other value
# within `_SPIKE_WINDOW_DB`.
_MIN_SPIKE_RATIO = 3
_SPIKE_WINDOW_DB = 5
# Minimum fraction of all readings that a sentinel must account for, by its RSSI range.
_MIN_FRACTION_IF_POSSIBLE = 0.3
_MIN_FRACTION_IF_LIKELY = 0.1
_MIN_FRACTION_IF_IMPLAUSIBLE = 0.01
_MAX_CANDIDATE_COUNT = 200
MIN_SENTINEL_SAMPLE_SIZE = 12


def find_sentinels(counts: Mapping[float, int], *, has_gaps: bool) -> list[float]:
    """Return the sorted sentinels in `counts`, a histogram of RSSI values over many scans.

    `has_gaps` is False if every scan lists every access point, as in a table without empty cells.
    """
    reading_count = sum(counts.values())
    sentinels: list[float] = []
    for value, count in sorted(counts.items(), key=lambda item: -item[1])[:_MAX_CANDIDATE_COUNT]:
        if MAX_POSSIBLE_SENTINEL_DBM < value < MIN_IMPLAUSIBLE_RSSI_DBM:
            continue
        if value >= MIN_IMPLAUSIBLE_RSSI_DBM:
            min_count = _MIN_FRACTION_IF_IMPLAUSIBLE * reading_count
            nearby_values = [
                other for other in counts if _MAX_TYPICAL_RSSI_DBM < other < MIN_IMPLAUSIBLE_RSSI_DBM
            ]
        else:
            nearby_values = [other for other in counts if 0 < abs(other - value) <= _SPIKE_WINDOW_DB]
            if value > MAX_LIKELY_SENTINEL_DBM:
                min_count = (
                    max(MIN_SENTINEL_SAMPLE_SIZE, _MIN_FRACTION_IF_POSSIBLE * reading_count)
                    if value == min(counts)
                    else reading_count + 1
                )
            else:
                min_count = max(2, _MIN_FRACTION_IF_LIKELY * reading_count if has_gaps else 0)
        is_spike = count >= _MIN_SPIKE_RATIO * max((counts[other] for other in nearby_values), default=0)
        # Of positive values, only 1 and those from 100 up can be sentinels. Others are percentages or dBm
        # without the minus sign.
        if count >= min_count and is_spike and (value in (-1, 0, 1) or not -1 < value < 100):
            sentinels.append(value)
    return sorted(sentinels)


def find_scan_sentinels(signals: Signals) -> list[float]:
    """Return the sorted sentinels that are detectable in one scan.

    A short scan whose readings all have one weak value may be real, so it has none.
    """
    counts = Counter(signals.rssi)
    if (
        len(counts) == 1
        and len(signals.rssi) < MIN_SENTINEL_SAMPLE_SIZE
        and min(counts) < MIN_IMPLAUSIBLE_RSSI_DBM
    ):
        return []
    return sorted({*find_sentinels(counts, has_gaps=True), *counts.keys() & {0}})


def has_scaled_values(counts: Mapping[float, int]) -> bool:
    """Return whether the histogram `counts` has only values near zero, as rescaled RSSI does."""
    if not counts or max(map(abs, counts)) >= -_MAX_TYPICAL_RSSI_DBM:
        return False
    return sum(counts.values()) >= MIN_SENTINEL_SAMPLE_SIZE or max(counts) > 0


def remove_scan_sentinels(signals: Signals) -> Signals:
    """Remove the readings whose RSSI `find_scan_sentinels` reports."""
    return remove_sentinels(signals, find_scan_sentinels(signals))


def remove_sentinels(signals: Signals, sentinels: Collection[float]) -> Signals:
    """Move the readings whose RSSI is in `sentinels` to `discarded`, with the reason "not_heard"."""
    valid_indices = [index for index, rssi in enumerate(signals.rssi) if rssi not in sentinels]
    if len(valid_indices) == len(signals.rssi):
        return signals
    sentinel_readings = (
        DiscardedReading(name, "not_heard")
        for name, value in zip(signals.access_points, signals.rssi, strict=True)
        if value in sentinels
    )
    return signals.select_readings(valid_indices, (*signals.discarded, *sentinel_readings))
