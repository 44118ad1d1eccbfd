// What a dry run says about a survey file.

import {
  createCollapsible,
  createList,
  createNotice,
  createPropertyList,
  createStatistics,
} from "../../lib/content.js";
import {
  formatCount,
  formatDateTime,
  formatFloor,
  formatLocation,
  formatTruncatedList,
  joinParts,
} from "../../lib/format.js";
import { formatColumnField } from "./sheet-dialog.js";

/** @import { Description } from "../../lib/content.js" */

/** @param {Api.Imported} response The result of a dry run. */
export function renderImportPreview({ stored, duplicates, copies = 0, read, preview }) {
  return [
    createStatistics(
      ["New scans", stored.toLocaleString("en")],
      ["Already stored", duplicates.toLocaleString("en")],
      ["Readings", read.readings.toLocaleString("en")],
    ),
    copies > 0 &&
      createNotice(
        `${formatCount(copies, "new scan")} with the place and readings of stored ones would be stored again.`,
      ),
    createPropertyList(
      ["Format", read.format],
      ...(preview ? describeContent(preview) : []),
      ...describeParsing(read),
    ),
    preview &&
      preview.first_scans.length > 0 &&
      createCollapsible("First scans", createList("scans", preview.first_scans.map(toScanRow))),
  ];
}

/** @type {(preview: Api.Preview) => Description[]} */
function describeContent({ extent, floors, access_points, known_access_points }) {
  const ranges = Object.entries(extent).map(([axis, range]) => {
    const decimals = axis === "x" || axis === "y" ? 1 : 6;
    const [min, max] = range.map((value) => Number(value.toFixed(decimals)));
    return `${axis} ${min} to ${max}`;
  });
  const floorNames = floors.map(formatFloor).filter(Boolean);
  const rooms = floors.flatMap((floor) => floor.rooms);
  return [
    ranges.length > 0 && ["Extent", ranges.join(", ")],
    floorNames.length > 0 && ["Floors", formatTruncatedList(floorNames)],
    rooms.length > 0 && ["Rooms", formatTruncatedList(rooms)],
    [
      "Access points",
      `${access_points.toLocaleString("en")}, of which the site knows ${known_access_points.toLocaleString("en")}`,
    ],
  ];
}

/** @type {(report: Api.ReadReport) => Description[]} */
function describeParsing(report) {
  const columns = Object.entries(report.columns).map(([header, name]) =>
    header === name ? name : `${header} → ${formatColumnField(name)}`,
  );
  const skipped = Object.entries(report.skipped).map(([reason, count]) => `${reason}: ${count}`);
  if (report.empty_rows) {
    skipped.push(
      `${formatCount(report.empty_rows, "row")} without a reading, starting with ${report.first_empty_rows.join(", ")}`,
    );
  }
  return [
    columns.length > 0 && ["Columns", columns.join(", ")],
    report.ignored_columns.length > 0 && ["Ignored columns", formatTruncatedList(report.ignored_columns)],
    report.not_heard.length > 0 && ["Read as not heard", report.not_heard.join(", ")],
    report.dropped_readings > 0 && ["Dropped", formatCount(report.dropped_readings, "unusable reading")],
    skipped.length > 0 && ["Skipped", skipped.join("; ")],
    report.warnings.length > 0 && ["Warning", report.warnings.join(" ")],
  ];
}

/** @param {Api.PreviewedScan} scan */
function toScanRow({ location, measured_at, signals, readings }) {
  const strongestReadings = Object.entries(signals).map(([bssid, rssi]) => `${bssid} ${rssi}`);
  return {
    title: formatLocation(location),
    detail: joinParts(measured_at && formatDateTime(measured_at), strongestReadings.join(", ")),
    trailing: formatCount(readings, "reading"),
  };
}
