// The History view's section on one device. A long path is loaded one page of fixes at a time.

import { createHint, createNotice, createSection } from "../../lib/content.js";
import { createActionBar, createButton } from "../../lib/controls.js";
import { formatCount, formatTime } from "../../lib/format.js";
import { getRoute, navigateTo } from "../../lib/route.js";
import { AsyncContainer } from "../../lib/states.js";
import { createEraseButton, UNLOCATED_DEVICE_TEXT } from "../live/device-shared.js";
import { getHourEndingAt } from "./filter.js";
import { clearPathOverlays, createPathSlider } from "./path-slider.js";

/**
 * @import { SiteMap } from "../../map/site-map.js"
 * @typedef {import("./filter.js").TimeRange & {device: string}} PathQuery
 * @typedef {Api.FixList & {startMs: number}} FixPage The fixes from `startMs` on, up to `PAGE_SIZE`.
 */

const PAGE_SIZE = 10000;
const NO_VISIT_FIX_TEXT = "No position is kept from that visit.";

/** @param {PathQuery} query Without `since`, the result is 0. */
const getStartMs = ({ since }) => (since ? Date.parse(since) : 0);

/** @param {Api.TimedPosition} fix */
const getFixTimeMs = (fix) => Date.parse(fix.measured_at);

export class PathPanel {
  #view;
  #siteMap;
  #container = new AsyncContainer();
  element = this.#container.element;
  /** @type {PathQuery | null} */
  #query = null;
  /** @type {FixPage | null} */
  #page = null;
  /** @type {ReturnType<typeof createPathSlider> | null} */
  #slider = null;
  /** The count of the whole period; a later page's `total` omits the fixes before it. */
  #fixCount = 0;
  #firstPageLoad = Promise.resolve();

  /**
   * @param {SiteViewContext} view
   * @param {SiteMap} siteMap
   */
  constructor(view, siteMap) {
    this.#view = view;
    this.#siteMap = siteMap;
  }

  /** @param {PathQuery | null} query Null empties the panel. */
  setQuery(query) {
    this.#query = query;
    this.#fixCount = 0;
    this.#clearPage();
    if (query) this.#firstPageLoad = this.#loadPage(query, getStartMs(query));
  }

  /**
   * Seeks to the first fix of `visit` in the period or, if it has none there, to its entry.
   * @param {Api.VisitFields} visit
   */
  async showVisit(visit) {
    const query = this.#query;
    await this.#firstPageLoad;
    if (!query || query !== this.#query) return;
    const [entryMs, lastSeenMs] = [visit.entered_at, visit.last_seen_at].map(Date.parse);
    const targetMs = lastSeenMs < getStartMs(query) ? entryMs : Math.max(entryMs, getStartMs(query));
    /** @param {FixPage} page */
    const seekToVisit = ({ fixes }) => {
      const index = fixes.findIndex((fix) => getFixTimeMs(fix) >= targetMs);
      if (index < 0 || getFixTimeMs(fixes[index]) > lastSeenMs) {
        this.#slider?.hideFix(NO_VISIT_FIX_TEXT);
      } else {
        this.#slider?.showFix(index);
        this.#siteMap.revealLocation(fixes[index]);
      }
    };
    if (this.#page && coversTime(this.#page, targetMs)) seekToVisit(this.#page);
    // Timestamps in responses are rounded, so the stored one may be slightly earlier.
    else await this.#loadPage(query, targetMs === entryMs ? entryMs - 1 : targetMs, seekToVisit);
  }

  #clearPage() {
    this.#page = this.#slider = null;
    this.#container.setContent();
    clearPathOverlays(this.#siteMap);
  }

  /**
   * @param {PathQuery} query
   * @param {number} startMs
   * @param {(page: FixPage) => void} [onRendered]
   * @returns {Promise<void>}
   */
  #loadPage(query, startMs, onRendered) {
    const { siteApi } = this.#view;
    const pageQuery = { ...query, since: startMs ? new Date(startMs).toJSON() : null, limit: PAGE_SIZE };
    this.#clearPage();
    return this.#container.loadContent(
      "Loading the path…",
      (signal) =>
        Promise.all([
          siteApi("history", { query: pageQuery, signal }),
          siteApi("devices", { query: { device: query.device }, signal }),
        ]),
      ([fixList, { devices }]) => {
        const page = { ...fixList, startMs };
        this.#page = page;
        this.#fixCount = Math.max(this.#fixCount, page.total);
        this.#slider = page.fixes.length ? createPathSlider(this.#siteMap, page.fixes) : null;
        onRendered?.(page);
        return this.#renderSection(query, page, devices.at(0));
      },
    );
  }

  /**
   * @param {PathQuery} query
   * @param {FixPage} page
   * @param {Api.ListedDevice | undefined} device Undefined if it is unknown or has expired.
   */
  #renderSection(query, { fixes, next_cursor, startMs }, device) {
    const view = this.#view;
    const lastFix = fixes.at(-1);
    const lastSeenAt = device?.measured_at;
    const hasOnlyEarlierFixes =
      !lastFix && view.site.history_days !== 0 && !!lastSeenAt && Date.parse(lastSeenAt) < getStartMs(query);
    return createSection(
      `Path · ${formatCount(this.#fixCount, "position")}`,
      this.#slider?.element ?? createHint(describeEmptyPath(device)),
      lastFix &&
        fixes.length < this.#fixCount &&
        createNotice(
          `Only the ${fixes.length.toLocaleString("en")} from ${formatTime(fixes[0].measured_at)} to `,
          `${formatTime(lastFix.measured_at)} are drawn. Choosing a visit draws the path from there.`,
        ),
      lastFix && startMs < getStartMs(query) && createHint("The path starts before the chosen time."),
      createActionBar(
        lastFix &&
          next_cursor &&
          createButton("Later positions", () => this.#loadPage(query, getFixTimeMs(lastFix))),
        hasOnlyEarlierFixes &&
          createButton("Show its last hour", () =>
            navigateTo({ ...getRoute(), ...getHourEndingAt(lastSeenAt) }),
          ),
        createEraseButton(view, query.device, view.reload),
      ),
    );
  }
}

/** @type {(page: FixPage, timeMs: number) => boolean} Whether any first fix at or after `timeMs` is in `page`. */
function coversTime({ startMs, fixes, next_cursor }, timeMs) {
  return startMs <= timeMs && (!next_cursor || getFixTimeMs(fixes[fixes.length - 1]) >= timeMs);
}

/** @param {Api.ListedDevice | undefined} device */
function describeEmptyPath(device) {
  if (device && !device.measured_at) return UNLOCATED_DEVICE_TEXT;
  const lastSeenText = device?.measured_at ? ` It was last seen at ${formatTime(device.measured_at)}.` : "";
  return `No position is kept from this time.${lastSeenText}`;
}
