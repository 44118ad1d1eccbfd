// The Mapping view: the ground that the survey, walks without waypoints and access point locations cover.

import { createCollapsible, createHint, createSection, SearchableList } from "../lib/content.js";
import { createActionBar, createButton, createFileButton } from "../lib/controls.js";
import { h, setChildren } from "../lib/dom.js";
import { formatLocation } from "../lib/format.js";
import { AsyncContainer } from "../lib/states.js";
import {
  ACCESS_POINT_COLOR,
  ESTIMATED_SCAN_COLOR,
  HIGHLIGHT_COLOR,
  MUTED_COLOR,
  SURVEYED_ROOM_COLOR,
} from "../map/colors.js";
import { CoverageLayer } from "../map/coverage-layer.js";
import { extendLayout, fetchLayout, hasCoordinates, isSameFloor } from "../map/layout.js";
import { createPin } from "../map/overlays.js";
import { createMark, SiteMap } from "../map/site-map.js";
import {
  ACCESS_POINT_RADIUS_M,
  COVERAGE_SOURCES,
  SCAN_RADIUS_M,
  suggestWaypoints,
} from "./mapping/coverage.js";
import { LocationEditor } from "./mapping/location-editor.js";
import { openLocationImportDialog } from "./mapping/location-import.js";
import { LocationStore } from "./mapping/location-store.js";
import { renderSuggestions, renderWalks } from "./mapping/panel.js";
import { isBeingPlaced } from "./survey/placement.js";

/**
 * @import { Mark } from "../map/site-map.js"
 * @typedef {{walks: Api.SurveySummary[], scans: Api.EstimatedScan[], settled: boolean}} WalkPlacement
 */

/** @type {import("../map/colors.js").Legend} */
const LEGEND = {
  title: "Ground",
  legend: [
    ...COVERAGE_SOURCES.toReversed().map(
      ({ color, name }) => /** @type {[string, string]} */ ([color, name]),
    ),
    [ESTIMATED_SCAN_COLOR, "Scan of a walk"],
    [ACCESS_POINT_COLOR, "Access point"],
  ],
};

/** @param {SiteViewContext} view */
export async function renderMappingView(view) {
  const store = new LocationStore(view);
  const [layout, placement, { rules }] = await Promise.all([
    fetchLayout(view),
    fetchWalkPlacement(view, false),
    view.siteApi("access-point-rules"),
    store.fetchLocations(),
  ]);
  const excludedNames = new Set(rules.filter((rule) => rule.excluded).map((rule) => rule.bssid));
  return new MappingView(view, layout, store, excludedNames, placement).element;
}

/** @type {(view: SiteViewContext, settled: boolean) => Promise<WalkPlacement>} `settled` waits for placement. */
async function fetchWalkPlacement({ siteApi }, settled) {
  const { surveys } = await siteApi("surveys", { query: { settled } });
  const walks = surveys.filter((walk) => walk.placement !== "waypoints");
  if (!walks.length) return { walks, scans: [], settled: true };
  const response = await siteApi("estimated-scans", { query: { settled } });
  return { walks, scans: response.scans, settled: response.settled && !walks.some(isBeingPlaced) };
}

class MappingView {
  #view;
  #surveyLayout;
  #store;
  #excludedNames;
  #placement;
  #layout;
  #siteMap;
  #coverageLayer;
  #editor;
  /** @type {Set<Api.EstimatedScan>} */
  #highlightedScans = new Set();
  #suggestionContainer = h("div");
  #walkContainer = h("div");
  #locationList = new SearchableList("access points");

  /**
   * @param {SiteViewContext} view
   * @param {SiteLayout} surveyLayout
   * @param {LocationStore} store
   * @param {Set<string>} excludedNames The access points that positioning ignores.
   * @param {WalkPlacement} placement
   */
  constructor(view, surveyLayout, store, excludedNames, placement) {
    this.#view = view;
    this.#surveyLayout = surveyLayout;
    this.#store = store;
    this.#excludedNames = excludedNames;
    this.#placement = placement;
    this.#layout = this.#buildLayout();
    this.#siteMap = new SiteMap(view, this.#layout, (position, mark) => this.#handlePick(position, mark));
    this.#coverageLayer = new CoverageLayer(this.#siteMap.floorMap.leaflet);
    this.#editor = new LocationEditor(view, store, this.#siteMap, () => this.#layout.floors);
    this.#siteMap.addFloorListener(() => this.#renderFloor());
    this.#renderLists();
    store.onChange = () => this.#renderChanges();

    const statusContainer = new AsyncContainer();
    /** @param {WalkPlacement} settledPlacement */
    const showPlacement = (settledPlacement) => {
      this.#placement = settledPlacement;
      this.#renderChanges();
      return null;
    };
    if (!placement.settled)
      statusContainer.loadContent("Placing the walks…", () => fetchWalkPlacement(view, true), showPlacement);
    // Walks come first if there are any, because some may need attention.
    const sections = [this.#renderLocationSection(), this.#suggestionContainer, this.#walkContainer];
    this.element = this.#siteMap.renderWithPanel(
      "Mapping",
      statusContainer.element,
      this.#editor.element,
      placement.walks.length ? sections.toReversed() : sections,
      renderCoverageHelp(),
    );
  }

  #buildLayout() {
    return extendLayout(this.#surveyLayout, [...this.#placement.scans, ...this.#store.locations]);
  }

  /** Shows new data without moving the map. */
  #renderChanges() {
    const { floor, floorMap } = this.#siteMap;
    const { leaflet, element } = floorMap;
    const [center, zoom, wasVisible] = [leaflet.getCenter(), leaflet.getZoom(), !element.hidden];
    this.#layout = this.#buildLayout();
    this.#siteMap.setLayout(this.#layout);
    if (wasVisible && isSameFloor(floor, this.#siteMap.floor))
      leaflet.setView(center, zoom, { animate: false });
    this.#renderLists();
  }

  #renderLists() {
    const { walks, scans } = this.#placement;
    /** @param {Api.EstimatedScan[]} walkScans */
    const highlightWalk = (walkScans) => {
      this.#highlightedScans = new Set(walkScans);
      this.#renderMarks();
      this.#siteMap.revealLocation(walkScans[Math.floor(walkScans.length / 2)]);
    };
    setChildren(this.#walkContainer, renderWalks(walks, scans, highlightWalk));
    this.#locationList.element.hidden = !this.#store.locations.length;
    this.#locationList.setRows(
      this.#store.locations.map((location) => ({
        title: location.bssid,
        detail: formatLocation(location),
        trailing: this.#excludedNames.has(location.bssid) && "Excluded",
        onSelect: () => this.#editor.selectLocations([location]),
      })),
    );
  }

  /** @type {<T extends Api.Floor>(locations: T[]) => T[]} */
  #filterByFloor(locations) {
    return locations.filter((location) => isSameFloor(location, this.#siteMap.floor));
  }

  #renderFloor() {
    const { building, floor } = this.#siteMap.floor;
    const [surveyFloor] = this.#filterByFloor(this.#surveyLayout.floors);
    const positions = {
      measured: surveyFloor?.points.filter(hasCoordinates) ?? [],
      estimated: this.#filterByFloor(this.#placement.scans),
      accessPoints: this.#filterByFloor(this.#store.locations)
        .filter(({ bssid }) => !this.#excludedNames.has(bssid))
        .filter(hasCoordinates),
    };
    this.#coverageLayer.setAreas(
      COVERAGE_SOURCES.map(({ source, ...style }) => ({ ...style, positions: positions[source] })),
    );
    this.#renderMarks();

    const suggestions = suggestWaypoints(positions);
    this.#siteMap.setOverlays(
      "suggestions",
      suggestions.map(({ x, y }, index) => [
        { building, floor, x, y },
        (position) => createPin(position, "ring", String(index + 1)),
      ]),
    );
    const unsurveyedFloors = this.#layout.floors.filter(
      ({ points }) => !points.some((point) => point.scan_count),
    );
    setChildren(
      this.#suggestionContainer,
      renderSuggestions(this.#view, this.#siteMap, suggestions, unsurveyedFloors),
    );
  }

  #renderMarks() {
    const scanMarks = this.#filterByFloor(this.#placement.scans).map((scan) => {
      const isHighlighted = this.#highlightedScans.has(scan);
      const color = isHighlighted ? HIGHLIGHT_COLOR : ESTIMATED_SCAN_COLOR;
      return { ...createMark(scan, color, scan.survey ?? ""), isBackground: !isHighlighted };
    });
    const locationMarks = this.#filterByFloor(this.#store.locations).map((location) => {
      const color = this.#excludedNames.has(location.bssid) ? MUTED_COLOR : ACCESS_POINT_COLOR;
      return createMark(location, color, hasCoordinates(location) ? location.bssid : "Access points only");
    });
    // These come last, so that they replace the tile of an access point in the same room.
    const roomMarks = this.#siteMap.floor.points
      .filter((point) => point.scan_count && !hasCoordinates(point))
      .map(({ location }) => createMark(location, SURVEYED_ROOM_COLOR, "Surveyed"));
    this.#siteMap.setMarks([...scanMarks, ...locationMarks, ...roomMarks], LEGEND);
  }

  /** @type {(position: Position | null, mark?: Mark) => void} `position` is null for a room tile. */
  #handlePick(position, mark) {
    const { building, floor } = this.#siteMap.floor;
    const room = mark?.location.room;
    const colocated = new Set(mark?.colocated?.map(({ location }) => location));
    const pickedLocations = this.#filterByFloor(this.#store.locations).filter((location) =>
      position ? colocated.has(location) : location.room?.toLowerCase() === room?.toLowerCase(),
    );
    this.#editor.handlePick({ building, floor, ...(position ?? { room }) }, pickedLocations);
  }

  #renderLocationSection() {
    const importFile = (/** @type {File[]} */ [file]) =>
      openLocationImportDialog(this.#view, file, this.#siteMap.floor);
    return createSection(
      "Access points",
      this.#view.hasScope("admin")
        ? [
            createHint("Choose a spot on the map to place an access point or a fixed receiver there."),
            createActionBar(
              createButton("Add…", () => this.#editor.openAddDialog(this.#siteMap.floor)),
              createFileButton("Import a sheet…", importFile),
            ),
          ]
        : createHint("Placing access points needs the admin scope, which this key lacks."),
      h("div.location-list", {}, this.#locationList.element),
    );
  }
}

const renderCoverageHelp = () =>
  createCollapsible(
    "What the colours mean",
    createHint(`Surveyed: within ${SCAN_RADIUS_M} m of a scan whose location was measured.`),
    createHint(`Estimated: within ${SCAN_RADIUS_M} m of a scan that was placed by its steps and readings.`),
    createHint(
      `Access points only: within ${ACCESS_POINT_RADIUS_M} m of a placed access point. Positions there are rough.`,
    ),
    createHint("The edges are approximate, because the server chooses the source by each scan’s readings."),
  );
