// The notice, above the header, that the server is still compiling its estimator.

import { h } from "./lib/dom.js";
import { runPollingLoop } from "./lib/polling.js";

const POLL_INTERVAL_MS = 1000;

/** Shows the compilation's progress until it ends. If the server is not compiling, this costs one request. */
export async function showCompilationNotice() {
  const progressBar = h("progress", { max: 100, "aria-label": "Compilation progress" });
  const notice = h(
    "div.notice",
    { id: "compilation-notice", role: "status" },
    "The server is compiling its estimator, which takes about half a minute after an install. ",
    "You can create sites and upload surveys now. Locating and reports wait until it has finished.",
    progressBar,
  );

  /** @param {AbortSignal} signal */
  const updateNotice = async (signal) => {
    // The URL is relative to the page, so that a reverse proxy can add a path prefix.
    const response = await fetch("../healthz", { signal, cache: "no-store" });
    /** @type {{compilation_percent?: number}} */
    const { compilation_percent: percent } = await response.json();
    if (percent === undefined) return true;
    progressBar.setAttribute("value", String(percent));
    if (!notice.isConnected) document.body.prepend(notice);
    return false;
  };

  const options = { intervalMs: POLL_INTERVAL_MS, signal: new AbortController().signal };
  // An error only ends the notice: the current view reports an unreachable server itself.
  await runPollingLoop(updateNotice, options).catch(() => {});
  notice.remove();
}
