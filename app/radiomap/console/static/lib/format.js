// Formatting of values for display.

const MISSING_VALUE = "–";
// Creating a formatter, as `toLocaleString` does on each call, takes 50 times as long as using one.
const DATE_AND_MINUTE_FORMAT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const DATE_AND_TIME_FORMAT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const TIME_FORMAT = new Intl.DateTimeFormat([], { timeStyle: "medium" });

/** @type {(count: number, singularNoun: string) => string} */
export const formatCount = (count, singularNoun) =>
  `${count.toLocaleString("en")} ${singularNoun}${count === 1 ? "" : "s"}`;

/** @param {number | null} meters */
export const formatMeters = (meters) => (meters == null ? MISSING_VALUE : `${meters.toFixed(1)} m`);

/** @param {number | null} fraction From 0 to 1. */
export const formatPercent = (fraction) =>
  fraction == null ? MISSING_VALUE : `${Number((fraction * 100).toFixed(1))}%`;

/** @param {number} meters */
export const roundToCentimeter = (meters) => Number(meters.toFixed(2));

/** @param {number} minimum Rounded up to the next of 1, 2, 5, 10, 20, … */
export function computeTickStep(minimum) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(1, minimum)));
  return decade * ([1, 2, 5].find((factor) => decade * factor >= minimum) ?? 10);
}

/** @param {string | null} timestamp */
export const formatDateTime = (timestamp) =>
  timestamp ? DATE_AND_MINUTE_FORMAT.format(new Date(timestamp)) : MISSING_VALUE;

/** @param {string} timestamp The date is omitted if it is today. */
export function formatTime(timestamp) {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? TIME_FORMAT : DATE_AND_TIME_FORMAT).format(date);
}

/** @param {number} seconds */
export function formatAge(seconds) {
  if (seconds < 5) return "now";
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ago` : `${Math.floor(seconds / 3600)} h ago`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @type {(site: Site, sites: Site[]) => string} Appends the id if another of `sites` has the same name. */
export function formatSiteName({ site, name }, sites) {
  const isAmbiguous = sites.some(
    (other) => other.site !== site && other.name.toLowerCase() === name.toLowerCase(),
  );
  return isAmbiguous ? `${name} (${site})` : name;
}

/** @param {string[]} names Those beyond `maxCount` are only counted. */
export function formatTruncatedList(names, maxCount = 12) {
  const suffix = names.length > maxCount ? ` and ${names.length - maxCount} more` : "";
  return names.slice(0, maxCount).join(", ") + suffix;
}

/** @param {...(string | false | null | undefined)} parts Falsy parts are omitted. */
export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Api.Location} location Meters are preferred to degrees. Without either, the result is empty. */
export function formatCoordinates({ x, y, latitude, longitude }) {
  if (x != null && y != null) return `x ${x.toFixed(1)}, y ${y.toFixed(1)}`;
  return latitude == null || longitude == null ? "" : `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;
}

/** @param {Api.Floor} location */
export function formatFloor({ building, floor }) {
  return joinParts(building && `Building ${building}`, floor && `Floor ${floor}`);
}

/** @param {Api.Location} location */
export const formatRoomOrCoordinates = (location) => location.room ?? formatCoordinates(location);

/** @param {Api.Location} location */
export const formatLocation = (location) =>
  joinParts(formatRoomOrCoordinates(location), formatFloor(location));

/** @param {Api.Area} area */
export function formatAreaName(area) {
  if (area.kind === "site") return "the site";
  return (area.kind === "floor" && formatFloor(area)) || area.name;
}

/** @param {Api.Area} area The kind and floor of a zone or room; empty for other kinds. */
export const formatAreaDetail = (area) =>
  ["zone", "room"].includes(area.kind) ? joinParts(area.kind, formatFloor(area)) : "";

/** Orders names so that node-2 precedes node-10. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;
