"""A simulated building that generates scans, surveys and walks.

Each floor has a corridor between two rows of rooms. RSSI follows a multi-wall log-distance path loss model:

`RSSI = power - 10 n log10(distance) - wall and floor losses + shadowing + device offset + noise`

Shadowing is a sum of random plane waves. It is fixed in space, so it helps to distinguish locations, as in
real buildings.
"""

import math
from collections.abc import Iterator
from itertools import count, product
from typing import NamedTuple

import numpy as np

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import Step
from radiomap.domain.sites.location import Location

ROOM_WIDTH_M, ROOM_DEPTH_M, CORRIDOR_WIDTH_M, FLOOR_HEIGHT_M = 8.0, 8.0, 4.0, 3.7
PATH_LOSS_EXPONENT = 2.4
WALL_LOSS_DB, FLOOR_LOSS_DB, SHADOWING_STD_DB, NOISE_STD_DB = 4.0, 13.0, 3.0, 3.0
SHADOWING_WAVE_COUNT = 8
MISS_PROBABILITY = 0.05
WALKING_SPEED_M_PER_S = 1.1
STRIDE_M, COMPASS_NOISE_DEG = 0.72, 10.0
SURVEY_START_TIME = 1_767_258_000.0

_ROOM_TYPES = ("Office", "Ward", "Lab", "Store", "Meeting room", "Kitchen", "Lounge")


class DeviceProfile(NamedTuple):
    """A receiver: its RSSI offset, and the weakest RSSI that it reports."""

    name: str
    rssi_offset_db: float
    sensitivity_dbm: float


DEVICE_PROFILES = (
    DeviceProfile("phone-a", 0, -92),
    DeviceProfile("phone-b", -5, -90),
    DeviceProfile("phone-c", 3, -94),
)


class SimulatedPosition(NamedTuple):
    """Coordinates in meters and a zero-based floor index. The floor's label is `floor + 1`."""

    x: float
    y: float
    floor: int


class SimulatedRoom(NamedTuple):
    """A room's name and bounding box in meters."""

    name: str
    left: float
    bottom: float
    right: float
    top: float


class SimulatedBuilding:
    """A random building. The same `seed` and the same sequence of calls give the same data."""

    def __init__(
        self, seed: int = 0, floor_count: int = 3, rooms_per_row: int = 7, access_points_per_floor: int = 14
    ) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.floor_count, self._rooms_per_row = floor_count, rooms_per_row
        self.width_m, self.depth_m = rooms_per_row * ROOM_WIDTH_M, 2 * ROOM_DEPTH_M + CORRIDOR_WIDTH_M
        access_point_count = floor_count * access_points_per_floor
        self.access_points = ["06:" + rng.bytes(5).hex(":") for _ in range(access_point_count)]
        self._access_point_floors = np.arange(access_point_count) // access_points_per_floor
        relative_x = (
            np.arange(access_point_count) % access_points_per_floor + rng.random(access_point_count)
        ) / access_points_per_floor
        self._access_point_x, self._access_point_y = (
            relative_x * self.width_m,
            rng.uniform(0, self.depth_m, access_point_count),
        )
        self._power_dbm = rng.normal(-36, 3, access_point_count)
        self._wave_vectors = rng.normal(0, 0.4, (2, floor_count, access_point_count, SHADOWING_WAVE_COUNT))
        self._phases = rng.uniform(0, 2 * math.pi, (floor_count, access_point_count, SHADOWING_WAVE_COUNT))

    def list_rooms(self, floor: int) -> list[SimulatedRoom]:
        """Return the rooms of the zero-based `floor`, with the corridor last."""
        rooms = []
        for index, (row, column) in enumerate(product(range(2), range(self._rooms_per_row))):
            left, bottom = column * ROOM_WIDTH_M, row * (ROOM_DEPTH_M + CORRIDOR_WIDTH_M)
            name = f"{_ROOM_TYPES[(index * 3 + floor) % len(_ROOM_TYPES)]} {floor + 1}{index + 1:02}"
            rooms.append(SimulatedRoom(name, left, bottom, left + ROOM_WIDTH_M, bottom + ROOM_DEPTH_M))
        return [
            *rooms,
            SimulatedRoom(
                f"Corridor {floor + 1}", 0, ROOM_DEPTH_M, self.width_m, ROOM_DEPTH_M + CORRIDOR_WIDTH_M
            ),
        ]

    def list_access_point_positions(self) -> list[SimulatedPosition]:
        """Return the position of each of `access_points`."""
        columns = self._access_point_x, self._access_point_y, self._access_point_floors
        return list(map(SimulatedPosition, *(column.tolist() for column in columns), strict=True))

    def get_location(self, position: SimulatedPosition) -> Location:
        """Return `position` as a survey location, with its floor and room labels."""
        x, y, floor = position
        room = next(
            room
            for room in self.list_rooms(floor)
            if room.left <= x <= room.right and room.bottom <= y <= room.top
        )
        return Location(round(x, 2), round(y, 2), floor=str(floor + 1), room=room.name)

    def simulate_scan(
        self, position: SimulatedPosition, device_profile: DeviceProfile = DEVICE_PROFILES[0]
    ) -> Signals:
        """Return a noisy scan at `position`, in whole dBm, with random missed detections."""
        x, y, floor = position
        floor_differences = np.abs(self._access_point_floors - floor)
        distances_m = np.sqrt(
            (self._access_point_x - x) ** 2
            + (self._access_point_y - y) ** 2
            + (floor_differences * FLOOR_HEIGHT_M) ** 2
            + 2
        )
        row_boundaries = [ROOM_DEPTH_M, ROOM_DEPTH_M + CORRIDOR_WIDTH_M]
        access_point_rows, device_row = (
            np.digitize(self._access_point_y, row_boundaries),
            np.digitize(y, row_boundaries),
        )
        is_along_corridor = (access_point_rows == 1) & (device_row == 1)
        wall_counts = (
            np.abs(access_point_rows - device_row)
            + np.abs(self._access_point_x // ROOM_WIDTH_M - x // ROOM_WIDTH_M) * ~is_along_corridor
        )
        waves = np.cos(
            self._wave_vectors[0, floor] * x + self._wave_vectors[1, floor] * y + self._phases[floor]
        )
        rssi = np.rint(
            self._power_dbm
            - 10 * PATH_LOSS_EXPONENT * np.log10(distances_m)
            - (WALL_LOSS_DB * wall_counts + FLOOR_LOSS_DB * floor_differences)
            + SHADOWING_STD_DB * math.sqrt(2 / SHADOWING_WAVE_COUNT) * waves.sum(axis=1)
            + self.rng.normal(device_profile.rssi_offset_db, NOISE_STD_DB, len(wall_counts))
        )
        detected_indices = np.flatnonzero(
            (rssi >= device_profile.sensitivity_dbm) & (self.rng.random(len(rssi)) > MISS_PROBABILITY)
        )
        return Signals(
            [self.access_points[index] for index in detected_indices], rssi[detected_indices].tolist()
        )

    def sample_position(self, floor: int | None = None) -> SimulatedPosition:
        """Return a uniformly random position on `floor`, or on a random floor if it is None."""
        floor = int(self.rng.integers(self.floor_count)) if floor is None else floor
        return SimulatedPosition(
            self.rng.uniform(0.5, self.width_m - 0.5), self.rng.uniform(0.5, self.depth_m - 0.5), floor
        )

    def simulate_survey(self, spacing_m: float = 2.0, rounds: int = 2) -> list[SurveyScan]:
        """Scan a grid of `spacing_m` on every floor `rounds` times, cycling through the device profiles."""
        xs, ys = (np.arange(spacing_m / 2, size, spacing_m).tolist() for size in (self.width_m, self.depth_m))
        timestamps, scans = count(SURVEY_START_TIME, 3), []
        for round_index, floor, x, y in product(range(rounds), range(self.floor_count), xs, ys):
            position, device_profile = (
                SimulatedPosition(x, y, floor),
                DEVICE_PROFILES[round_index % len(DEVICE_PROFILES)],
            )
            walk_name = f"floor {floor + 1}, walk {round_index + 1}"
            scans.append(
                SurveyScan(
                    self.get_location(position),
                    self.simulate_scan(position, device_profile),
                    None,
                    walk_name,
                    device_profile.name,
                    next(timestamps),
                )
            )
        return scans

    def simulate_steps(
        self, start: SimulatedPosition, end: SimulatedPosition, duration_s: float, north_deg: float = 0.0
    ) -> list[Step]:
        """Return the noisy steps of a straight walk from `start` to `end` that ends now.

        `north_deg` is the compass heading of the y axis.
        """
        east, north = end.x - start.x, end.y - start.y
        step_count = int(math.hypot(east, north) / STRIDE_M + self.rng.random())
        heading_deg = north_deg + math.degrees(math.atan2(east, north))
        return [
            Step(
                1000 * duration_s * (step_count - index - 0.5) / step_count,
                self.rng.normal(heading_deg, COMPASS_NOISE_DEG) % 360,
            )
            for index in range(step_count)
        ]

    def simulate_walk(self, floor: int, interval_s: float) -> Iterator[SimulatedPosition]:
        """Yield a position every `interval_s` of an endless walk on `floor`.

        The walk goes between random positions by way of the corridor, and pauses for 10 s at each.
        """
        start, corridor_y = self.sample_position(floor), ROOM_DEPTH_M + CORRIDOR_WIDTH_M / 2
        while True:
            end = self.sample_position(floor)
            start_door_x, end_door_x = (
                (position.x // ROOM_WIDTH_M + 0.5) * ROOM_WIDTH_M for position in (start, end)
            )
            xs = [start.x, start_door_x, start_door_x, end_door_x, end_door_x, end.x]
            ys = [start.y, start.y, corridor_y, corridor_y, end.y, end.y]
            cumulative_m = np.concatenate([[0], np.cumsum(np.hypot(np.diff(xs), np.diff(ys)))])
            for distance_m in np.arange(
                0, cumulative_m[-1] + 10 * WALKING_SPEED_M_PER_S, WALKING_SPEED_M_PER_S * interval_s
            ):
                yield SimulatedPosition(
                    float(np.interp(distance_m, cumulative_m, xs)),
                    float(np.interp(distance_m, cumulative_m, ys)),
                    floor,
                )
            start = end
