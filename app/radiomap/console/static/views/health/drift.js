// The Health view's findings on access points and floors that have changed, and the rules that correct them.

import { createHint } from "../../lib/content.js";
import { createButton, createLabel, createSelect } from "../../lib/controls.js";
import { openFormDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { formatCount, formatFloor, formatLocation, formatPercent, joinParts } from "../../lib/format.js";
import { buildHref } from "../../lib/route.js";
import { createExcludeButton, createUndoRuleButton, formatRule, saveRule } from "../shared.js";
import { renderFinding } from "./finding.js";

/** @type {(view: SiteViewContext, text: string, route: QueryParameters) => HTMLElement} */
const createViewLink = (view, text, route) =>
  h("a.button", { href: buildHref({ site: view.site.site, ...route }) }, text);

/** @type {(view: SiteViewContext, health: Api.Health) => Child} */
export function renderFloorsToResurvey(view, health) {
  const rows = health.floors_to_resurvey.map(({ building, floor, silent_share, new_share }) => ({
    title: formatFloor({ building, floor }) || view.site.name,
    detail: `${formatPercent(silent_share)} of its signals have gone, and ${formatPercent(new_share)} are new`,
    trailing: createViewLink(view, "Survey it", { view: "survey", building, floor }),
  }));
  return renderFinding("Floors to survey again", "Devices here no longer hear what the survey heard.", rows);
}

/** @type {(view: SiteViewContext, health: Api.Health) => Child} */
export function renderMovingAccessPoints(view, health) {
  const rows = health.moving_access_points.map(({ bssid, usual_location, far_location }) => ({
    title: bssid,
    detail: `Loud at ${formatLocation(usual_location)}, and at ${formatLocation(far_location)}`,
    trailing: [
      createViewLink(view, "Signal map", { view: "signals", ap: bssid }),
      createExcludeButton(view, bssid),
    ],
  }));
  return renderFinding(
    "Access points that move",
    "These may be phones’ hotspots, or were moved after the survey. Excluding one rewrites no scan.",
    rows,
  );
}

/** @type {(view: SiteViewContext, health: Api.Health) => Child} */
export function renderSilentAccessPoints(view, { silent_access_points, new_access_points }) {
  const canReplace = view.hasScope("admin") && new_access_points.length > 0;
  const rows = silent_access_points.map((accessPoint) => ({
    title: accessPoint.bssid,
    detail: joinParts(
      `Missed by ${formatCount(accessPoint.scans, "scan")}`,
      ...accessPoint.floors.map(formatFloor),
      accessPoint.likely_successor && `${accessPoint.likely_successor} is heard in its place`,
    ),
    trailing: [
      canReplace &&
        createButton("Replaced by…", () => openReplacementDialog(view, accessPoint, new_access_points)),
      createExcludeButton(view, accessPoint.bssid),
    ],
  }));
  return renderFinding("Silent access points", "Devices no longer hear these where the survey did.", rows);
}

/** @type {(view: SiteViewContext, silent: Api.SilentAccessPoint, candidates: Api.ChangedAccessPoint[]) => void} */
function openReplacementDialog(view, { bssid: oldBssid, likely_successor }, candidates) {
  /** @param {{bssid: string}} values */
  const onSubmit = ({ bssid }) =>
    saveRule(view, bssid, { replaces: oldBssid }, `${bssid} now counts as ${oldBssid}.`);
  const options = candidates.map(({ bssid, floors }) => [bssid, joinParts(bssid, formatFloor(floors[0]))]);
  openFormDialog(
    view,
    `What replaced ${oldBssid}?`,
    { submitLabel: "Save", onSubmit },
    createLabel(
      "New access point in the same spot",
      createSelect(
        { name: "bssid", required: true },
        [["", "Choose one"], ...options],
        likely_successor ?? "",
      ),
    ),
    createHint(
      likely_successor
        ? `${likely_successor} is heard where this one was, and about as loudly.`
        : "No new access point is heard where this one was. Choose one only if you know that it hangs there.",
    ),
  );
}

/** @type {(view: SiteViewContext, health: Api.Health) => Child} */
export function renderNewAccessPoints(view, health) {
  const rows = health.new_access_points.map(({ bssid, scans, floors }) => ({
    title: bssid,
    detail: joinParts(`Heard in ${formatCount(scans, "scan")}`, ...floors.map(formatFloor)),
    trailing: [
      createViewLink(view, "Survey there", { view: "survey", ...floors[0] }),
      createExcludeButton(view, bssid),
    ],
  }));
  return renderFinding(
    "New access points",
    "These help only once they are surveyed, or replace a silent one.",
    rows,
  );
}

/** @type {(view: SiteViewContext, rules: Api.Rule[]) => Child} */
export function renderRules(view, rules) {
  const rows = rules.map((rule) => ({
    title: rule.bssid,
    detail: formatRule(rule),
    trailing: createUndoRuleButton(view, rule.bssid),
  }));
  return renderFinding(
    "Rules in force",
    "Undoing a rule makes the access point count as itself again.",
    rows,
  );
}
