// Synchronizes a walk with the server: fetches its scans, and uploads it once it is finished.

import { ApiError, getSitePath } from "../../lib/api.js";
import { formatCount } from "../../lib/format.js";
import { showErrorToast, showToast } from "../../lib/states.js";
import { getSiteInstance } from "./site-drafts.js";
import { findUnusedSurveyName } from "./survey-name.js";

/** @import { WalkRecorder } from "./recorder.js" */

// An hour of scans is tens of megabytes, which a phone cannot send within the polling timeout.
const UPLOAD_TIMEOUT_MS = 15 * 60 * 1000;
const REFUSAL_STATUSES = [400, 403, 404, 409, 413, 422];

/**
 * Throws if the attempt should be repeated. A walk that the server refuses is reopened, with `uploadError` set.
 * @param {ViewContext} view
 * @param {WalkRecorder} recorder
 * @param {AbortSignal} signal
 */
export async function syncWalk(view, recorder, signal) {
  // Read before the fetch, so that the upload includes every scan up to the moment of finishing.
  const wasFinished = recorder.draft.isFinished;
  await recorder.fetchScans(signal);
  if (recorder.isClosed || !wasFinished || !recorder.draft.isFinished) return;
  if (!recorder.draft.isUnplaced && !recorder.scanPositions.length)
    return reopenWalk(recorder, "No scan has arrived between the first tap and the last.");
  try {
    await uploadWalk(view, recorder, signal);
  } catch (error) {
    if (!(error instanceof ApiError && REFUSAL_STATUSES.includes(error.status))) throw error;
    await reopenWalk(recorder, `The server refused the walk: ${error.message}.`);
  }
}

/** @type {(recorder: WalkRecorder, uploadError: string) => Promise<void>} */
async function reopenWalk(recorder, uploadError) {
  await recorder.editDraft((draft) => Object.assign(draft, { isFinished: false, uploadError }));
  if (!recorder.isClosed) showErrorToast(`“${recorder.draft.labels.survey}” is not stored yet.`);
}

/**
 * Stores the walk and deletes its draft. The request is idempotent, so retries and other tabs may repeat it.
 * @type {(view: ViewContext, recorder: WalkRecorder, signal: AbortSignal) => Promise<void>}
 */
async function uploadWalk(view, recorder, signal) {
  const { site, siteInstance, labels, uploadName } = recorder.draft;
  if (getSiteInstance(await view.api(getSitePath(site), { signal })) !== siteInstance)
    return reopenWalk(recorder, "The site of this walk has been deleted.");
  const unusedName = uploadName ?? (await findUnusedSurveyName(recorder.siteApi, labels.survey, signal));
  await recorder.editDraft((draft) => (draft.uploadName ??= unusedName));
  const json = await recorder.serializeWalk();
  if (recorder.isClosed || !json.scans.length) return;
  const options = { json, signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS) };
  const { stored, duplicates, skipped } = await recorder.siteApi("walks", { method: "POST", ...options });
  const notes = [
    `Stored ${formatCount(stored || duplicates, "scan")} as “${json.survey}”.`,
    skipped > 0 && `Left out ${skipped} from before the first tap or after the last.`,
    recorder.isCaptureDeleted && "The server no longer had any that this browser had not fetched.",
  ];
  showToast(notes.filter(Boolean).join(" "));
  await recorder.closeWalk();
}
