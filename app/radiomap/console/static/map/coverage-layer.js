// Covered areas: the union of circles around positions, drawn in one color per area.

import { createSvgElement } from "../lib/dom.js";
import { toLatLng } from "./layout.js";

/** @typedef {{name: string, color: string, radiusMeters: number, positions: Position[]}} CoverageArea */

// Positions closer than this fraction of the radius barely change the outline, so only one is drawn.
const CELL_SIZE_FRACTION = 0.2;

/**
 * Returns one of `positions` for each occupied cell of a square grid.
 * @type {(positions: Position[], cellSizeMeters: number) => Position[]}
 */
export function downsamplePositions(positions, cellSizeMeters) {
  /** @param {Position} position */
  const getCellKey = ({ x, y }) => `${Math.floor(x / cellSizeMeters)} ${Math.floor(y / cellSizeMeters)}`;
  return [...new Map(positions.map((position) => [getCellKey(position), position])).values()];
}

/** One SVG in meters, which the browser scales, so panning and zooming run no script. */
export class CoverageLayer {
  #map;
  /** @type {L.SVGOverlay | undefined} */
  #overlay;

  /** @param {L.Map} map */
  constructor(map) {
    this.#map = map;
    map.createPane("coverage");
  }

  /** @param {CoverageArea[]} areas A later area hides the earlier ones, so each spot has one color. */
  setAreas(areas) {
    this.#overlay?.remove();
    const visibleAreas = areas.filter(({ positions }) => positions.length);
    if (!visibleAreas.length) return;
    const extent = L.latLngBounds(visibleAreas.flatMap(({ positions }) => positions.map(toLatLng)));
    const margin = Math.max(...visibleAreas.map(({ radiusMeters }) => radiusMeters));
    const [left, right] = [extent.getWest() - margin, extent.getEast() + margin];
    const [bottom, top] = [extent.getSouth() - margin, extent.getNorth() + margin];
    const paths = visibleAreas.map(({ name, color, radiusMeters, positions }) => {
      // A zero-length line with round caps is a disc. Offsets keep large coordinates within float32 precision.
      const discs = downsamplePositions(positions, CELL_SIZE_FRACTION * radiusMeters).map(
        ({ x, y }) => `M${(x - left).toFixed(2)} ${(top - y).toFixed(2)}h0`,
      );
      const stroke = { stroke: color, "stroke-width": 2 * radiusMeters, "stroke-linecap": "round" };
      return createSvgElement("path", { d: discs.join(""), ...stroke, role: "img", "aria-label": name });
    });
    const attributes = { viewBox: `0 0 ${right - left} ${top - bottom}`, preserveAspectRatio: "none" };
    const bounds = L.latLngBounds([bottom, left], [top, right]);
    this.#overlay = L.svgOverlay(createSvgElement("svg", attributes, paths), bounds, { pane: "coverage" });
    this.#overlay.addTo(this.#map);
  }
}
