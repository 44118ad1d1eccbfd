"""Checks across many scans: missing-value sentinels, scaled RSSI, degrees read as meters, and outliers.

They apply to survey scans from every source: sheets, other tools' files, JSON files and requests.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import median_low

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.extent import (
    CoordinateOutlier,
    SurveyExtent,
    find_coordinate_outlier,
    is_likely_geographic,
)
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.sentinels import find_sentinels, has_scaled_values, remove_sentinels
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.walk import InterpolatedWalk, Walk, Waypoint, interpolate_walk
from radiomap.domain.sites.location import Location, Origin, parse_location
from radiomap.formats.options import METERS_PER_UNIT, ReadOptions, ReadSummary

# A scan's source position for error messages, such as "row 3", and the scan.
SourcedScan = tuple[str, SurveyScan]

MAX_SENTINEL_SAMPLE_SCANS = 500
SCALED_RSSI_MESSAGE = (
    "the RSSI values are not dBm, such as -67: they appear to be normalized. Import the unscaled measurements"
)


def filter_sentinel_readings(
    scans: Iterable[SourcedScan], options: ReadOptions, summary: ReadSummary
) -> Iterator[SourcedScan]:
    """Yield `scans` without their sentinel readings, and add the sentinels to `summary.not_heard`.

    Sentinels are detected in the first `MAX_SENTINEL_SAMPLE_SCANS` scans. A scan that has only sentinels is
    yielded with no readings. Raises InvalidInput if the RSSI values are scaled.
    """
    scans = iter(scans)
    sample = list(islice(scans, MAX_SENTINEL_SAMPLE_SCANS))
    sentinels = _detect_sentinels([scan.signals for _, scan in sample if not scan.skip_checks], options)
    summary.not_heard = sorted({*summary.not_heard, *sentinels})
    for source_position, scan in chain(sample, scans):
        if sentinels and not scan.skip_checks:
            scan = scan._replace(signals=remove_sentinels(scan.signals, sentinels))
        yield source_position, scan


def _detect_sentinels(sample: list[Signals], options: ReadOptions) -> list[float]:
    rssi_counts = Counter(chain.from_iterable(signals.rssi for signals in sample))
    has_gaps = len(sample) < 2 or len({frozenset(signals.access_points) for signals in sample}) > 1
    # Validation has already dropped positive values, but they indicate scaling, so count them again.
    positive_count = sum(
        dropped.reason == "impossible_rssi" for signals in sample for dropped in signals.discarded
    )
    if options.not_heard != "none" and has_scaled_values(rssi_counts + Counter({1.0: positive_count})):
        raise InvalidInput(f"signals: {SCALED_RSSI_MESSAGE}")
    return resolve_sentinels(rssi_counts, options, has_gaps=has_gaps)


def resolve_sentinels(rssi_counts: Counter[float], options: ReadOptions, *, has_gaps: bool) -> list[float]:
    """Return the sentinels in dBm: `options.not_heard` if it is set, else those detected in `rssi_counts`.

    `has_gaps` is true if the source also represents missing readings by omitting them.
    """
    if options.not_heard is None:
        return find_sentinels(rssi_counts, has_gaps=has_gaps)
    if options.not_heard == "none":
        return []
    return [-abs(options.not_heard) if options.unsigned else options.not_heard]


class LocationValidator:
    """Converts the locations of one file or request from `options.unit`, and checks them as a set."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._extent = options, SurveyExtent()

    def convert_location(
        self, location: Location, source_position: str, *, skip_checks: bool = False
    ) -> Location:
        """Return `location` in meters or degrees, and add it to the set unless `skip_checks`."""
        location = _convert_location(location, source_position, self._options)
        if not skip_checks:
            self._extent.add_location(location, source_position)
        return location

    def validate_extent(self) -> None:
        """Raise InvalidInput for degrees read as meters or for a coordinate outlier."""
        _validate_extent(self._extent, self._options)


def validate_scan_coordinates(scans: Iterable[SourcedScan], options: ReadOptions) -> Iterator[SourcedScan]:
    """Yield `scans` with x and y converted from `options.unit` to meters, or to latitude and longitude.

    After the last scan, raises InvalidInput for degrees read as meters or for a coordinate outlier.
    """
    validator = LocationValidator(options)
    for source_position, scan in scans:
        location = validator.convert_location(scan.location, source_position, skip_checks=scan.skip_checks)
        yield source_position, scan if location is scan.location else scan._replace(location=location)
    validator.validate_extent()


def require_plausible_scans(scans: Iterable[SurveyScan]) -> Iterator[SurveyScan]:
    """Yield `scans`, and raise InvalidInput if an import with default options would refuse or alter them."""
    options, summary = ReadOptions(), ReadSummary()
    filtered_scans = filter_sentinel_readings((("", scan) for scan in scans), options, summary)
    for _, scan in validate_scan_coordinates(filtered_scans, options):
        if summary.not_heard:
            raise InvalidInput("signals: the scans have sentinel values")
        yield scan


def validate_and_interpolate_walk(
    walk: Walk, options: ReadOptions, origin: Origin | None
) -> InterpolatedWalk:
    """Convert and validate the waypoints of `walk`, then interpolate its scans' locations between them.

    Validation comes first because the scans interpolated toward an outlier would fill the gap that shows it.
    """
    validator = LocationValidator(options)
    waypoints = [
        Waypoint(time_s, validator.convert_location(location, f"waypoints[{index}]"))
        for index, (time_s, location) in enumerate(walk.waypoints)
    ]
    validator.validate_extent()
    return interpolate_walk(walk._replace(waypoints=waypoints), origin)


def _convert_location(location: Location, source_position: str, options: ReadOptions) -> Location:
    if options.unit in (None, "m") or location.x is None or location.y is None:
        return location
    if scale := METERS_PER_UNIT.get(options.unit) if isinstance(options.unit, str) else options.unit:
        location = location._replace(x=round(location.x * scale, 9), y=round(location.y * scale, 9))
    elif options.unit == "lat-lon":
        location = location._replace(x=None, y=None, latitude=location.x, longitude=location.y)
    else:
        location = location._replace(x=None, y=None, latitude=location.y, longitude=location.x)
    try:
        return parse_location(location.to_json())
    except InvalidInput as error:
        raise InvalidInput(f"{source_position}: {error}") from None


def _validate_extent(extent: SurveyExtent, options: ReadOptions) -> None:
    meter_points, degree_points = extent.meter_sample.get_points(), extent.degree_sample.get_points()
    if options.unit is None and is_likely_geographic(meter_points):
        raise make_degrees_as_meters_error(next(iter(meter_points.values())), options)
    if options.keep_far:
        return
    if (0, 0) in degree_points:
        raise InvalidInput(
            f"{degree_points[0, 0]}: latitude 0, longitude 0 is the placeholder of a GPS receiver without a "
            f"fix. Correct or remove it; if it is correct, set {options.format_option('keep_far')}"
        )
    outlier = find_coordinate_outlier(meter_points)
    if degree_points and not outlier:
        center = Origin(*map(median_low, zip(*degree_points, strict=True)))
        outlier = find_coordinate_outlier(
            {center.to_meters(*point): source_position for point, source_position in degree_points.items()}
        )
    if outlier:
        raise make_coordinate_outlier_error(outlier, "the other locations", options)


def make_degrees_as_meters_error(source_position: str, options: ReadOptions) -> InvalidInput:
    """Return the error for x and y that look geographic, listing the `unit` values that resolve it."""
    return InvalidInput(
        f"{source_position}: x and y must be in meters, but the values look like degrees. Rename them to "
        f"latitude and longitude, or set {options.format_option('unit', 'lat-lon')} if x is the latitude, "
        f"{options.format_option('unit', 'lon-lat')} if y is the latitude, or "
        f"{options.format_option('unit', 'm')} if they are meters"
    )


def make_coordinate_outlier_error(
    outlier: CoordinateOutlier, inlier_description: str, options: ReadOptions
) -> InvalidInput:
    """Return the error for `outlier`. `inlier_description` names what its distance was measured from."""
    return InvalidInput(
        f"{outlier.source_position}: the location is {outlier.distance_m / 1000:,.0f} km from "
        f"{inlier_description}. Correct it, remove it or store it in a separate site; "
        f"if it is correct, set {options.format_option('keep_far')}"
    )
