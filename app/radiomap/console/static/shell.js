// The application shell: the view registry, the navigation bars and the sign-in form.

import { createApiClient } from "./lib/api.js";
import { hasScope, storeKey } from "./lib/auth.js";
import { createHint } from "./lib/content.js";
import { createField, createForm, createSelect } from "./lib/controls.js";
import { h } from "./lib/dom.js";
import { formatSiteName, joinParts } from "./lib/format.js";
import { buildHref, navigateTo } from "./lib/route.js";
import { renderAccuracyView } from "./views/accuracy.js";
import { renderAssetsView } from "./views/assets.js";
import { renderAuditLogView } from "./views/audit-log.js";
import { renderHealthView } from "./views/health.js";
import { renderHistoryView } from "./views/history.js";
import { renderKeysView } from "./views/keys.js";
import { renderLiveView } from "./views/live.js";
import { renderMappingView } from "./views/mapping.js";
import { renderPlansView } from "./views/plans.js";
import { renderReceiversView } from "./views/receivers.js";
import { renderSettingsView } from "./views/settings.js";
import { renderSignalsView } from "./views/signals.js";
import { renderSitesView } from "./views/sites.js";
import { renderSurveyView } from "./views/survey.js";
import { renderTryView } from "./views/try.js";
import { renderUnfinishedWalkNotice } from "./views/walk/unfinished-notice.js";
import { renderWalkView } from "./views/walk.js";
import { renderZonesView } from "./views/zones.js";

/**
 * @template Context
 * @typedef {object} ViewDefinition
 * @property {string} title
 * @property {Api.Scope[]} scopes The key needs at least one of them.
 * @property {(view: Context) => Node | Promise<Node>} render
 */

/** @type {Record<string, Record<string, ViewDefinition<SiteViewContext>>>} By group title, in tab order. */
const SITE_VIEW_GROUPS = {
  Watch: {
    live: { title: "Live", scopes: ["devices"], render: renderLiveView },
    history: { title: "History", scopes: ["devices"], render: renderHistoryView },
    assets: { title: "Assets", scopes: ["devices"], render: renderAssetsView },
    receivers: { title: "Receivers", scopes: ["devices"], render: renderReceiversView },
  },
  Map: {
    survey: { title: "Survey", scopes: ["read", "survey"], render: renderSurveyView },
    walk: { title: "Walk", scopes: ["survey"], render: renderWalkView },
    mapping: { title: "Mapping", scopes: ["read"], render: renderMappingView },
  },
  Check: {
    accuracy: { title: "Accuracy", scopes: ["read"], render: renderAccuracyView },
    signals: { title: "Signals", scopes: ["read"], render: renderSignalsView },
    health: { title: "Health", scopes: ["read"], render: renderHealthView },
    try: { title: "Try it", scopes: ["locate"], render: renderTryView },
  },
  "Set up": {
    plans: { title: "Plans", scopes: ["admin"], render: renderPlansView },
    zones: { title: "Zones", scopes: ["map"], render: renderZonesView },
    settings: { title: "Settings", scopes: ["admin"], render: renderSettingsView },
  },
};

/** @type {Record<string, ViewDefinition<SiteViewContext>>} */
export const SITE_VIEWS = Object.fromEntries(Object.values(SITE_VIEW_GROUPS).flatMap(Object.entries));

/** @type {Record<string, ViewDefinition<ViewContext>>} */
export const GLOBAL_VIEWS = {
  sites: { title: "Sites", scopes: ["read", "survey", "locate", "map", "devices"], render: renderSitesView },
  keys: { title: "Keys", scopes: ["admin"], render: renderKeysView },
  audit: { title: "Audit log", scopes: ["admin"], render: renderAuditLogView },
};

/**
 * Returns the name of the view to open when the route names a site but no view.
 * @param {Site} site
 * @param {Api.KeyDetails} key
 */
export function getDefaultSiteView(site, key) {
  if (site.scan_count === 0) return "survey";
  return findFirstPermittedView(SITE_VIEWS, key) ?? "live";
}

/** @type {(definitions: Record<string, ViewDefinition<never>>, key: Api.KeyDetails) => string | undefined} */
function findFirstPermittedView(definitions, key) {
  return Object.keys(definitions).find((name) =>
    definitions[name].scopes.some((scope) => hasScope(key, scope)),
  );
}

/**
 * Renders the top bar and, for a site's view, the tabs.
 * @param {ViewContext} view
 * @param {() => void} onSignOut
 */
export function renderNavigation(view, onSignOut) {
  const { site, key } = view;
  const topBar = h(
    "div.top-bar",
    {},
    h("span.brand", {}, h("img", { src: "logo.svg", alt: "" }), h("span", {}, "radiomap")),
    site && renderSitePicker(view, site),
    h("nav", { "aria-label": "Service" }, renderViewLinks(view, GLOBAL_VIEWS)),
    h("span.key-name", {}, joinParts(key.name, key.scopes.join(", "))),
    h("button", { type: "button", onclick: () => onSignOut() }, "Sign out"),
  );
  return [topBar, site && renderTabs(view, site), renderUnfinishedWalkNotice(view)];
}

/** @type {(view: ViewContext, site: Site) => HTMLElement} Renders a link per group, then the current group's views. */
function renderTabs(view, { site }) {
  const isCurrentGroup = (/** @type {object} */ group) => Object.hasOwn(group, view.route.view ?? "");
  const groupLinks = Object.entries(SITE_VIEW_GROUPS).map(([title, group]) => {
    const permittedView = findFirstPermittedView(group, view.key);
    const attributes = {
      href: buildHref({ site, view: permittedView ?? Object.keys(group)[0] }),
      "aria-current": isCurrentGroup(group) && "true",
    };
    return h(permittedView ? "a" : "a.locked", attributes, title);
  });
  const currentGroup = Object.values(SITE_VIEW_GROUPS).find(isCurrentGroup) ?? {};
  return h(
    "div.tab-bar",
    {},
    h("nav.tab-groups", { "aria-label": "Tasks" }, groupLinks),
    h("nav.tabs", { "aria-label": "Site" }, renderViewLinks(view, currentGroup, site)),
  );
}

/** @type {(view: ViewContext, currentSite: Site) => HTMLElement} */
function renderSitePicker({ sites, route }, currentSite) {
  if (sites.length < 2) return h("strong.site-name", {}, currentSite.name);
  const options = sites.map((site) => [site.site, formatSiteName(site, sites)]);
  const picker = createSelect({ id: "site-picker", "aria-label": "Site" }, options, currentSite.site);
  picker.addEventListener("change", () => navigateTo({ site: picker.value, view: route.view }));
  return picker;
}

/**
 * A link to a view that the key cannot use is dimmed; opening it shows the required scope.
 * @param {ViewContext} view
 * @param {Record<string, ViewDefinition<never>>} definitions
 * @param {string} [siteId]
 */
function renderViewLinks(view, definitions, siteId) {
  return Object.entries(definitions).map(([name, { title, scopes }]) => {
    const attributes = {
      href: buildHref({ site: siteId, view: name }),
      "aria-current": name === view.route.view && "page",
    };
    return h(scopes.some(view.hasScope) ? "a" : "a.locked", attributes, title);
  });
}

/**
 * Renders the form that validates and stores an API key.
 * @param {string | undefined} reason Why the previous session ended.
 * @param {() => void} onSignedIn
 */
export function renderSignIn(reason, onSignedIn) {
  /** @param {{key: string}} values */
  const onSubmit = async ({ key }) => {
    await createApiClient()("keys/self", { key });
    storeKey(key);
    onSignedIn();
  };
  return h(
    "div.sign-in.card.stack",
    {},
    h("img", { src: "logo.svg", alt: "" }),
    h("h1", {}, "Sign in to radiomap"),
    reason && h("p.notice", { role: "status" }, reason),
    createForm(
      { submitLabel: "Sign in", onSubmit },
      createField("Key", "key", { type: "password", required: true }),
    ),
    createHint(
      "The server shows an admin key on its first start, and ",
      h("code", {}, "radiomap keys"),
      " makes more. The key is kept until this tab closes.",
    ),
  );
}
