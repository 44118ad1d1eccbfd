// The ways to start mapping a site that has no scans.

import { createHint, createNotice, createSection } from "../../lib/content.js";
import { createButton } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { buildHref } from "../../lib/route.js";

/**
 * Lists only the options that the key's scopes allow.
 * @param {SiteViewContext} view
 * @param {{importButton: Child, onCapture: () => void, locationCount: number}} options
 */
export function renderStartOptions(view, { importButton, onCapture, locationCount }) {
  /** @type {(label: string, viewName: string) => HTMLElement} */
  const createViewLink = (label, viewName) =>
    h("a.button", { href: buildHref({ site: view.site.site, view: viewName }) }, label);
  /** @type {[scope: Api.Scope, control: Child, description: string][]} */
  const options = [
    ["admin", createViewLink("Upload a plan", "plans"), "Optional. Shown under the map."],
    ["survey", importButton, "A survey as CSV, xlsx or JSON."],
    ["survey", createViewLink("Walk", "walk"), "Tap the map at each turn."],
    ["survey", createButton("I am here…", onCapture), "Stand still, and capture scans."],
    ["admin", createViewLink("Place access points", "mapping"), "Rough positions with no survey at all."],
    ["admin", createViewLink("Restore an archive", "settings"), "A whole site, from a zip file."],
  ];
  const items = options
    .filter(([scope]) => view.hasScope(scope))
    .map(([, control, description]) => h("li", {}, control, createHint(description)));
  return createSection(
    "No scans yet",
    locationCount > 0 &&
      createNotice(
        `Positions come from ${formatCount(locationCount, "access point location")}. A survey makes them more accurate.`,
      ),
    items.length
      ? h("ul.start-options", { "aria-label": "Ways to start" }, items)
      : createHint("Adding scans needs the survey scope, which this key lacks."),
  );
}
