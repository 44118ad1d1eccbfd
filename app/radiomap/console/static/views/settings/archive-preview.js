// The preview of what importing a site archive changes.

import { createHint, createNotice, createPropertyList, createStatistics } from "../../lib/content.js";
import { formatCoordinates, formatCount } from "../../lib/format.js";

/** @import { Description } from "../../lib/content.js" */

/** @type {Record<string, string>} By the API's name of a setting or a part of the archive. */
const LABELS = {
  name: "Name",
  origin: "Origin",
  away_after_s: "Away after",
  history_days: "Days to keep positions",
  home_assistant_discovery: "Home Assistant discovery",
  plans: "Plans",
  levels: "Floor levels",
  zones: "Zones",
  rules: "Access point rules",
  access_point_locations: "Access point locations",
};

/** @type {(name: string, value: NonNullable<Api.SiteSettings[keyof Api.SiteSettings]>) => string} */
function formatSetting(name, value) {
  if (typeof value === "boolean") return value ? "on" : "off";
  if (typeof value === "object") return `${formatCoordinates(value)}, turned ${value.rotation_deg ?? 0}°`;
  if (typeof value === "string") return `“${value}”`;
  return formatCount(value, name === "history_days" ? "day" : "second");
}

/** @type {(part: string, archive: Api.ArchiveCounts) => string} */
function formatPartChange(part, archive) {
  if (part !== "plans" && part !== "zones" && part !== "rules") return "become the archive’s";
  if (archive[part] === 0) return "are deleted, as the archive has none";
  return `become the archive’s ${formatCount(archive[part], part.slice(0, -1))}`;
}

/** @param {Api.ArchiveCounts} archive The result of a dry run. */
function renderArchivePreview(archive) {
  const { new_scans, overwritten_scans, removed_scans, changed_settings, changed_parts, kept } = archive;
  /** @type {Description[]} */
  const changes = [];
  for (const [name, value] of Object.entries(changed_settings)) {
    changes.push([LABELS[name], value === null ? "is removed" : `becomes ${formatSetting(name, value)}`]);
  }
  for (const part of changed_parts) changes.push([LABELS[part], formatPartChange(part, archive)]);
  return [
    createStatistics(
      ["New scans", new_scans.toLocaleString("en")],
      ["Overwritten", overwritten_scans.toLocaleString("en")],
      ["Deleted", removed_scans.toLocaleString("en")],
    ),
    removed_scans > 0 &&
      createNotice(`This deletes ${formatCount(removed_scans, "scan")} that the archive lacks.`),
    overwritten_scans > 0 &&
      createNotice(`This gives ${formatCount(overwritten_scans, "scan")} the archive’s labels and readings.`),
    changes.length > 0
      ? createPropertyList(...changes)
      : createHint("No setting, plan, zone, rule or access point location changes."),
    kept.length > 0 &&
      createNotice(
        `The site differs from the archive, and keeps its own: ${kept.map((name) => LABELS[name] ?? name).join(", ")}.`,
      ),
    createHint("Keys, webhooks, devices and their history stay."),
  ];
}

/**
 * @param {Api.ArchiveCounts} archive The result of a dry run.
 * @param {boolean} replacesSite
 * @returns {import("../../lib/preview-dialog.js").Preview<Api.Imported>}
 */
export function describeArchivePreview(archive, replacesSite) {
  const content = renderArchivePreview(archive);
  return replacesSite
    ? { content, submitLabel: "Replace this site", variant: "danger" }
    : { content, submitLabel: "Import the archive" };
}
