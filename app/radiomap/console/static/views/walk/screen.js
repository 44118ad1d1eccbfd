// The full-screen interface of a walk in progress: a map to tap, and buttons for one-handed use.

import { toError } from "../../lib/api.js";
import { createHint } from "../../lib/content.js";
import { createActionBar, createButton, saveFile } from "../../lib/controls.js";
import { openConfirmDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { formatCount, formatFloor, joinParts } from "../../lib/format.js";
import { runPollingLoop } from "../../lib/polling.js";
import { buildHref } from "../../lib/route.js";
import { showErrorToast } from "../../lib/states.js";
import { ACCENT_COLOR, HIGHLIGHT_COLOR } from "../../map/colors.js";
import { toLatLng } from "../../map/layout.js";
import { createPin, createPolyline } from "../../map/overlays.js";
import { SiteMap } from "../../map/site-map.js";
import { createCoverageMarks } from "./coverage.js";
import { ignoreDoubleTaps } from "./double-tap.js";
import { requestFinish } from "./finish.js";
import { getWalkStatus } from "./status.js";
import { syncWalk } from "./sync.js";

/** @import { WalkRecorder } from "./recorder.js" */

const SCANS_POLL_INTERVAL_MS = 1000;
const SCAN_MARKER_STYLE = {
  radius: 5,
  color: "#fff",
  weight: 1.5,
  fillColor: HIGHLIGHT_COLOR,
  fillOpacity: 1,
  interactive: false,
};

export class WalkScreen {
  #view;
  #recorder;
  #siteMap;
  #surveyMarks;
  #renderedTapsJson = "";
  #renderedScanCount = 0;
  #openedAt = Date.now();
  #isConnected = true;
  #counts = h("strong");
  #status = h("p.status", { role: "status" });
  #downloadButton = createButton("Download", () => this.#downloadWalk());

  /**
   * @param {SiteViewContext} view
   * @param {SiteLayout} layout
   * @param {WalkRecorder} recorder
   */
  constructor(view, layout, recorder) {
    this.#view = view;
    this.#recorder = recorder;
    this.#siteMap = new SiteMap(
      view,
      layout,
      (position) => position && this.#renderAfter(recorder.addTap(position)),
    );
    this.#siteMap.showFloor(recorder.draft.labels);
    this.#surveyMarks = createCoverageMarks(this.#siteMap.floor.points);
    const mapElement = this.#siteMap.floorMap.element;
    mapElement.hidden = false;
    ignoreDoubleTaps(mapElement, view.signal);

    this.element = h("div.walk-screen", {}, mapElement, this.#renderBar());
    this.#renderWalk();
    holdWakeLock(view.signal);
    const onRetry = () => {
      this.#isConnected = false;
      this.#renderWalk();
    };
    const options = { intervalMs: SCANS_POLL_INTERVAL_MS, signal: view.signal, onRetry, runWhenHidden: true };
    runPollingLoop((signal) => this.#syncWithServer(signal), options).catch(view.showError);
  }

  #renderBar() {
    const [view, recorder] = [this.#view, this.#recorder];
    const { labels, site } = recorder.draft;
    const surveyHref = buildHref({ site, view: "survey", building: labels.building, floor: labels.floor });
    const heading = h(
      "div.space-between",
      {},
      h("div", {}, this.#counts, createHint(joinParts(labels.device, formatFloor(labels)))),
      createActionBar(
        createButton("Fit", () => this.#siteMap.floorMap.resetViewport()),
        h("a.button", { href: surveyHref, title: "The walk goes on" }, "Leave"),
      ),
    );
    const buttons = createActionBar(
      createButton("Discard…", () => this.#confirmDiscard()),
      this.#downloadButton,
      createButton("Undo tap", () => this.#renderAfter(recorder.removeLastTap())),
      createButton("Finish", () => requestFinish(view, recorder).then(() => this.#renderWalk()), "primary"),
    );
    return h("div.walk-bar.stack", {}, heading, this.#status, buttons);
  }

  /** @param {Promise<void>} pendingEdit */
  async #renderAfter(pendingEdit) {
    await pendingEdit.catch((error) => showErrorToast(`The change was not saved: ${toError(error).message}`));
    this.#renderWalk();
  }

  /** @param {AbortSignal} signal */
  async #syncWithServer(signal) {
    await syncWalk(this.#view, this.#recorder, signal);
    this.#isConnected = true;
    if (this.#recorder.isClosed && !this.#view.signal.aborted) return this.#view.reload();
    this.#renderWalk();
  }

  #confirmDiscard() {
    const consequence = "Its taps and scans are not stored.";
    openConfirmDialog(this.#view, "Discard this walk?", consequence, "Discard walk", async () => {
      await this.#recorder.closeWalk();
      if (!this.#view.signal.aborted) await this.#view.reload();
    });
  }

  /** Saves the walk as a file that Survey can import. */
  async #downloadWalk() {
    const walk = await this.#recorder.serializeWalk();
    saveFile(new Blob([JSON.stringify(walk)], { type: "application/json" }), `${walk.survey}.json`);
  }

  #renderWalk() {
    if (this.#view.signal.aborted) return;
    const { draft, scanPositions } = this.#recorder;
    const screenState = { isConnected: this.#isConnected, openedAt: this.#openedAt };
    const { text, isHealthy = false } = getWalkStatus(this.#recorder, screenState);
    if (this.#status.textContent !== text) this.#status.textContent = text;
    this.#status.classList.toggle("is-live", isHealthy);
    this.#counts.textContent = joinParts(
      formatCount(draft.taps.length, "tap"),
      formatCount(scanPositions.length, "scan"),
    );
    const isUploadBlocked = Boolean(draft.uploadError) || (draft.isFinished && !this.#isConnected);
    this.#downloadButton.hidden = !isUploadBlocked || !scanPositions.length;

    const tapsJson = JSON.stringify(draft.taps);
    const hasNewTaps = tapsJson !== this.#renderedTapsJson;
    if (hasNewTaps || scanPositions.length !== this.#renderedScanCount) this.#renderPath(scanPositions);
    const lastTap = draft.taps.at(-1);
    if (hasNewTaps && lastTap) this.#siteMap.floorMap.panIntoView(lastTap);
    this.#renderedTapsJson = tapsJson;
    this.#renderedScanCount = scanPositions.length;
  }

  /** @param {Position[]} scanPositions */
  #renderPath(scanPositions) {
    const { labels, taps } = this.#recorder.draft;
    const scanPoints = scanPositions.map((position) => ({
      ...position,
      location: { ...labels, ...position },
    }));
    this.#siteMap.setMarks([...this.#surveyMarks, ...createCoverageMarks(scanPoints)]);
    const location = { ...labels, ...taps.at(-1) };
    const scanMarkers = scanPositions.map((position) =>
      L.circleMarker(toLatLng(position), SCAN_MARKER_STYLE),
    );
    this.#siteMap.setOverlays("walk", [
      [location, () => createPolyline(taps, { color: ACCENT_COLOR, weight: 3 })],
      [location, () => L.layerGroup(scanMarkers)],
      [location, (position) => createPin(position, "dot")],
    ]);
  }
}

/**
 * Keeps the screen on until `signal` aborts. Browsers offer wake locks only in secure contexts, and release them
 * whenever the page is hidden.
 * @param {AbortSignal} signal
 */
function holdWakeLock(signal) {
  const requestLock = () =>
    navigator.wakeLock?.request("screen").then(
      (lock) => signal.addEventListener("abort", () => lock.release()),
      () => {},
    );
  document.addEventListener("visibilitychange", requestLock, { signal });
  requestLock();
}
