// Import of survey files, one dialog at a time.

import { createHint, createNotice } from "../../lib/content.js";
import {
  createCheckbox,
  createField,
  createLabel,
  createNumberField,
  createSelect,
  LATITUDE_RANGE,
  LONGITUDE_RANGE,
} from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { describeArchivePreview } from "../settings/archive-preview.js";
import { renderImportPreview } from "./import-preview.js";
import { createSheetFields, openSheetDialog } from "./sheet-dialog.js";

const COLUMN_FIELDS = (
  "room x y position floor building latitude longitude id scan survey device measured_at date " +
  "bssid ssid rssi age_ms frequency distance_m access_point ignore"
).split(" ");
const DATE_ORDER_OPTIONS = [
  ["", "Detect"],
  ["dmy", "dmy: day first"],
  ["mdy", "mdy: month first"],
];
const OPTIONAL = { required: false };

/**
 * Opens an import dialog for each queued file in turn, and reloads the view after the last if any was imported.
 * @param {SiteViewContext} view
 * @returns {(files: File[]) => Promise<void>} Enqueues files, also while a dialog is open.
 */
export function createImportQueue(view) {
  /** @type {File[]} */
  const queue = [];
  /** @type {ReturnType<typeof openImportDialog> | null} */
  let currentDialog = null;
  return async (files) => {
    queue.push(...files);
    if (currentDialog) return currentDialog.showQueue(queue);
    let hasImported = false;
    for (let file = queue.shift(); file && !view.signal.aborted; file = queue.shift()) {
      currentDialog = openImportDialog(view, file);
      currentDialog.showQueue(queue);
      hasImported = (await currentDialog.wasImported) || hasImported;
    }
    currentDialog = null;
    if (hasImported && !view.signal.aborted) await view.reload();
  };
}

/**
 * @param {SiteViewContext} view
 * @param {File} file
 * @returns {{wasImported: Promise<boolean>, showQueue: (files: File[]) => void}} The promise resolves on close.
 */
function openImportDialog(view, file) {
  const queueHint = createHint();
  let isImported = false;
  const dialog = openSheetDialog(view, file, {
    optionFields: createOptionFields(view.hasScope("admin") && /\.zip$/i.test(file.name)),
    columnFields: COLUMN_FIELDS,
    footer: queueHint,
    // The write outlives the view, because a rollback needs its response.
    sendRequest: (query, signal) =>
      (query.dry_run ? view.siteApi : view.detachedSiteApi)("imports", {
        method: "POST",
        file,
        query: { ...query, file_name: file.name, wording: "console" },
        signal,
      }),
    describePreview: (response, query) => describePreview(view, response, query),
    onSuccess: ({ archive, stored }) => {
      isImported = true;
      showToast(archive ? "Imported the archive." : `Imported ${formatCount(stored, "scan")}.`);
    },
  });
  const wasImported = new Promise((resolve) => dialog.addEventListener("close", () => resolve(isImported)));

  /** @param {File[]} files */
  const showQueue = (files) => {
    queueHint.textContent = files.length ? `Next: ${files.map(({ name }) => name).join(", ")}.` : "";
  };
  return { wasImported, showQueue };
}

/**
 * @param {SiteViewContext} view
 * @param {Api.Imported} response The result of a dry run.
 * @param {QueryParameters} query
 * @returns {import("../../lib/preview-dialog.js").Preview<Api.Imported>}
 */
function describePreview(view, response, { replace }) {
  if (response.archive) return describeArchivePreview(response.archive, Boolean(replace));
  const content = renderImportPreview(response);
  if (!response.stored)
    return {
      content: [content, createNotice("The site has all of these scans already.")],
      submitLabel: null,
    };
  /** @param {Api.Imported} result The server stores a fully received file even if the browser disconnects. */
  const deleteScans = ({ import_id }) =>
    import_id && view.detachedSiteApi("scans", { method: "DELETE", query: { import_id } });
  const rollback = view.hasScope("admin") ? deleteScans : undefined;
  return { content, submitLabel: `Import ${formatCount(response.stored, "scan")}`, rollback };
}

/** @param {boolean} canReplaceSite */
function createOptionFields(canReplaceSite) {
  return [
    canReplaceSite && createCheckbox("Replace: make this site equal to the archive", "replace"),
    h(
      "div.field-grid",
      {},
      createLabel("Date order", createSelect({ name: "date_order" }, DATE_ORDER_OPTIONS)),
      createSheetFields(),
      createField("Not heard", "not_heard", { placeholder: "100, or none" }),
    ),
    createCheckbox("No header: the columns are 1, 2, 3…", "no_header"),
    createCheckbox("Unsigned: 60 means -60 dBm", "unsigned"),
    createCheckbox("Keep far: store scans far from all others", "keep_far"),
    createHint("For scans that name none:"),
    h(
      "div.field-grid",
      {},
      ["Building", "Floor", "Room", "Device"].map((label) => createField(label, label.toLowerCase())),
      createField("Walk", "survey"),
      createNumberField("X", "x", undefined, OPTIONAL),
      createNumberField("Y", "y", undefined, OPTIONAL),
      createNumberField("Latitude", "latitude", undefined, { ...OPTIONAL, ...LATITUDE_RANGE }),
      createNumberField("Longitude", "longitude", undefined, { ...OPTIONAL, ...LONGITUDE_RANGE }),
    ),
  ];
}
