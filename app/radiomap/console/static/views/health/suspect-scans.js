// The Health view's findings on mislabeled scans, with the actions that move, confirm or delete them.

import { createHint, createSection } from "../../lib/content.js";
import {
  createActionBar,
  createButton,
  createCheckbox,
  createField,
  createFieldRow,
} from "../../lib/controls.js";
import { openFormDialog } from "../../lib/dialog.js";
import { requireElement } from "../../lib/dom.js";
import {
  formatCoordinates,
  formatCount,
  formatLocation,
  formatMeters,
  joinParts,
  roundToCentimeter,
} from "../../lib/format.js";
import { createRouteSearchList } from "../../lib/route-search.js";
import { showToast } from "../../lib/states.js";
import { ACCENT_COLOR, HIGHLIGHT_COLOR } from "../../map/colors.js";
import { computeDistance } from "../../map/geometry.js";
import { findNearestRoom, getOrAddFloor, hasCoordinates, isSameFloor } from "../../map/layout.js";
import { createPin, createPolyline } from "../../map/overlays.js";
import { createBackgroundMark, createMark } from "../../map/site-map.js";
import { confirmScanDeletion, confirmScanRelabeling } from "../survey/selection.js";
import { renderFinding } from "./finding.js";

/** @import { Overlay, SiteMap } from "../../map/site-map.js" */

/** @type {(scan: Api.SuspectScan) => Api.Location} In meters. */
const getLabeledLocation = ({ location, x, y }) => ({ ...location, x, y });

/** @param {Api.SuspectScan} scan */
const toSuspectRow = (scan) => ({
  title: formatLocation(scan.location),
  detail: joinParts(
    `Sounds like ${formatLocation(scan.sounds_like)}`,
    scan.survey && `walk ${scan.survey}`,
    `scan ${scan.id}`,
  ),
});

/** @type {(view: SiteViewContext, siteMap: SiteMap, layout: SiteLayout, health: Api.Health) => Child} */
export function renderSuspectScans(view, siteMap, layout, { suspect_scans, suspect_scan_count }) {
  if (!suspect_scans.length) return false;
  const rows = suspect_scans.map((scan) => {
    const adminButtons = view.hasScope("admin") && [
      createButton("Move there…", () => openMoveScanDialog(view, layout.floors, scan)),
      createButton("It is right", () => setScanDismissed(view, scan, true)),
      createButton("Delete…", () => confirmScanDeletion(view, { ids: [scan.id] }, `scan ${scan.id}`)),
    ];
    const showButton = createButton("Show", () => highlightSuspectScan(siteMap, scan));
    return { ...toSuspectRow(scan), scan, trailing: [showButton, adminButtons] };
  });
  const backgroundMarks = layout.points.map(createBackgroundMark);
  let matchingScans = suspect_scans;
  /** @param {typeof rows} matchingRows */
  const onFilter = (matchingRows) => {
    matchingScans = matchingRows.map((row) => row.scan);
    const marks = matchingScans.map((scan) =>
      createMark(
        getLabeledLocation(scan),
        HIGHLIGHT_COLOR,
        `sounds like ${formatLocation(scan.sounds_like)}`,
      ),
    );
    siteMap.setMarks([...backgroundMarks, ...marks]);
  };
  const list = createRouteSearchList("mislabelled scans", rows, onFilter);
  if (!siteMap.isFloorSelected) siteMap.showFloor(suspect_scans[0].location);

  const deleteMatchingScans = () => {
    if (!matchingScans.length) throw new Error("No scan matches the search.");
    const description =
      matchingScans.length < suspect_scans.length
        ? "the scans that the search finds"
        : "every scan in this list";
    return confirmScanDeletion(view, { ids: matchingScans.map((scan) => scan.id) }, description);
  };
  return createSection(
    "Mislabelled scans",
    createHint(
      `The rest of the survey places ${formatCount(suspect_scan_count, "scan")} elsewhere.`,
      suspect_scan_count > suspect_scans.length && ` The first ${suspect_scans.length} are listed.`,
    ),
    list,
    view.hasScope("admin") &&
      suspect_scans.length > 1 &&
      createActionBar(createButton("Delete all listed…", deleteMatchingScans, "danger")),
  );
}

/** @type {(view: SiteViewContext, health: Api.Health) => Child} */
export function renderDismissedScans(view, health) {
  const rows = health.dismissed_scans.map((scan) => ({
    ...toSuspectRow(scan),
    trailing:
      view.hasScope("admin") && createButton("Suspect again", () => setScanDismissed(view, scan, false)),
  }));
  return renderFinding(
    "Marked as right",
    "These sound like somewhere else, but their labels were confirmed.",
    rows,
  );
}

/** @type {(view: SiteViewContext, scan: Api.SuspectScan, isDismissed: boolean) => Promise<void>} */
async function setScanDismissed(view, { id }, isDismissed) {
  await view.siteApi("dismissed-suspects", { method: isDismissed ? "PUT" : "DELETE", query: { id } });
  showToast(isDismissed ? "Marked the scan as right." : "The scan is a suspect again.");
  await view.reload();
}

/** @type {(siteMap: SiteMap, scan: Api.SuspectScan) => void} */
function highlightSuspectScan(siteMap, scan) {
  const [labeled, predicted] = [getLabeledLocation(scan), scan.sounds_like];
  /** @type {Overlay[]} */
  const overlays = [[predicted, (position) => createPin(position, "dot", "Guess")]];
  if (hasCoordinates(labeled) && isSameFloor(labeled, predicted)) {
    const style = { color: ACCENT_COLOR, dashArray: "5 5", weight: 2 };
    overlays.push([predicted, (position) => createPolyline([labeled, position], style)]);
  }
  siteMap.setOverlays("prediction", overlays);
  siteMap.highlightLocation(labeled);
}

/**
 * A scan labeled with the wrong floor usually has correct coordinates, which are more accurate than the
 * prediction. So a move to another floor keeps them by default.
 * @type {(view: SiteViewContext, floors: FloorLayout[], scan: Api.SuspectScan) => void}
 */
function openMoveScanDialog(view, floors, scan) {
  const [labeled, predicted] = [getLabeledLocation(scan), scan.sounds_like];
  const roomField = createField("Room", "room", { value: predicted.room });
  let moveCheckbox = null;
  if (hasCoordinates(labeled) && hasCoordinates(predicted)) {
    moveCheckbox = createCheckbox(
      `Also move it ${formatMeters(computeDistance(labeled, predicted))}, to ${formatCoordinates(predicted)}, which is a guess`,
      "shouldMove",
    );
    const moveInput = requireElement(moveCheckbox, "input");
    const suggestRoom = () => {
      const room = moveInput.checked
        ? predicted.room
        : findNearestRoom(getOrAddFloor([...floors], predicted), labeled);
      requireElement(roomField, "input").value = room ?? "";
    };
    moveInput.checked = isSameFloor(labeled, predicted);
    moveInput.addEventListener("change", suggestRoom);
    suggestRoom();
  }
  /** @param {Api.Location & {shouldMove?: boolean}} values */
  const onSubmit = ({ shouldMove, ...labels }) => {
    const position = shouldMove &&
      hasCoordinates(predicted) && { x: roundToCentimeter(predicted.x), y: roundToCentimeter(predicted.y) };
    return confirmScanRelabeling(view, { ids: [scan.id] }, { ...labels, ...position });
  };
  openFormDialog(
    view,
    "Move the scan",
    { submitLabel: "Continue", onSubmit },
    createHint(`It is labelled ${formatLocation(labeled)}.`),
    createFieldRow(
      createField("Building", "building", { value: predicted.building }),
      createField("Floor", "floor", { value: predicted.floor }),
      roomField,
    ),
    moveCheckbox,
  );
}
