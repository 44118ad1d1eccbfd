// The Live view's devices: the list, the map markers, and the card of the followed device.

import { createHint, createListItem, SearchableList } from "../../lib/content.js";
import { createActionBar, createButton } from "../../lib/controls.js";
import { h, requireElement, setChildren } from "../../lib/dom.js";
import {
  compareNames,
  formatAge,
  formatCount,
  formatFloor,
  formatMeters,
  joinParts,
} from "../../lib/format.js";
import { buildHref, replaceRoute } from "../../lib/route.js";
import { getDeviceColor } from "../../map/colors.js";
import { interpolateNumber, interpolatePosition } from "../../map/geometry.js";
import { getFloorKey, hasCoordinates, isSameFloor, toLatLng } from "../../map/layout.js";
import { createAccuracyCircle, createPin } from "../../map/overlays.js";
import { createEraseButton, STALE_AFTER_S, UNLOCATED_DEVICE_TEXT } from "./device-shared.js";

/** @import { SiteMap } from "../../map/site-map.js" */

const ANIMATION_DURATION_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 1 : 1200;
/** @type {(keyof Api.DevicePosition)[]} */
const MARKER_FIELDS = ["measured_at", "x", "y", "present"];

/** @param {string} name Device names are case-insensitive. */
const getDeviceKey = (name) => name.toLowerCase();

export class DevicePanel {
  #view;
  #siteMap;
  /** @type {Map<string, DeviceEntry>} By device key. */
  #entries = new Map();
  #list = new SearchableList("devices", (matchingRows) => this.#filterMarkers(matchingRows));
  #followedCard = h("div.stack");
  #followedDetail = createHint();
  #unlocatedHint = createHint();
  /** @type {Set<string>} The keys of the registered devices that have had no fix. */
  #unlocatedKeys = new Set();
  /** @type {string | null} */
  #followedName = null;

  /**
   * @param {SiteViewContext} view
   * @param {SiteMap} siteMap
   */
  constructor(view, siteMap) {
    this.#view = view;
    this.#siteMap = siteMap;
    this.element = h(
      "div.stack.scrollable",
      { hidden: true },
      this.#followedCard,
      this.#list.element,
      this.#unlocatedHint,
    );
    this.#followDevice(view.route.device || null);
    siteMap.addFloorListener(() => {
      for (const entry of this.#entries.values()) entry.renderMarker();
    });
    view.signal.addEventListener("abort", () => this.setDevices([]));
  }

  /** The last fix of each device that is present on the site. */
  get presentFixes() {
    return [...this.#entries.values()].map((entry) => entry.fix).filter((fix) => fix.present);
  }

  get #followedEntry() {
    return this.#followedName === null ? undefined : this.#entries.get(getDeviceKey(this.#followedName));
  }

  /** @param {Api.ListedDevice[]} devices Every device. A missing one was erased or has expired. */
  setDevices(devices) {
    const fixes = devices.filter((device) => device.measured_at !== null);
    this.#unlocatedKeys = new Set(
      devices.filter((device) => device.measured_at === null).map(({ device }) => getDeviceKey(device)),
    );
    const previousEntries = this.#entries;
    const previousTimestamp = this.#followedEntry?.fix.measured_at;
    this.#entries = new Map();
    for (const fix of fixes.toSorted((a, b) => compareNames(a.device, b.device))) {
      const key = getDeviceKey(fix.device);
      const entry =
        previousEntries.get(key) ??
        new DeviceEntry(this.#siteMap, fix, (selected) => this.#selectEntry(selected));
      entry.setFix(fix);
      this.#entries.set(key, entry);
      previousEntries.delete(key);
    }
    for (const entry of previousEntries.values()) entry.removeMarker();
    this.#list.setRows([...this.#entries.values()].map((entry) => entry.row));
    this.#list.element.hidden = !fixes.length;
    this.#unlocatedHint.textContent = describeUnlocatedCount(this.#unlocatedKeys.size);
    this.element.hidden = !devices.length && !this.#followedName;

    this.#renderFollowedDetail();
    const followed = this.#followedEntry;
    if (followed && followed.fix.measured_at !== previousTimestamp) this.#siteMap.panToLocation(followed.fix);
  }

  #renderFollowedDetail() {
    const isUnlocated = this.#unlocatedKeys.has(getDeviceKey(this.#followedName ?? ""));
    this.#followedDetail.textContent =
      this.#followedEntry?.row.detail ?? (isUnlocated ? UNLOCATED_DEVICE_TEXT : "It has no recent position.");
  }

  renderAges() {
    for (const entry of this.#entries.values()) entry.renderAge();
  }

  /** Switches to the floor with the most devices, unless the current floor has one or a device is followed. */
  showOccupiedFloor() {
    const fixesByFloor = Map.groupBy(this.presentFixes, getFloorKey);
    if (this.#followedEntry || !fixesByFloor.size || fixesByFloor.has(getFloorKey(this.#siteMap.floor)))
      return;
    const [largestGroup] = [...fixesByFloor.values()].sort((a, b) => b.length - a.length);
    this.#siteMap.showFloor(largestGroup[0]);
  }

  /** @param {import("../../lib/content.js").Row[]} matchingRows */
  #filterMarkers(matchingRows) {
    const rowSet = new Set(matchingRows);
    for (const entry of this.#entries.values()) entry.setMatchesSearch(rowSet.has(entry.row));
  }

  /** @param {DeviceEntry} entry */
  #selectEntry({ fix }) {
    this.#followDevice(fix.device);
    this.#renderFollowedDetail();
    this.#siteMap.revealLocation(fix);
  }

  /** @param {string | null} name */
  #followDevice(name) {
    this.#followedName = name;
    replaceRoute({ device: name });
    const card =
      name &&
      h(
        "section.card.selected.stack",
        { "aria-label": "Followed device" },
        h("h2", {}, `Following “${name}”`),
        this.#followedDetail,
        createActionBar(
          h(
            "a.button",
            { href: buildHref({ site: this.#view.site.site, view: "history", device: name }) },
            "Its history",
          ),
          createButton("Stop following", () => this.#followDevice(null)),
          createEraseButton(this.#view, name, () => this.#followDevice(null)),
        ),
      );
    setChildren(this.#followedCard, card);
  }
}

/** @param {number} count Of the registered devices that have had no fix. */
function describeUnlocatedCount(count) {
  if (!count) return "";
  return `${formatCount(count, "registered device")} ${count === 1 ? "has" : "have"} had no position yet.`;
}

/** One device: its list row, and its pin and accuracy circle on the map. */
class DeviceEntry {
  #siteMap;
  #color;
  #receivedAt = performance.now();
  /** @type {{circle: L.Circle, pin: L.Marker} | null} */
  #marker = null;
  #matchesSearch = false;
  #animationFrameId = 0;

  /**
   * @param {SiteMap} siteMap
   * @param {Api.DevicePosition} fix
   * @param {(entry: DeviceEntry) => void} onSelect
   */
  constructor(siteMap, fix, onSelect) {
    this.#siteMap = siteMap;
    this.#color = getDeviceColor(fix.device);
    this.fix = fix;
    const element = createListItem({ title: fix.device, color: this.#color, onSelect: () => onSelect(this) });
    this.row = { title: fix.device, detail: "", element };
  }

  /** @param {Api.DevicePosition} fix The latest fix, which may be unchanged. */
  setFix(fix) {
    const hasChanged = MARKER_FIELDS.some((field) => fix[field] !== this.fix[field]);
    this.fix = fix;
    this.#receivedAt = performance.now();
    const accuracy = fix.accuracy_m != null && `± ${formatMeters(fix.accuracy_m)}`;
    this.row.detail = joinParts(!fix.present && "Left the site", fix.room, formatFloor(fix), accuracy);
    requireElement(this.row.element, "small").textContent = this.row.detail;
    if (hasChanged) this.renderMarker();
    else this.renderAge();
  }

  /** @param {boolean} matchesSearch Only matching devices have a marker. */
  setMatchesSearch(matchesSearch) {
    if (matchesSearch === this.#matchesSearch) return;
    this.#matchesSearch = matchesSearch;
    this.renderMarker();
  }

  /** Extrapolates the server's `age_s`, because the browser's clock may be wrong. */
  renderAge() {
    const ageSeconds = this.fix.age_s + (performance.now() - this.#receivedAt) / 1000;
    requireElement(this.row.element, "span.row-end").textContent = formatAge(ageSeconds);
    this.#marker?.pin.setOpacity(ageSeconds > STALE_AFTER_S ? 0.45 : 1);
  }

  renderMarker() {
    const { fix } = this;
    if (
      !this.#matchesSearch ||
      !fix.present ||
      !hasCoordinates(fix) ||
      !isSameFloor(fix, this.#siteMap.floor)
    ) {
      this.removeMarker();
    } else if (this.#marker) {
      this.#animateMarker(this.#marker, fix);
    } else {
      const { leaflet } = this.#siteMap.floorMap;
      this.#marker = {
        circle: createAccuracyCircle(fix, fix.accuracy_m, this.#color).addTo(leaflet),
        pin: createPin(fix, "dot", fix.device, this.#color).addTo(leaflet),
      };
    }
    this.renderAge();
  }

  removeMarker() {
    cancelAnimationFrame(this.#animationFrameId);
    this.#marker?.circle.remove();
    this.#marker?.pin.remove();
    this.#marker = null;
  }

  /**
   * @param {{circle: L.Circle, pin: L.Marker}} marker
   * @param {Position} target
   */
  #animateMarker({ circle, pin }, target) {
    const { lng: x, lat: y } = pin.getLatLng();
    const startRadius = circle.getRadius();
    const startTime = performance.now();
    const renderFrame = () => {
      const progress = Math.min(1, (performance.now() - startTime) / ANIMATION_DURATION_MS);
      const latLng = toLatLng(interpolatePosition({ x, y }, target, progress));
      pin.setLatLng(latLng);
      circle.setLatLng(latLng).setRadius(interpolateNumber(startRadius, this.fix.accuracy_m ?? 0, progress));
      if (progress < 1) this.#animationFrameId = requestAnimationFrame(renderFrame);
    };
    cancelAnimationFrame(this.#animationFrameId);
    renderFrame();
  }
}
