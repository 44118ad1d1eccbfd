// Import of a sheet of access point locations, with a preview of what it adds, changes and removes.

import { overrideErrorMessage, PRECONDITION_FAILED } from "../../lib/api.js";
import { createHint, createNotice, createStatistics } from "../../lib/content.js";
import { createCheckbox, createField } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { formatCount, formatFloor } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { createSheetFields, openSheetDialog } from "../survey/sheet-dialog.js";
import { LOCATIONS_PATH } from "./location-store.js";

const COLUMN_FIELDS = "bssid x y position latitude longitude floor building room ignore".split(" ");
const CONFLICT_MESSAGE = "The access points were changed elsewhere. Preview again, under Options.";

/**
 * @param {SiteViewContext} view
 * @param {File} file
 * @param {Api.Floor} defaultFloor For the rows that name none.
 */
export function openLocationImportDialog(view, file, defaultFloor) {
  let previewEtag = "";
  openSheetDialog(view, file, {
    columnFields: COLUMN_FIELDS,
    optionFields: [
      createCheckbox("Replace: remove the access points that the file lacks", "replace"),
      h("div.field-grid", {}, createSheetFields()),
      createCheckbox("Keep far: accept locations far from all others", "keep_far"),
      createHint("For rows that name none:"),
      h(
        "div.field-grid",
        {},
        createField("Building", "building", { value: defaultFloor.building }),
        createField("Floor", "floor", { value: defaultFloor.floor }),
      ),
    ],
    sendRequest: ({ replace, ...query }, signal) =>
      view
        .siteApi(LOCATIONS_PATH, {
          method: replace ? "PUT" : "PATCH",
          file,
          query: { ...query, wording: "console" },
          headers: query.dry_run ? {} : { "If-Match": previewEtag },
          responseType: "json-with-etag",
          signal,
        })
        .catch(overrideErrorMessage(PRECONDITION_FAILED, CONFLICT_MESSAGE)),
    describePreview: ({ body: counts, etag }, values) => {
      previewEtag = etag;
      const content = renderCounts(counts, values);
      if (!counts.added && !counts.changed && !counts.removed)
        return {
          content: [content, createNotice("The site has all of these locations already.")],
          submitLabel: null,
        };
      const submitLabel = `Import ${formatCount(counts.stored, "access point")}`;
      return { content, submitLabel, variant: counts.removed ? "danger" : "primary" };
    },
    onSuccess: ({ body: counts }) => {
      showToast(`Imported ${formatCount(counts.stored, "access point")}.`);
      return view.reload();
    },
  });
}

/** @type {(counts: Api.StoredAccessPointLocations, defaultFloor: Api.Floor) => Child} */
function renderCounts({ added, changed, removed }, defaultFloor) {
  const floorName = formatFloor(defaultFloor);
  return [
    createStatistics(
      ["New", added.toLocaleString("en")],
      ["Changed", changed.toLocaleString("en")],
      ["Removed", removed.toLocaleString("en")],
    ),
    floorName && createHint(`Rows that name no floor are placed on ${floorName}.`),
  ];
}
