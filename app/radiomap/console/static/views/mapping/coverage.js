// Which source of positions covers which ground, and where waypoints would add the most.

import { ACCESS_POINT_AREA_COLOR, ESTIMATED_AREA_COLOR, SURVEYED_AREA_COLOR } from "../../map/colors.js";
import { downsamplePositions } from "../../map/coverage-layer.js";

/**
 * @typedef {{measured: Position[], estimated: Position[], accessPoints: Position[]}} FloorPositions
 * @typedef {Position & {distanceMeters: number}} Suggestion The distance is to the nearest measured position.
 */

/** Equals the server's `MIN_MEASURED_DISTANCE_M`, within which a measured scan replaces estimated ones. */
export const SCAN_RADIUS_M = 3;
/** Nominal: the server decides by RSSI, and this is about where one access point alone is strong enough. */
export const ACCESS_POINT_RADIUS_M = 15;
const MAX_SUGGESTION_COUNT = 5;
// A waypoint nearer than this to the survey, or to another suggestion, would cover some of the same ground.
const MIN_SUGGESTION_DISTANCE_M = 2 * SCAN_RADIUS_M;

/** In ascending precedence, which is the estimator's. */
export const COVERAGE_SOURCES = /** @type {const} */ ([
  {
    source: "accessPoints",
    name: "Access points only",
    color: ACCESS_POINT_AREA_COLOR,
    radiusMeters: ACCESS_POINT_RADIUS_M,
  },
  { source: "estimated", name: "Estimated", color: ESTIMATED_AREA_COLOR, radiusMeters: SCAN_RADIUS_M },
  { source: "measured", name: "Surveyed", color: SURVEYED_AREA_COLOR, radiusMeters: SCAN_RADIUS_M },
]);

/** @type {(position: Position, others: Position[]) => number} Infinite if `others` is empty. */
function computeNearestDistance({ x, y }, others) {
  let minSquaredDistance = Number.POSITIVE_INFINITY;
  for (const other of others)
    minSquaredDistance = Math.min(minSquaredDistance, (other.x - x) ** 2 + (other.y - y) ** 2);
  return Math.sqrt(minSquaredDistance);
}

/**
 * Selects waypoints by farthest-point sampling. Only the positions of walks and access points are candidates,
 * because nothing else is known to be inside the building.
 * @param {FloorPositions} positions
 * @returns {Suggestion[]}
 */
export function suggestWaypoints({ measured, estimated, accessPoints }) {
  const references = downsamplePositions(measured, 1).map(({ x, y }) => ({ x, y }));
  const candidates = downsamplePositions([...accessPoints, ...estimated], SCAN_RADIUS_M).map(({ x, y }) => {
    const distanceMeters = computeNearestDistance({ x, y }, references);
    return { suggestion: { x, y, distanceMeters }, gapMeters: distanceMeters };
  });
  const suggestions = [];
  while (candidates.length && suggestions.length < MAX_SUGGESTION_COUNT) {
    const { suggestion, gapMeters } = candidates.reduce((a, b) => (b.gapMeters > a.gapMeters ? b : a));
    if (gapMeters < MIN_SUGGESTION_DISTANCE_M) break;
    suggestions.push(suggestion);
    for (const candidate of candidates)
      candidate.gapMeters = Math.min(
        candidate.gapMeters,
        computeNearestDistance(candidate.suggestion, [suggestion]),
      );
  }
  return suggestions;
}
