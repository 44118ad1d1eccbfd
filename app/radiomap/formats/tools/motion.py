"""Step detection in the accelerometer and rotation vector samples of an Android phone's log."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import Step, has_erratic_headings
from radiomap.domain.scans.walk import WalkScan

# Suppresses vibration above about 3 Hz, the cadence of a run.
_SMOOTHING_STD_S = 0.06
_MIN_STEP_INTERVAL_S = 0.3
# In m/s². A phone that is held still varies by about 0.2.
_MIN_PEAK_PROMINENCE = 1.0
_PROMINENCE_WINDOW_S = 2.0
_MIN_SAMPLE_RATE_HZ, _MAX_SAMPLE_RATE_HZ = 10, 2000
# A longer gap between samples can hide steps, or a turn.
_MAX_SAMPLE_GAP_S = 2.0
# Excludes corrupt values whose squares would overflow.
_MAX_MAGNITUDE = 1e15


class MotionLog:
    """Collects motion samples from their text. Malformed ones are ignored, because steps are optional."""

    def __init__(self) -> None:
        # Both hold alternating times in seconds and values.
        self._accelerations = array("d")
        self._headings_deg = array("d")

    def add_acceleration(self, time: str, vector: Sequence[str], seconds_per_unit: float = 1.0) -> None:
        """Add an accelerometer sample, whose `vector` is x, y and z in m/s²."""
        if sample := _parse_sample(time, vector):
            self._accelerations.extend((sample[0] * seconds_per_unit, math.hypot(*sample[1:])))

    def add_rotation_vector(self, time: str, vector: Sequence[str], seconds_per_unit: float = 1.0) -> None:
        """Add an orientation, whose `vector` is x, y and z of a unit quaternion into east, north and up."""
        if sample := _parse_sample(time, vector):
            _, x, y, z = sample
            w = math.sqrt(max(1 - x * x - y * y - z * z, 0))
            # The east and north components of the phone's y axis, which points ahead if it is held in front.
            heading_deg = math.degrees(math.atan2(2 * (x * y - z * w), 1 - 2 * (x * x + z * z)))
            self._headings_deg.extend((sample[0] * seconds_per_unit, heading_deg))

    def attach_steps(self, scans: Sequence[WalkScan]) -> list[WalkScan]:
        """Return `scans` with the steps before each, and an entry without readings for the last steps.

        A scan gets no steps unless both sensors ran since the previous one. If there are no steps, or their
        headings are erratic, `scans` is returned unchanged.
        """
        times_s, accelerations = _sort_samples(self._accelerations)
        heading_times_s, headings_deg = _sort_samples(self._headings_deg)
        if not len(heading_times_s) or not (step_times_s := _detect_step_times(times_s, accelerations)):
            return list(scans)
        step_headings_deg = np.interp(step_times_s, heading_times_s, np.unwrap(headings_deg, period=360))
        steps = [Step(0.0, heading_deg % 360) for heading_deg in step_headings_deg.tolist()]
        if has_erratic_headings(steps):
            return list(scans)
        entries = sorted([*scans, WalkScan(float(times_s[-1]), Signals((), ()))], key=attrgetter("time_s"))
        start_s = min(entries[0].time_s, float(times_s[0]))
        for index, (end_s, signals, _) in enumerate(entries):
            if _is_sampled(times_s, start_s, end_s) and _is_sampled(heading_times_s, start_s, end_s):
                step_indices = range(bisect_right(step_times_s, start_s), bisect_right(step_times_s, end_s))
                entry_steps = [
                    steps[step_index]._replace(age_ms=1000 * (end_s - step_times_s[step_index]))
                    for step_index in step_indices
                ]
                entries[index] = WalkScan(end_s, signals, entry_steps if index or end_s > start_s else None)
            start_s = end_s
        return entries


def _parse_sample(time: str, vector: Sequence[str]) -> list[float] | None:
    try:
        sample = [float(text.replace(",", ".")) for text in (time, *vector)]
    except ValueError:
        return None
    return sample if len(sample) == 4 and all(abs(value) < _MAX_MAGNITUDE for value in sample) else None


def _sort_samples(samples: array[float]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the times and the values of `samples`, in time order."""
    times_s, values = np.array(samples).reshape(-1, 2).T
    order = np.argsort(times_s, kind="stable")
    return times_s[order], values[order]


def _is_sampled(times_s: NDArray[np.float64], start_s: float, end_s: float) -> bool:
    """Return whether the sorted `times_s` cover `start_s` to `end_s` with no gap above the limit."""
    start_index, end_index = np.searchsorted(times_s, (start_s, end_s))
    gaps_s = np.diff(times_s[start_index:end_index], prepend=start_s, append=end_s)
    return bool(gaps_s.max() <= _MAX_SAMPLE_GAP_S)


def _detect_step_times(times_s: NDArray[np.float64], accelerations: NDArray[np.float64]) -> list[float]:
    """Return the times of the peaks in the smoothed magnitudes `accelerations`: one for each heel strike."""
    # Imported here, because scipy.signal is slow to load and every other format can do without it.
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    intervals_s = np.diff(times_s)
    intervals_s = intervals_s[intervals_s <= _MAX_SAMPLE_GAP_S]
    # The mean, not the median: Android delivers samples in bursts.
    rate_hz = len(intervals_s) / max(float(intervals_s.sum()), 1e-9)
    if not _MIN_SAMPLE_RATE_HZ <= rate_hz <= _MAX_SAMPLE_RATE_HZ:
        return []
    peak_indices, _ = find_peaks(
        gaussian_filter1d(accelerations, _SMOOTHING_STD_S * rate_hz),
        distance=_MIN_STEP_INTERVAL_S * rate_hz,
        prominence=_MIN_PEAK_PROMINENCE,
        wlen=_PROMINENCE_WINDOW_S * rate_hz,
    )
    return [float(time_s) for time_s in times_s[peak_indices]]
