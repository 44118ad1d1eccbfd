// Leaflet overlays in site coordinates: pins, accuracy circles and polylines.

import { applyColor, h } from "../lib/dom.js";
import { ACCENT_COLOR } from "./colors.js";
import { toLatLng } from "./layout.js";

/** @type {(position: Position, shape: "dot" | "ring", label?: string, color?: string) => L.Marker} */
export function createPin(position, shape, label, color = ACCENT_COLOR) {
  // Leaflet would parse a string as HTML, so it gets an element.
  const html = applyColor(h(`div.pin.${shape}`, {}, label && h("span", {}, label)), color);
  const icon = L.divIcon({ html, className: "", iconSize: [0, 0] });
  return L.marker(toLatLng(position), { icon, interactive: false, keyboard: false });
}

/** @type {(center: Position, radiusMeters: number | null, color: string, style?: L.PathOptions) => L.Circle} */
export function createAccuracyCircle(center, radiusMeters, color, style) {
  const defaults = { color, weight: 1.5, opacity: 0.6, fillOpacity: 0.13, interactive: false };
  return L.circle(toLatLng(center), { radius: radiusMeters ?? 0, ...defaults, ...style });
}

/** @type {(positions: Position[], style: L.PathOptions) => L.Polyline} */
export const createPolyline = (positions, style) =>
  L.polyline(positions.map(toLatLng), { interactive: false, ...style });
