// Marks that show the ground near survey scans.

import { hasCoordinates } from "../../map/layout.js";
import { createBackgroundMark } from "../../map/site-map.js";

export const COVERAGE_RADIUS_M = 3;
const SURVEYED_POINT_COLOR = "#15803d";

/** @param {Pick<Api.Point, "location" | "x" | "y">[]} points */
export function createCoverageMarks(points) {
  return points.filter(hasCoordinates).map((point) => ({
    ...createBackgroundMark(point),
    color: SURVEYED_POINT_COLOR,
    coverageRadius: COVERAGE_RADIUS_M,
  }));
}
