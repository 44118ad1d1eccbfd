// The map component of a site's views: a floor picker, and the current floor as a map, as room tiles, or both.

import { createSwatch } from "../lib/content.js";
import { createButton, createSelect } from "../lib/controls.js";
import { applyColor, centerHorizontally, h, setChildren } from "../lib/dom.js";
import { MUTED_COLOR } from "./colors.js";
import { FloorMap } from "./floor-map.js";
import { getOrAddFloor, hasCoordinates, isSameFloor, saveFloorInRoute } from "./layout.js";
import { createPin } from "./overlays.js";

/**
 * @typedef {object} Mark A dot on the map or, without coordinates, a room tile.
 * @property {Api.Location} location
 * @property {number | null} [x]
 * @property {number | null} [y]
 * @property {string} color
 * @property {string} [note]
 * @property {boolean} [isBackground] Drawn smaller, for context only.
 * @property {number} [coverageRadius] The area within this many meters is tinted.
 * @property {Mark[]} [colocated] Set by the dot layer: all foreground marks at this position.
 */

/**
 * The factory is called, with the location's position, only if the location has coordinates on the current floor.
 * @typedef {[location: Api.Location, createLayer: (position: Position) => L.Layer]} Overlay
 */

/** @type {Map<string, Api.Floor>} */
const lastFloorBySite = new Map();

/** @type {(point: Pick<Mark, "location" | "x" | "y">) => Mark} */
export const createBackgroundMark = (point) => ({ ...point, color: MUTED_COLOR, isBackground: true });

/** @type {(location: Api.Location, color: string, note: string) => Mark} `location` must be in meters. */
export const createMark = (location, color, note) => ({
  location,
  x: location.x,
  y: location.y,
  color,
  note,
});

export class SiteMap {
  #view;
  #layout;
  #onPick;
  /** @type {Mark[]} */
  #marks = [];
  /** @type {(() => void)[]} */
  #floorListeners = [];
  /** @type {Map<string, {overlays: Overlay[], group: L.LayerGroup}>} */
  #overlayGroups = new Map();
  #floorPicker = h("div.floor-picker");
  #legend = h("div.legend");
  #roomList = h("ul.rooms", { "aria-label": "Rooms" });
  #fitButton = createButton("Fit", () => this.floorMap.resetViewport());

  /**
   * @param {SiteViewContext} view
   * @param {SiteLayout} layout
   * @param {(position: Position | null, mark?: Mark) => void} [onPick] `position` is null for a room tile.
   */
  constructor(view, layout, onPick) {
    this.#view = view;
    this.#layout = layout;
    this.#onPick = onPick;
    this.floorMap = new FloorMap(view, onPick);
    /** Whether the route or the user has selected a floor. */
    this.isFloorSelected = "floor" in view.route || "building" in view.route;
    this.floor = this.#getFloorOrDefault(
      this.isFloorSelected ? view.route : lastFloorBySite.get(view.site.site),
    );
    this.#renderFloor();
  }

  /**
   * Renders the whole view: this map and a side panel.
   * @param {string} title
   * @param {...Child} panelContent
   */
  renderWithPanel(title, ...panelContent) {
    const toolbar = h("div.map-toolbar", {}, this.#floorPicker, this.#fitButton);
    return h(
      "div.workspace",
      {},
      h("div.site-map", {}, toolbar, this.floorMap.element, this.#roomList, this.#legend),
      h("div.panel.stack", {}, h("h1", {}, title), panelContent),
    );
  }

  /** @param {SiteLayout} layout The current floor stays selected if it still exists. */
  setLayout(layout) {
    this.#layout = layout;
    this.showFloor(this.#getFloorOrDefault(this.floor));
  }

  /**
   * @param {Api.Floor} [requested]
   * @returns {FloorLayout}
   */
  #getFloorOrDefault(requested) {
    const { floors } = this.#layout;
    const match = floors.find((floor) => requested && isSameFloor(floor, requested));
    return match ?? floors.find((floor) => floor.points.length) ?? floors.at(0) ?? getOrAddFloor(floors, {});
  }

  /** @param {() => void} listener Called immediately, and after each floor change. */
  addFloorListener(listener) {
    this.#floorListeners.push(listener);
    listener();
  }

  /** @param {Api.Floor} location */
  showFloor(location) {
    const floor = getOrAddFloor(this.#layout.floors, location);
    if (floor === this.floor) return;
    this.floor = floor;
    this.#renderFloor();
  }

  #renderFloor() {
    const { floor } = this;
    lastFloorBySite.set(this.#view.site.site, floor);
    saveFloorInRoute(floor);

    const picker = this.#floorPicker;
    const focusedControl = picker.querySelector(":focus");
    setChildren(
      picker,
      renderFloorPicker(this.#layout.floors, floor, (selectedFloor) => {
        this.isFloorSelected = true;
        this.showFloor(selectedFloor);
      }),
    );
    /** @type {HTMLElement | null} */
    const pressedButton = picker.querySelector("[aria-pressed=true]");
    if (focusedControl)
      (focusedControl.matches("select") ? picker.querySelector("select") : pressedButton)?.focus();
    centerHorizontally(pressedButton);

    const isRoomOnly = !floor.plan && floor.points.length > 0 && !floor.points.some(hasCoordinates);
    this.floorMap.element.hidden = this.#fitButton.hidden = isRoomOnly;
    this.floorMap.showFloor(floor);
    this.#renderMarks();
    for (const { overlays, group } of this.#overlayGroups.values()) this.#renderOverlays(overlays, group);
    for (const listener of this.#floorListeners) listener();
  }

  /** @param {Api.Location} location Switches to its floor and pans to its position, if it has one. */
  panToLocation(location) {
    this.showFloor(location);
    if (hasCoordinates(location)) this.floorMap.panIntoView(location);
  }

  /** @param {Api.Location} location Like `panToLocation`, and scrolls the page to the map. */
  revealLocation(location) {
    this.panToLocation(location);
    this.#scrollIntoView();
  }

  /** @param {Api.Location} location Like `revealLocation`, and draws a ring around it. */
  highlightLocation(location) {
    this.setOverlays("ring", [[location, (position) => createPin(position, "ring")]]);
    this.revealLocation(location);
  }

  clearHighlight() {
    this.setOverlays("ring", []);
  }

  /** @param {L.LatLngBounds} bounds */
  zoomToBounds(bounds) {
    this.floorMap.leaflet.fitBounds(bounds.pad(0.6), { maxZoom: 5, animate: false });
    this.#scrollIntoView();
  }

  #scrollIntoView() {
    this.#floorPicker.closest(".site-map")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Mark[]} marks Marks of all floors. Later ones are drawn on top.
   * @param {import("./colors.js").Legend} [scale] Shown as the legend.
   */
  setMarks(marks, scale) {
    this.#marks = marks;
    const legendItems = scale?.legend.map(([color, label]) => h("span", {}, createSwatch(color), label));
    setChildren(this.#legend, scale && [h("strong", {}, scale.title), legendItems]);
    this.#renderMarks();
  }

  /** From now on, shows the reference points as background on each floor that has no plan. */
  showPointsWithoutPlan() {
    this.addFloorListener(() =>
      this.setMarks(this.floor.plan ? [] : this.floor.points.map(createBackgroundMark)),
    );
  }

  /**
   * Replaces the overlay group called `name`.
   * @param {string} name
   * @param {Overlay[]} overlays
   */
  setOverlays(name, overlays) {
    this.#overlayGroups.get(name)?.group.remove();
    const group = L.layerGroup().addTo(this.floorMap.leaflet);
    this.#overlayGroups.set(name, { overlays, group });
    this.#renderOverlays(overlays, group);
  }

  /**
   * @param {Overlay[]} overlays
   * @param {L.LayerGroup} group
   */
  #renderOverlays(overlays, group) {
    group.clearLayers();
    for (const [location, createLayer] of overlays) {
      if (hasCoordinates(location) && isSameFloor(location, this.floor))
        group.addLayer(createLayer(location));
    }
  }

  #renderMarks() {
    const marks = this.#marks.filter((mark) => isSameFloor(mark.location, this.floor));
    this.floorMap.setMarks(marks.filter(hasCoordinates));
    const markByRoom = new Map(
      marks.filter((mark) => !hasCoordinates(mark)).map((mark) => [mark.location.room, mark]),
    );
    const focusedIndex = [...this.#roomList.children].findIndex((item) => item.matches(":focus-within"));
    const tiles = [...markByRoom.values()].map((mark) => this.#renderRoomTile(mark));
    setChildren(
      this.#roomList,
      tiles.map((tile) => h("li", {}, tile)),
    );
    tiles[focusedIndex]?.focus();
  }

  /** @param {Mark} mark */
  #renderRoomTile(mark) {
    const text = [h("strong", {}, mark.location.room), h("span", {}, mark.note)];
    const onclick = () => this.#onPick?.(null, mark);
    const tile = this.#onPick ? h("button.room", { type: "button", onclick }, text) : h("div.room", {}, text);
    return applyColor(tile, mark.color);
  }
}

/** @type {(floors: FloorLayout[], currentFloor: FloorLayout, onSelect: (floor: FloorLayout) => void) => Child} */
function renderFloorPicker(floors, currentFloor, onSelect) {
  const buildings = [...new Set(floors.map((floor) => floor.building))];
  /** @param {Api.Floor["building"]} building */
  const getFloors = (building) => floors.filter((floor) => floor.building === building);
  const options = buildings.map((name) => [name ?? "", name ? `Building ${name}` : "No building"]);
  const buildingSelect = createSelect({ "aria-label": "Building" }, options, currentFloor.building ?? "");
  buildingSelect.addEventListener("change", () => onSelect(getFloors(buildingSelect.value || null)[0]));
  const floorButtons = getFloors(currentFloor.building).map((floor) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(floor === currentFloor), onclick: () => onSelect(floor) },
      floor.floor ?? "None",
    ),
  );
  return [
    buildings.some(Boolean) && buildingSelect,
    floors.some((floor) => floor.floor) && [
      h("span.hint", { "aria-hidden": "true" }, "Floor"),
      h("div.segments", { role: "group", "aria-label": "Floor" }, floorButtons),
    ],
  ];
}
