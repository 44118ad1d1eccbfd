// The Live view: current device positions, occupancy and recent events.

import { getSitePath } from "../lib/api.js";
import { createCollapsible, createHint, SearchableList } from "../lib/content.js";
import { h } from "../lib/dom.js";
import { formatAreaDetail, formatAreaName, formatCount, formatTime, joinParts } from "../lib/format.js";
import { runPollingLoop } from "../lib/polling.js";
import { createEmptyState } from "../lib/states.js";
import { ACCENT_COLOR, getDeviceColor } from "../map/colors.js";
import { fetchLayout, hasCoordinates, isSameFloor } from "../map/layout.js";
import { createBackgroundMark, SiteMap } from "../map/site-map.js";
import { fetchVisibleZones, ZoneLayer } from "../map/zone-layer.js";
import { DevicePanel } from "./live/device-panel.js";
import { formatExitReason } from "./live/device-shared.js";
import { renderReportCommand } from "./shared.js";

const DEVICES_POLL_INTERVAL_MS = 1000;
const ACTIVITY_POLL_INTERVAL_MS = 2000;
const LAYOUT_POLL_INTERVAL_MS = 3000;
const MAX_EVENTS = 50;
const AREA_KIND_ORDER = ["zone", "room", "floor"];

/** @param {SiteViewContext} view */
export async function renderLiveView(view) {
  let { revision } = view.site;
  const fetchMapData = () => Promise.all([fetchLayout(view), fetchVisibleZones(view)]);
  const [layout, zones] = await fetchMapData();
  const siteMap = new SiteMap(view, layout);
  const zoneLayer = new ZoneLayer(siteMap, zones);
  const activityPanel = new ActivityPanel(view);
  const devicePanel = new DevicePanel(view, siteMap);
  const status = h("p.status", { role: "status" }, "Connecting…");
  const emptyState = createEmptyState(
    "No device has reported",
    "A device shows here once it sends scans under its name, with a key that has the report scope. On a laptop:",
    renderReportCommand(view),
  );
  emptyState.hidden = true;

  /** @type {(text: string, isConnected: boolean) => void} */
  const showStatus = (text, isConnected) => {
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("is-live", isConnected);
  };
  const updateMarks = () => siteMap.setMarks(createFloorMarks(siteMap.floor, devicePanel.presentFixes));
  siteMap.addFloorListener(updateMarks);

  /** @param {AbortSignal} signal */
  const refreshDevices = async (signal) => {
    const devices = await fetchAllDevices(view.siteApi, signal);
    const wasEmpty = !devicePanel.presentFixes.length;
    devicePanel.setDevices(devices);
    if (wasEmpty && !siteMap.isFloorSelected) devicePanel.showOccupiedFloor();
    if (!siteMap.floor.points.every(hasCoordinates)) updateMarks();
    emptyState.hidden = devices.some((device) => device.measured_at || device.last_report_at);
    showStatus(`Connected · ${formatCount(devicePanel.presentFixes.length, "device")}`, true);
  };
  /** @param {AbortSignal} signal */
  const refreshLayout = async (signal) => {
    if (!view.hasScope("read")) return;
    const site = await view.api(getSitePath(view.site.site), { signal });
    if (site.revision === revision) return;
    const [layout, zones] = await fetchMapData();
    siteMap.setLayout(layout);
    zoneLayer.setZones(zones);
    revision = site.revision;
  };
  const onRetry = () => {
    showStatus("Connection lost. Reconnecting…", false);
    devicePanel.renderAges();
  };
  Promise.all([
    runPollingLoop(refreshDevices, { intervalMs: DEVICES_POLL_INTERVAL_MS, signal: view.signal, onRetry }),
    runPollingLoop((signal) => activityPanel.refreshLists(signal), {
      intervalMs: ACTIVITY_POLL_INTERVAL_MS,
      signal: view.signal,
    }),
    runPollingLoop(refreshLayout, { intervalMs: LAYOUT_POLL_INTERVAL_MS, signal: view.signal }),
  ]).catch(view.showError);

  return siteMap.renderWithPanel(
    "Live",
    status,
    devicePanel.element,
    emptyState,
    siteMap.floor.points.some(hasCoordinates) &&
      createHint("Choose a device to follow it. It is inside its circle 68 times in 100."),
    activityPanel.element,
  );
}

/** @type {(siteApi: Api.SiteClient, signal: AbortSignal) => Promise<Api.ListedDevice[]>} Reads every page. */
async function fetchAllDevices(siteApi, signal) {
  const pages = [];
  /** @type {QueryParameters} */
  const query = {};
  do {
    const page = await siteApi("devices", { query, signal });
    pages.push(page.devices);
    query.cursor = page.next_cursor;
  } while (query.cursor);
  return pages.flat();
}

/**
 * Each room tile lists its devices. On a floor without a plan, the reference points are the background.
 * @param {FloorLayout} floor
 * @param {Api.DevicePosition[]} fixes
 */
function createFloorMarks(floor, fixes) {
  const floorFixes = fixes.filter((fix) => isSameFloor(fix, floor));
  return floor.points.flatMap((point) => {
    if (hasCoordinates(point)) return floor.plan ? [] : createBackgroundMark(point);
    const names = floorFixes.filter((fix) => fix.room === point.location.room).map((fix) => fix.device);
    if (!names.length) return { ...createBackgroundMark(point), note: "No devices" };
    return { ...point, color: ACCENT_COLOR, note: names.join(", ") };
  });
}

/** The lists of recent events and of device counts per area. */
class ActivityPanel {
  #view;
  #occupancyList = new SearchableList("occupied places");
  #eventList = new SearchableList("events");
  /** @type {Map<SearchableList, string>} */
  #renderedJson = new Map();

  /** @param {SiteViewContext} view */
  constructor(view) {
    this.#view = view;
    const sections = [
      createCollapsible("Events", this.#eventList.element),
      createCollapsible("Occupancy", this.#occupancyList.element),
    ];
    for (const section of sections) section.open = true;
    this.element = h("div", { hidden: true }, sections);
  }

  /** @param {AbortSignal} signal Events are refetched, not appended, so that an erased device's events disappear. */
  async refreshLists(signal) {
    const { siteApi } = this.#view;
    const [{ occupancy }, { events }] = await Promise.all([
      siteApi("occupancy", { signal }),
      siteApi("events", { query: { latest: true, limit: MAX_EVENTS }, signal }),
    ]);
    const occupancyRows = AREA_KIND_ORDER.flatMap((kind) =>
      occupancy.filter((area) => area.kind === kind).sort((a, b) => b.count - a.count),
    ).map((area) => ({
      title: formatAreaName(area),
      detail: formatAreaDetail(area),
      trailing: formatCount(area.count, "device"),
    }));
    const eventRows = events.toReversed().map((event) => ({
      title: `${event.device} ${event.type === "enter" ? "entered" : "left"} ${formatAreaName(event)}`,
      detail: joinParts(formatTime(event.at), formatExitReason(event), formatAreaDetail(event)),
      color: getDeviceColor(event.device),
    }));
    this.#setRowsIfChanged(this.#occupancyList, occupancyRows);
    this.#setRowsIfChanged(this.#eventList, eventRows);
    this.element.hidden = !eventRows.length && !occupancyRows.length;
  }

  /** @type {(list: SearchableList, rows: import("../lib/content.js").Row[]) => void} */
  #setRowsIfChanged(list, rows) {
    const json = JSON.stringify(rows);
    if (this.#renderedJson.get(list) !== json) list.setRows(rows);
    this.#renderedJson.set(list, json);
  }
}
