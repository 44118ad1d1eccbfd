"""Helpers that build, transform and locate scans."""

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.location import Location
from radiomap.positioning.estimator import LocateOptions
from radiomap.simulation.building import DEVICE_PROFILES


def make_numbered_signals(*rssi):
    """Return readings of access points ap0, ap1 and so on. None means undetected."""
    readings = {f"ap{index}": value for index, value in enumerate(rssi) if value is not None}
    return Signals(list(readings), list(readings.values()))


def make_survey_scan(*rssi, **location):
    return SurveyScan(Location(**location), make_numbered_signals(*rssi))


def locate_signals(estimator, signals, **options):
    return estimator.locate([signals], LocateOptions(**options)).answers[0]


def simulate_test_scans(building, count, floor=None):
    """Simulate `count` scans at random positions, cycling through the device profiles."""
    positions = [building.sample_position(floor) for _ in range(count)]
    return [
        SurveyScan(
            building.get_location(position),
            building.simulate_scan(position, DEVICE_PROFILES[index % len(DEVICE_PROFILES)]),
        )
        for index, position in enumerate(positions)
    ]


def map_readings(scan, transform):
    """Apply `transform(name, rssi)`, which returns a new pair, or a false value to drop the reading."""
    readings = dict(filter(None, map(transform, *scan.signals[:2], strict=True)))
    return scan._replace(signals=Signals(list(readings), list(readings.values())))


def keep_strongest_readings(scan, count):
    strongest = sorted(zip(*scan.signals[:2], strict=True), key=lambda reading: -reading[1])[:count]
    return map_readings(scan, lambda *reading: reading in strongest and reading)
