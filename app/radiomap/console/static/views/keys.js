// The Keys view: list, create and revoke API keys.

import { createApiClient } from "../lib/api.js";
import { createHint, createList, createPage } from "../lib/content.js";
import {
  createButton,
  createCheckbox,
  createField,
  createFieldRow,
  createLabel,
  createSelect,
} from "../lib/controls.js";
import { openConfirmDialog, openFormDialog, openSecretDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { formatDateTime, formatSiteName, joinParts } from "../lib/format.js";
import { buildHref } from "../lib/route.js";
import { createEmptyState, showToast } from "../lib/states.js";
import { createTimeField } from "../lib/time-field.js";

const SCOPE_DESCRIPTIONS = {
  locate: "Get a position and store nothing. The one to ship inside an app.",
  report: "Record a device’s position.",
  survey: "Add survey scans.",
  map: "See floors, plans and zones, and nothing about scans or devices.",
  devices: "See devices’ positions, events and history, and no survey.",
  read: "See surveys, reports and devices’ positions.",
  admin: "Everything.",
};

const LAST_ADMIN_KEY_WARNING =
  "This is the last admin key in the list. Without one, only whoever runs the server can make keys or change a site. " +
  "Create another admin key first.";

/** @param {Api.KeyDetails} key */
const hasExpired = (key) => key.expires_at !== null && Date.parse(key.expires_at) <= Date.now();

/** @param {ViewContext} view */
export async function renderKeysView(view) {
  const { keys } = await view.api("keys");
  const rows = keys.map((key) => ({
    title: `${key.name}${key.id === view.key.id ? " (in use here)" : ""}${hasExpired(key) ? " (expired)" : ""}`,
    detail: joinParts(
      key.scopes.join(", "),
      key.site ? `site ${key.site}` : "all sites",
      key.device && `device ${key.device}`,
      key.created_at && `created ${formatDateTime(key.created_at)}`,
      key.expires_at && `${hasExpired(key) ? "expired" : "expires"} ${formatDateTime(key.expires_at)}`,
      key.last_used_at ? `last used ${formatDateTime(key.last_used_at)}` : "no recorded use",
    ),
    trailing: [
      h("a.button", { href: buildHref({ view: "audit", key_id: key.id }) }, "Activity"),
      createButton("Revoke…", () => confirmRevocation(view, key)),
    ],
  }));
  return createPage(
    "Keys",
    createButton("New key", () => openNewKeyDialog(view), "primary"),
    keys.length
      ? h("div.wrapping", {}, createList("keys", rows))
      : createEmptyState(
          "No keys yet",
          "Give each app, device and person a key with only the scopes that it needs.",
        ),
  );
}

/** @param {ViewContext} view */
function openNewKeyDialog(view) {
  // Not `view.api`: a key that is created after the view has closed must still be rolled back.
  const api = createApiClient();
  /** @param {Record<string, string | boolean | null>} values */
  const onSubmit = async ({ name, site, device, expires_at, ...isScopeChecked }) => {
    const scopes = Object.keys(SCOPE_DESCRIPTIONS).filter((scope) => isScopeChecked[scope]);
    if (!scopes.length) throw new Error("Choose at least one scope.");
    const expiresAt = expires_at ? new Date(String(expires_at)).toISOString() : null;
    return api("keys", { method: "POST", json: { name, scopes, site, device, expires_at: expiresAt } });
  };
  const siteOptions = view.sites.map((site) => [site.site, formatSiteName(site, view.sites)]);
  const scopeCheckboxes = Object.entries(SCOPE_DESCRIPTIONS).map(([scope, description]) =>
    createCheckbox(h("span", {}, h("strong", {}, scope), " ", h("span.hint", {}, description)), scope),
  );
  openFormDialog(
    view,
    "New key",
    {
      submitLabel: "Create key",
      onSubmit,
      rollback: ({ id }) => api(`keys/${encodeURIComponent(id)}`, { method: "DELETE" }),
      onSuccess: ({ name, key }) =>
        openSecretDialog(view, `Key for “${name}”`, { label: "Key", value: key }, view.reload),
    },
    createField("Name", "name", { required: true, placeholder: "Visitor app" }),
    h("fieldset", {}, h("legend", {}, "Scopes"), scopeCheckboxes),
    createFieldRow(
      createLabel(
        "Site",
        createSelect({ name: "site" }, view.key.site ? siteOptions : [["", "All sites"], ...siteOptions]),
      ),
      createField("Device (optional)", "device"),
    ),
    createTimeField("Expires (optional)", "expires_at"),
    createHint(
      view.key.expires_at
        ? `By default and at the latest, it expires with your key, on ${formatDateTime(view.key.expires_at)}.`
        : "Without a time, it works until it is revoked. The time cannot be changed later.",
    ),
  );
}

/** @type {(view: ViewContext, key: Api.KeyDetails) => Promise<void>} */
async function confirmRevocation(view, key) {
  const { keys } = await view.api("keys");
  const adminKeys = keys.filter(
    (other) =>
      other.scopes.includes("admin") && !hasExpired(other) && (!other.site || other.site === view.key.site),
  );
  const isLastAdminKey = adminKeys.length === 1 && adminKeys[0].id === key.id;
  const effect =
    key.id === view.key.id
      ? "You are signed in with this key, and will be signed out."
      : "Whatever uses this key stops working at once.";
  const consequence = isLastAdminKey ? `${effect} ${LAST_ADMIN_KEY_WARNING}` : effect;
  openConfirmDialog(view, `Revoke “${key.name}”?`, consequence, "Revoke key", async () => {
    await view.api(`keys/${encodeURIComponent(key.id)}`, { method: "DELETE" });
    showToast(`Revoked “${key.name}”.`);
    await view.reload();
  });
}
