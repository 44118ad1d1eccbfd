// A pair of latitude and longitude fields. Either one accepts a position as a web map copies it.

import { createFieldRow, createNumberField, LATITUDE_RANGE, LONGITUDE_RANGE } from "./controls.js";
import { requireElement } from "./dom.js";

/**
 * @typedef {"latitude" | "longitude"} Axis
 * @typedef {{degrees: number, axis?: Axis}} Angle `axis` is set if the text has a hemisphere letter.
 */

/** @type {Axis[]} */
const AXES = ["latitude", "longitude"];
const DECIMAL = String.raw`\d+(?:[.,]\d+)?`;
const ANGLE_PATTERN = new RegExp(
  `^(?<prefix>[NSEW])? ?(?<sign>[+-])?(?<degrees>${DECIMAL})` +
    `(?: ?[°º](?: ?(?<minutes>${DECIMAL})(?: ?['′’](?: ?(?<seconds>${DECIMAL}) ?(?:["″”]|['′’]{2})?)?)?)?)?` +
    " ?(?<suffix>[NSEW])?$",
  "i",
);
const SEPARATOR_PATTERN = / ?[,;/] ?| /g;
const URL_DEGREES = String.raw`(-?\d+(?:\.\d+)?)`;
// Markers come before viewport centers, because a link can have both.
const URL_PATTERNS = [
  `^geo:${URL_DEGREES},${URL_DEGREES}(?!.*[?&]q=)`,
  `.*!3d${URL_DEGREES}!4d${URL_DEGREES}`,
  `[?&]mlat=${URL_DEGREES}&mlon=${URL_DEGREES}`,
  `[?&](?:q|query|coordinate)=${URL_DEGREES},[+ ]?${URL_DEGREES}`,
  `/@${URL_DEGREES},${URL_DEGREES}`,
  `#map=[\\d.]+/${URL_DEGREES}/${URL_DEGREES}`,
].map((source) => new RegExp(source));
const MAX_TEXT_LENGTH = 2000;
// 1e-8 degrees is about 1 mm.
const FRACTION_DIGITS = 8;

/** @type {(text: string) => Angle | null} Parses decimal degrees, or degrees, minutes and seconds. */
function parseAngle(text) {
  const groups = ANGLE_PATTERN.exec(text)?.groups;
  if (!groups) return null;
  const { prefix, suffix, sign } = groups;
  const [degrees, minutes, seconds] = [groups.degrees, groups.minutes, groups.seconds].map((part = "0") =>
    Number(part.replace(",", ".")),
  );
  if ([prefix, suffix, sign].filter(Boolean).length > 1 || Math.max(minutes, seconds) >= 60) return null;
  if (groups.minutes && !Number.isInteger(degrees)) return null;
  const direction = (prefix ?? suffix ?? sign ?? "+").toUpperCase();
  return {
    degrees: ("SW-".includes(direction) ? -1 : 1) * (degrees + minutes / 60 + seconds / 3600),
    axis: "NS".includes(direction) ? "latitude" : "EW".includes(direction) ? "longitude" : undefined,
  };
}

/**
 * Parses a pair of angles, a map link, a geo URI, or one angle with a hemisphere letter. Latitude comes first
 * unless the letters say otherwise.
 * @param {string} input
 * @returns {Partial<Record<Axis, number>> | null} Null for a plain number, and for invalid or ambiguous text.
 */
function parseGeographicPosition(input) {
  if (input.length > MAX_TEXT_LENGTH) return null;
  const text = input
    .replace(/%2C|，/gi, ",")
    .replace(/[−–]/g, "-")
    .replace(/\s+/g, " ")
    .replace(/^[ (]+|[ )]+$/g, "");
  const urlMatch = URL_PATTERNS.map((pattern) => pattern.exec(text)).find(Boolean);
  if (urlMatch) return { latitude: Number(urlMatch[1]), longitude: Number(urlMatch[2]) };
  // "48,85" is one number with a decimal comma.
  const angle = parseAngle(text);
  if (angle) return angle.axis ? { [angle.axis]: angle.degrees } : null;
  const positions = [...text.matchAll(SEPARATOR_PATTERN)].flatMap(({ index, 0: separator }) => {
    const [first, second] = [text.slice(0, index), text.slice(index + separator.length)].map(parseAngle);
    if (!first || !second) return [];
    const [firstAxis, secondAxis] = [first.axis ?? "latitude", second.axis ?? "longitude"];
    return firstAxis === secondAxis ? [] : [{ [firstAxis]: first.degrees, [secondAxis]: second.degrees }];
  });
  return positions.length === 1 ? positions[0] : null;
}

/**
 * Creates a row of two number fields, which `readFormValues` reads as `latitude` and `longitude`.
 * @param {{latitude?: number | null, longitude?: number | null} | null} [initialValues]
 * @param {object} [options]
 * @param {string} [options.pointName] "A" gives the label "Latitude of A" and the name `latitudeA`.
 * @param {boolean} [options.required]
 */
export function createLatitudeLongitudeFields(initialValues, { pointName = "", required = true } = {}) {
  /** @type {(label: string, axis: Axis, range: import("./controls.js").NumberRange) => HTMLLabelElement} */
  const createAxisField = (label, axis, range) =>
    createNumberField(
      pointName ? `${label} of ${pointName}` : label,
      axis + pointName,
      initialValues?.[axis],
      {
        ...range,
        required,
      },
    );
  const fields = [
    createAxisField("Latitude", "latitude", LATITUDE_RANGE),
    createAxisField("Longitude", "longitude", LONGITUDE_RANGE),
  ];
  const inputs = fields.map((field) => requireElement(field, "input"));

  /** @type {(text: string, source: HTMLInputElement) => boolean} Returns whether `text` was a position. */
  const fillFields = (text, source) => {
    const position = parseGeographicPosition(text);
    if (!position) return false;
    if (source.value === text) source.value = "";
    for (const [index, axis] of AXES.entries()) {
      const degrees = position[axis];
      if (degrees !== undefined) inputs[index].value = String(Number(degrees.toFixed(FRACTION_DIGITS)));
    }
    source.dispatchEvent(new Event("input", { bubbles: true }));
    return true;
  };
  for (const input of inputs) {
    // Pasted text is split at once. Typed text is split on change, when it is complete.
    input.addEventListener("beforeinput", (event) => {
      if (event.cancelable && fillFields(event.data ?? "", input)) event.preventDefault();
    });
    input.addEventListener("change", () => fillFields(input.value, input));
  }
  return createFieldRow(fields);
}
