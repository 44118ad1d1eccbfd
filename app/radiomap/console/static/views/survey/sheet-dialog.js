// The dialog of a file import: a dry run previews the result, and read options correct the parsing.

import { ApiError } from "../../lib/api.js";
import { createCollapsible, createHint } from "../../lib/content.js";
import {
  createButton,
  createField,
  createFieldRow,
  createForm,
  createLabel,
  createSelect,
  readFormValues,
} from "../../lib/controls.js";
import { h, requireElement } from "../../lib/dom.js";
import { openDryRunDialog } from "../../lib/preview-dialog.js";

/** @import { PreviewDialogOptions } from "../../lib/preview-dialog.js" */

/**
 * @typedef {object} SheetDialogOptions
 * @property {Child} optionFields Each label must match the option's name in the server's error messages.
 * @property {string[]} columnFields What a column can be read as.
 * @property {Child} [footer]
 */

/** @type {Record<string, string | undefined>} The fields whose own name is not a label. */
const COLUMN_FIELD_LABELS = {
  id: "scan id",
  scan: "scan number",
  survey: "walk",
  measured_at: "time",
  age_ms: "age (ms)",
  distance_m: "range (m)",
  access_point: "access point",
  skip_checks: "skip checks",
};
// A request field that the dialog has no option for, or advice for API clients.
const API_DETAIL_PATTERN = /^(id|location|origin|access_points): |; to remove all, send .*/g;
const COLUMN_HINT_PATTERN = /“Column: ([^”]*)=(\w+)”/g;

/** @param {string} field */
export const formatColumnField = (field) => COLUMN_FIELD_LABELS[field] ?? field;

/** Creates the options that apply to every kind of sheet. */
export const createSheetFields = () => [
  createField("Encoding", "encoding", { placeholder: "utf-8" }),
  createField("Sheet", "sheet", { placeholder: "Detect" }),
  createField("Unit", "unit", { placeholder: "cm, ft, lat-lon, or 0.05 (m)" }),
];

/**
 * A file can be large, so the dry run is repeated only on request.
 * @template Result
 * @param {SiteViewContext} view
 * @param {File} file
 * @param {SheetDialogOptions & PreviewDialogOptions<Result>} options
 */
export function openSheetDialog(view, file, { optionFields, columnFields, footer, ...options }) {
  const optionsForm = createOptionsForm(optionFields, columnFields, (query) => {
    dialog.scrollTo(0, 0);
    loadPreview(query);
  });
  const optionsPanel = createCollapsible("Options", optionsForm);
  /** @type {typeof options.sendRequest} */
  const sendRequest = (query, signal) =>
    options.sendRequest(query, signal).catch((error) => {
      optionsPanel.open = true;
      if (error instanceof ApiError) error.message = formatReadError(error.message);
      throw error;
    });
  const { dialog, loadPreview, clearPreview } = openDryRunDialog(
    view,
    `Import “${file.name}”`,
    { ...options, sendRequest },
    optionsForm,
    (preview) => [preview, optionsPanel, footer],
  );
  // The import must use the previewed options, so changing one invalidates the preview.
  optionsForm.addEventListener("input", () =>
    clearPreview(createHint("Preview again to apply the options.")),
  );
  loadPreview(omitUnsetOptions(readFormValues(optionsForm)));
  return dialog;
}

/** @param {string} message Its references to options without a named field are reworded. */
function formatReadError(message) {
  if (message.startsWith("replace: ")) return "This file is not a site archive, so turn “Replace” off.";
  return message
    .replace(/^column:/, "Column in the file:")
    .replace(API_DETAIL_PATTERN, "")
    .replace(
      COLUMN_HINT_PATTERN,
      (_, header, field) => `“Column in the file: ${header}” with “Read as: ${formatColumnField(field)}”`,
    );
}

/** @type {(values: QueryParameters) => QueryParameters} */
const omitUnsetOptions = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== false));

/** @type {(fields: Child, columnFields: string[], onPreview: (query: QueryParameters) => void) => HTMLFormElement} */
function createOptionsForm(fields, columnFields, onPreview) {
  const mappingRows = h("div.stack");
  const addMappingRow = () => {
    const fieldSelect = createSelect(
      {},
      columnFields.map((name) => [name, formatColumnField(name)]),
    );
    mappingRows.append(
      createFieldRow(createLabel("Column in the file", h("input")), createLabel("Read as", fieldSelect)),
    );
  };
  /** @param {QueryParameters} values */
  const onSubmit = (values) => {
    const column = [...mappingRows.children]
      .map((row) => [requireElement(row, "input").value.trim(), requireElement(row, "select").value])
      .filter(([header]) => header)
      .map((pair) => pair.join("="));
    onPreview({ ...omitUnsetOptions(values), column });
  };
  addMappingRow();
  const extraButtons = createButton("Map another column", addMappingRow);
  return createForm(
    { submitLabel: "Preview again", variant: "plain", onSubmit, extraButtons },
    fields,
    mappingRows,
  );
}
