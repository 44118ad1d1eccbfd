"""Simulated walks without waypoints, in the JSON shape that the service takes."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from radiomap.domain.scans.signals import signals_to_json
from radiomap.domain.validation import format_time
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition

START_TIME = 1_799_000_000


def make_walk_json(
    building: SimulatedBuilding, name: str, positions: Iterable[SimulatedPosition], north_deg: float = 0.0
) -> dict[str, Any]:
    """Return a walk through `positions`, with a scan every 2 s at each but the first."""
    scans = [
        {
            "measured_at": format_time(START_TIME + 2 * index),
            "signals": signals_to_json(building.simulate_scan(position)),
            "steps": [step._asdict() for step in building.simulate_steps(previous, position, 2, north_deg)],
        }
        for index, (previous, position) in enumerate(pairwise(positions))
    ]
    return {"survey": name, "scans": scans}
