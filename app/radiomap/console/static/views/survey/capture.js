// Captures ("I am here"): for a set duration, the server stores a device's scans as survey scans at one location.

import { hasStatus, isAbortError, toError } from "../../lib/api.js";
import { createHint, createNotice } from "../../lib/content.js";
import {
  createActionBar,
  createButton,
  createField,
  createFieldRow,
  createNumberField,
} from "../../lib/controls.js";
import { openDialog, openFormDialog } from "../../lib/dialog.js";
import { h, setChildren } from "../../lib/dom.js";
import { formatCount, formatLocation } from "../../lib/format.js";
import { runPollingLoop } from "../../lib/polling.js";
import { showErrorToast, showToast } from "../../lib/states.js";
import { saveFloorInRoute } from "../../map/layout.js";
import { createDeviceField, renderReportingHelp, setLastUsedDevice } from "../shared.js";

const PROGRESS_POLL_INTERVAL_MS = 700;
const CAPTURES_POLL_INTERVAL_MS = 3000;

let lastDurationSeconds = 15;

/** @type {(view: SiteViewContext, capture: Api.CaptureState) => Promise<unknown>} */
const stopCapture = (view, { id }) =>
  view.detachedSiteApi(`captures/${id}`, { method: "DELETE", keepalive: true });

/**
 * @param {SiteViewContext} view
 * @param {Api.Location} initialLocation Prefills the form.
 */
export function openCaptureDialog(view, initialLocation) {
  /** @param {Api.Location & {device: string, seconds: number}} values */
  const onSubmit = ({ device, seconds, ...location }) => {
    setLastUsedDevice(device);
    lastDurationSeconds = seconds;
    return view.detachedSiteApi("captures", { method: "POST", json: { device, seconds, location } });
  };
  /** @param {"x" | "y"} axis */
  const createAxisField = (axis) =>
    createNumberField(`${axis} (m)`, axis, initialLocation[axis], { required: false });
  openFormDialog(
    view,
    "I am here",
    {
      submitLabel: "Start capture",
      onSubmit,
      onSuccess: (capture) => void showCaptureProgress(view, capture),
      rollback: (capture) => stopCapture(view, capture),
    },
    createHint("Stand still at this spot. What the device reports meanwhile is stored as survey scans."),
    createFieldRow(
      createDeviceField(view),
      createNumberField("Seconds", "seconds", lastDurationSeconds, { min: 1, max: 120 }),
    ),
    createFieldRow(createAxisField("x"), createAxisField("y")),
    createFieldRow(
      createField("Building", "building", { value: initialLocation.building }),
      createField("Floor", "floor", { value: initialLocation.floor }),
      createField("Room", "room", { value: initialLocation.room }),
    ),
    renderReportingHelp(view),
  );
}

/**
 * Shows a dialog until the server reports that `capture` has ended. Leaving the view or the page stops the capture.
 * @param {SiteViewContext} view
 * @param {Api.CaptureState} capture
 */
async function showCaptureProgress(view, capture) {
  const location = capture.location ?? {};
  const progressBar = h("progress", { max: capture.seconds_left, value: 0, "aria-label": "Time passed" });
  const status = h("p", { role: "status" }, "Waiting for the first scan…");
  let state = capture;
  let isStopRequested = false;
  /** @param {Event} [event] */
  const requestStop = (event) => {
    event?.preventDefault();
    isStopRequested = true;
    status.textContent = "Stopping…";
  };
  const dialog = openDialog(view, `Capturing from “${capture.device}”`, () => [
    createHint(formatLocation(location)),
    progressBar,
    status,
    createActionBar(createButton("Stop", requestStop)),
  ]);
  for (const type of ["cancel", "close"]) dialog.addEventListener(type, requestStop);
  // If this request fails, the Survey view still lists the capture as active.
  const stopIfActive = () => state.seconds_left > 0 && stopCapture(view, capture).catch(() => {});
  view.signal.addEventListener("abort", stopIfActive);
  addEventListener("pagehide", stopIfActive, { signal: view.signal });

  /** @param {AbortSignal} signal */
  const refreshProgress = async (signal) => {
    state = await view.siteApi(`captures/${capture.id}`, { signal });
    if (isStopRequested) {
      // Stopping deletes the capture, so its count is read first.
      await stopCapture(view, capture);
      state.seconds_left = 0;
    }
    progressBar.value = progressBar.max - state.seconds_left;
    status.textContent = state.stored
      ? `${formatCount(state.stored, "scan")} stored`
      : "Waiting for the first scan…";
    return state.seconds_left === 0;
  };
  const onRetry = () => {
    status.textContent = "Connection lost. The capture may still be running, so stay at this spot.";
  };
  try {
    await runPollingLoop(refreshProgress, {
      intervalMs: PROGRESS_POLL_INTERVAL_MS,
      signal: view.signal,
      onRetry,
      runWhenHidden: true,
    });
    if (state.stored) showToast(`Stored ${formatCount(state.stored, "scan")}.`);
    else
      showErrorToast(`“${capture.device}” reported no new scan. Check that it is running, under that name.`);
  } catch (error) {
    if (isAbortError(error)) return;
    showErrorToast(hasStatus(error, 404) ? "The capture was stopped elsewhere." : toError(error).message);
  }
  saveFloorInRoute(location);
  await view.reload();
}

/** @param {Api.CaptureState[]} captures */
function renderWalkingDevices(captures) {
  const devices = new Set(captures.filter(({ location }) => !location).map(({ device }) => device));
  return [...devices].map((device) =>
    createHint(`“${device}” is on a walk. A capture does not interrupt it, and its scans go into both.`),
  );
}

/**
 * Lists the captures that are storing scans, including those started in other tabs.
 * @param {SiteViewContext} view
 */
export function renderActiveCaptures(view) {
  const container = h("div.stack");
  let renderedIds = "";
  /** @param {AbortSignal} signal */
  const refreshCaptures = async (signal) => {
    const { captures } = await view.siteApi("captures", { signal });
    const ids = captures.map((capture) => capture.id).join();
    if (ids !== renderedIds)
      setChildren(container, captures.map(renderCapture), renderWalkingDevices(captures));
    renderedIds = ids;
  };
  /** @param {Api.CaptureState} capture One without a location belongs to a walk, which only its browser can finish. */
  const renderCapture = (capture) =>
    capture.location && [
      createNotice(`Scans of “${capture.device}” are being stored at ${formatLocation(capture.location)}.`),
      createActionBar(
        createButton("Stop that capture", () => stopCapture(view, capture).then(() => view.reload())),
      ),
    ];
  runPollingLoop(refreshCaptures, { intervalMs: CAPTURES_POLL_INTERVAL_MS, signal: view.signal }).catch(
    view.showError,
  );
  return container;
}
