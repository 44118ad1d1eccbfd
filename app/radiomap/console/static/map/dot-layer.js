// The meter grid and the reference points, drawn on one canvas so that tens of thousands of points pan smoothly.

import { h } from "../lib/dom.js";
import { computeTickStep } from "../lib/format.js";
import { COVERAGE_COLOR } from "./colors.js";
import { toLatLng } from "./layout.js";

/**
 * @import { Mark } from "./site-map.js"
 * @typedef {Mark & Position & {colocated: Mark[]}} Dot The top mark at a position.
 * @typedef {{left: number, top: number, size: L.Point, padding: L.Point, pixelsPerMeter: number}} Viewport
 */

// The canvas extends beyond the map by this fraction on each side, so dragging needs no redraw.
const PADDING_FRACTION = 0.3;
const MIN_GRID_SPACING_PX = 64;
const DOT_RADIUS_M = 0.36;
const MAX_RADIUS_PX = 7;
// When zoomed out, sparse dots must stay visible and dense ones must stay distinct.
const MIN_RADIUS_PX = { sparse: 4, dense: 2.4 };
const DENSE_DOT_COUNT = 250;
const COLOCATED_RADIUS_FACTOR = 1.5;

export class DotLayer {
  #map;
  #canvas = h("canvas");
  /** @type {Dot[]} */
  #dots = [];
  #hasGrid = false;

  /** @param {L.Map} map */
  constructor(map) {
    this.#map = map;
    map.createPane("dots").append(this.#canvas);
    map.on("moveend zoom resize", () => this.#drawCanvas());
  }

  /**
   * @param {(Mark & Position)[]} marks
   * @param {boolean} hasGrid
   */
  setMarks(marks, hasGrid) {
    // API reports round coordinates to the millimeter.
    const marksByPosition = Map.groupBy(marks, (mark) => `${mark.x.toFixed(3)} ${mark.y.toFixed(3)}`);
    const groupByTopMark = new Map([...marksByPosition.values()].map((group) => [group.at(-1), group]));
    this.#dots = marks.flatMap((mark) => {
      const colocated = groupByTopMark.get(mark)?.filter(({ isBackground }) => !isBackground);
      return colocated ? { ...mark, colocated } : [];
    });
    this.#hasGrid = hasGrid;
    this.#drawCanvas();
  }

  #drawCanvas() {
    const map = this.#map;
    const padding = map.getSize().multiplyBy(PADDING_FRACTION).round();
    const size = map.getSize().add(padding.multiplyBy(2));
    const corner = map.containerPointToLayerPoint(padding.multiplyBy(-1));
    const canvas = this.#canvas;
    L.DomUtil.setPosition(canvas, corner);
    Object.assign(canvas, { width: size.x * devicePixelRatio, height: size.y * devicePixelRatio });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });

    const context = canvas.getContext("2d");
    if (!context) throw new Error("The browser provides no 2D canvas context.");
    context.scale(devicePixelRatio, devicePixelRatio);
    const { lng: left, lat: top } = map.layerPointToLatLng(corner);
    const viewport = { left, top, size, padding, pixelsPerMeter: 2 ** map.getZoom() };
    if (this.#hasGrid) drawGrid(context, viewport);
    drawCoverage(context, viewport, this.#dots);
    drawDots(context, viewport, this.#dots);
  }

  /**
   * @param {L.LatLng} latLng
   * @param {number} maxDistancePx
   */
  findNearestDot(latLng, maxDistancePx) {
    let nearestDot;
    let minDistance = maxDistancePx / 2 ** this.#map.getZoom();
    for (const dot of this.#dots) {
      const distance = this.#map.distance(latLng, toLatLng(dot));
      if (distance <= minDistance) [nearestDot, minDistance] = [dot, distance];
    }
    return nearestDot;
  }

  /**
   * Returns the dot at `offset` from `dot` in row-major order, wrapping around. Without `dot`, returns the first.
   * @param {Dot | undefined} dot
   * @param {number} offset
   */
  getAdjacentDot(dot, offset) {
    const sortedDots = this.#dots.toSorted((a, b) => b.y - a.y || a.x - b.x);
    return sortedDots.at(dot ? (sortedDots.indexOf(dot) + offset) % sortedDots.length : 0);
  }
}

/** @type {(context: CanvasRenderingContext2D, viewport: Viewport) => void} */
function drawGrid(context, { left, top, size, padding, pixelsPerMeter }) {
  const step = computeTickStep(MIN_GRID_SPACING_PX / pixelsPerMeter);
  /** @type {(rect: [number, number, number, number], label: string, labelPosition: [number, number]) => void} */
  const drawGridLine = (rect, label, labelPosition) => {
    context.fillStyle = "#dde3ec";
    context.fillRect(...rect);
    context.fillStyle = "#64748b";
    context.fillText(label, ...labelPosition);
  };
  context.font = "11px sans-serif";
  for (let x = Math.ceil(left / step) * step; (x - left) * pixelsPerMeter < size.x; x += step) {
    const pixel = Math.round((x - left) * pixelsPerMeter);
    drawGridLine([pixel, 0, 1, size.y], String(x), [pixel + 4, padding.y + 14]);
  }
  for (let y = Math.floor(top / step) * step; (top - y) * pixelsPerMeter < size.y; y -= step) {
    const pixel = Math.round((top - y) * pixelsPerMeter);
    const isBelowTopLabels = pixel > padding.y + 32;
    drawGridLine([0, pixel, size.x, 1], isBelowTopLabels ? String(y) : "", [padding.x + 4, pixel - 4]);
  }
}

/** @type {(context: CanvasRenderingContext2D, viewport: Viewport, dots: Dot[]) => void} */
function drawDots(context, { left, top, size, pixelsPerMeter }, dots) {
  const minRadius = dots.length < DENSE_DOT_COUNT ? MIN_RADIUS_PX.sparse : MIN_RADIUS_PX.dense;
  const radius = Math.min(MAX_RADIUS_PX, Math.max(minRadius, DOT_RADIUS_M * pixelsPerMeter));
  for (const dot of dots) {
    const x = (dot.x - left) * pixelsPerMeter;
    const y = (top - dot.y) * pixelsPerMeter;
    if (x < 0 || y < 0 || x > size.x || y > size.y) continue;
    if (dot.colocated.length > 1)
      drawSectors(context, { x, y, radius: radius * COLOCATED_RADIUS_FACTOR }, dot.colocated);
    else {
      context.fillStyle = dot.color;
      context.beginPath();
      context.arc(x, y, dot.isBackground ? radius * 0.55 : radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

/**
 * Draws colocated marks as equal sectors of one circle.
 * @type {(context: CanvasRenderingContext2D, circle: {x: number, y: number, radius: number}, marks: Mark[]) => void}
 */
function drawSectors(context, { x, y, radius }, marks) {
  const angle = (2 * Math.PI) / marks.length;
  context.strokeStyle = "#fff";
  for (const [index, { color }] of marks.entries()) {
    context.fillStyle = color;
    context.beginPath();
    context.moveTo(x, y);
    context.arc(x, y, radius, index * angle, (index + 1) * angle);
    context.closePath();
    context.fill();
    context.stroke();
  }
}

/**
 * Fills all coverage circles as one path, so that the opacity is uniform where they overlap.
 * @type {(context: CanvasRenderingContext2D, viewport: Viewport, dots: Dot[]) => void}
 */
function drawCoverage(context, { left, top, pixelsPerMeter }, dots) {
  context.beginPath();
  for (const dot of dots) {
    if (!dot.coverageRadius) continue;
    const [x, y] = [(dot.x - left) * pixelsPerMeter, (top - dot.y) * pixelsPerMeter];
    context.moveTo(x, y);
    context.arc(x, y, dot.coverageRadius * pixelsPerMeter, 0, 2 * Math.PI);
  }
  context.fillStyle = COVERAGE_COLOR;
  context.fill();
}
