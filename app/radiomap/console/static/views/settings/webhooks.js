// The webhooks of the Settings view.

import { createHint, createSection, SearchableList } from "../../lib/content.js";
import {
  createActionBar,
  createButton,
  createField,
  createFieldRow,
  createLabel,
  createSelect,
} from "../../lib/controls.js";
import { openConfirmDialog, openFormDialog, openSecretDialog } from "../../lib/dialog.js";
import { formatCount, formatTime, joinParts } from "../../lib/format.js";
import { runPollingLoop } from "../../lib/polling.js";
import { createErrorState, showToast } from "../../lib/states.js";
import { STATUS_COLORS } from "../../lib/status-colors.js";

/**
 * The server stores no test result, so the view keeps each webhook's last one until its next delivery attempt.
 * @typedef {{delivered: boolean, cause: string | null, attemptKey: string}} TestResult
 */

const WEBHOOKS_POLL_INTERVAL_MS = 5000;
const AREA_KIND_OPTIONS = [["", "All"], ...["zone", "room", "floor", "site"].map((kind) => [kind, kind])];
const WEBHOOK_FILTER_FIELDS = /** @type {const} */ (["device", "kind", "name"]);

/** @param {SiteViewContext} view */
export function renderWebhooksSection(view) {
  const list = new SearchableList("webhooks");
  /** @type {Map<string, TestResult>} By webhook id. */
  const testResults = new Map();
  let renderedJson = "";
  /** @param {AbortSignal} [signal] */
  const refreshList = async (signal) => {
    const { webhooks } = await view.siteApi("webhooks", { signal });
    const json = JSON.stringify([webhooks, ...testResults]);
    if (json !== renderedJson)
      list.setRows(webhooks.map((webhook) => toWebhookRow(view, webhook, testResults, refreshList)));
    renderedJson = json;
  };
  runPollingLoop(refreshList, { intervalMs: WEBHOOKS_POLL_INTERVAL_MS, signal: view.signal }).catch(
    (error) => {
      if (!view.signal.aborted) list.element.replaceWith(createErrorState(error, view.reload));
    },
  );
  return createSection(
    "Webhooks",
    createHint(
      "The server posts each event to these addresses, signed with the webhook’s secret, and tries again until it arrives.",
    ),
    list.element,
    createActionBar(createButton("New webhook…", () => openNewWebhookDialog(view, refreshList))),
  );
}

/** @param {Api.WebhookDetails} webhook The key changes with each delivery attempt. */
const getAttemptKey = ({ failures, last_delivery_at }) => `${failures} ${last_delivery_at}`;

/** @type {(webhook: Api.WebhookDetails, testResult?: TestResult) => string} */
function getStatusColor({ failures, last_delivery_at }, testResult) {
  if (failures > 0 || testResult?.delivered === false) return STATUS_COLORS.failing;
  return last_delivery_at || testResult ? STATUS_COLORS.healthy : STATUS_COLORS.unknown;
}

/** @param {TestResult} result */
const formatTestResult = ({ delivered, cause }) => (delivered ? "Test passed" : `Test failed: ${cause}`);

/** @param {Api.WebhookDetails} webhook */
function formatDeliveryStatus({ failures, last_failure, last_delivery_at, waiting }) {
  return joinParts(
    failures > 0 && last_failure && `Failed ${formatCount(failures, "time")} in a row: ${last_failure.cause}`,
    last_delivery_at ? `Last delivered ${formatTime(last_delivery_at)}` : "Nothing delivered yet",
    waiting > 0 && `${formatCount(waiting, "event")} waiting`,
  );
}

/**
 * @param {SiteViewContext} view
 * @param {Api.WebhookDetails} webhook
 * @param {Map<string, TestResult>} testResults
 * @param {() => Promise<void>} refreshList
 */
function toWebhookRow(view, webhook, testResults, refreshList) {
  const id = encodeURIComponent(webhook.id);
  const sendTestEvent = async () => {
    const { delivered, cause } = await view.siteApi(`webhooks/${id}/test`, { method: "POST" });
    testResults.set(webhook.id, { delivered, cause, attemptKey: getAttemptKey(webhook) });
    await refreshList();
    if (!delivered) throw new Error(`The test did not arrive: ${cause}.`);
    showToast("The test arrived.");
  };
  const confirmDeletion = () => {
    const consequence = `${webhook.url} gets no more events.`;
    openConfirmDialog(view, "Delete this webhook?", consequence, "Delete webhook", async () => {
      await view.siteApi(`webhooks/${id}`, { method: "DELETE" });
      await refreshList();
    });
  };
  const filters = WEBHOOK_FILTER_FIELDS.map((name) => webhook[name] && `${name} ${webhook[name]}`);
  const lastResult = testResults.get(webhook.id);
  const testResult = lastResult?.attemptKey === getAttemptKey(webhook) ? lastResult : undefined;
  return {
    title: webhook.url,
    detail: joinParts(...filters, testResult && formatTestResult(testResult), formatDeliveryStatus(webhook)),
    color: getStatusColor(webhook, testResult),
    trailing: [createButton("Test", sendTestEvent), createButton("Delete…", confirmDeletion)],
  };
}

/** @type {(view: SiteViewContext, refreshList: () => Promise<void>) => void} */
function openNewWebhookDialog(view, refreshList) {
  /** @param {Pick<Api.WebhookDetails, "url" | "device" | "kind" | "name">} json */
  const onSubmit = (json) => view.detachedSiteApi("webhooks", { method: "POST", json });
  openFormDialog(
    view,
    "New webhook",
    {
      submitLabel: "Create webhook",
      onSubmit,
      rollback: ({ id }) => view.detachedSiteApi(`webhooks/${encodeURIComponent(id)}`, { method: "DELETE" }),
      onSuccess: ({ secret }) =>
        openSecretDialog(view, "The webhook’s secret", { label: "Secret", value: secret }, refreshList),
    },
    createField("URL", "url", { type: "url", required: true, placeholder: "https://example.org/radiomap" }),
    createHint("Send only the events of:"),
    createFieldRow(
      createField("Device", "device", { placeholder: "All" }),
      createLabel("Kind", createSelect({ name: "kind" }, AREA_KIND_OPTIONS)),
      createField("Place’s name", "name", { placeholder: "All" }),
    ),
  );
}
