// The Receivers view: whether each fixed receiver is online, and how to set receivers up.

import { getSitePath } from "../lib/api.js";
import { createCollapsible, createHint, createPage, SearchableList } from "../lib/content.js";
import { h, setChildren } from "../lib/dom.js";
import { compareNames, formatCount, formatTime } from "../lib/format.js";
import { runPollingLoop } from "../lib/polling.js";
import { buildHref } from "../lib/route.js";
import { STATUS_COLORS } from "../lib/status-colors.js";

const POLL_INTERVAL_MS = 5000;
/** In list order, so that the receivers that need attention come first. */
const RECEIVER_STATES = [
  { label: "Offline", color: STATUS_COLORS.failing },
  { label: "Never reported", color: STATUS_COLORS.unknown },
  { label: "Online", color: STATUS_COLORS.healthy },
];
const [OFFLINE, NEVER_REPORTED, ONLINE] = RECEIVER_STATES;

/** @param {SiteViewContext} view */
export function renderReceiversView(view) {
  const status = h("p.status", { role: "status" }, "Connecting…");
  const list = new SearchableList("receivers");
  const content = h("div.stack");
  list.element.classList.add("wrapping");
  const listContent = [list.element, createCollapsible("Add a receiver", renderSetupSteps(view))];
  const emptyContent = [h("div.card.stack", {}, h("h2", {}, "No receivers yet"), renderSetupSteps(view))];

  /** @param {AbortSignal} signal */
  const refreshList = async (signal) => {
    const { receivers } = await view.siteApi("receivers", { signal });
    const onlineCount = receivers.filter(({ online }) => online).length;
    status.textContent = receivers.length
      ? `${onlineCount.toLocaleString("en")} of ${formatCount(receivers.length, "receiver")} online`
      : "Waiting for the first receiver";
    status.classList.toggle("is-live", onlineCount > 0 && onlineCount === receivers.length);
    list.setRows(toReceiverRows(receivers));
    const children = receivers.length ? listContent : emptyContent;
    if (content.firstChild !== children[0]) setChildren(content, children);
  };
  const onRetry = () => {
    status.textContent = "Reconnecting… The list may be out of date.";
    status.classList.remove("is-live");
  };
  runPollingLoop(refreshList, { intervalMs: POLL_INTERVAL_MS, signal: view.signal, onRetry }).catch(
    view.showError,
  );
  return createPage("Receivers", status, content);
}

/** @param {Api.ReceiverDetails} receiver */
function getReceiverState({ online, last_seen_at }) {
  if (online) return ONLINE;
  return last_seen_at ? OFFLINE : NEVER_REPORTED;
}

/** @param {Api.ReceiverDetails[]} receivers */
function toReceiverRows(receivers) {
  const sortedReceivers = receivers.toSorted((a, b) => compareNames(a.receiver, b.receiver));
  const receiversByState = Map.groupBy(sortedReceivers, getReceiverState);
  return RECEIVER_STATES.flatMap((state) =>
    (receiversByState.get(state) ?? []).map(({ receiver, last_seen_at }) => ({
      title: receiver,
      detail: state.label,
      // A getter, so that only the rows on screen pay for formatting a time.
      get trailing() {
        return last_seen_at && `Last message ${formatTime(last_seen_at)}`;
      },
      color: state.color,
    })),
  );
}

/** @param {SiteViewContext} view */
function renderSetupSteps({ site: { site } }) {
  /** @type {(label: string, viewName: string) => HTMLElement} */
  const createViewLink = (label, viewName) => h("a", { href: buildHref({ site, view: viewName }) }, label);
  const url = new URL(`../v1/${getSitePath(site)}/sightings`, location.href).href.replaceAll("'", "%27");
  const body = '{"sightings": [{"receiver": "kitchen", "device": "tag-7", "rssi": -63}]}';
  return [
    createHint(
      "A receiver stays in one spot and reports the Bluetooth or Wi-Fi devices that it detects. ",
      "That locates tags and iPhones, which cannot scan. It is offline after a minute without a message.",
    ),
    h(
      "ol.steps",
      {},
      h(
        "li",
        {},
        "Register the devices to track in ",
        createViewLink("Assets", "assets"),
        ". All others are ignored.",
      ),
      h(
        "li",
        {},
        "Connect the receivers: ESPresense nodes through the server’s MQTT broker, FIND3’s scanner in passive mode, ",
        "or your own code with a key that has the report scope:",
        h("code.command", {}, `curl '${url}' -H "Authorization: Bearer $KEY" -d '${body}'`),
      ),
      h(
        "li",
        {},
        "Place each receiver in ",
        createViewLink("Mapping", "mapping"),
        ", where “kitchen” is the access point “rx:kitchen”, or capture a tag in each room in ",
        createViewLink("Survey", "survey"),
        ".",
      ),
    ),
  ];
}
