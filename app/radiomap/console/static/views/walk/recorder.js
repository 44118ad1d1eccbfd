// The state of a walk in progress. A server-side capture buffers the device's scans. They are copied into the draft,
// beside the taps, so that the walk survives a reload, a lost connection and the capture's expiry.

import { createApiClient, createSiteApiClient, hasStatus } from "../../lib/api.js";
import { interpolatePosition } from "../../map/geometry.js";
import { appendScans, deleteDraft, insertDraft, readScans, reloadDraft, updateDraft } from "./draft-store.js";
import { getSiteInstance } from "./site-drafts.js";
import { validateSurveyName } from "./survey-name.js";

/** @import { WalkDraft } from "./draft-store.js" */

const MAX_DURATION_S = 3600;
// Scans per request, so that a backlog arrives within the polling timeout on a slow connection.
const PAGE_SIZE = 100;

/** @type {(siteId: string, captureId: string) => Promise<unknown>} If the request fails, the capture expires. */
function stopCapture(siteId, captureId) {
  const detachedSiteApi = createSiteApiClient(createApiClient(), siteId);
  return detachedSiteApi(`captures/${captureId}`, { method: "DELETE" }).catch(() => {});
}

/**
 * Starts a capture and saves a new draft. Throws if another tab has started a walk of the site.
 * @param {SiteViewContext} view
 * @param {WalkDraft["labels"]} labels
 */
export async function startWalk(view, labels) {
  const { site } = view.site;
  await validateSurveyName(view.siteApi, labels.survey);
  const json = { device: labels.device, seconds: MAX_DURATION_S, location: null };
  const { id } = await view.detachedSiteApi("captures", { method: "POST", json });
  try {
    const isInserted = await insertDraft({
      site,
      siteInstance: getSiteInstance(view.site),
      capture: id,
      labels,
      taps: [],
      endsAt: Date.now() + 1000 * MAX_DURATION_S,
      scanTimes: [],
      isFinished: false,
    });
    if (!isInserted) throw new Error("Another tab has started a walk of this site. Reload to continue it.");
  } catch (error) {
    await stopCapture(site, id);
    throw error;
  }
}

export class WalkRecorder {
  /** Whether the walk has been stored or discarded, in any tab. */
  isClosed = false;
  /** Whether the capture has ended, and has no scans left to fetch. */
  isCaptureOver = false;
  /** Whether the server has deleted the capture, with any scans that were not fetched. */
  isCaptureDeleted = false;
  /** Whether the last attempt to save scans exceeded the storage quota. */
  isStorageFull = false;
  /** @type {Map<number, Api.CollectedScan>} By index: the fetched scans that are not in the draft yet. */
  #unsavedScans = new Map();

  /**
   * @param {ViewContext} view
   * @param {WalkDraft} draft
   */
  constructor(view, draft) {
    this.siteApi = createSiteApiClient(view.api, draft.site);
    this.draft = draft;
  }

  /** @param {WalkDraft | null} stored */
  #setDraft(stored) {
    if (!stored) this.isClosed = true;
    this.draft = stored ?? this.draft;
    for (const index of this.#unsavedScans.keys()) {
      if (index < this.draft.scanTimes.length) this.#unsavedScans.delete(index);
    }
  }

  /** @param {(draft: WalkDraft) => unknown} applyEdit Receives the stored draft, with the edits of other tabs. */
  async editDraft(applyEdit) {
    this.#setDraft(await updateDraft(this.draft, applyEdit));
  }

  /** @param {Position} position After the capture's end, it is the position of the last scan. */
  async addTap({ x, y }) {
    if (this.isCaptureOver && !this.trailingScanCount) return;
    const time = this.isCaptureOver ? Math.max(...this.scanTimes) + 1 : Date.now();
    await this.#editTaps((taps) => taps.push({ x, y, at: Math.max(time, (taps.at(-1)?.at ?? 0) + 1) }));
  }

  removeLastTap() {
    return this.#editTaps((taps) => taps.pop());
  }

  /** @param {(taps: WalkDraft["taps"]) => unknown} applyEdit Skipped once the walk is finished. */
  #editTaps(applyEdit) {
    return this.editDraft((draft) => {
      if (draft.isFinished) return;
      draft.uploadError = undefined;
      applyEdit(draft.taps);
    });
  }

  /** @param {{isUnplaced?: boolean}} [options] */
  finishWalk({ isUnplaced = false } = {}) {
    const finishedAt = Math.max(Date.now(), ...this.scanTimes) + (this.draft.clockSync?.offsetMs ?? 0);
    return this.editDraft((draft) =>
      Object.assign(draft, { isFinished: true, finishedAt, isUnplaced, uploadError: undefined }),
    );
  }

  /** The time of each scan in milliseconds, by the browser's clock. */
  get scanTimes() {
    const { scanTimes, clockSync } = this.draft;
    const unsavedTimes = this.#unsavedScans.values().map((scan) => Date.parse(scan.measured_at));
    return [...scanTimes, ...unsavedTimes].map((time) => time - (clockSync?.offsetMs ?? 0));
  }

  /** The number of scans after the last tap. */
  get trailingScanCount() {
    const lastTapTime = this.draft.taps.at(-1)?.at ?? 0;
    return this.scanTimes.filter((time) => time > lastTapTime).length;
  }

  /** The positions of the scans between the first and the last tap, by linear interpolation in time. */
  get scanPositions() {
    const { taps } = this.draft;
    return this.scanTimes.flatMap((time) => {
      const nextIndex = taps.findIndex((tap) => tap.at > time);
      if (nextIndex < 1) return [];
      const [from, to] = [taps[nextIndex - 1], taps[nextIndex]];
      return interpolatePosition(from, to, (time - from.at) / (to.at - from.at));
    });
  }

  /**
   * Loads the edits of other tabs, and copies the capture's new scans into the draft.
   * @param {AbortSignal} signal
   */
  async fetchScans(signal) {
    this.#setDraft(await reloadDraft(this.draft));
    const hasEnded = Date.now() > this.draft.endsAt;
    try {
      let hasMore = true;
      while (hasMore && !this.isClosed) hasMore = (await this.#fetchScanPage(signal)) === PAGE_SIZE;
      this.isCaptureDeleted = false;
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      this.isCaptureDeleted = true;
    }
    this.isCaptureOver = hasEnded || this.isCaptureDeleted;
  }

  /** @param {AbortSignal} signal Returns the number of scans in the page. */
  async #fetchScanPage(signal) {
    const [sentAt, after] = [Date.now(), this.scanTimes.length];
    const options = { query: { after, limit: PAGE_SIZE }, signal };
    const { now, scans } = await this.siteApi(`captures/${this.draft.capture}/scans`, options);
    const roundTripMs = Date.now() - sentAt;
    for (const [offset, scan] of scans.entries()) {
      if (after + offset >= this.draft.scanTimes.length) this.#unsavedScans.set(after + offset, scan);
    }
    await this.#saveClockSync({ offsetMs: Date.parse(now) - sentAt - roundTripMs / 2, roundTripMs });
    await this.#saveScans();
    return scans.length;
  }

  /**
   * Keeps the measurement with the shortest round trip (Cristian's algorithm). It is frozen once the walk is
   * finished, because the server rejects a repeated upload with different waypoint times.
   * @param {NonNullable<WalkDraft["clockSync"]>} measurement
   */
  async #saveClockSync(measurement) {
    /** @param {WalkDraft} draft */
    const shouldSave = ({ clockSync, isFinished, uploadName }) =>
      !clockSync || (!isFinished && !uploadName && measurement.roundTripMs < clockSync.roundTripMs);
    if (!shouldSave(this.draft)) return;
    await this.editDraft((draft) => {
      if (shouldSave(draft)) draft.clockSync = measurement;
    });
  }

  async #saveScans() {
    if (!this.#unsavedScans.size) return;
    try {
      const scans = [...this.#unsavedScans.values()];
      this.#setDraft(await appendScans(this.draft, this.draft.scanTimes.length, scans));
      this.isStorageFull = false;
    } catch (error) {
      if (!(error instanceof DOMException && error.name === "QuotaExceededError")) throw error;
      this.isStorageFull = true;
    }
  }

  /** Returns the body of `POST walks`, which is also the format of a walk file. */
  async serializeWalk() {
    const unsavedScans = [...this.#unsavedScans];
    const {
      labels,
      taps,
      clockSync,
      isUnplaced,
      finishedAt = Infinity,
      uploadName = labels.survey,
    } = this.draft;
    const scans = await readScans(this.draft);
    for (const [index, scan] of unsavedScans) scans[index] = scan;
    // The server places a walk itself only if it has fewer than two waypoints.
    const waypoints = (isUnplaced ? taps.slice(-1) : taps).map(({ x, y, at }) => ({
      x,
      y,
      at: new Date(at + (clockSync?.offsetMs ?? 0)).toISOString(),
    }));
    // The capture runs until the upload, and an unplaced walk has no last waypoint to exclude its later scans.
    const walkScans = scans.filter((scan) => !isUnplaced || Date.parse(scan.measured_at) <= finishedAt);
    return { ...labels, survey: uploadName, waypoints, scans: walkScans };
  }

  /** Deletes the draft and the capture. */
  async closeWalk() {
    await deleteDraft(this.draft);
    this.isClosed = true;
    await stopCapture(this.draft.site, this.draft.capture);
  }
}
