// The Audit log view: who did what, filtered and paged on the server.

import { createPage } from "../lib/content.js";
import { createAutocompleteField, createLabel, createSelect } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { formatTime, joinParts } from "../lib/format.js";
import { createFilterForm, PagedList } from "../lib/paged-list.js";
import { createEmptyState } from "../lib/states.js";
import { createTimeField } from "../lib/time-field.js";
import { ACTION_GROUPS, formatAction } from "./audit-log/actions.js";

/**
 * The site's parameter is not `site`, which the router reserves.
 * @typedef {Record<"since" | "until" | "site_id" | "key_id" | "action", string | null>} Filters
 */

const MINUTE_MS = 60000;
// The target of the entry that stands for all reads above a key's limit of distinct targets.
const OVERFLOW_TARGET = "*";

/** @param {ViewContext} view */
export async function renderAuditLogView(view) {
  const { keys } = await view.api("keys");
  const keyNames = new Map([view.key, ...keys].map(({ id, name }) => [id, name]));
  const list = new PagedList("entries", async (query, signal) => {
    const { entries, total, next_cursor } = await view.api("audit-log", { query, signal });
    return { rows: entries.map((entry) => toEntryRow(entry, keyNames)), nextCursor: next_cursor, total };
  });
  /** @param {Filters} filters */
  const searchEntries = ({ since, until, site_id, ...filters }) => {
    if (since && until && since > until) throw new Error("From must not be after To.");
    const query = {
      ...filters,
      site: site_id,
      order: "desc",
      since: since && new Date(since).toISOString(),
      // The field has a resolution of one minute, all of which is included.
      until: until && new Date(Date.parse(until) + MINUTE_MS - 1).toISOString(),
    };
    const description = "The log lists changes, exports and reads of devices’ positions, but not locating.";
    list.loadRows(query, createEmptyState("No entries match", description));
  };
  const siteIds = view.sites.map(({ site }) => site);
  const filterForm = createFilterForm(
    view,
    searchEntries,
    createLabel("Action", createActionSelect()),
    createLabel("Key", createSelect({ name: "key_id" }, [["", "All keys"], ...keyNames])),
    // Free text, because the entries of a deleted site remain.
    !view.key.site && createAutocompleteField("Site", "site_id", siteIds, { placeholder: "All sites" }),
    h("div.filter-grid.time-range", {}, createTimeField("From", "since"), createTimeField("To", "until")),
  );
  return createPage("Audit log", h("p.hint", {}, "Newest first"), filterForm, list.element);
}

function createActionSelect() {
  const select = createSelect({ name: "action" }, [["", "All actions"]]);
  for (const [label, actions] of Object.entries(ACTION_GROUPS)) {
    const options = Object.entries(actions).map(([value, text]) => h("option", { value }, text));
    select.append(h("optgroup", { label }, options));
  }
  return select;
}

/** @type {(entry: Api.AuditLogEntry, keyNames: Map<string, string>) => string | null} */
function formatTarget({ action, target }, keyNames) {
  if (target === OVERFLOW_TARGET) return "many more devices";
  return (action === "create_key" && target && keyNames.get(target)) || target;
}

/**
 * @param {Api.AuditLogEntry} entry
 * @param {Map<string, string>} keyNames By id, for the keys that are not revoked.
 */
function toEntryRow(entry, keyNames) {
  const target = formatTarget(entry, keyNames);
  return {
    title: formatAction(entry.action) + (target ? `: ${target}` : ""),
    detail: joinParts(
      formatTime(entry.at),
      `by ${entry.key_name ?? `key ${entry.key_id}`}`,
      entry.site && `site ${entry.site}`,
    ),
  };
}
