// The History view's filter: a device and a period.

import {
  createAutocompleteField,
  createFieldRow,
  createForm,
  createLabel,
  createSelect,
} from "../../lib/controls.js";
import { createTimeField } from "../../lib/time-field.js";

/**
 * @typedef {{device?: string | null, period?: string, from?: string | null, to?: string | null}} HistoryFilter As in the route.
 * @typedef {{since?: string | null, until?: string | null}} TimeRange
 */

const PERIOD_OPTIONS = [
  ["15", "The last 15 minutes"],
  ["60", "The last hour"],
  ["1440", "The last 24 hours"],
  ["10080", "The last 7 days"],
  ["custom", "From … to …"],
];
const DEFAULT_PERIOD = "60";
const MINUTE_MS = 60000;

/** @type {(view: SiteViewContext, filter: HistoryFilter, onSubmit: (filter: HistoryFilter) => void) => HTMLFormElement} */
export function createFilterForm(view, { device, period = DEFAULT_PERIOD, from, to }, onSubmit) {
  const deviceNames = view.siteApi("devices").then(({ devices }) => devices.map((fix) => fix.device));
  const customRangeFields = createFieldRow(
    createTimeField("From", "from", from),
    createTimeField("To", "to", to),
  );
  customRangeFields.hidden = period !== "custom";
  const periodSelect = createSelect({ name: "period" }, PERIOD_OPTIONS, period);
  const form = createForm(
    { submitLabel: "Show", onSubmit },
    createFieldRow(
      createAutocompleteField("Device", "device", deviceNames, { value: device, placeholder: "All" }),
      createLabel("Time", periodSelect),
    ),
    customRangeFields,
  );
  periodSelect.addEventListener("change", () => {
    customRangeFields.hidden = periodSelect.value !== "custom";
    if (customRangeFields.hidden) form.requestSubmit();
  });
  return form;
}

/** @type {(filter: HistoryFilter) => TimeRange | null} Null unless `from` precedes `to`. Both are local times. */
export function toTimeRange({ period, from, to }) {
  if (period !== "custom")
    return { since: new Date(Date.now() - MINUTE_MS * Number(period || DEFAULT_PERIOD)).toJSON() };
  if (from && to && from >= to) return null;
  return { since: from && new Date(from).toJSON(), until: to && new Date(to).toJSON() };
}

/** @type {(timestamp: string) => HistoryFilter} Returns the hour whose last minute contains `timestamp`. */
export function getHourEndingAt(timestamp) {
  const endMs = Date.parse(timestamp) + MINUTE_MS;
  return { period: "custom", from: formatLocalMinute(endMs - 60 * MINUTE_MS), to: formatLocalMinute(endMs) };
}

/** @param {number} epochMs Formatted as the value of a datetime-local input. */
function formatLocalMinute(epochMs) {
  const offsetMs = new Date(epochMs).getTimezoneOffset() * MINUTE_MS;
  return new Date(epochMs - offsetMs).toJSON().slice(0, "YYYY-MM-DDTHH:MM".length);
}
