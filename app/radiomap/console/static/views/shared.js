// Components and actions that several views use.

import {
  encodePathSegment,
  getSitePath,
  IF_EXISTS,
  overrideErrorMessage,
  PRECONDITION_FAILED,
} from "../lib/api.js";
import { createCollapsible, createHint, createNotice } from "../lib/content.js";
import { createAutocompleteField, createButton, createFieldRow } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { formatFloor } from "../lib/format.js";
import { buildHref } from "../lib/route.js";
import { createEmptyState, showToast } from "../lib/states.js";

/** @typedef {{building: string | null, floor: string | null}} FloorValues The values of `createFloorFields`. */

/** @type {string | null} The default for the next capture or walk. */
let lastUsedDevice = null;

/**
 * Renders the empty state of a view that needs survey scans.
 * @param {SiteViewContext} view
 * @param {string} description What the view shows once the site has scans.
 */
export function renderNoSurveyState({ site }, description) {
  const link = h(
    "a.button.primary",
    { href: buildHref({ site: site.site, view: "survey" }) },
    "Go to Survey",
  );
  return createEmptyState(
    "No scans yet",
    `Once this site is surveyed, this view shows ${description}.`,
    link,
  );
}

/**
 * Updates only the fields in `changes`, on the server and in `view.site`. Never recreates a deleted site.
 * @param {SiteViewContext} view
 * @param {Api.SiteChanges} changes
 */
export async function updateSite(view, changes) {
  const updatedSite = await view
    .api(getSitePath(view.site.site), { method: "PUT", json: changes, headers: IF_EXISTS })
    .catch(overrideErrorMessage(PRECONDITION_FAILED, "This site has been deleted."));
  Object.assign(view.site, updatedSite);
  view.renderHeader();
}

/** @param {string} device */
export function setLastUsedDevice(device) {
  lastUsedDevice = device;
}

/** @param {SiteViewContext} view Its site's devices are suggested, most recently seen first. */
export function createDeviceField(view) {
  const names = view
    .siteApi("devices")
    .then(({ devices }) =>
      devices
        .toSorted((a, b) => (a.age_s ?? Number.MAX_VALUE) - (b.age_s ?? Number.MAX_VALUE))
        .map(({ device }) => device),
    );
  return createAutocompleteField("Device", "device", names, {
    required: true,
    value: view.key.device ?? lastUsedDevice,
  });
}

/**
 * Renders the command that reports a laptop's scans to the site.
 * @param {SiteViewContext} view
 */
export function renderReportCommand({ site: { site } }) {
  // The command is pasted into a shell, and a site id can contain spaces and punctuation.
  const quotedSite = /^[\w.-]+$/.test(site) ? site : `'${site.replaceAll("'", "'\\''")}'`;
  return h("code.command", {}, `radiomap locate --site ${quotedSite} --watch --device my-laptop`);
}

/** @param {SiteViewContext} view */
export function renderReportingHelp(view) {
  return createCollapsible(
    "How does a device report?",
    createHint("Use FIND3’s Android app in tracking mode, or on a laptop:"),
    renderReportCommand(view),
  );
}

/**
 * @param {FloorLayout[]} floors The source of suggestions.
 * @param {Api.Floor} initialValues
 */
export function createFloorFields(floors, initialValues) {
  /** @type {(label: string, name: keyof Api.Floor) => Child} */
  const createLabelField = (label, name) =>
    createAutocompleteField(
      label,
      name,
      floors.map((floor) => floor[name]),
      { value: initialValues[name] },
    );
  return createFieldRow(createLabelField("Building", "building"), createLabelField("Floor", "floor"));
}

/** @param {FloorLayout[]} floors */
export const findSurveyedFloorWithoutPlan = (floors) =>
  floors.find((floor) => floor.points.length && !floor.plan);

/** @param {Api.Floor} floor */
const quoteFloor = (floor) => (formatFloor(floor) ? `“${formatFloor(floor)}”` : "a floor without a name");

/**
 * Warns if one floor has a plan but no scans and another has scans but no plan, which suggests mismatched labels.
 * @param {SiteViewContext} view
 * @param {FloorLayout[]} floors
 */
export function renderPlanMismatchNotice(view, floors) {
  const planFloor = floors.find((floor) => floor.plan && !floor.points.length);
  const surveyedFloor = findSurveyedFloorWithoutPlan(floors);
  if (!planFloor || !surveyedFloor) return null;
  const route = {
    site: view.site.site,
    view: "plans",
    building: planFloor.building ?? "",
    floor: planFloor.floor ?? "",
  };
  return createNotice(
    `The plan of ${quoteFloor(planFloor)} has no scans, and the scans of ${quoteFloor(surveyedFloor)} have no plan. `,
    "They meet only if their building and floor have the same names. ",
    view.hasScope("admin") &&
      view.route.view !== "plans" &&
      h("a", { href: buildHref(route) }, "Change the plan’s floor"),
  );
}

/**
 * Saves an access point rule. Rules modify no scan and are reversible, so there is no confirmation.
 * @param {SiteViewContext} view
 * @param {string} bssid
 * @param {{excluded: true} | {replaces: string} | undefined} rule Undefined deletes the existing rule.
 * @param {string} successMessage
 */
export async function saveRule(view, bssid, rule, successMessage) {
  const method = rule ? "PUT" : "DELETE";
  await view.siteApi(`access-point-rules/${encodePathSegment(bssid)}`, { method, json: rule });
  showToast(successMessage);
  await view.reload();
}

/** @type {(view: SiteViewContext, bssid: string) => Child} */
export function createExcludeButton(view, bssid) {
  return (
    view.hasScope("admin") &&
    createButton("Exclude", () => saveRule(view, bssid, { excluded: true }, `Excluded ${bssid}.`))
  );
}

/** @type {(view: SiteViewContext, bssid: string) => Child} */
export function createUndoRuleButton(view, bssid) {
  return (
    view.hasScope("admin") &&
    createButton("Undo", () => saveRule(view, bssid, undefined, `${bssid} counts as itself again.`))
  );
}

/** @param {Api.Rule} rule */
export const formatRule = ({ excluded, replaces }) => (excluded ? "Excluded" : `Replaces ${replaces}`);
