// Plane geometry and geodesy: a plan's placement, and a site's origin, from control points.

/** @typedef {{latitude: number, longitude: number}} GeographicPosition */

// The WGS 84 ellipsoid.
const EQUATORIAL_RADIUS_M = 6378137;
const ECCENTRICITY_SQUARED = 0.00669437999014;
// The length of a degree depends on the origin's latitude, which is solved by fixed-point iteration.
const ITERATION_COUNT = 20;

/** @param {number} degrees */
const toRadians = (degrees) => (degrees * Math.PI) / 180;

/** @param {number} degrees Wrapped to the range -180 to 180. */
const normalizeAngle = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** @type {(from: Position, to: Position) => number} */
export const computeDistance = (from, to) => Math.hypot(to.x - from.x, to.y - from.y);

/** @type {(from: Position, to: Position) => number} Degrees clockwise from the y axis. */
const computeBearing = (from, to) => (Math.atan2(to.x - from.x, to.y - from.y) * 180) / Math.PI;

/** @type {(from: number, to: number, fraction: number) => number} */
export const interpolateNumber = (from, to, fraction) => from + (to - from) * fraction;

/** @type {(from: Position, to: Position, fraction: number) => Position} */
export function interpolatePosition(from, to, fraction) {
  return { x: interpolateNumber(from.x, to.x, fraction), y: interpolateNumber(from.y, to.y, fraction) };
}

/** @type {(vector: Position, degrees: number) => Position} Clockwise about (0, 0). */
function rotateVector({ x, y }, degrees) {
  const [cos, sin] = [Math.cos(toRadians(degrees)), Math.sin(toRadians(degrees))];
  return { x: x * cos + y * sin, y: y * cos - x * sin };
}

/**
 * Applies a similarity transform: scales and rotates `placement` about `from`, then translates `from` to `to`.
 * @param {Api.Placement} placement
 * @param {{from: Position, to: Position, scale?: number, rotationDegrees?: number}} transform
 * @returns {Api.Placement}
 */
export function transformPlacement(placement, { from, to, scale = 1, rotationDegrees = 0 }) {
  const corner = rotateVector(
    { x: scale * (placement.x - from.x), y: scale * (placement.y - from.y) },
    rotationDegrees,
  );
  return {
    x: to.x + corner.x,
    y: to.y + corner.y,
    metres_per_pixel: scale * placement.metres_per_pixel,
    rotation_deg: normalizeAngle(placement.rotation_deg + rotationDegrees),
  };
}

/**
 * Returns the placement that maps two `sources` on the plan to two `targets`.
 * @type {(placement: Api.Placement, sources: Position[], targets: Position[]) => Api.Placement}
 */
export function alignPlacement(placement, [sourceA, sourceB], [targetA, targetB]) {
  const scale = computeDistance(targetA, targetB) / computeDistance(sourceA, sourceB);
  const rotationDegrees = computeBearing(targetA, targetB) - computeBearing(sourceA, sourceB);
  return transformPlacement(placement, { from: sourceA, to: targetA, scale, rotationDegrees });
}

/**
 * Returns the offset and the smallest scale at which the unrotated `plan` covers `bounds`.
 * @param {Api.PlanDetails} plan
 * @param {L.LatLngBounds} bounds
 */
export function fitPlanToBounds({ width_px, height_px, metres_per_pixel }, bounds) {
  const [x, y] = [bounds.getWest(), bounds.getSouth()];
  const requiredScale = Math.max((bounds.getEast() - x) / width_px, (bounds.getNorth() - y) / height_px);
  return { x, y, metres_per_pixel: requiredScale || metres_per_pixel };
}

/** @param {number} latitude Uses the meridional and prime vertical radii of curvature. */
function computeMetersPerDegree(latitude) {
  const denominator = 1 - ECCENTRICITY_SQUARED * Math.sin(toRadians(latitude)) ** 2;
  return {
    north: toRadians((EQUATORIAL_RADIUS_M * (1 - ECCENTRICITY_SQUARED)) / denominator ** 1.5),
    east: toRadians((EQUATORIAL_RADIUS_M * Math.cos(toRadians(latitude))) / Math.sqrt(denominator)),
  };
}

/**
 * Returns the origin that best maps two `positions` to two `targets`, and the targets' distance in meters.
 * @param {Position[]} positions
 * @param {GeographicPosition[]} targets
 */
export function computeOrigin([a, b], [targetA, targetB]) {
  const northDegrees = targetB.latitude - targetA.latitude;
  const eastDegrees = normalizeAngle(targetB.longitude - targetA.longitude);
  const zero = { x: 0, y: 0 };
  let origin = { ...targetA, rotation_deg: 0 };
  let baseline = zero;
  for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    const metersPerDegree = computeMetersPerDegree(origin.latitude);
    baseline = { x: eastDegrees * metersPerDegree.east, y: northDegrees * metersPerDegree.north };
    const rotation_deg = normalizeAngle(computeBearing(zero, baseline) - computeBearing(a, b));
    const midpoint = rotateVector({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 }, rotation_deg);
    origin = {
      latitude: targetA.latitude + northDegrees / 2 - midpoint.y / metersPerDegree.north,
      longitude: normalizeAngle(targetA.longitude + eastDegrees / 2 - midpoint.x / metersPerDegree.east),
      rotation_deg,
    };
  }
  return { origin, geographicDistance: computeDistance(zero, baseline) };
}
