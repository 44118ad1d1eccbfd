// Map colors and color scales. Each scale stays ordered for viewers with color vision deficiency.

export const ACCENT_COLOR = "#2563eb";
export const MUTED_COLOR = "#b6c0ce";
export const ZONE_COLOR = "#7c3aed";
export const COVERAGE_COLOR = "#22c55e38";
// Opaque, and in ascending darkness.
export const ACCESS_POINT_AREA_COLOR = "#fdf0c8";
export const ESTIMATED_AREA_COLOR = "#c3dcfb";
export const SURVEYED_AREA_COLOR = "#8fd6a6";
export const ACCESS_POINT_COLOR = "#a16207";
export const ESTIMATED_SCAN_COLOR = "#1d4ed8";
export const SURVEYED_ROOM_COLOR = "#15803d";
export const HIGHLIGHT_COLOR = "#ea580c";

const DEVICE_PALETTE = ["#2563eb", "#c2410c", "#047857", "#7c3aed", "#be185d", "#0e7490", "#a16207"];
const ERROR_PALETTE = ["#2c7bb6", "#6fb3d8", "#ecbf35", "#f08a3c", "#c81e1e"];

/**
 * @typedef {{title: string, legend: [color: string, label: string][]}} Legend
 * @typedef {Legend & {getColor: (value: number) => string}} ColorScale
 */

/**
 * @param {string} title
 * @param {number[]} thresholds The lower bound of each color after the first.
 * @param {string[]} colors
 * @param {string[]} [labels]
 * @returns {ColorScale}
 */
function createThresholdScale(
  title,
  thresholds,
  colors,
  labels = [`<${thresholds[0]}`, ...thresholds.map((threshold) => `${threshold}+`)],
) {
  return {
    title,
    legend: colors.map((color, index) => [color, labels[index]]),
    getColor: (value) => colors[thresholds.findLastIndex((threshold) => value >= threshold) + 1],
  };
}

export const SCAN_COUNT_SCALE = createThresholdScale(
  "Scans",
  [2, 5, 20],
  ["#4f9cf7", "#2563eb", "#1e3fae", "#172554"],
  ["1", "2–4", "5–19", "20+"],
);
export const ERROR_SCALE = createThresholdScale("Mean error (m)", [2, 4, 8, 16], ERROR_PALETTE);
export const MISS_RATE_SCALE = createThresholdScale("Wrong room (%)", [5, 10, 25, 50], ERROR_PALETTE);
export const RSSI_SCALE = createThresholdScale(
  "Signal (dBm)",
  [-85, -75, -65, -55],
  ["#46327e", "#365c8d", "#1fa187", "#7ad151", "#f2c80f"],
);

/** @param {string} name Hashed, so that a device has the same color in every tab and session. */
export function getDeviceColor(name) {
  const hash = [...name].reduce(
    (sum, character) => (31 * sum + (character.codePointAt(0) ?? 0)) % 1000003,
    0,
  );
  return DEVICE_PALETTE[hash % DEVICE_PALETTE.length];
}
