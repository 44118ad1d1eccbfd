// The archive section of the Settings view: downloading a site, and restoring one.

import { createHint, createNotice, createSection } from "../../lib/content.js";
import {
  createActionBar,
  createCheckbox,
  createDownloadButton,
  createFileButton,
} from "../../lib/controls.js";
import { openPreviewDialog } from "../../lib/preview-dialog.js";
import { showToast } from "../../lib/states.js";
import { describeArchivePreview } from "./archive-preview.js";

const NOT_AN_ARCHIVE_MESSAGE = "This file is not a site archive. Import survey files in Survey.";

/** @param {SiteViewContext} view */
export function renderArchiveSection(view) {
  const download = { path: "export", query: { format: "site" }, suffix: ".zip" };
  return createSection(
    "Archive",
    createHint(
      "One file with the site’s scans, origin, floors, plans, zones, rules and settings. It holds no key and no device’s positions.",
    ),
    createActionBar(
      createDownloadButton(view, "Download archive", download),
      createFileButton("Restore an archive…", ([file]) => openRestoreDialog(view, file), { accept: ".zip" }),
    ),
  );
}

/**
 * The server prefixes a message with the name of the parameter or field at fault.
 * @type {(error: Error) => never}
 */
function throwReadableError(error) {
  if (error.message.startsWith("replace: ")) throw new Error(NOT_AN_ARCHIVE_MESSAGE);
  if (/^(origin|id): /.test(error.message))
    throw new Error(`Cannot merge: ${error.message.replace(/^\w+: /, "")}.`);
  throw error;
}

/** @type {(view: SiteViewContext, file: File) => void} */
function openRestoreDialog(view, file) {
  openPreviewDialog(
    view,
    `Restore “${file.name}”`,
    {
      sendRequest: (query, signal) =>
        view
          .siteApi("imports", { method: "POST", file, query: { ...query, wording: "console" }, signal })
          .catch(throwReadableError),
      describePreview: ({ archive }, { replace }) => {
        if (!archive) return { content: createNotice(NOT_AN_ARCHIVE_MESSAGE), submitLabel: null };
        return describeArchivePreview(archive, Boolean(replace));
      },
      onSuccess: () => {
        showToast("Imported the archive.");
        return view.reload();
      },
    },
    createCheckbox("Replace: make this site equal to the archive", "replace"),
    createHint("Otherwise, only what the site lacks is added."),
  );
}
