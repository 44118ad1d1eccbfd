// A zone's outline on the map, with draggable vertices and undo.

import { applyColor, h } from "../../lib/dom.js";
import { roundToCentimeter } from "../../lib/format.js";
import { HIGHLIGHT_COLOR } from "../../map/colors.js";
import { toLatLng } from "../../map/layout.js";

const MIN_VERTEX_COUNT = 3;

/** @param {number[]} vertex */
const vertexToLatLng = ([x, y]) => toLatLng({ x, y });

/** A polygon with draggable vertices. Dragging an edge's midpoint inserts a vertex. */
export class EditablePolygon {
  /** @type {number[][][][]} Polygons of rings of vertices. Unlike in GeoJSON, rings are not closed. */
  #polygons;
  /** @type {number[][][][][]} */
  #undoStack = [];
  #shape = L.polygon([], { color: HIGHLIGHT_COLOR, weight: 2.5, fillOpacity: 0.15, interactive: false });
  #handles = L.layerGroup();

  /**
   * @param {L.Map} map
   * @param {number[][][][]} polygons The coordinates of a MultiPolygon. Empty starts a new outline.
   */
  constructor(map, polygons) {
    this.#polygons = polygons.length
      ? polygons.map((rings) => rings.map((ring) => ring.slice(0, -1)))
      : [[[]]];
    this.#shape.addTo(map);
    this.#handles.addTo(map);
    this.#renderShapeAndHandles();
  }

  /** Returns the coordinates of a MultiPolygon. */
  toCoordinates() {
    if (this.#polygons[0][0].length < MIN_VERTEX_COUNT)
      throw new Error("Choose at least three corners on the map.");
    return this.#polygons.map((rings) => rings.map((ring) => [...ring, ring[0]]));
  }

  /** @param {Position} position */
  appendVertex({ x, y }) {
    this.#applyEdit(() => this.#polygons[0][0].push([x, y]));
  }

  clearVertices() {
    this.#applyEdit(() => {
      this.#polygons = [[[]]];
    });
  }

  undoEdit() {
    this.#polygons = this.#undoStack.pop() ?? this.#polygons;
    this.#renderShapeAndHandles();
  }

  removeFromMap() {
    this.#shape.remove();
    this.#handles.remove();
  }

  #pushUndoState() {
    this.#undoStack.push(structuredClone(this.#polygons));
  }

  /** @param {() => void} mutatePolygons */
  #applyEdit(mutatePolygons) {
    this.#pushUndoState();
    mutatePolygons();
    this.#renderShapeAndHandles();
  }

  #renderShape() {
    this.#shape.setLatLngs(this.#polygons.map((rings) => rings.map((ring) => ring.map(vertexToLatLng))));
  }

  #renderShapeAndHandles() {
    this.#renderShape();
    this.#handles.clearLayers();
    for (const ring of this.#polygons.flat()) {
      for (const [index, vertex] of ring.entries()) {
        this.#addHandle("vertex", vertex, ring, index).on("dblclick", () => {
          if (ring.length > MIN_VERTEX_COUNT) this.#applyEdit(() => ring.splice(index, 1));
        });
        if (ring.length < MIN_VERTEX_COUNT) continue;
        const nextVertex = ring[(index + 1) % ring.length];
        const midpoint = [(vertex[0] + nextVertex[0]) / 2, (vertex[1] + nextVertex[1]) / 2];
        this.#addHandle("midpoint", midpoint, ring, index + 1).on("dragstart", () =>
          ring.splice(index + 1, 0, midpoint),
        );
      }
    }
  }

  /**
   * @param {"vertex" | "midpoint"} kind
   * @param {number[]} position
   * @param {number[][]} ring
   * @param {number} index The vertex of `ring` that dragging moves.
   */
  #addHandle(kind, position, ring, index) {
    const html = applyColor(h(`div.handle.${kind}`), HIGHLIGHT_COLOR);
    const icon = L.divIcon({ html, className: "", iconSize: [24, 24] });
    const handle = L.marker(vertexToLatLng(position), { icon, draggable: true, keyboard: false });
    const moveVertex = () => {
      const { lng, lat } = handle.getLatLng();
      ring[index] = [lng, lat].map(roundToCentimeter);
      this.#renderShape();
    };
    return handle
      .on({
        dragstart: () => this.#pushUndoState(),
        drag: moveVertex,
        dragend: () => this.#renderShapeAndHandles(),
      })
      .addTo(this.#handles);
  }
}
