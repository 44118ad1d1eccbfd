// The Assets view: the device registry, searched and paged on the server.

import { createListItem, createPage } from "../lib/content.js";
import {
  createActionBar,
  createAutocompleteField,
  createButton,
  createField,
  createFileButton,
  createLabel,
  createSelect,
} from "../lib/controls.js";
import { h, requireElement } from "../lib/dom.js";
import { formatDateTime, formatLocation, joinParts } from "../lib/format.js";
import { createFilterForm, PagedList } from "../lib/paged-list.js";
import { buildHref } from "../lib/route.js";
import { createEmptyState } from "../lib/states.js";
import { STATUS_COLORS } from "../lib/status-colors.js";
import {
  confirmUnregistration,
  findAsset,
  openAttributesDialog,
  openRegistrationDialog,
} from "./assets/registration.js";
import { openDeviceSheetDialog } from "./assets/sheet-import.js";

/** @typedef {Record<"device_contains" | "attributes" | "zone" | "silent_for_s" | "registered", string | null>} Filters */

const SILENCE_OPTIONS = [
  ["", "Any"],
  ["60", "1 minute or more"],
  ["600", "10 minutes or more"],
  ["3600", "1 hour or more"],
  ["86400", "1 day or more"],
  ["604800", "7 days or more"],
  ["2592000", "30 days or more"],
];
const REGISTRATION_OPTIONS = [
  ["", "All devices"],
  ["true", "Registered"],
  ["false", "Not registered"],
];
const MAX_LABEL_LENGTH = 200;
// A comma separates two filters only if a name and a colon follow, so a value can contain commas.
const ATTRIBUTE_SEPARATOR_PATTERN = /,(?=[^,:]*:)/;
const ATTRIBUTE_FILTER_PATTERN = /^\s*[^\s:][^:]{0,199}:\s*\S.{0,199}$/u;

/** @param {SiteViewContext} view */
export function renderAssetsView(view) {
  const list = new PagedList("devices", async (query, signal) => {
    const { devices, next_cursor } = await view.siteApi("devices", { query, signal });
    const rows = devices.map((asset) => ({ title: asset.device, element: renderAsset(view, asset) }));
    return { rows, nextCursor: next_cursor };
  });
  /** @param {Filters} filters */
  const searchDevices = (filters) => {
    const { attributes, ...query } = filters;
    const emptyState = Object.values(filters).some(Boolean)
      ? renderNoMatchState()
      : renderNoDevicesState(view);
    list.loadRows({ ...query, attribute: parseAttributeFilters(attributes) }, emptyState);
  };
  const filterForm = createFilterForm(
    view,
    searchDevices,
    createField("Name", "device_contains", { placeholder: "Any part of it", maxlength: MAX_LABEL_LENGTH }),
    createField("Attributes", "attributes", { placeholder: "type: pump" }),
    createAutocompleteField("Zone", "zone", fetchZoneNames(view), { maxlength: MAX_LABEL_LENGTH }),
    createLabel("Silent for", createSelect({ name: "silent_for_s" }, SILENCE_OPTIONS)),
    createLabel("Show", createSelect({ name: "registered" }, REGISTRATION_OPTIONS)),
  );
  const actions =
    view.hasScope("admin") &&
    createActionBar(
      createFileButton("Import a sheet…", ([file]) => openDeviceSheetDialog(view, file, view.reload)),
      createButton("Register a device", () => openRegistrationDialog(view, null, view.reload), "primary"),
    );
  return createPage("Assets", actions, filterForm, list.element);
}

/** @param {string | null} text Such as "type: pump, status: free". */
function parseAttributeFilters(text) {
  const filters = text?.split(ATTRIBUTE_SEPARATOR_PATTERN) ?? [];
  if (filters.every((filter) => ATTRIBUTE_FILTER_PATTERN.test(filter))) return filters;
  throw new Error(
    "Attributes: give a name and a value of up to 200 characters for each, as in “type: pump, status: free”.",
  );
}

/** @param {SiteViewContext} view */
async function fetchZoneNames(view) {
  if (!view.hasScope("map")) return [];
  const { features } = await view.siteApi("zones", { query: { coordinates: "metres" } });
  return features.map(({ properties }) => properties.name);
}

const renderNoMatchState = () =>
  createEmptyState(
    "No device matches",
    "Attributes and zones must match in full, in any letter case. A device that has left the site is in no zone.",
  );

/** @param {SiteViewContext} view */
const renderNoDevicesState = (view) =>
  createEmptyState(
    "No devices yet",
    "A registered device has attributes, such as its type or owner, and stays listed however long it is silent. " +
      (view.hasScope("admin")
        ? "Register one, or import a CSV or Excel sheet with a “device” column and one column per attribute."
        : "Registering one needs an admin key."),
  );

/** @param {Api.ListedDevice} asset */
function formatAssetStatus(asset) {
  if (!asset.last_report_at) return "Has never reported";
  const lastReport = `last report ${formatDateTime(asset.last_report_at)}`;
  if (asset.measured_at === null) return joinParts("No position yet", lastReport);
  const location = formatLocation(asset);
  return joinParts(!asset.present && "Left the site", location, lastReport);
}

/**
 * Renders a list item that replaces itself after an edit, which preserves the loaded pages.
 * @type {(view: SiteViewContext, asset: Api.ListedDevice) => HTMLElement}
 */
function renderAsset(view, asset) {
  const { device, registered } = asset;
  const refreshItem = async () => {
    const currentAsset = await findAsset(view, device);
    if (currentAsset) item.replaceWith(renderAsset(view, currentAsset));
    else await view.reload();
  };
  /** @type {(label: string, viewName: string) => HTMLElement} */
  const createViewLink = (label, viewName) =>
    h("a.button", { href: buildHref({ site: view.site.site, view: viewName, device }) }, label);
  const adminButtons = registered
    ? [
        createButton("Edit…", () => openAttributesDialog(view, asset, refreshItem)),
        createButton("Unregister…", () => confirmUnregistration(view, device, refreshItem)),
      ]
    : createButton("Register…", () => openRegistrationDialog(view, device, refreshItem));
  const item = createListItem({
    title: device,
    detail: joinParts(!registered && "Not registered", formatAssetStatus(asset)),
    color: asset.present ? STATUS_COLORS.healthy : STATUS_COLORS.unknown,
    trailing: [
      asset.measured_at !== null && [createViewLink("Live", "live"), createViewLink("History", "history")],
      view.hasScope("admin") && adminButtons,
    ],
  });
  const tags = Object.entries(asset.attributes).map(([name, value]) => h("span", {}, `${name}: ${value}`));
  requireElement(item, "span.row-text").append(h("span.tags", {}, tags));
  return item;
}
