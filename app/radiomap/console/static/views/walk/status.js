// The status line of a walk in progress.

import { formatCount, formatTime } from "../../lib/format.js";

/** @import { WalkRecorder } from "./recorder.js" */

// Android scans about twice a minute, unless scan throttling is disabled.
const SCAN_TIMEOUT_MS = 35000;
// How long the server keeps a capture's scans after its end.
const CAPTURE_RETENTION_MS = 20 * 60 * 1000;

/** @param {number} time In milliseconds. */
const formatEpochTime = (time) => formatTime(new Date(time).toISOString());

/**
 * @param {WalkRecorder} recorder
 * @param {{isConnected: boolean, openedAt: number}} screenState
 * @returns {{text: string, isHealthy?: boolean}}
 */
export function getWalkStatus(recorder, { isConnected, openedAt }) {
  const { draft, scanTimes, trailingScanCount } = recorder;
  const expiryTime = formatEpochTime(draft.endsAt + CAPTURE_RETENTION_MS);
  if (recorder.isStorageFull && !draft.isFinished)
    return { text: `This browser’s storage is full. Finish with a connection before ${expiryTime}.` };
  if (draft.isFinished && isConnected) return { text: "Storing…" };
  if (draft.isFinished) {
    const text =
      "No connection. The walk is stored once it is back and the console is open. " +
      `This browser has ${formatCount(draft.scanTimes.length, "scan")}; the server keeps any others until ${expiryTime}.`;
    return { text };
  }
  if (draft.uploadError) return { text: draft.uploadError };
  if (!isConnected) return { text: "No connection. Go on tapping: taps are kept here." };
  if (recorder.isCaptureOver) {
    const advice = trailingScanCount
      ? `Tap where you were at its last scan, ${formatEpochTime(Math.max(...scanTimes))}, or finish it.`
      : "Finish it.";
    return { text: `The server collects no more scans for this walk. ${advice}` };
  }
  if (Date.now() - (scanTimes.at(-1) ?? openedAt) > SCAN_TIMEOUT_MS)
    return { text: `No new scan from “${draft.labels.device}”. Check that it is reporting.` };
  if (!draft.taps.length) return { text: "Tap where you stand, then set off.", isHealthy: true };
  return {
    text: `Tap at the next turn. ${formatCount(trailingScanCount, "scan")} since the last.`,
    isHealthy: true,
  };
}
