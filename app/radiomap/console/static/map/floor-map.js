// A Leaflet map of one floor in meters: its plan or a grid, and dots that are selectable by pointer or keyboard.

import { isAbortError, toError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatCoordinates, joinParts, roundToCentimeter } from "../lib/format.js";
import { showErrorToast } from "../lib/states.js";
import { DotLayer } from "./dot-layer.js";
import { getFloorKey, getPlanBounds, getSurveyBounds, toLatLng } from "./layout.js";
import { deleteViewport, loadViewport, saveViewport } from "./viewport-store.js";

/**
 * @import { Mark } from "./site-map.js"
 * @typedef {(position: Position, mark?: Mark) => void} PickHandler
 */

const HIT_RADIUS_PX = 10;
const DEFAULT_BOUNDS = L.latLngBounds([0, 0], [30, 40]);
const KEYBOARD_HELP = "Arrows move, + and − zoom, N and P go to the next and previous point";
/** @type {Record<string, number | undefined>} */
const DOT_OFFSET_BY_KEY = { n: 1, p: -1 };

/** @param {L.LatLng} latLng */
const toPosition = ({ lng, lat }) => ({ x: roundToCentimeter(lng), y: roundToCentimeter(lat) });

export class FloorMap {
  #view;
  /** @type {FloorLayout} */
  #floor = { points: [], plan: null };
  #dotLayer;
  #planLayer;
  #readout = h("p.readout");
  #isMovedByUser = false;
  /** @type {L.LatLngBounds | null} */
  #fallbackBounds = null;

  /**
   * @param {SiteViewContext} view
   * @param {PickHandler} [onPick]
   */
  constructor(view, onPick) {
    this.#view = view;
    const help = `${KEYBOARD_HELP}${onPick ? ", Enter chooses" : ""}.`;
    const container = h("div.map", { role: "application", "aria-label": `Floor map. ${help}` });
    this.element = h(
      "div.map-frame",
      {},
      container,
      h("p.keyboard-help", { "aria-hidden": "true" }, help),
      this.#readout,
    );
    container.classList.toggle("pickable", Boolean(onPick));

    // Zoom 0 is one pixel per meter. The canvas is drawn for one zoom level, so zoom animation is off.
    this.leaflet = L.map(container, {
      crs: L.CRS.Simple,
      minZoom: -16,
      maxZoom: 8,
      zoomSnap: 0,
      zoomDelta: 0.5,
      zoomAnimation: false,
      fadeAnimation: false,
      doubleClickZoom: !onPick,
      keyboardPanDelta: 20,
      trackResize: false,
      attributionControl: false,
      zoomControl: false,
    }).setView([0, 0], 0);
    L.control.zoom({ position: "topright" }).addTo(this.leaflet);
    L.control.scale({ imperial: false, position: "bottomright" }).addTo(this.leaflet);
    this.#planLayer = new PlanLayer(this.leaflet, view);
    this.#dotLayer = new DotLayer(this.leaflet);
    this.#addListeners(container, onPick);

    const resizeObserver = new ResizeObserver(() => {
      // Resizing fires "moveend", which must not be saved as the user's viewport.
      this.#isMovedByUser = false;
      this.leaflet.invalidateSize();
      this.#restoreViewport();
    });
    resizeObserver.observe(container);
    view.signal.addEventListener("abort", () => {
      resizeObserver.disconnect();
      this.leaflet.remove();
    });
  }

  /**
   * @param {HTMLElement} container
   * @param {PickHandler} [onPick]
   */
  #addListeners(container, onPick) {
    const map = this.leaflet;
    map.on("click", ({ latlng }) => onPick?.(toPosition(latlng), this.#findDot(latlng)));
    map.on("mousemove", ({ latlng }) => this.#updateReadout(latlng, "off"));
    map.on("mouseout", () => this.#readout.replaceChildren());
    map.on("moveend", () => {
      if (container.matches(":focus-visible")) this.#updateReadout(map.getCenter(), "polite");
      if (this.#isMovedByUser)
        saveViewport(this.#viewportKey, { center: map.getCenter(), zoom: map.getZoom() });
    });
    for (const type of ["pointerdown", "wheel", "keydown"]) {
      container.addEventListener(type, () => (this.#isMovedByUser = true), { capture: true, passive: true });
    }
    container.addEventListener("keydown", (event) => {
      if (event.target !== container || event.ctrlKey || event.metaKey) return;
      const offset = DOT_OFFSET_BY_KEY[event.key.toLowerCase()];
      const nextDot = offset && this.#dotLayer.getAdjacentDot(this.#findDot(map.getCenter()), offset);
      if (nextDot) map.setView(toLatLng(nextDot), map.getZoom(), { animate: false });
      if (event.key !== "Enter") return;
      // `onPick` may move the focus into a form, which this key press must not submit.
      event.preventDefault();
      if (!event.repeat) onPick?.(toPosition(map.getCenter()), this.#findDot(map.getCenter()));
    });
  }

  /** @param {L.LatLng} latLng */
  #findDot(latLng) {
    return this.#dotLayer.findNearestDot(latLng, HIT_RADIUS_PX);
  }

  /**
   * @param {L.LatLng} latLng
   * @param {"polite" | "off"} ariaLive
   */
  #updateReadout(latLng, ariaLive) {
    const dot = this.#findDot(latLng);
    this.#readout.ariaLive = ariaLive;
    const marks = dot?.colocated.length ? dot.colocated : [dot];
    const notes = marks.map((mark) => joinParts(mark?.location.room, mark?.note)).join("; ");
    this.#readout.textContent = joinParts(formatCoordinates(dot ?? toPosition(latLng)), notes);
  }

  get #viewportKey() {
    /** @type {Site} */
    const site = this.#view.site;
    return JSON.stringify([site.instance_id ?? site.site, getFloorKey(this.#floor), this.#floor.plan]);
  }

  /** @param {FloorLayout} floor */
  showFloor(floor) {
    this.#floor = floor;
    this.#fallbackBounds = null;
    this.#restoreViewport();
    this.#planLayer.setPlan(floor.plan);
  }

  /** @param {(Mark & Position)[]} marks */
  setMarks(marks) {
    this.#dotLayer.setMarks(marks, !this.#floor.plan);
    this.element.classList.toggle(
      "has-data",
      marks.some((mark) => !mark.isBackground),
    );
  }

  /** @param {Api.PlanDetails} plan The floor's plan with an unsaved placement. */
  previewPlan(plan) {
    this.#planLayer.setPlan(plan);
  }

  /** @param {Position} position */
  panIntoView(position) {
    this.leaflet.panInside(toLatLng(position), { padding: [60, 60], animate: false });
  }

  /** @param {L.LatLngBounds} bounds Used only for a floor that has neither a plan nor coordinates. */
  setFallbackBounds(bounds) {
    const isEmpty = !this.#floor.plan && !getSurveyBounds(this.#floor).isValid();
    if (!isEmpty || this.#fallbackBounds || !bounds.isValid()) return;
    this.#fallbackBounds = bounds.pad(0.5);
    this.#restoreViewport();
  }

  /** Zooms to the whole floor. */
  resetViewport() {
    deleteViewport(this.#viewportKey);
    this.#restoreViewport();
  }

  #restoreViewport() {
    this.#isMovedByUser = false;
    if (!this.leaflet.getSize().y) return;
    const viewport = loadViewport(this.#viewportKey);
    if (viewport) return void this.leaflet.setView(viewport.center, viewport.zoom, { animate: false });
    const bounds = getSurveyBounds(this.#floor);
    if (this.#floor.plan) bounds.extend(getPlanBounds(this.#floor.plan));
    const paddedBounds = bounds.isValid()
      ? bounds.pad(this.#floor.plan ? 0.02 : 0.12)
      : (this.#fallbackBounds ?? DEFAULT_BOUNDS);
    this.leaflet.fitBounds(paddedBounds, { maxZoom: 6, animate: false });
  }
}

/** The floor plan image. Leaflet's `ImageOverlay` does not support rotation. */
class PlanLayer {
  #map;
  #view;
  #pane;
  /** @type {Api.PlanDetails | null} */
  #plan = null;
  #requestController = new AbortController();

  /**
   * @param {L.Map} map
   * @param {SiteViewContext} view
   */
  constructor(map, view) {
    this.#map = map;
    this.#view = view;
    this.#pane = map.createPane("plan");
    map.on("zoom viewreset moveend", () => this.#updateTransform());
  }

  /** @param {Api.PlanDetails | null} plan The image is not fetched again if only the placement changed. */
  setPlan(plan) {
    const isSameImage = plan?.id === this.#plan?.id;
    this.#plan = plan;
    if (isSameImage) return this.#updateTransform();
    this.#requestController.abort();
    this.#requestController = new AbortController();
    this.#pane.replaceChildren();
    if (plan) this.#loadImage(plan.id, this.#requestController.signal);
  }

  /**
   * An `<img>` cannot send the API key, so the image is fetched as a blob.
   * @param {number} planId
   * @param {AbortSignal} signal
   */
  async #loadImage(planId, signal) {
    try {
      const blob = await this.#view.siteApi(`plans/${planId}/image`, { responseType: "blob", signal });
      const src = URL.createObjectURL(blob);
      const revokeUrl = () => URL.revokeObjectURL(src);
      this.#pane.append(h("img", { src, alt: "Floor plan", onload: revokeUrl, onerror: revokeUrl }));
      this.#updateTransform();
    } catch (error) {
      if (!isAbortError(error)) showErrorToast(`The plan did not load: ${toError(error).message}`);
    }
  }

  #updateTransform() {
    const image = this.#pane.querySelector("img");
    if (!image || !this.#plan) return;
    const { width_px, height_px, metres_per_pixel, rotation_deg } = this.#plan;
    const scale = metres_per_pixel * 2 ** this.#map.getZoom();
    const corner = this.#map.latLngToLayerPoint(toLatLng(this.#plan));
    Object.assign(image.style, {
      width: `${width_px * scale}px`,
      height: `${height_px * scale}px`,
      transform: `translate(${corner.x}px, ${corner.y}px) rotate(${rotation_deg}deg) translateY(-100%)`,
    });
  }
}
