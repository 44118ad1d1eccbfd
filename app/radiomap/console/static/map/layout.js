// A site's layout: its floors, each with reference points and a plan.

import { replaceRoute } from "../lib/route.js";
import { computeDistance } from "./geometry.js";

const MAX_ROOM_DISTANCE_M = 4;

/** @param {Api.Floor} location The key is case-insensitive, like label matching on the server. */
export const getFloorKey = ({ building, floor }) => `${building ?? ""}\n${floor ?? ""}`.toLowerCase();

/** @type {(a: Api.Floor, b: Api.Floor) => boolean} */
export const isSameFloor = (a, b) => getFloorKey(a) === getFloorKey(b);

/** @param {Api.Floor} location The next view to load opens on this floor. */
export const saveFloorInRoute = ({ building, floor }) => replaceRoute({ building, floor });

/**
 * False for a room-only location. The server sends `x` and `y` together.
 * @template {{x?: number | null}} T
 * @param {T} location
 * @returns {location is T & Position}
 */
export const hasCoordinates = (location) => location.x != null;

/** @type {(floors: FloorLayout[], location: Api.Floor) => FloorLayout} Appends to `floors` if none matches. */
export function getOrAddFloor(floors, location) {
  let floor = floors.find((candidate) => isSameFloor(candidate, location));
  if (!floor) {
    floor = { building: location.building ?? null, floor: location.floor ?? null, points: [], plan: null };
    floors.push(floor);
  }
  return floor;
}

/**
 * Fetches as much of the layout as the key's scopes allow. Floors are ordered by level.
 * @param {SiteViewContext} view
 * @returns {Promise<SiteLayout>}
 */
export async function fetchLayout({ siteApi, hasScope }) {
  if (!hasScope("map")) return { points: [], floors: [] };
  const [{ floors: summaries }, { plans }, { points }] = await Promise.all([
    siteApi("floors"),
    siteApi("plans"),
    hasScope("read") ? siteApi("points") : { points: [] },
  ]);
  /** @type {FloorLayout[]} */
  const floors = summaries.map((summary) => ({ ...summary, points: [], plan: null }));
  for (const point of points) getOrAddFloor(floors, point.location).points.push(point);
  for (const plan of plans) getOrAddFloor(floors, plan).plan = plan;
  return { points, floors };
}

/**
 * Returns a copy of `layout` with a point without scans at each of `locations`, so that a map includes them.
 * @type {(layout: SiteLayout, locations: Api.Location[]) => SiteLayout}
 */
export function extendLayout(layout, locations) {
  const floors = layout.floors.map((floor) => ({ ...floor, points: [...floor.points] }));
  for (const floorLocations of Map.groupBy(locations, getFloorKey).values()) {
    const { points } = getOrAddFloor(floors, floorLocations[0]);
    for (const location of floorLocations)
      points.push({ location, x: location.x ?? null, y: location.y ?? null, scan_count: 0 });
  }
  return { points: floors.flatMap((floor) => floor.points), floors };
}

/** @param {Position} position Leaflet's order is y, x. */
export const toLatLng = ({ x, y }) => L.latLng(y, x);

/** @param {Api.PlanDetails} plan */
export const getPlanBounds = (plan) => L.latLngBounds(plan.corners_m.map(([x, y]) => toLatLng({ x, y })));

/** @param {FloorLayout} floor The bounds are invalid if no reference point has coordinates. */
export const getSurveyBounds = (floor) => L.latLngBounds(floor.points.filter(hasCoordinates).map(toLatLng));

/**
 * Returns the room of the nearest reference point within `MAX_ROOM_DISTANCE_M` of `position`.
 * @param {FloorLayout} floor
 * @param {Position} position
 */
export function findNearestRoom(floor, position) {
  return floor.points
    .filter(hasCoordinates)
    .filter((point) => computeDistance(point, position) < MAX_ROOM_DISTANCE_M)
    .sort((a, b) => computeDistance(a, position) - computeDistance(b, position))
    .at(0)?.location.room;
}
