// The Accuracy view: the report's error map, its error distribution, and the areas to survey next.

import {
  createCollapsible,
  createHint,
  createList,
  createPropertyList,
  createSection,
  createStatistics,
  createSwatch,
} from "../lib/content.js";
import { createLabel, createSelect } from "../lib/controls.js";
import { createSvgElement, h } from "../lib/dom.js";
import {
  computeTickStep,
  formatCount,
  formatFloor,
  formatLocation,
  formatMeters,
  formatPercent,
  formatRoomOrCoordinates,
  joinParts,
} from "../lib/format.js";
import { replaceRoute } from "../lib/route.js";
import { AsyncContainer } from "../lib/states.js";
import { ACCENT_COLOR, ERROR_SCALE, MISS_RATE_SCALE } from "../map/colors.js";
import { fetchLayout } from "../map/layout.js";
import { createBackgroundMark, createMark, SiteMap } from "../map/site-map.js";
import { renderNoSurveyState } from "./shared.js";

const HOLDOUT_OPTIONS = [
  ["", "What suits this survey"],
  ["places", "Places left out"],
  ["walks", "Walks left out"],
  ["devices", "Devices left out"],
];
const CHART_SIZE = { width: 320, height: 180 };
const PLOT_AREA = { left: 38, right: 302, top: 8, bottom: 158 };
const BASELINE_COLOR = "#8592a6";
// The x axis ends near this percentile, because outliers would compress the rest of the curve.
const AXIS_PERCENTILE = 97;

/** @param {SiteViewContext} view */
export async function renderAccuracyView(view) {
  if (!view.site.scan_count)
    return renderNoSurveyState(view, "how accurate its positions are, and where they are worst");
  const [layout, { holdouts }] = await Promise.all([fetchLayout(view), view.siteApi("holdouts")]);
  const siteMap = new SiteMap(view, layout);
  const reportContainer = new AsyncContainer();
  const backgroundMarks = layout.points.map(createBackgroundMark);

  /** @param {string | null} holdout */
  const loadReport = (holdout) => {
    replaceRoute({ holdout });
    siteMap.setMarks(backgroundMarks);
    reportContainer.loadContent(
      "Testing the survey against itself. A large one takes a while…",
      (signal) => view.siteApi("report", { query: { holdout }, signal }),
      (report) => {
        // The largest errors are drawn last, so that other dots cannot cover them.
        const marks = report.places
          .toSorted((a, b) => (a.mean_error_m ?? 0) - (b.mean_error_m ?? 0))
          .map((result) => createMark(result.location, getResultColor(result), formatResult(result)));
        siteMap.setMarks(
          [...backgroundMarks, ...marks],
          report.mean_error_m == null ? MISS_RATE_SCALE : ERROR_SCALE,
        );
        return renderReport(report, siteMap);
      },
    );
  };
  const initialHoldout = holdouts.find((name) => name === view.route.holdout) ?? null;
  loadReport(initialHoldout);
  const options = HOLDOUT_OPTIONS.filter(([name]) => !name || holdouts.includes(name));
  const holdoutSelect = createSelect({}, options, initialHoldout);
  holdoutSelect.addEventListener("change", () => loadReport(holdoutSelect.value || null));
  return siteMap.renderWithPanel(
    "Accuracy",
    reportContainer.element,
    holdouts.length > 1 && createLabel("Test on", holdoutSelect),
  );
}

/** @param {Api.PlaceResult} result */
function getResultColor({ mean_error_m, miss_rate }) {
  return mean_error_m == null
    ? MISS_RATE_SCALE.getColor(100 * miss_rate)
    : ERROR_SCALE.getColor(mean_error_m);
}

/** @param {Api.PlaceResult} result */
function formatResult({ mean_error_m, miss_rate }) {
  return mean_error_m == null ? `${formatPercent(1 - miss_rate)} right` : `${formatMeters(mean_error_m)} off`;
}

/** @type {(label: string, value: number | null, formatValue: (value: number) => string) => [string, string] | false} */
const describeMetric = (label, value, formatValue) => value != null && [label, formatValue(value)];

/** @type {(report: Api.Report, siteMap: SiteMap) => Child} */
function renderReport(report, siteMap) {
  /** @param {Api.PlaceResult} result */
  const toResultRow = (result) => ({
    title: formatRoomOrCoordinates(result.location),
    detail: joinParts(
      formatFloor(result.location),
      result.miss_rate > 0 && `${formatPercent(result.miss_rate)} wrong room or floor`,
    ),
    trailing: formatResult(result),
    color: getResultColor(result),
    onSelect: () => siteMap.highlightLocation(result.location),
  });
  const confusionRows = report.confused_rooms.map((pair) => ({
    title: formatLocation(pair.location),
    detail: `Taken for ${formatLocation(pair.taken_for)}`,
    trailing: formatCount(pair.scans, "scan"),
  }));
  return [
    createStatistics(
      describeMetric("Mean error", report.mean_error_m, formatMeters),
      describeMetric("Right floor", report.floor_hit_rate, formatPercent),
      describeMetric("Right room", report.room_hit_rate, formatPercent),
    ),
    createHint(`From ${formatCount(report.tested_scans, "scan")}, tested on ${report.tested_on}.`),
    report.caveat != null && createHint(report.caveat),
    report.error_percentiles_m.length > 0 &&
      createSection("Scans within each distance", renderErrorChart(report)),
    createSection(
      "Survey next",
      report.survey_next.length
        ? createList("areas", report.survey_next.map(toResultRow))
        : createHint("No area does worse than the rest."),
    ),
    h(
      "div",
      {},
      report.mean_error_m != null &&
        report.worst_places.length > 0 &&
        createCollapsible("Worst points", createList("points", report.worst_places.map(toResultRow))),
      confusionRows.length > 0 && createCollapsible("Confused rooms", createList("rooms", confusionRows)),
      createCollapsible(
        "More figures",
        createPropertyList(
          describeMetric("Median error", report.median_error_m, formatMeters),
          describeMetric("75% are within", report.p75_error_m, formatMeters),
          describeMetric("95% are within", report.p95_error_m, formatMeters),
          describeMetric("Inside the 68% radius", report.accuracy_coverage, formatPercent),
          describeMetric("Inside the 95% radius", report.accuracy95_coverage, formatPercent),
          describeMetric("Refused", report.refusal_rate, formatPercent),
        ),
      ),
    ),
  ];
}

/**
 * Plots the cumulative distribution of position errors, for radiomap and for the kNN baseline.
 * @param {Api.Report} report
 */
function renderErrorChart(report) {
  const series = [
    { name: `Classic kNN, k=${report.classic_k}`, errors: report.classic, color: BASELINE_COLOR },
    { name: "radiomap", errors: report, color: ACCENT_COLOR },
  ].filter(({ errors }) => errors.error_percentiles_m.length);
  const step = computeTickStep(
    Math.max(4, ...series.map(({ errors }) => errors.error_percentiles_m[AXIS_PERCENTILE])) / 4,
  );
  const { left, right, top, bottom } = PLOT_AREA;
  /** @param {number} meters */
  const scaleX = (meters) => left + (meters / (4 * step)) * (right - left);
  /** @param {number} percentile */
  const scaleY = (percentile) => bottom - (percentile / 100) * (bottom - top);

  const axes = [0, 1, 2, 3, 4].map((tick) => [
    createSvgElement("line", { x1: left, x2: right, y1: scaleY(tick * 25), y2: scaleY(tick * 25) }),
    createSvgElement(
      "text",
      { x: left - 6, y: scaleY(tick * 25) + 4, "text-anchor": "end" },
      `${tick * 25}%`,
    ),
    createSvgElement(
      "text",
      { x: scaleX(tick * step), y: bottom + 16, "text-anchor": "middle" },
      `${tick * step} m`,
    ),
  ]);
  const curves = series.map(({ errors, color }) => {
    const vertices = errors.error_percentiles_m.map((error, percentile) => [
      scaleX(error),
      scaleY(percentile),
    ]);
    return createSvgElement("polyline", {
      points: vertices.filter(([x]) => x <= right).join(" "),
      stroke: color,
    });
  });
  const [median, p95] = [report.median_error_m, report.p95_error_m].map(formatMeters);
  const altText = `Half of the scans are within ${median}, and 95% within ${p95}.`;
  const legendItems = series.map(({ name, errors, color }) =>
    h("span", {}, createSwatch(color), `${name}: mean ${formatMeters(errors.mean_error_m)}`),
  );
  const viewBox = `0 0 ${CHART_SIZE.width} ${CHART_SIZE.height}`;
  return h(
    "figure.chart",
    {},
    createSvgElement("svg", { viewBox, role: "img", "aria-label": altText }, axes, curves),
    h("figcaption", {}, legendItems.reverse()),
  );
}
