"""The demo's site: a clinic whose top floor is mapped with less and less survey from west to east."""

from itertools import islice
from typing import Any

import httpx
import shapely

from radiomap.domain.sites.location import Origin
from radiomap.simulation.building import ROOM_WIDTH_M, SimulatedBuilding
from radiomap.simulation.plan_image import MARGIN_M, PIXELS_PER_METER, draw_plan
from radiomap.simulation.walks import make_walk_json

SITE = "demo"
ORIGIN = Origin(48.0, 11.0, 20.0)

# On the top floor, the survey covers this many rooms from the west. Walks without waypoints cover more, and
# the remaining rooms have only the access points' locations.
SURVEYED_ROOM_COUNT, WALKED_ROOM_COUNT = 2, 5
WALK_COUNT, POSITIONS_PER_WALK = 6, 50


def create_site(client: httpx.Client, building: SimulatedBuilding, receivers: SimulatedBuilding) -> None:
    """Create the site at the base URL of `client`. The access points of `receivers` are fixed receivers."""
    origin = {"latitude": ORIGIN.latitude, "longitude": ORIGIN.longitude, "rotation_deg": ORIGIN.rotation_deg}
    settings = {"name": "Demo clinic", "origin": origin, "history_days": 1, "away_after_s": 120}
    client.put(str(client.base_url).rstrip("/"), json=settings).raise_for_status()
    top_floor = str(building.floor_count)
    scans = [
        scan.to_json()
        for scan in building.simulate_survey()
        if scan.location.floor != top_floor or (scan.location.x or 0) < SURVEYED_ROOM_COUNT * ROOM_WIDTH_M
    ]
    client.post("scans", json={"scans": scans}).raise_for_status()
    for walk in _simulate_walks(building):
        client.post("walks", json=walk).raise_for_status()
    locations = [
        {"bssid": name, **source.get_location(position).to_json(), "room": None}
        for source in (building, receivers)
        for name, position in zip(source.access_points, source.list_access_point_positions(), strict=True)
    ]
    client.put("access-point-locations", json={"access_points": locations}).raise_for_status()
    client.put("zones", params={"coordinates": "metres"}, json=_build_zones(building)).raise_for_status()
    placement = {"metres_per_pixel": 1 / PIXELS_PER_METER, "x": -MARGIN_M, "y": -MARGIN_M}
    for floor in range(building.floor_count):
        response = client.post("plans", params={"floor": floor + 1}, content=draw_plan(building, floor))
        client.patch(f"plans/{response.raise_for_status().json()['id']}", json=placement).raise_for_status()


def _simulate_walks(building: SimulatedBuilding) -> list[dict[str, Any]]:
    """Return walks without waypoints on the top floor, and one that is rejected because it has no steps."""
    positions = SimulatedBuilding(rooms_per_row=WALKED_ROOM_COUNT).simulate_walk(building.floor_count - 1, 2)
    *walks, rejected_walk = (
        make_walk_json(
            building, f"round {number}", islice(positions, POSITIONS_PER_WALK), ORIGIN.rotation_deg
        )
        for number in range(1, WALK_COUNT + 2)
    )
    scans_without_steps = [scan | {"steps": []} for scan in rejected_walk["scans"]]
    return [*walks, {"survey": "step counter off", "scans": scans_without_steps}]


def _build_zones(building: SimulatedBuilding) -> dict[str, Any]:
    outlines = {
        "Reception": shapely.box(0, 0, 16, building.depth_m),
        "Isolation wing": shapely.box(building.width_m - 16, 0, building.width_m, building.depth_m),
    }
    features = [
        {
            "type": "Feature",
            "geometry": outline.__geo_interface__,
            "properties": {"name": name, "floor": floor},
        }
        for name, outline in outlines.items()
        for floor in (["1"] if name == "Reception" else ["1", "2"])
    ]
    return {"type": "FeatureCollection", "features": features}
