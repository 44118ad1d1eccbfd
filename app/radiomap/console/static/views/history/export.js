// The History view's CSV exports.

import { createCollapsible } from "../../lib/content.js";
import { createActionBar, createDownloadButton } from "../../lib/controls.js";

/** @import { TimeRange } from "./filter.js" */

const HOUR_S = 3600;
const DAY_S = 24 * HOUR_S;
// The server's limit for one occupancy series.
const MAX_INTERVALS = 10000;

/** @type {(view: SiteViewContext, query: TimeRange & {device?: string | null}) => HTMLElement} */
export function renderExportButtons(view, query) {
  /** @type {(label: string, path: string, parameters?: QueryParameters) => HTMLElement} */
  const createCsvButton = (label, path, parameters) =>
    createDownloadButton(view, label, {
      path,
      query: { ...query, ...parameters, format: "csv" },
      suffix: `-${label.toLowerCase()}.csv`,
    });
  const hasHistory = view.site.history_days !== 0;
  return createCollapsible(
    "Export as CSV",
    createActionBar(
      hasHistory && createCsvButton("Positions", "history"),
      createCsvButton("Visits", "visits"),
      hasHistory &&
        query.since &&
        createCsvButton("Occupancy", "occupancy", {
          interval_s: getIntervalSeconds(query.since, query.until),
        }),
    ),
  );
}

/** @type {(since: string, until?: string | null) => number} An hour, or a day if there would be too many hours. */
function getIntervalSeconds(since, until) {
  const periodSeconds = ((until ? Date.parse(until) : Date.now()) - Date.parse(since)) / 1000;
  return periodSeconds / HOUR_S < MAX_INTERVALS ? HOUR_S : DAY_S;
}
