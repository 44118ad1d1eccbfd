// The Settings view: a site's settings, webhooks, archive and deletion. Each form saves without reloading the view,
// so unsaved input in the others is preserved.

import { getSitePath } from "../lib/api.js";
import { createHint, createPage, createSection } from "../lib/content.js";
import { createActionBar, createButton } from "../lib/controls.js";
import { openConfirmDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { navigateTo } from "../lib/route.js";
import { showToast } from "../lib/states.js";
import { renderArchiveSection } from "./settings/archive.js";
import {
  renderHistorySection,
  renderHomeAssistantSection,
  renderNameSection,
  renderOriginSection,
  renderPresenceSection,
} from "./settings/site-forms.js";
import { renderWebhooksSection } from "./settings/webhooks.js";

/** @param {SiteViewContext} view */
export function renderSettingsView(view) {
  const sections = [
    renderNameSection(view),
    renderOriginSection(view),
    renderHistorySection(view),
    renderPresenceSection(view),
    renderHomeAssistantSection(view),
    renderWebhooksSection(view),
    renderArchiveSection(view),
    createSection(
      "Delete",
      createHint("To keep a copy, download the archive first."),
      createActionBar(createButton("Delete site…", () => confirmSiteDeletion(view), "danger")),
    ),
  ];
  return createPage(
    "Settings",
    null,
    sections.map((section) => h("div.card", {}, section)),
  );
}

/** @param {SiteViewContext} view */
async function confirmSiteDeletion(view) {
  const path = getSitePath(view.site.site);
  const { name, scan_count } = await view.api(path);
  const consequence = `This deletes its ${formatCount(scan_count, "scan")}, its plans, zones and history, and the keys that are bound to it.`;
  openConfirmDialog(
    view,
    `Delete “${name}”?`,
    `${consequence} It cannot be undone.`,
    "Delete site",
    async () => {
      await view.api(path, { method: "DELETE" });
      showToast(`Deleted “${name}”.`);
      navigateTo({ view: "sites" });
    },
  );
}
