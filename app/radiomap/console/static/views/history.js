// The History view: one device's path, and the visits to each area.

import { createHint, createNotice } from "../lib/content.js";
import { h, requireElement } from "../lib/dom.js";
import { buildHref, replaceRoute } from "../lib/route.js";
import { AsyncContainer } from "../lib/states.js";
import { fetchLayout } from "../map/layout.js";
import { SiteMap } from "../map/site-map.js";
import { fetchVisibleZones, ZoneLayer } from "../map/zone-layer.js";
import { renderExportButtons } from "./history/export.js";
import { createFilterForm, toTimeRange } from "./history/filter.js";
import { PathPanel } from "./history/path-panel.js";
import { fetchVisits, renderVisits } from "./history/visits.js";

/** @import { HistoryFilter } from "./history/filter.js" */

/** @param {SiteViewContext} view */
export async function renderHistoryView(view) {
  const [layout, zones] = await Promise.all([fetchLayout(view), fetchVisibleZones(view)]);
  const siteMap = new SiteMap(view, layout);
  siteMap.showPointsWithoutPlan();
  new ZoneLayer(siteMap, zones);
  const pathPanel = new PathPanel(view, siteMap);
  const visitContainer = new AsyncContainer();

  /** @param {HistoryFilter} filter */
  const loadHistory = ({ device, period, from, to }) => {
    replaceRoute({ device, period, from, to });
    const timeRange = toTimeRange({ period, from, to });
    pathPanel.setQuery(timeRange && device ? { ...timeRange, device } : null);
    if (!timeRange) {
      visitContainer.setContent(h("p.error", { role: "alert" }, "“From” must come before “To”."));
      return;
    }
    const query = { ...timeRange, device: device || null };
    /** @param {Api.VisitFields} visit */
    const selectVisit = (visit) => {
      if (!device) {
        requireElement(filterForm, "input").value = visit.device;
        loadHistory({ device: visit.device, period, from, to });
      }
      pathPanel.showVisit(visit);
    };
    visitContainer.loadContent(
      "Loading the visits…",
      (signal) => fetchVisits(view, query, signal),
      (response) => [
        !device && createHint("Choose a visit, or name a device, to see its path."),
        renderVisits(response, selectVisit),
        renderExportButtons(view, query),
      ],
    );
  };
  const filterForm = createFilterForm(view, view.route, loadHistory);
  loadHistory(view.route);
  return siteMap.renderWithPanel(
    "History",
    view.site.history_days === 0 && renderHistoryDisabledNotice(view),
    filterForm,
    pathPanel.element,
    visitContainer.element,
  );
}

/** @param {SiteViewContext} view */
function renderHistoryDisabledNotice(view) {
  const link = h(
    "a",
    { href: buildHref({ site: view.site.site, view: "settings" }) },
    "Turn it on in Settings.",
  );
  return createNotice(
    "This site keeps no history, so only visits that still last are shown. ",
    view.hasScope("admin") && link,
  );
}
