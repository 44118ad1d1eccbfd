// The header's notice of walks that are not stored yet. It keeps fetching their scans, and uploads finished ones.

import { isAbortError, toError } from "../../lib/api.js";
import { createNotice } from "../../lib/content.js";
import { h, setChildren } from "../../lib/dom.js";
import { formatSiteName } from "../../lib/format.js";
import { runPollingLoop } from "../../lib/polling.js";
import { buildHref } from "../../lib/route.js";
import { WalkRecorder } from "./recorder.js";
import { canContinueWalk, loadSiteDrafts } from "./site-drafts.js";
import { syncWalk } from "./sync.js";

/** @import { WalkDraft } from "./draft-store.js" */

const POLL_INTERVAL_MS = 2000;

/** @type {WeakMap<AbortSignal, HTMLElement>} By the view's signal, since a view may render its header again. */
const containers = new WeakMap();

/** @type {(view: ViewContext) => Child} */
export function renderUnfinishedWalkNotice(view) {
  if (!view.hasScope("read")) return null;
  const container = containers.get(view.signal) ?? new UnfinishedWalks(view).element;
  containers.set(view.signal, container);
  return container;
}

class UnfinishedWalks {
  element = h("div.unfinished-walks");
  #view;
  /** @type {Map<string, WalkRecorder>} By capture id. */
  #recorders = new Map();
  #renderedJson = "[]";

  /** @param {ViewContext} view */
  constructor(view) {
    this.#view = view;
    const options = { intervalMs: POLL_INTERVAL_MS, signal: view.signal, runWhenHidden: true };
    runPollingLoop((signal) => this.#syncWalks(signal), options).catch((error) => {
      if (isAbortError(error) || !this.#recorders.size) return;
      this.element.append(createNotice(`Storing has stopped: ${toError(error).message}`));
    });
  }

  /** @param {AbortSignal} signal */
  async #syncWalks(signal) {
    const view = this.#view;
    for (const draft of await this.#refreshNotices()) {
      if (!canContinueWalk(view, draft)) continue;
      const recorder = this.#recorders.get(draft.capture) ?? new WalkRecorder(view, draft);
      this.#recorders.set(draft.capture, recorder);
      await syncWalk(view, recorder, signal);
    }
    if (this.#recorders.size) await this.#refreshNotices();
  }

  /** Returns the drafts that it shows. */
  async #refreshNotices() {
    const { route, site } = this.#view;
    const drafts = (await loadSiteDrafts(this.#view)).filter(
      (draft) => !(route.view === "walk" && draft.site === site?.site),
    );
    const json = JSON.stringify(drafts.map((draft) => [draft.capture, describeState(this.#view, draft)]));
    if (json !== this.#renderedJson)
      setChildren(
        this.element,
        drafts.map((draft) => renderNotice(this.#view, draft)),
      );
    this.#renderedJson = json;
    return drafts;
  }
}

/** @type {(view: ViewContext, draft: WalkDraft) => string} */
function describeState(view, draft) {
  if (!canContinueWalk(view, draft)) return "is not stored yet, and this key cannot store it.";
  if (draft.isFinished) return "is being stored.";
  return draft.uploadError ? `is not stored. ${draft.uploadError}` : "is unfinished, and not stored yet.";
}

/** @type {(view: ViewContext, draft: WalkDraft) => HTMLElement} */
function renderNotice(view, draft) {
  const site = view.sites.find(({ site }) => site === draft.site);
  const siteNote = site && site !== view.site && ` in ${formatSiteName(site, view.sites)}`;
  return createNotice(
    [`The walk “${draft.labels.survey}”`, siteNote, ` ${describeState(view, draft)} `],
    h("a", { href: buildHref({ site: draft.site, view: "walk" }) }, "Open it"),
  );
}
