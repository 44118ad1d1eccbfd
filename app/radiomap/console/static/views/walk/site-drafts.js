// Matches the stored drafts to the sites that the key can see.

import { createSiteApiClient, hasStatus } from "../../lib/api.js";
import { deleteDraft, insertDraft, listDrafts } from "./draft-store.js";

/** @import { WalkDraft } from "./draft-store.js" */

// A draft whose site is missing is not deleted at once: another server, such as the demo, may be using the address.
const ORPHAN_RETENTION_MS = 7 * 24 * 3600 * 1000;

/** @param {Site} site Empty if the key lacks the read scope. */
export const getSiteInstance = (site) => site.instance_id ?? "";

/** @type {(view: ViewContext, draft: WalkDraft) => boolean} */
export function canContinueWalk({ hasScope, key }, { labels }) {
  return hasScope("survey") && (key.device ?? labels.device).toLowerCase() === labels.device.toLowerCase();
}

/**
 * Returns the drafts of `view.sites`. Those of deleted sites are omitted, even if a new site has the same id.
 * @param {ViewContext} view Its key must have the read scope.
 */
export async function loadSiteDrafts(view) {
  for (const site of view.sites) await migrateLegacyDraft(view, site);
  const instances = new Set(view.sites.map(getSiteInstance));
  const drafts = await listDrafts();
  /** @param {WalkDraft} draft */
  const hasSite = (draft) => instances.has(draft.siteInstance);
  for (const draft of drafts) {
    const isOrphan = !hasSite(draft) && (view.key.site ?? draft.site) === draft.site;
    if (isOrphan && Date.now() > draft.endsAt + ORPHAN_RETENTION_MS) await deleteDraft(draft);
  }
  return drafts.filter(hasSite);
}

/**
 * Moves a draft of version 0.2.0 out of localStorage. It has no scans, so it is dropped if its capture has expired.
 * @param {ViewContext} view
 * @param {Site} site
 */
async function migrateLegacyDraft(view, site) {
  const storageKey = `radiomap-walk:${site.site}`;
  const json = localStorage.getItem(storageKey);
  if (!json || !view.hasScope("survey")) return;
  const { aheadMs, ...fields } = JSON.parse(json);
  /** @type {WalkDraft} */
  const draft = { ...fields, site: site.site, siteInstance: getSiteInstance(site), scanTimes: [] };
  if (aheadMs !== undefined) {
    // An upload was attempted, and a retry must be identical.
    draft.clockSync = { offsetMs: aheadMs, roundTripMs: 0 };
    draft.uploadName = draft.labels.survey;
  }
  try {
    await createSiteApiClient(view.api, site.site)(`captures/${draft.capture}`);
    await insertDraft(draft);
  } catch (error) {
    if (hasStatus(error, 403)) return;
    if (!hasStatus(error, 404)) throw error;
  }
  localStorage.removeItem(storageKey);
}
