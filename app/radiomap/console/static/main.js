// Entry point and router: renders the view that the URL fragment names, and closes the previous one.

import { showCompilationNotice } from "./compilation-notice.js";
import { createApiClient, createSiteApiClient, toError } from "./lib/api.js";
import { clearStoredKey, getStoredKey, hasScope, storeKeyFromUrl } from "./lib/auth.js";
import { ignoreDoubleClick } from "./lib/controls.js";
import { centerHorizontally, requireElement, setChildren } from "./lib/dom.js";
import { formatSiteName, joinParts } from "./lib/format.js";
import { getRoute, replaceRoute } from "./lib/route.js";
import { createEmptyState, createErrorState, createLoadingState } from "./lib/states.js";
import { GLOBAL_VIEWS, getDefaultSiteView, renderNavigation, renderSignIn, SITE_VIEWS } from "./shell.js";

/** @import { ViewDefinition } from "./shell.js" */

const header = requireElement(document, "header");
const main = requireElement(document, "main");
let viewController = new AbortController();

/** @param {{isInitial?: boolean}} options `isInitial`: after page load or sign-in, a key's only site opens automatically. */
async function renderRoute({ isInitial = false } = {}) {
  isInitial = storeKeyFromUrl() || isInitial;
  viewController.abort();
  viewController = new AbortController();
  const { signal } = viewController;
  if (getStoredKey() === null) return showSignIn();

  const focusedId = document.activeElement?.id ?? "";
  main.replaceChildren(createLoadingState());
  try {
    const content = await renderView(signal, isInitial);
    signal.throwIfAborted();
    main.replaceChildren(content);
    (document.getElementById(focusedId) ?? main).focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted)
      main.replaceChildren(createErrorState(toError(error), () => renderRoute({ isInitial })));
  }
}

/**
 * Loads the key and its sites, resolves the route, and renders the header and the view's content.
 * @param {AbortSignal} signal
 * @param {boolean} isInitial
 */
async function renderView(signal, isInitial) {
  const api = createApiClient(signal, (error) => signOut(`You were signed out: ${error.message}.`));
  const key = await api("keys/self");
  const canRead = hasScope(key, "read");
  const boundSites = key.site ? [createSiteStub(key.site)] : [];
  /** @type {Site[]} */
  const sites = canRead ? (await api("sites")).sites : boundSites;

  const route = getRoute();
  if (isInitial && !route.view && sites.length === 1) route.site ??= sites[0].site;
  let site = sites.find((candidate) => candidate.site === route.site);
  if (route.site && !canRead) site = createSiteStub(route.site);
  if (route.site && !site) route.missing = route.site;
  if (!route.view || !Object.hasOwn(site ? SITE_VIEWS : GLOBAL_VIEWS, route.view)) {
    route.view = site ? getDefaultSiteView(site, key) : "sites";
  }
  replaceRoute({ site: site?.site, view: route.view });

  const { title } = (site ? SITE_VIEWS : GLOBAL_VIEWS)[route.view];
  /** @type {ViewContext} */
  const view = {
    signal,
    api,
    route,
    key,
    sites,
    site,
    hasScope: (scope) => hasScope(key, scope),
    reload: renderRoute,
    renderHeader: () => renderHeader(view, title),
    showError: (error) => {
      if (signal.aborted) return;
      viewController.abort();
      main.replaceChildren(createErrorState(toError(error), () => renderRoute()));
    },
  };
  view.renderHeader();
  if (!site) return renderIfAuthorized(GLOBAL_VIEWS[route.view], view);
  const siteApi = createSiteApiClient(api, site.site);
  const detachedSiteApi = createSiteApiClient(createApiClient(), site.site);
  return renderIfAuthorized(SITE_VIEWS[route.view], { ...view, site, siteApi, detachedSiteApi });
}

/** @type {(siteId: string) => Site} */
const createSiteStub = (siteId) => ({ site: siteId, name: siteId });

/**
 * @template {ViewContext} Context
 * @param {ViewDefinition<Context>} definition
 * @param {Context} view
 */
function renderIfAuthorized({ title, scopes, render }, view) {
  if (scopes.some(view.hasScope)) return render(view);
  return createEmptyState(
    `${title} needs the ${scopes.join(" or ")} scope`,
    `The key “${view.key.name}” has: ${view.key.scopes.join(", ")}. Ask an administrator for another key.`,
  );
}

/** @type {(view: ViewContext, title: string) => void} */
function renderHeader(view, title) {
  document.title = joinParts(title, view.site && formatSiteName(view.site, view.sites), "radiomap");
  setChildren(header, renderNavigation(view, signOut));
  centerHorizontally(header.querySelector(".tabs [aria-current]"));
}

/** @param {string} [reason] */
function signOut(reason) {
  clearStoredKey();
  viewController.abort();
  showSignIn(reason);
}

/** @param {string} [reason] */
function showSignIn(reason) {
  document.title = "Sign in · radiomap";
  header.replaceChildren();
  main.replaceChildren(renderSignIn(reason, () => renderRoute({ isInitial: true })));
  requireElement(main, "input").focus();
}

addEventListener("click", ignoreDoubleClick, { capture: true });
// By default the browser navigates to a file that is dropped outside a drop target.
addEventListener(
  "dragover",
  (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
);
addEventListener("drop", (event) => event.dataTransfer?.files.length && event.preventDefault());
// A view that failed to load while offline has no header, whose notice stores a finished walk.
addEventListener("online", () => main.querySelector(":scope > .state > .error") && renderRoute());
addEventListener("hashchange", () => renderRoute());
renderRoute({ isInitial: true });
showCompilationNotice();
