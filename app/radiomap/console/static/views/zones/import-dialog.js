// The dialog that previews and imports a file of zones. The server parses the file.

import { createCollapsible, createHint, createNotice } from "../../lib/content.js";
import { createLabel, createSelect } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { formatCount, formatTruncatedList } from "../../lib/format.js";
import { openPreviewDialog } from "../../lib/preview-dialog.js";
import { showToast } from "../../lib/states.js";
import { createFloorFields } from "../shared.js";

const COORDINATE_SYSTEM_OPTIONS = [
  ["", "Detected from the file"],
  ["metres", "The site’s x and y, in metres"],
  ["degrees", "Longitude and latitude"],
];
const EXISTING_ZONES_OPTIONS = [
  ["", "Keep them"],
  ["true", "Delete them"],
];
/** @type {Record<Api.SkippedFeatures["reason"], {label: string, advice: string}>} */
const SKIP_REASONS = {
  not_polygon: { label: "without a polygon", advice: "A point or a line cannot be a zone." },
  no_name: { label: "without a name", advice: "A zone needs a name. Another property can supply it." },
  unknown_level: {
    label: "on an unknown level",
    advice: "Import the whole IMDF zip, which defines the levels. If all are on one floor, enter that floor.",
  },
  invalid: { label: "with an error", advice: "Correct the file and import it again." },
};

/**
 * @param {SiteViewContext} view
 * @param {import("./store.js").ZoneStore} store
 * @param {FloorLayout[]} floors
 * @param {File} file
 */
export function openZoneImportDialog(view, store, floors, file) {
  const nameSelect = createSelect({ name: "name_property" }, [["", "Skip them"]]);
  const nameField = createLabel("Name the unnamed polygons by", nameSelect);
  nameField.hidden = true;

  /** @type {import("../../lib/preview-dialog.js").PreviewDialogOptions<Api.ZoneImportResult>["describePreview"]} */
  const describePreview = (result) => {
    if (nameField.hidden && result.name_properties.length) {
      nameSelect.append(...result.name_properties.map((value) => h("option", { value }, value)));
      nameField.hidden = false;
    }
    return {
      content: renderPreview(result),
      submitLabel: result.zone_count ? "Import" : null,
      variant: result.deleted_count ? "danger" : "primary",
    };
  };
  /** @param {Api.ZoneImportResult} result */
  const onSuccess = async (result) => {
    showToast(formatImportResult(result));
    await view.reload();
  };
  openPreviewDialog(
    view,
    `Import “${file.name}”`,
    { sendRequest: (query, signal) => store.importFile(file, query, signal), describePreview, onSuccess },
    nameField,
    createLabel("Its coordinates are", createSelect({ name: "coordinates" }, COORDINATE_SYSTEM_OPTIONS)),
    !view.site.origin &&
      createHint("Longitude and latitude need the site’s origin. Set it in Plans or Settings."),
    store.features.length > 0 &&
      createLabel("The site’s other zones", createSelect({ name: "replace" }, EXISTING_ZONES_OPTIONS)),
    createFloorFields(floors, {}),
    createHint("The building and the floor apply to the zones that name none."),
  );
}

/** @param {Api.ZoneImportResult} result */
function renderPreview(result) {
  const { zone_count, floors, replaced_count, deleted_count, unsurveyed_count, every_floor_count } = result;
  const unit = result.coordinates === "metres" ? "metres" : "longitude and latitude";
  return [
    h(
      "p",
      {},
      zone_count
        ? `The file has ${formatCount(zone_count, "zone")}, in ${unit}.`
        : "The file has no usable zone.",
    ),
    floors.length > 0 && createHint(`Floors: ${formatTruncatedList(floors)}.`),
    every_floor_count > 0 &&
      createHint(`${formatCount(every_floor_count, "zone")} without a floor will be on every floor.`),
    replaced_count > 0 &&
      createHint(`It replaces ${formatCount(replaced_count, "zone")} of the same name and floor.`),
    zone_count > 0 &&
      deleted_count > 0 &&
      createNotice(`It deletes ${formatCount(deleted_count, "zone")} that the file lacks.`),
    unsurveyed_count > 0 && renderUnsurveyedNotice(unsurveyed_count),
    result.skipped.map(({ reason, count, examples }) =>
      createCollapsible(
        `Skips ${formatCount(count, "feature")} ${SKIP_REASONS[reason].label}`,
        createHint(SKIP_REASONS[reason].advice),
        examples.map((example) => createHint(example)),
        count > examples.length && createHint(`And ${(count - examples.length).toLocaleString("en")} more.`),
      ),
    ),
  ];
}

/** @param {number} zoneCount */
export const renderUnsurveyedNotice = (zoneCount) =>
  createNotice(
    `No survey scan lies in ${formatCount(zoneCount, "zone")}, so devices may not be found there.`,
  );

/** @param {Api.ZoneImportResult} result */
function formatImportResult({ zone_count, unsurveyed_count, deleted_count, skipped }) {
  const skippedCount = skipped.reduce((sum, { count }) => sum + count, 0);
  const unsurveyedNote = unsurveyed_count
    ? `, ${unsurveyed_count.toLocaleString("en")} of them unsurveyed`
    : "";
  return [
    `Imported ${formatCount(zone_count, "zone")}${unsurveyedNote}.`,
    deleted_count && `Deleted ${formatCount(deleted_count, "zone")}.`,
    skippedCount && `Skipped ${formatCount(skippedCount, "feature")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
