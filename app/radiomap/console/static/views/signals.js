// The Signals view: each access point's RSSI at the reference points.

import { encodePathSegment } from "../lib/api.js";
import { createHint, createPropertyList, createSection } from "../lib/content.js";
import { h } from "../lib/dom.js";
import { formatCount, formatDateTime, formatLocation, formatPercent } from "../lib/format.js";
import { replaceRoute } from "../lib/route.js";
import { createRouteSearchList } from "../lib/route-search.js";
import { AsyncContainer } from "../lib/states.js";
import { RSSI_SCALE } from "../map/colors.js";
import { fetchLayout } from "../map/layout.js";
import { createBackgroundMark, createMark, SiteMap } from "../map/site-map.js";
import { createExcludeButton, createUndoRuleButton, formatRule, renderNoSurveyState } from "./shared.js";

/** @param {SiteViewContext} view */
export async function renderSignalsView(view) {
  if (!view.site.scan_count) return renderNoSurveyState(view, "where each access point is heard");
  const [layout, { access_points: accessPoints }, { rules }] = await Promise.all([
    fetchLayout(view),
    view.siteApi("access-points"),
    view.siteApi("access-point-rules"),
  ]);
  const siteMap = new SiteMap(view, layout);
  const cardContainer = new AsyncContainer();
  const backgroundMarks = layout.points.map((point) => ({
    ...createBackgroundMark(point),
    note: "Not heard",
  }));

  /** @param {Api.AccessPoint} accessPoint */
  const selectAccessPoint = (accessPoint) => {
    replaceRoute({ ap: accessPoint.bssid });
    cardContainer.loadContent(
      "Loading the signal map…",
      (signal) =>
        view.siteApi(`access-points/${encodePathSegment(accessPoint.bssid)}/signal-map`, { signal }),
      ({ points }) => {
        const marks = points.toSorted((a, b) => a.rssi - b.rssi).map(createRssiMark);
        siteMap.setMarks([...backgroundMarks, ...marks], RSSI_SCALE);
        siteMap.highlightLocation(accessPoint.location);
        return renderAccessPointCard(view, accessPoint);
      },
    );
  };
  /** @param {Api.Rule} rule */
  const selectRule = (rule) => {
    replaceRoute({ ap: rule.bssid });
    siteMap.setMarks(layout.points.map(createBackgroundMark));
    siteMap.clearHighlight();
    const description = createHint(
      formatRule(rule),
      rule.excluded ? ": it counts for no position." : ", and is shown under that name.",
    );
    cardContainer.setContent(renderCard(rule.bssid, createUndoRuleButton(view, rule.bssid), description));
  };
  siteMap.setMarks(backgroundMarks);
  const initialRule = rules.find(({ bssid }) => bssid === view.route.ap);
  const initialAccessPoint = accessPoints.find(({ bssid }) => bssid === view.route.ap) ?? accessPoints.at(0);
  if (initialRule) selectRule(initialRule);
  else if (initialAccessPoint) selectAccessPoint(initialAccessPoint);

  const accessPointRows = accessPoints.map((accessPoint) => ({
    title: accessPoint.bssid,
    detail: formatLocation(accessPoint.location),
    trailing: formatCount(accessPoint.scan_count, "scan"),
    onSelect: () => selectAccessPoint(accessPoint),
  }));
  const ruleRows = rules.map((rule) => ({
    title: rule.bssid,
    detail: formatRule(rule),
    onSelect: () => selectRule(rule),
  }));
  const listSection = createSection(
    formatCount(accessPoints.length, "access point"),
    createRouteSearchList("access points", [...accessPointRows, ...ruleRows]),
  );
  listSection.classList.add("scrollable");
  return siteMap.renderWithPanel("Signals", cardContainer.element, listSection);
}

/** @param {Api.SignalPoint} point */
function createRssiMark({ location, rssi, share: detectionRate }) {
  return createMark(
    location,
    RSSI_SCALE.getColor(rssi),
    `${rssi} dBm, in ${formatPercent(detectionRate)} of scans`,
  );
}

/** @type {(view: SiteViewContext, accessPoint: Api.AccessPoint) => HTMLElement} */
function renderAccessPointCard(view, { bssid, strongest_rssi, location, last_heard_at }) {
  return renderCard(
    bssid,
    createExcludeButton(view, bssid),
    createPropertyList(
      ["Strongest", `${strongest_rssi} dBm`],
      ["At", formatLocation(location)],
      last_heard_at != null && ["Last surveyed", formatDateTime(last_heard_at)],
    ),
  );
}

/** @type {(bssid: string, action: Child, content: Child) => HTMLElement} */
function renderCard(bssid, action, content) {
  return h(
    "section.card.selected.stack",
    { "aria-label": "Access point" },
    h("div.space-between", {}, h("h2", {}, bssid), action),
    content,
  );
}
