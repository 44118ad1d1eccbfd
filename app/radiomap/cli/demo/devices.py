"""The demo's devices: phones and tags that scan, and a badge that fixed receivers detect."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import httpx

from radiomap.domain.scans.signals import signals_to_json
from radiomap.domain.validation import format_time
from radiomap.simulation.building import DEVICE_PROFILES, DeviceProfile, SimulatedBuilding

# Floor index by device name. Phones send steps and rarely scan; tags send only scans.
PHONE_FLOORS = {"visitor-1": 0, "visitor-2": 1, "cleaner-1": 2}
TAG_FLOORS = {"trolley-1": 0, "trolley-2": 0}
BADGE = "badge-1"
# The wheelchair never reports, so that a search for silent devices has a result.
ATTRIBUTES_BY_DEVICE = {
    "trolley-1": {"type": "trolley", "status": "free"},
    "trolley-2": {"type": "trolley", "status": "in use"},
    BADGE: {"type": "badge"},
    "wheelchair-1": {"type": "wheelchair", "status": "free"},
}
RECEIVER_COUNT = 10
REQUEST_INTERVAL_S = 1.5
# Stock Android scans once in 30 seconds.
REQUESTS_PER_SCAN = 20
HISTORY_REQUEST_COUNT = 400


def simulate_receivers() -> SimulatedBuilding:
    """Return the ground floor with receivers as its access points, since path loss is reciprocal."""
    receivers = SimulatedBuilding(seed=1, floor_count=1, access_points_per_floor=RECEIVER_COUNT)
    receivers.access_points = [f"rx:node-{number}" for number in range(1, RECEIVER_COUNT + 1)]
    return receivers


def _generate_requests(
    building: SimulatedBuilding, name: str, floor: int, device_profile: DeviceProfile, north_deg: float
) -> Iterator[dict[str, Any]]:
    """Yield the location request bodies of the device `name` on an endless walk."""
    for index, (previous_position, position) in enumerate(
        pairwise(building.simulate_walk(floor, REQUEST_INTERVAL_S))
    ):
        request: dict[str, Any] = {"device": name}
        if name in TAG_FLOORS or index % REQUESTS_PER_SCAN == 0:
            request["signals"] = signals_to_json(building.simulate_scan(position, device_profile))
        if name in PHONE_FLOORS:
            steps = building.simulate_steps(previous_position, position, REQUEST_INTERVAL_S, north_deg)
            request["steps"] = [{"age_ms": step.age_ms, "heading_deg": step.heading_deg} for step in steps]
        yield request


def _generate_sighting_requests(receivers: SimulatedBuilding) -> Iterator[dict[str, Any]]:
    """Yield the sighting request bodies of `BADGE` on an endless walk."""
    names = [name.removeprefix("rx:") for name in receivers.access_points]
    for position in receivers.simulate_walk(0, REQUEST_INTERVAL_S):
        signals = receivers.simulate_scan(position)
        sightings = [
            {"receiver": name.removeprefix("rx:"), "device": BADGE, "rssi": rssi}
            for name, rssi in zip(signals.access_points, signals.rssi, strict=True)
        ]
        yield {"sightings": sightings, "receivers": names}


class DeviceSimulator:
    """Sends the demo devices' requests through `client`, whose base URL is the site's."""

    def __init__(
        self,
        building: SimulatedBuilding,
        receivers: SimulatedBuilding,
        north_deg: float,
        client: httpx.Client,
    ) -> None:
        self._client = client
        self._sighting_requests = _generate_sighting_requests(receivers)
        self._requests_by_device = {
            name: _generate_requests(
                building, name, floor, DEVICE_PROFILES[index % len(DEVICE_PROFILES)], north_deg
            )
            for index, (name, floor) in enumerate((TAG_FLOORS | PHONE_FLOORS).items())
        }

    def register_devices(self) -> None:
        for name, attributes in ATTRIBUTES_BY_DEVICE.items():
            self._client.put(f"devices/{name}", json={"attributes": attributes}).raise_for_status()

    def upload_history(self) -> None:
        """Upload the last ten minutes of each walk, so that the demo starts with events and history."""
        start_time = time.time() - HISTORY_REQUEST_COUNT * REQUEST_INTERVAL_S
        for requests in self._requests_by_device.values():
            scans = [
                request | {"measured_at": format_time(start_time + index * REQUEST_INTERVAL_S)}
                for index, request in enumerate(islice(requests, HISTORY_REQUEST_COUNT))
            ]
            self._client.post("path", json={"scans": scans})

    def run(self) -> None:
        """Send one request per device every REQUEST_INTERVAL_S, forever."""
        tracks: dict[str, str | None] = {}
        while True:
            for name, requests in self._requests_by_device.items():
                with suppress(httpx.TransportError):
                    response = self._client.post(
                        "location", json=next(requests) | {"track": tracks.get(name)}
                    )
                    if name in PHONE_FLOORS:
                        tracks[name] = response.json().get("track", tracks.get(name))
            with suppress(httpx.TransportError):
                self._client.post("sightings", json=next(self._sighting_requests))
            time.sleep(REQUEST_INTERVAL_S)
