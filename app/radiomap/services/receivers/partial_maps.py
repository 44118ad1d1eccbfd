"""Radio maps without the receivers that are offline.

A receiver that is missing from a scan is evidence that the device is far from it. For an offline receiver
that evidence is false, and the exact remedy is a radio map that never had it.
"""

import asyncio
import time

from radiomap.domain.sighting import RECEIVER_PREFIX
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.survey.collector import exclude_access_points

MAX_CACHED_MAPS = 4
# After a build that took longer than this, the next waits this many times as long.
SLOW_BUILD_S, BUILD_PAUSE_FACTOR = 0.5, 10


class PartialMapCache:
    """The latest partial maps of one site."""

    def __init__(self) -> None:
        self._full_map: Estimator | None = None
        self._surveyed_receivers: frozenset[str] = frozenset()
        # By the names of the omitted receivers, least recently used first.
        self._maps: dict[frozenset[str], Estimator] = {}
        self._next_build_at = 0.0

    def list_offline_receivers(self, full_map: Estimator, online_receivers: frozenset[str]) -> frozenset[str]:
        """Return the receivers in the survey of `full_map` that are not in `online_receivers`."""
        if full_map is not self._full_map:
            self._full_map, self._maps = full_map, {}
            self._surveyed_receivers = frozenset(
                name.removeprefix(RECEIVER_PREFIX)
                for name in full_map.survey.access_points
                if name.startswith(RECEIVER_PREFIX)
            )
        return self._surveyed_receivers - online_receivers

    async def get_map(self, full_map: Estimator, offline_receivers: frozenset[str]) -> Estimator:
        """Return `full_map` without `offline_receivers`, or while builds pause, without most of them."""
        if not offline_receivers:
            return full_map
        partial_map = self._maps.pop(offline_receivers, None)
        if partial_map is None:
            if (started_at := time.monotonic()) < self._next_build_at:
                subsets = [omitted for omitted in self._maps if omitted <= offline_receivers]
                return self._maps[max(subsets, key=len)] if subsets else full_map
            partial_map = await asyncio.to_thread(build_partial_map, full_map, offline_receivers)
            if (duration_s := time.monotonic() - started_at) > SLOW_BUILD_S:
                self._next_build_at = time.monotonic() + BUILD_PAUSE_FACTOR * duration_s
        self._maps = dict([*self._maps.items(), (offline_receivers, partial_map)][-MAX_CACHED_MAPS:])
        return partial_map


def build_partial_map(full_map: Estimator, offline_receivers: frozenset[str]) -> Estimator:
    return Estimator.build(
        exclude_access_points(full_map.survey, [RECEIVER_PREFIX + name for name in offline_receivers]),
        full_map.calibration,
        full_map.origin,
        full_map.revision,
        full_map.parameters,
        full_map.zones,
        full_map.model,
        full_map.access_point_locator,
    )
