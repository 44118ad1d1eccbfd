// A sequence of fixes as a path on the map, and the slider that steps through it.

import { createHint } from "../../lib/content.js";
import { h } from "../../lib/dom.js";
import { formatLocation, formatTime, joinParts } from "../../lib/format.js";
import { getDeviceColor } from "../../map/colors.js";
import { hasCoordinates, isSameFloor } from "../../map/layout.js";
import { createAccuracyCircle, createPin, createPolyline } from "../../map/overlays.js";

/** @import { SiteMap } from "../../map/site-map.js" */

// Fixes further apart in time are not connected, because the route between them is unknown.
const MAX_GAP_MS = 5 * 60000;

/** @param {SiteMap} siteMap */
export function clearPathOverlays(siteMap) {
  for (const name of ["path", "current-fix"]) siteMap.setOverlays(name, []);
}

/**
 * Draws `fixes` on `siteMap`, and returns a slider that is at the last of them.
 * @param {SiteMap} siteMap
 * @param {Api.TimedPosition[]} fixes Non-empty, in chronological order.
 */
export function createPathSlider(siteMap, fixes) {
  const color = getDeviceColor(fixes[0].device);
  const style = { color, weight: 3.5, opacity: 0.85 };
  // Repeating the first vertex makes a segment with a single fix visible.
  siteMap.setOverlays(
    "path",
    splitIntoSegments(fixes).map((segment) => [
      segment[0],
      () => createPolyline([segment[0], ...segment], style),
    ]),
  );

  const slider = h("input", { type: "range", max: fixes.length - 1, "aria-label": "Moment" });
  const caption = createHint();
  /** @param {number} index */
  const showFix = (index) => {
    const fix = fixes[index];
    slider.valueAsNumber = index;
    caption.textContent = slider.ariaValueText = joinParts(formatTime(fix.measured_at), formatLocation(fix));
    siteMap.setOverlays("current-fix", [
      [fix, (position) => createAccuracyCircle(position, fix.accuracy_m, color)],
      [fix, (position) => createPin(position, "dot", fix.device, color)],
    ]);
    siteMap.panToLocation(fix);
  };
  /** @param {string} text Replaces the caption. */
  const hideFix = (text) => {
    caption.textContent = text;
    siteMap.setOverlays("current-fix", []);
  };
  slider.addEventListener("input", () => showFix(slider.valueAsNumber));
  showFix(fixes.length - 1);
  return { element: h("div", {}, slider, caption), showFix, hideFix };
}

/** @param {Api.TimedPosition[]} fixes Split at floor changes and at gaps above `MAX_GAP_MS`. */
function splitIntoSegments(fixes) {
  /** @type {(Api.TimedPosition & Position)[][]} */
  const segments = [];
  for (const fix of fixes.filter(hasCoordinates)) {
    const segment = segments.at(-1) ?? [];
    const previous = segment.at(-1);
    const isContinuous =
      previous &&
      isSameFloor(previous, fix) &&
      Date.parse(fix.measured_at) - Date.parse(previous.measured_at) <= MAX_GAP_MS;
    if (isContinuous) segment.push(fix);
    else segments.push([fix]);
  }
  return segments;
}
