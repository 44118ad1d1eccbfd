"""Simulated walks without waypoints, and a survey that leaves ground for them to cover."""

from itertools import islice

from radiomap.simulation.walks import make_walk_json


def simulate_walks_json(building, walk_count, floor=0, scan_count=40, north_deg=0.0):
    positions = building.simulate_walk(floor, 2)
    return [
        make_walk_json(building, f"walk {floor}-{index}", list(islice(positions, scan_count + 1)), north_deg)
        for index in range(walk_count)
    ]


def simulate_end_surveys(building):
    """Return a survey of only the 14 m at each end of `building`."""
    scans = building.simulate_survey(rounds=1)
    return [scan.to_json() for scan in scans if not 14 < scan.location.x < building.width_m - 14]
