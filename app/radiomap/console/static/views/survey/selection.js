// Selections of scans (by reference point, room, walk or import), and relabeling or deleting them.

import { createHint } from "../../lib/content.js";
import {
  createActionBar,
  createButton,
  createCheckbox,
  createField,
  createFieldRow,
  createNumberField,
} from "../../lib/controls.js";
import { openConfirmDialog, openFormDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import {
  formatCoordinates,
  formatCount,
  formatDateTime,
  formatFloor,
  formatRoomOrCoordinates,
  joinParts,
} from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { hasCoordinates } from "../../map/layout.js";
import { openCaptureDialog } from "./capture.js";
import { explainPlacement, formatPlacement } from "./placement.js";

/**
 * @typedef {Api.Location & {survey?: string | null}} ScanLabels
 * @typedef {{filter?: QueryParameters, ids?: (string | null)[]}} ScanQuery Either a filter or a list of ids.
 */

/**
 * @typedef {object} ScanSelection
 * @property {string} title
 * @property {string} [detail]
 * @property {string} [note]
 * @property {number} [scanCount] Includes scans without a location. By default, the points' scans are counted.
 * @property {QueryParameters} filter Matches exactly the selected scans.
 * @property {ScanLabels} commonLabels The labels that all selected scans share.
 * @property {Api.Location} [location] For a reference point: its location in meters.
 */

const LOCATION_LABELS = /** @type {const} */ (["room", "building", "floor"]);
const EDITABLE_LABELS = /** @type {const} */ ([...LOCATION_LABELS, "x", "y", "survey"]);

/**
 * Lists each of `fields` that `labels` lacks under `without`. Otherwise the filter would match any value there.
 * @type {(labels: ScanLabels, fields: (keyof ScanLabels)[]) => QueryParameters}
 */
const createExactFilter = (labels, fields) => ({
  ...labels,
  without: fields.filter((name) => labels[name] == null),
});

/**
 * @param {{location: Api.Location, x?: number | null, y?: number | null}} point
 * @returns {ScanSelection & {location: Api.Location}}
 */
export function createPointSelection(point) {
  const { building, floor, room } = point.location;
  const location = { building, floor, room, x: point.x, y: point.y };
  return {
    title: formatRoomOrCoordinates(location),
    detail: joinParts(formatFloor(location), room && formatCoordinates(location)),
    filter: createExactFilter(point.location, ["building", "floor", "room", "x", "latitude"]),
    commonLabels: location,
    location,
  };
}

/** @type {(labels: Api.Floor & {room: string}) => ScanSelection} */
export function createRoomSelection(labels) {
  const filter = createExactFilter(labels, ["building", "floor"]);
  return { title: labels.room, detail: formatFloor(labels), filter, commonLabels: labels };
}

/** @type {(walk: Api.SurveySummary) => ScanSelection} */
export function createWalkSelection(walk) {
  const { survey, placement, scan_count } = walk;
  return {
    title: survey ?? "Scans without a walk",
    detail: formatPlacement(walk),
    note: placement === "estimated" ? "Mapping shows where it was placed." : explainPlacement(walk),
    scanCount: scan_count,
    filter: createExactFilter({ survey }, ["survey"]),
    commonLabels: { survey },
  };
}

/** @type {(summary: Api.ImportSummary) => ScanSelection} */
export function createImportSelection({ import_id, file_name, imported_at, scan_count }) {
  const time = formatDateTime(imported_at);
  return {
    title: file_name ?? `Import of ${time}`,
    detail: file_name ? time : undefined,
    scanCount: scan_count,
    filter: { import_id },
    commonLabels: {},
  };
}

/** @type {(view: SiteViewContext, selection: ScanSelection, points: Api.Point[], onClose: () => void) => HTMLElement} */
export function renderSelectionCard(view, selection, points, onClose) {
  const { title, detail, note, filter, location } = selection;
  const scanCount = selection.scanCount ?? points.reduce((sum, point) => sum + point.scan_count, 0);
  return h(
    "section.card.selected.stack",
    { tabindex: -1, "aria-label": "Selection" },
    h("div.space-between", {}, h("h2", {}, title), createButton("Close", onClose)),
    createHint(
      joinParts(
        detail,
        formatCount(scanCount, "scan"),
        !location && points.length > 0 && formatCount(points.length, "point"),
      ),
    ),
    note && createHint(note),
    createActionBar(
      location &&
        view.hasScope("survey") &&
        createButton("Add scans…", () => openCaptureDialog(view, location)),
      view.hasScope("admin") && [
        createButton("Relabel…", () => openRelabelDialog(view, selection, points)),
        createButton("Delete…", () => confirmScanDeletion(view, { filter }, title), "danger"),
      ],
    ),
    !view.hasScope("admin") &&
      createHint("Relabelling and deleting need the admin scope, which this key lacks."),
  );
}

/** @type {(view: SiteViewContext, selection: ScanSelection, points: Api.Point[]) => void} */
function openRelabelDialog(view, { title, filter, commonLabels }, points) {
  /** @param {(typeof LOCATION_LABELS)[number]} name */
  const getDistinctValues = (name) => [...new Set(points.map((point) => point.location[name] ?? null))];
  const mixedNames = LOCATION_LABELS.filter((name) => getDistinctValues(name).length > 1);
  const uniformEntries = LOCATION_LABELS.filter((name) => getDistinctValues(name).length === 1).map(
    (name) => [name, getDistinctValues(name)[0]],
  );
  /** @type {ScanLabels} */
  const currentLabels = { ...Object.fromEntries(uniformEntries), ...commonLabels };

  /** @param {ScanLabels & Record<`clear-${string}`, boolean | undefined>} values */
  const onSubmit = (values) => {
    /** @param {string} name */
    const isCleared = (name) => values[`clear-${name}`] === true;
    const changedEntries = EDITABLE_LABELS.filter(
      (name) => name in values && (isCleared(name) || values[name] !== (currentLabels[name] ?? null)),
    ).map((name) => [name, isCleared(name) ? null : values[name]]);
    if (!changedEntries.length) throw new Error("Change at least one field.");
    /** @type {ScanLabels} */
    const changes = Object.fromEntries(changedEntries);
    // The server requires `x` and `y` together.
    if ("x" in changes || "y" in changes) Object.assign(changes, { x: values.x, y: values.y });
    return confirmScanRelabeling(view, { filter }, changes);
  };
  /** @type {(label: string, name: keyof ScanLabels) => HTMLElement} */
  const createLabelField = (label, name) =>
    createField(label, name, {
      value: currentLabels[name],
      placeholder: name in currentLabels ? "None" : "Unchanged",
    });
  openFormDialog(
    view,
    `Relabel “${title}”`,
    { submitLabel: "Continue", onSubmit },
    createLabelField("Room", "room"),
    createFieldRow(createLabelField("Building", "building"), createLabelField("Floor", "floor")),
    mixedNames.map((name) => createCheckbox(`Clear the ${name} of all these scans`, `clear-${name}`)),
    hasCoordinates(currentLabels) &&
      createFieldRow(
        createNumberField("x (m)", "x", currentLabels.x),
        createNumberField("y (m)", "y", currentLabels.y),
      ),
    createLabelField("Walk", "survey"),
  );
}

/**
 * Counts the matching scans with a dry run, and asks for confirmation before changing them.
 * @param {SiteViewContext} view
 * @param {ScanQuery} scans
 * @param {{method: "PATCH" | "DELETE", changes?: ScanLabels}} request
 * @param {{verb: string, pastTense: string, consequence: string}} text
 */
async function confirmScanChange(
  view,
  { filter, ids },
  { method, changes },
  { verb, pastTense, consequence },
) {
  const json = ids ? { ...changes, ids } : changes;
  /** @param {QueryParameters} query */
  const sendChange = (query) => view.siteApi("scans", { method, json, query: { ...query, ...filter } });
  const { matched, revision } = await sendChange({ dry_run: true });
  if (!matched) throw new Error("These scans have been changed or deleted meanwhile. Reload the page.");
  const action = `${verb} ${formatCount(matched, "scan")}`;
  openConfirmDialog(view, `${action}?`, `${consequence} This cannot be undone.`, action, async () => {
    // `max_revision` excludes scans that were stored or relabeled after the dry run.
    const response = await sendChange({ max_revision: revision });
    showToast(`${pastTense} ${formatCount(response.matched, "scan")}.`);
    await view.reload();
  });
}

/**
 * @param {SiteViewContext} view
 * @param {ScanQuery} scans
 * @param {string} description Names the scans in the dialog.
 */
export function confirmScanDeletion(view, scans, description) {
  const text = { verb: "Delete", pastTense: "Deleted", consequence: `Selected: ${description}.` };
  return confirmScanChange(view, scans, { method: "DELETE" }, text);
}

/**
 * @param {SiteViewContext} view
 * @param {ScanQuery} scans
 * @param {ScanLabels} changes Null clears a label.
 */
export function confirmScanRelabeling(view, scans, changes) {
  const descriptions = Object.entries(changes).map(
    ([name, value]) => `${name === "survey" ? "walk" : name}: ${value ?? "none"}`,
  );
  const text = {
    verb: "Relabel",
    pastTense: "Relabelled",
    consequence: `New values: ${descriptions.join(", ")}.`,
  };
  return confirmScanChange(view, scans, { method: "PATCH", changes }, text);
}
