// The Health view: mislabeled scans and access point drift, each finding with its corrective actions.

import { createHint } from "../lib/content.js";
import { formatCount } from "../lib/format.js";
import { AsyncContainer, createEmptyState } from "../lib/states.js";
import { fetchLayout } from "../map/layout.js";
import { createBackgroundMark, SiteMap } from "../map/site-map.js";
import {
  renderFloorsToResurvey,
  renderMovingAccessPoints,
  renderNewAccessPoints,
  renderRules,
  renderSilentAccessPoints,
} from "./health/drift.js";
import { renderDismissedScans, renderSuspectScans } from "./health/suspect-scans.js";
import { renderNoSurveyState } from "./shared.js";

/** @param {SiteViewContext} view */
export async function renderHealthView(view) {
  const scanCount = view.site.scan_count;
  if (!scanCount) return renderNoSurveyState(view, "mislabelled scans and access points that have changed");
  const layout = await fetchLayout(view);
  const siteMap = new SiteMap(view, layout);
  siteMap.setMarks(layout.points.map(createBackgroundMark));

  const container = new AsyncContainer();
  container.element.classList.add("findings", "scrollable");
  container.loadContent(
    "Checking the survey. A large one takes a while…",
    () => Promise.all([view.siteApi("health"), view.siteApi("access-point-rules")]),
    ([health, { rules }]) => {
      const findings = [
        renderFloorsToResurvey(view, health),
        renderSuspectScans(view, siteMap, layout, health),
        renderMovingAccessPoints(view, health),
        renderSilentAccessPoints(view, health),
        renderNewAccessPoints(view, health),
      ].filter(Boolean);
      return [
        createHint(
          `Checked ${formatCount(scanCount, "survey scan")} and ${formatCount(health.live_fixes, "live position")}.`,
        ),
        findings.length > 0 &&
          !view.hasScope("admin") &&
          createHint("The remedies need the admin scope, which this key lacks."),
        findings.length
          ? findings
          : createEmptyState("Nothing seems wrong", "No scan or access point stands out."),
        renderRules(view, rules),
        renderDismissedScans(view, health),
      ];
    },
  );
  return siteMap.renderWithPanel("Health", container.element);
}
