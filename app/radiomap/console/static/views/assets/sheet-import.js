// The dialog that registers the devices of a sheet.

import { createNotice, createPropertyList, createStatistics } from "../../lib/content.js";
import { createField } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { formatCount, formatTruncatedList } from "../../lib/format.js";
import { openPreviewDialog } from "../../lib/preview-dialog.js";
import { showToast } from "../../lib/states.js";

/** @type {(view: SiteViewContext, file: File, onImported: () => unknown) => void} */
export function openDeviceSheetDialog(view, file, onImported) {
  openPreviewDialog(
    view,
    `Import “${file.name}”`,
    {
      sendRequest: (query, signal) =>
        view.siteApi("devices", { method: "POST", file, query: { ...query, wording: "console" }, signal }),
      describePreview: describeSheet,
      onSuccess: ({ created, updated }) => {
        showToast(
          `Registered ${formatCount(created, "device")} and updated ${updated.toLocaleString("en")}.`,
        );
        return onImported();
      },
    },
    // Each label must match the option's name in the server's error messages.
    h(
      "div.field-grid",
      {},
      createField("Device column", "device_column", { placeholder: "Detect" }),
      createField("Sheet", "sheet", { placeholder: "Detect" }),
      createField("Encoding", "encoding", { placeholder: "utf-8" }),
    ),
  );
}

/** @param {Api.RegisteredSheet} sheet The result of a dry run. */
function describeSheet({ created, updated, unchanged, device_column, attribute_columns }) {
  const changedCount = created + updated;
  const content = [
    createStatistics(
      ["New", created.toLocaleString("en")],
      ["Changed", updated.toLocaleString("en")],
      ["Unchanged", unchanged.toLocaleString("en")],
    ),
    createPropertyList(
      ["Device names", device_column],
      ["Attributes", formatTruncatedList(attribute_columns) || "None"],
    ),
    updated > 0 && createNotice(`The sheet replaces all attributes of ${formatCount(updated, "device")}.`),
    changedCount === 0 && createNotice("The site has all of these devices already."),
  ];
  return { content, submitLabel: changedCount ? `Import ${formatCount(changedCount, "device")}` : null };
}
