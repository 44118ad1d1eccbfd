// A form field for a local date and time.

import { createField } from "./controls.js";

// Inside the API's range, 1970 to 2200 in UTC, in every time zone. `max` also limits the year to four digits.
const TIME_RANGE = { min: "1970-01-02T00:00", max: "2199-12-30T23:59" };

/** @type {(label: string, name: string, value?: string | null) => HTMLLabelElement} */
export const createTimeField = (label, name, value) =>
  createField(label, name, { type: "datetime-local", value, ...TIME_RANGE });
