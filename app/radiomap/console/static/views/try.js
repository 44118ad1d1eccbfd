// The "Try it" view: locates a pasted scan, and shows the fix and its weighted neighbors.

import { ApiError } from "../lib/api.js";
import {
  createCollapsible,
  createHint,
  createList,
  createNotice,
  createPropertyList,
  createSection,
} from "../lib/content.js";
import { createButton, createCheckbox, createForm, createLabel } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import {
  formatCoordinates,
  formatCount,
  formatFloor,
  formatMeters,
  formatPercent,
  formatRoomOrCoordinates,
  joinParts,
} from "../lib/format.js";
import { AsyncContainer, showToast } from "../lib/states.js";
import { ACCENT_COLOR, HIGHLIGHT_COLOR } from "../map/colors.js";
import { fetchLayout, getFloorKey, hasCoordinates } from "../map/layout.js";
import { createAccuracyCircle, createPin, createPolyline } from "../map/overlays.js";
import { createBackgroundMark, createMark, SiteMap } from "../map/site-map.js";
import { fetchVisibleZones, isZoneOnFloor, ZoneLayer } from "../map/zone-layer.js";
import { createPointSelection } from "./survey/selection.js";

/** @import { Overlay } from "../map/site-map.js" */

const MIN_SIGNIFICANT_WEIGHT = 0.01;
const SCAN_PLACEHOLDER =
  "a4:2b:8c:10:22:f1:-61\na4:2b:8c:10:31:07:-74\n\nor the output of nmcli, iw, netsh, termux-wifi-scaninfo or radiomap scan --json";
/** @type {Record<Api.FixSource, string>} */
const SOURCE_LABELS = { survey: "Survey scans", access_point_locations: "Access point locations" };

/** @param {SiteViewContext} view */
export async function renderTryView(view) {
  const [layout, zones] = await Promise.all([fetchLayout(view), fetchVisibleZones(view)]);
  const siteMap = new SiteMap(view, layout);
  const zoneLayer = new ZoneLayer(siteMap, zones);
  const backgroundMarks = layout.points.map(createBackgroundMark);
  const resultContainer = new AsyncContainer();
  const textarea = h("textarea", {
    name: "scan",
    rows: 5,
    required: true,
    spellcheck: "false",
    placeholder: SCAN_PLACEHOLDER,
  });

  /** @type {(neighbors?: Api.Neighbor[], fix?: Api.Fix) => void} */
  const updateMap = (neighbors = [], fix = undefined) => {
    const marks = mergeNeighborsByLocation(neighbors).map(({ location, weight }) => ({
      ...createMark(location, HIGHLIGHT_COLOR, `${formatPercent(weight)} of the vote`),
      isBackground: weight < MIN_SIGNIFICANT_WEIGHT,
    }));
    const roomMarks = [];
    if (fix?.room && !hasCoordinates(fix)) {
      const neighborMark = marks.find(({ location }) => getLocationKey(location) === getLocationKey(fix));
      roomMarks.push(createMark(fix, ACCENT_COLOR, joinParts("The scan is here", neighborMark?.note)));
    }
    siteMap.setMarks([...backgroundMarks, ...marks, ...roomMarks]);
    siteMap.clearHighlight();
    siteMap.setOverlays("fix", fix ? createFixOverlays(fix) : []);
    zoneLayer.highlightZones(fix ? filterFixZones(zones, fix) : []);
  };
  /** @param {{scan: string | null, best_effort: boolean}} values */
  const onSubmit = ({ scan, best_effort }) => {
    resultContainer.setContent();
    updateMap();
    const file = new Blob([scan ?? ""]);
    const explain = view.hasScope("read") && !view.key.device;
    const query = { explain, settled: true, trial: true, best_effort, format: "auto" };
    resultContainer.loadContent(
      "Locating…",
      (signal) => view.siteApi("location", { method: "POST", file, query, signal }).catch(unwrapNoFix),
      (result) => {
        if ("reason" in result) {
          updateMap(result.neighbors);
          return [createNotice(`No fix: ${result.detail}.`), renderExplanation(result, siteMap)];
        }
        updateMap(result.neighbors, result);
        siteMap.revealLocation(result);
        return [renderFixCard(result), renderExplanation(result, siteMap)];
      },
    );
  };
  const submitSurveyScan = async () => {
    const points = siteMap.floor.points.length ? siteMap.floor.points : layout.points;
    const { filter } = createPointSelection(points[Math.floor(Math.random() * points.length)]);
    const { scans } = await view.siteApi("scans", { query: { ...filter, limit: 1 } });
    textarea.value = JSON.stringify({ signals: scans[0].signals });
    textarea.form?.requestSubmit();
    showToast("A survey scan matches itself, so a fresh one will do less well.");
  };

  updateMap();
  resultContainer.element.ariaLive = "polite";
  const extraButtons = layout.points.length > 0 && createButton("Use a survey scan", submitSurveyScan);
  return siteMap.renderWithPanel(
    "Try it",
    createForm(
      { submitLabel: "Locate", onSubmit, extraButtons },
      createLabel("Scan", textarea),
      createCheckbox("Guess even when unsure", "best_effort"),
    ),
    resultContainer.element,
    !view.hasScope("read") && createHint("The neighbours need the read scope, which this key lacks."),
  );
}

/** @param {unknown} error A no-fix response has status 404 but is a valid result. Other errors are rethrown. */
function unwrapNoFix(error) {
  if (!(error instanceof ApiError) || error.problem.code !== "no_fix") throw error;
  return /** @type {Api.NoFix} */ (error.problem);
}

/** @type {(zones: Api.Zone[], fix: Api.Fix) => Api.Zone[]} Returns those of `zones` that `fix` lists. */
function filterFixZones(zones, fix) {
  const names = new Set(fix.zones.map(({ name }) => name.toLowerCase()));
  return zones.filter((zone) => names.has(zone.properties.name.toLowerCase()) && isZoneOnFloor(zone, fix));
}

/** @param {Api.Location} location */
const getLocationKey = (location) =>
  JSON.stringify([getFloorKey(location), location.room, location.x, location.y]);

/**
 * Sums the weights of neighbors with the same location: a room without coordinates has several reference points.
 * @param {Api.Neighbor[]} neighbors
 * @returns {Api.Neighbor[]} By descending weight.
 */
function mergeNeighborsByLocation(neighbors) {
  return [...Map.groupBy(neighbors, ({ location }) => getLocationKey(location)).values()]
    .map((group) => ({
      location: group[0].location,
      distance: Math.min(...group.map(({ distance }) => distance)),
      weight: group.reduce((sum, { weight }) => sum + weight, 0),
    }))
    .sort((a, b) => b.weight - a.weight);
}

/** @type {(fix: Api.Fix) => Overlay[]} */
function createFixOverlays(fix) {
  if (!hasCoordinates(fix)) return [];
  /** @type {Overlay[]} */
  const neighborLines = (fix.neighbors ?? [])
    .filter(({ weight }) => weight >= MIN_SIGNIFICANT_WEIGHT)
    .map(({ location, weight }) => [
      location,
      (position) =>
        createPolyline([fix, position], { color: HIGHLIGHT_COLOR, weight: 1 + 4 * weight, opacity: 0.6 }),
    ]);
  return [
    [
      fix,
      () =>
        createAccuracyCircle(fix, fix.accuracy95_m, ACCENT_COLOR, { dashArray: "5 5", fillOpacity: 0.05 }),
    ],
    [fix, () => createAccuracyCircle(fix, fix.accuracy_m, ACCENT_COLOR)],
    ...neighborLines,
    [fix, () => createPin(fix, "dot")],
  ];
}

/** @param {number | null} confidence */
const formatConfidence = (confidence) => confidence != null && `${formatPercent(confidence)} sure`;

/** @param {Api.Fix} fix */
function renderFixCard(fix) {
  const { latitude, longitude } = fix;
  return h(
    "section.card.selected.stack",
    { "aria-label": "Fix" },
    h("h2", {}, formatRoomOrCoordinates(fix)),
    createPropertyList(
      fix.room != null && fix.room_confidence != null && ["Room", formatConfidence(fix.room_confidence)],
      formatFloor(fix) !== "" && ["On", joinParts(formatFloor(fix), formatConfidence(fix.floor_confidence))],
      fix.zones.length > 0 && [
        "Zones",
        fix.zones.map(({ name, confidence }) => h("div", {}, joinParts(name, formatConfidence(confidence)))),
      ],
      fix.room != null && hasCoordinates(fix) && ["Position", formatCoordinates(fix)],
      fix.accuracy_m != null && [
        "Radius",
        `${formatMeters(fix.accuracy_m)} (68%), ${formatMeters(fix.accuracy95_m)} (95%)`,
      ],
      latitude != null && ["Degrees", formatCoordinates({ latitude, longitude })],
      ["Source", SOURCE_LABELS[fix.source]],
    ),
  );
}

/** @type {(explanation: Api.Explanation, siteMap: SiteMap) => Child} */
function renderExplanation({ used, ignored = [], neighbors = [] }, siteMap) {
  const neighborRows = mergeNeighborsByLocation(neighbors).map(({ location, distance, weight }) => ({
    title: formatRoomOrCoordinates(location),
    detail: joinParts(formatFloor(location), `signal distance ${distance.toFixed(2)}`),
    trailing: formatPercent(weight),
    onSelect: () => siteMap.highlightLocation(location),
  }));
  const ignoredRows = ignored.map(({ bssid, reason }) => ({
    title: bssid,
    trailing: reason.replaceAll("_", " "),
  }));
  return [
    used && createHint(`${formatCount(used.length, "reading")} used.`),
    ignoredRows.length > 0 &&
      createCollapsible(
        `${formatCount(ignoredRows.length, "reading")} ignored`,
        createList("readings", ignoredRows),
      ),
    neighborRows.length > 0 && createSection("Neighbours that voted", createList("neighbours", neighborRows)),
  ];
}
