// Finishing a walk, with a confirmation if scans would be left out or have no position.

import { createActionBar, createButton } from "../../lib/controls.js";
import { openDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";

/** @import { WalkRecorder } from "./recorder.js" */

const FETCH_TIMEOUT_MS = 2000;
// A tap this recent is taken to mark the end of the walk.
const RECENT_TAP_MS = 5000;

/** @type {(view: ViewContext, recorder: WalkRecorder) => Promise<void>} */
export async function requestFinish(view, recorder) {
  const isUpToDate = await recorder.fetchScans(AbortSignal.timeout(FETCH_TIMEOUT_MS)).then(
    () => true,
    () => false,
  );
  view.signal.throwIfAborted();
  const { draft, scanTimes, scanPositions, trailingScanCount } = recorder;
  if (draft.isFinished || recorder.isClosed) return;

  // Without a connection, the server may have scans between the taps.
  const mayHavePositions = isUpToDate ? scanPositions.length > 0 : draft.taps.length > 1;
  if (!mayHavePositions && scanTimes.length) return confirmUnplacedWalk(view, recorder);
  if (draft.taps.length < 2) throw new Error("A walk needs at least two taps.");

  const isTapRecent = Date.now() - (draft.taps.at(-1)?.at ?? 0) < RECENT_TAP_MS;
  const isLastLegOpen = isTapRecent ? trailingScanCount > 1 : trailingScanCount > 0 || !isUpToDate;
  if (!isLastLegOpen) return recorder.finishWalk();
  const scans = isUpToDate ? formatCount(trailingScanCount, "scan") : "Any scans";
  openChoiceDialog(
    view,
    "Finish without a last tap?",
    `${scans} since the last tap would be left out. To keep the last leg, tap where it ends.`,
    ["Finish at the last tap", () => recorder.finishWalk()],
  );
}

/** @type {(view: ViewContext, recorder: WalkRecorder) => void} */
function confirmUnplacedWalk(view, recorder) {
  openChoiceDialog(
    view,
    "No scan lies between two taps",
    `Tap where you start and where you stop, or store the ${formatCount(recorder.scanTimes.length, "scan")} ` +
      "without positions. The server can place them only if the device counted steps. Mapping shows the outcome.",
    ["Store without positions", () => recorder.finishWalk({ isUnplaced: true })],
  );
}

/** @type {(view: ViewContext, title: string, text: string, action: [label: string, run: () => Promise<void>]) => void} */
function openChoiceDialog(view, title, text, [actionLabel, runAction]) {
  openDialog(view, title, (closeDialog) => [
    h("p", {}, text),
    createActionBar(
      createButton("Back to the map", closeDialog, "primary"),
      createButton(actionLabel, () => runAction().then(closeDialog)),
    ),
  ]);
}
