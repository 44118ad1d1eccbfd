// The Survey view: the reference points, and the actions that add, relabel, delete and export scans.

import {
  createCollapsible,
  createHint,
  createList,
  createNotice,
  createPage,
  createSection,
  createStatistics,
} from "../lib/content.js";
import { createActionBar, createButton, createDownloadButton, createFileButton } from "../lib/controls.js";
import { h, requireElement } from "../lib/dom.js";
import { formatCount, formatDateTime, formatFloor, formatTruncatedList, joinParts } from "../lib/format.js";
import { AsyncContainer, createEmptyState } from "../lib/states.js";
import { HIGHLIGHT_COLOR, SCAN_COUNT_SCALE } from "../map/colors.js";
import { fetchLayout, findNearestRoom, getFloorKey, hasCoordinates } from "../map/layout.js";
import { createBackgroundMark, SiteMap } from "../map/site-map.js";
import { renderPlanMismatchNotice } from "./shared.js";
import { openCaptureDialog, renderActiveCaptures } from "./survey/capture.js";
import { createImportQueue } from "./survey/import.js";
import { formatPlacement } from "./survey/placement.js";
import {
  createImportSelection,
  createPointSelection,
  createRoomSelection,
  createWalkSelection,
  renderSelectionCard,
} from "./survey/selection.js";
import { renderStartOptions } from "./survey/start.js";

/**
 * @import { Mark } from "../map/site-map.js"
 * @import { ScanSelection } from "./survey/selection.js"
 */

const MAX_NAMES_PER_ROW = 3;
const EXPORT_FORMATS = { jsonl: "JSON Lines", csv: "CSV", xlsx: "Excel" };

/** @param {SiteViewContext} view */
export async function renderSurveyView(view) {
  const importFiles = createImportQueue(view);
  const importButton = createFileButton("Import a file…", importFiles, {
    variant: "primary",
    multiple: true,
  });
  if (!view.hasScope("read")) {
    const description =
      "Drop a file here, or choose one. Seeing the survey needs the read scope, which this key lacks.";
    const page = createPage("Survey", null, createEmptyState("Import a survey", description, importButton));
    enableFileDrop(view, page, importFiles);
    return page;
  }
  const [layout, { surveys }, { imports }] = await Promise.all([
    fetchLayout(view),
    view.siteApi("surveys"),
    view.siteApi("imports"),
  ]);
  const hasScans = surveys.length > 0;
  const locationCount = view.site.scan_count
    ? 0
    : (await view.siteApi("access-point-locations")).access_points.length;
  const canAddScans = view.hasScope("survey");
  const selectionContainer = new AsyncContainer();
  /** @type {SiteMap} */
  const siteMap = new SiteMap(view, layout, (position, mark) => {
    if (mark?.colocated && mark.colocated.length > 1) listColocatedPoints(mark.colocated);
    else if (mark) showSelection(createPointSelection(mark));
    else if (canAddScans) promptForCapture(position);
  });
  /** @param {Mark[]} marks */
  const listColocatedPoints = (marks) => {
    const rows = marks.map((mark) => ({
      title: mark.location.room ?? "No room",
      trailing: mark.note,
      onSelect: () => showSelection(createPointSelection(mark)),
    }));
    selectionContainer.setContent(
      createSection(`${marks.length} points share this spot`, createList("points", rows)),
    );
    requireElement(selectionContainer.element, "button").focus();
    siteMap.highlightLocation(createPointSelection(marks[0]).location);
  };
  /** @param {Position | null} position */
  const promptForCapture = (position) => {
    const room = position && findNearestRoom(siteMap.floor, position);
    openCaptureDialog(view, { ...siteMap.floor, ...position, room });
  };
  const allMarks = layout.points.map((point) =>
    createPointMark(point, SCAN_COUNT_SCALE.getColor(point.scan_count)),
  );

  const clearSelection = () => {
    selectionContainer.setContent();
    siteMap.clearHighlight();
    siteMap.setMarks(allMarks, allMarks.length ? SCAN_COUNT_SCALE : undefined);
  };
  /** @param {Api.Point[]} points */
  const highlightPoints = (points) => {
    const marks = points.map((point) => createPointMark(point, HIGHLIGHT_COLOR));
    siteMap.setMarks([...layout.points.map(createBackgroundMark), ...marks]);
    if (points.length) siteMap.revealLocation({ ...points[0].location, x: points[0].x, y: points[0].y });
  };
  /** @param {ScanSelection} selection */
  const showSelection = (selection) => {
    clearSelection();
    selectionContainer.loadContent(
      "Loading the selection…",
      (signal) => view.siteApi("points", { query: selection.filter, signal }),
      ({ points }) => {
        if (selection.location) siteMap.highlightLocation(selection.location);
        else highlightPoints(points);
        const card = renderSelectionCard(view, selection, points, clearSelection);
        queueMicrotask(() => card.focus());
        return card;
      },
    );
  };
  clearSelection();

  const roomRows = createRoomRows(layout.points, showSelection);
  const onCapture = () => promptForCapture(null);
  const summary = [
    createStatistics(
      ["Scans", view.site.scan_count?.toLocaleString("en")],
      ["Points", layout.points.length.toLocaleString("en")],
      ["Floors", layout.floors.filter((floor) => floor.points.length).length],
    ),
    createHint(describeNextStep(view, layout.points)),
    canAddScans
      ? createActionBar(importButton, createButton("I am here…", onCapture))
      : createHint("Adding scans needs the survey scope, which this key lacks."),
  ];
  const exportButtons = Object.entries(EXPORT_FORMATS).map(([format, label]) =>
    createDownloadButton(view, label, { path: "export", query: { format }, suffix: `.${format}` }),
  );
  const workspace = siteMap.renderWithPanel(
    "Survey",
    view.key.device &&
      createNotice(`This key lists only the scans of “${view.key.device}”, and those that name no device.`),
    canAddScans && renderActiveCaptures(view),
    renderPlanMismatchNotice(view, layout.floors),
    selectionContainer.element,
    hasScans ? summary : renderStartOptions(view, { importButton, onCapture, locationCount }),
    hasScans &&
      h(
        "div",
        {},
        createCollapsible(
          `Walks (${surveys.length})`,
          createList("walks", createWalkRows(surveys, showSelection)),
        ),
        roomRows.length > 0 && createCollapsible(`Rooms (${roomRows.length})`, createList("rooms", roomRows)),
        imports.length > 0 &&
          createCollapsible(
            `Imports (${imports.length})`,
            createList("imports", createImportRows(imports, showSelection)),
          ),
        createCollapsible(
          "Export",
          createHint("Every scan, in a file that imports back."),
          createActionBar(exportButtons),
        ),
      ),
  );
  if (canAddScans) enableFileDrop(view, workspace, importFiles);
  return workspace;
}

/** @type {(view: SiteViewContext, points: Api.Point[]) => string} */
function describeNextStep(view, points) {
  if (!points.length && view.key.device) return "No listed scan has a measured location.";
  if (!points.length)
    return "No scan has a measured location, so walks without waypoints cannot be placed yet.";
  if (!points.some(hasCoordinates)) return "Choose a room to see its scans.";
  return `Choose a point to see its scans.${view.hasScope("survey") ? " Choose an empty spot to survey it, or drop a file here." : ""}`;
}

/** @type {(point: Api.Point, color: string) => Mark} */
const createPointMark = (point, color) => ({ ...point, color, note: formatCount(point.scan_count, "scan") });

/** @param {string[]} names */
const formatNames = (names) => formatTruncatedList(names, MAX_NAMES_PER_ROW);

/**
 * @param {Api.SurveySummary[]} walks
 * @param {(selection: ScanSelection) => void} onSelect
 */
function createWalkRows(walks, onSelect) {
  return walks.map((walk) => {
    const selection = createWalkSelection(walk);
    const floors = formatFloor({ building: formatNames(walk.buildings), floor: formatNames(walk.floors) });
    return {
      title: selection.title,
      detail: joinParts(
        floors,
        formatNames(walk.rooms),
        formatDateTime(walk.last_scan_at),
        formatNames(walk.devices),
        formatPlacement(walk),
      ),
      trailing: formatCount(walk.scan_count, "scan"),
      onSelect: () => onSelect(selection),
    };
  });
}

/**
 * @param {Api.ImportSummary[]} imports
 * @param {(selection: ScanSelection) => void} onSelect
 */
function createImportRows(imports, onSelect) {
  return imports.map((summary) => {
    const selection = createImportSelection(summary);
    return {
      title: selection.title,
      detail: joinParts(selection.detail, formatNames(summary.surveys)),
      trailing: formatCount(summary.scan_count, "scan"),
      onSelect: () => onSelect(selection),
    };
  });
}

/**
 * @param {Api.Point[]} points
 * @param {(selection: ScanSelection) => void} onSelect
 */
function createRoomRows(points, onSelect) {
  const rooms = points.flatMap(({ location: { building, floor, room } }) =>
    room ? { building, floor, room } : [],
  );
  const uniqueRooms = new Map(rooms.map((location) => [getFloorKey(location) + location.room, location]));
  return [...uniqueRooms.values()]
    .map((location) => ({
      title: location.room,
      detail: formatFloor(location),
      onSelect: () => onSelect(createRoomSelection(location)),
    }))
    .sort((a, b) => a.title.localeCompare(b.title, "en", { numeric: true }));
}

/**
 * Accepts files dropped anywhere on the page, including on an open dialog, until the view closes.
 * @param {ViewContext} view
 * @param {HTMLElement} element Highlighted while files are dragged over the page.
 * @param {(files: File[]) => void} onDrop
 */
function enableFileDrop({ signal }, element, onDrop) {
  /** @param {boolean} isHighlighted */
  const setHighlight = (isHighlighted) => element.classList.toggle("drop-target", isHighlighted);
  /** @param {DragEvent} event */
  const handleDrop = ({ dataTransfer }) => {
    setHighlight(false);
    if (dataTransfer?.files.length) onDrop([...dataTransfer.files]);
  };
  addEventListener(
    "dragover",
    (event) => setHighlight(event.dataTransfer?.types.includes("Files") ?? false),
    { signal },
  );
  addEventListener("dragleave", () => setHighlight(false), { signal });
  addEventListener("drop", handleDrop, { signal });
}
