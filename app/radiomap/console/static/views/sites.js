// The Sites view: list, open and create sites.

import { getSitePath, IF_ABSENT, overrideErrorMessage, PRECONDITION_FAILED } from "../lib/api.js";
import { createHint, createNotice, createPage } from "../lib/content.js";
import { createButton, createField, createForm } from "../lib/controls.js";
import { openFormDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { formatCount, joinParts } from "../lib/format.js";
import { buildHref, navigateTo } from "../lib/route.js";
import { createEmptyState } from "../lib/states.js";

/** @param {ViewContext} view */
export function renderSitesView(view) {
  const { key, route } = view;
  const canCreate = view.hasScope("admin") && !key.site;
  return createPage(
    "Sites",
    canCreate && createButton("New site", () => openNewSiteDialog(view), "primary"),
    route.missing && createNotice(`There is no site “${route.missing}” that this key can see.`),
    view.hasScope("read") || key.site ? renderSiteCards(view.sites, canCreate) : renderSiteIdForm(),
    key.site && createHint(`This key is bound to the site “${key.site}”.`),
  );
}

/** @type {(sites: Site[], canCreate: boolean) => HTMLElement} */
function renderSiteCards(sites, canCreate) {
  if (!sites.length) {
    const advice = canCreate
      ? "Create one, then add its plans and its survey."
      : "An admin key can create one.";
    return createEmptyState("No sites yet", `A site is a building or a campus. ${advice}`);
  }
  const cards = sites.map(({ site, name, scan_count }) =>
    h(
      "a.card",
      { href: buildHref({ site }) },
      h("h2", {}, name),
      createHint(joinParts(site !== name && site, scan_count != null && formatCount(scan_count, "scan"))),
    ),
  );
  return h("div.cards", {}, cards);
}

function renderSiteIdForm() {
  return h(
    "div.card.stack",
    {},
    createHint("Listing sites needs the read scope, which this key lacks. Enter a site’s id to open it."),
    createForm(
      { submitLabel: "Open", onSubmit: navigateTo },
      createField("Site id", "site", { required: true }),
    ),
  );
}

/** @param {ViewContext} view */
function openNewSiteDialog(view) {
  /** @param {{site: string, name: string | null}} values */
  const onSubmit = async ({ site, name }) => {
    const createdSite = await view
      .api(getSitePath(site), { method: "PUT", json: { name }, headers: IF_ABSENT })
      .catch(overrideErrorMessage(PRECONDITION_FAILED, "A site has this id already."));
    navigateTo({ site: createdSite.site });
  };
  openFormDialog(
    view,
    "New site",
    { submitLabel: "Create site", onSubmit },
    createField("Site id", "site", { required: true, maxlength: 64, placeholder: "north-wing" }),
    createHint("Apps and commands name the site by its id, which cannot be changed."),
    createField("Name to show (optional)", "name", { placeholder: "North wing" }),
  );
}
