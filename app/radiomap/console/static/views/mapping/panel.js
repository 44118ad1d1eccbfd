// The sections of the Mapping panel: suggested waypoints, and walks without waypoints.

import { createHint, createList, createNotice, createSection } from "../../lib/content.js";
import { h } from "../../lib/dom.js";
import {
  formatCoordinates,
  formatCount,
  formatFloor,
  formatMeters,
  formatTruncatedList,
} from "../../lib/format.js";
import { buildHref } from "../../lib/route.js";
import { explainPlacement, formatPlacement } from "../survey/placement.js";
import { createWalkSelection } from "../survey/selection.js";
import { SCAN_RADIUS_M } from "./coverage.js";

/**
 * @import { SiteMap } from "../../map/site-map.js"
 * @import { Suggestion } from "./coverage.js"
 */

/**
 * @param {SiteViewContext} view
 * @param {SiteMap} siteMap
 * @param {Suggestion[]} suggestions Those of the current floor.
 * @param {Api.Floor[]} unsurveyedFloors
 */
export function renderSuggestions(view, siteMap, suggestions, unsurveyedFloors) {
  // A key that is bound to a device cannot read the whole survey, so its gaps are unknown.
  if (view.key.device)
    return createNotice(
      `This key shows only the scans of “${view.key.device}”, and those that name no device. Other ground may be surveyed too.`,
    );
  const { building, floor } = siteMap.floor;
  const rows = suggestions.map(({ x, y, distanceMeters }, index) => ({
    title: `${index + 1}. ${formatCoordinates({ x, y })}`,
    trailing: Number.isFinite(distanceMeters) && `${formatMeters(distanceMeters)} from the survey`,
    onSelect: () => siteMap.highlightLocation({ building, floor, x, y }),
  }));
  const floorNames = unsurveyedFloors.map(formatFloor).filter(Boolean);
  const href = buildHref({
    site: view.site.site,
    view: "walk",
    building: building ?? "",
    floor: floor ?? "",
  });
  return createSection(
    "Where waypoints help most",
    floorNames.length > 0 &&
      createNotice(
        `No survey yet: ${formatTruncatedList(floorNames)}. Walk with waypoints once on each floor.`,
      ),
    rows.length > 0 && createList("suggested waypoints", rows),
    createHint(
      rows.length
        ? "Of this floor’s walks and access points, these spots are farthest from the survey and from each other. "
        : "Survey any ground that people use and that has no colour. ",
      view.hasScope("survey") && h("a", { href }, "Walk this floor"),
    ),
  );
}

/**
 * @param {Api.SurveySummary[]} walks Those without waypoints.
 * @param {Api.EstimatedScan[]} scans
 * @param {(walkScans: Api.EstimatedScan[]) => void} onSelect
 */
export function renderWalks(walks, scans, onSelect) {
  const scansByWalk = Map.groupBy(scans, (scan) => scan.survey);
  const rows = walks
    .toSorted((a, b) => Number(a.placement === "estimated") - Number(b.placement === "estimated"))
    .map((walk) => {
      const walkScans = scansByWalk.get(walk.survey);
      const usage = walkScans
        ? `The map uses ${walkScans.length.toLocaleString("en")} of its ${formatCount(walk.scan_count, "scan")}.`
        : "It runs over surveyed ground, so the map needs none of its scans.";
      return {
        title: createWalkSelection(walk).title,
        detail: explainPlacement(walk) ?? usage,
        trailing: formatPlacement(walk),
        onSelect: walkScans && (() => onSelect(walkScans)),
      };
    });
  return createSection(
    `Walks without waypoints (${walks.length})`,
    rows.length
      ? [
          h("div.scrollable", {}, createList("walks", rows)),
          createHint(`Scans within ${SCAN_RADIUS_M} m of a measured one are neither used nor drawn.`),
        ]
      : createHint("An app can send a walk’s scans and steps. The server places it against the survey."),
  );
}
