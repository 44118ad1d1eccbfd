"""Field parsing and walk assembly shared by the parsers of logs with one line per reading."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.limits import MAX_AGE_MS, MAX_BATCH_SCANS, MAX_READINGS
from radiomap.domain.scans.access_point import is_opted_out
from radiomap.domain.scans.signals import Reading, readings_to_signals
from radiomap.domain.scans.walk import MAX_WAYPOINTS, Walk, WalkScan, Waypoint
from radiomap.domain.sites.location import parse_location
from radiomap.domain.validation import sanitize_text
from radiomap.formats.options import OPT_OUT_SKIP_REASON, ReadSummary
from radiomap.formats.sheets.cells import parse_number
from radiomap.formats.tools.motion import MotionLog

# Some loggers timestamp each line as it is written, so the times within one scan can differ.
_SCAN_TIME_TOLERANCE_S = 0.05
# About 317 years.
_MAX_TIME_S = 1e10
_MAX_FREQUENCY_MHZ = 1_000_000


@contextmanager
def annotate_line_errors(line_number: int) -> Iterator[None]:
    """Re-raise a parse error or a missing field as InvalidInput that names `line_number`."""
    try:
        yield
    except IndexError:
        raise InvalidInput(f"line {line_number}: too few fields; the file may be truncated") from None
    except (ValueError, InvalidInput) as error:
        raise InvalidInput(f"line {line_number}: {error}") from None


def _validate_time(time_s: float) -> float:
    if abs(time_s) > _MAX_TIME_S:
        raise ValueError(f"the timestamp {time_s:g} s is out of range; limit is {_MAX_TIME_S:g} s")
    return time_s


def parse_required_number(text: str) -> float:
    """Like `parse_number`, but a blank `text` also raises ValueError."""
    value = parse_number(text)
    if value is None:
        raise ValueError(f"'{sanitize_text(text.strip())}' is not a number")
    return value


class WalkBuilder:
    """Accumulates the waypoints and readings of a log, and groups the readings into scans by time.

    Samples added to `motion` become the steps of the walk.
    """

    def __init__(self, summary: ReadSummary) -> None:
        self.motion = MotionLog()
        self._summary = summary
        self._waypoints: list[Waypoint] = []
        self._scans: list[WalkScan] = []
        self._readings: list[Reading] = []
        self._scan_time_s = -math.inf

    def add_waypoint(self, time_s: float, **location: Any) -> None:
        """Append a waypoint at `time_s`. `location` has the fields of `Location`."""
        if len(self._waypoints) == MAX_WAYPOINTS:
            raise TooLarge(f"a walk can have at most {MAX_WAYPOINTS:,} waypoints")
        self._waypoints.append(Waypoint(_validate_time(time_s), parse_location(location)))

    def add_reading(self, time_s: float, ssid: str, reading: Reading) -> None:
        """Add `reading` to the current scan, or to a new one if `time_s` differs. Skips _nomap SSIDs."""
        if is_opted_out(ssid):
            self._summary.record_skipped(OPT_OUT_SKIP_REASON)
            return
        if abs(time_s - self._scan_time_s) > _SCAN_TIME_TOLERANCE_S:
            self._flush_scan()
            self._scan_time_s = _validate_time(time_s)
        if len(self._readings) == MAX_READINGS:
            raise ValueError(f"a scan can have at most {MAX_READINGS} readings")
        if not 0 <= (reading.frequency or 0) <= _MAX_FREQUENCY_MHZ:
            raise ValueError(
                f"the frequency {reading.frequency:g} is outside 0 to {_MAX_FREQUENCY_MHZ:,} MHz"
            )
        if (reading.age_ms or 0) > MAX_AGE_MS:
            raise ValueError(f"the reading's age of {reading.age_ms:g} ms exceeds {MAX_AGE_MS:,.0f} ms")
        self._readings.append(reading)

    def _flush_scan(self) -> None:
        if len(self._scans) == MAX_BATCH_SCANS:
            raise TooLarge(f"a walk can have at most {MAX_BATCH_SCANS:,} scans")
        if self._readings:
            self._scans.append(WalkScan(self._scan_time_s, readings_to_signals(self._readings)))
            self._readings = []

    def build_walk(self, survey: str | None, last_line_number: int, *, has_absolute_time: bool) -> Walk:
        """Return the walk. Without `survey`, it is named by a hash of its waypoint times, which is stable."""
        with annotate_line_errors(last_line_number):
            self._flush_scan()
        waypoint_times = repr([waypoint.time_s for waypoint in self._waypoints])
        survey = survey or f"walk {blake2b(waypoint_times.encode(), digest_size=4).hexdigest()}"
        scans = self.motion.attach_steps(self._scans)
        return Walk(self._waypoints, scans, survey, has_absolute_time=has_absolute_time)
