// The Walk view: the user taps waypoints while walking, and a device's scans are interpolated between them.

import { createHint } from "../lib/content.js";
import { createField, createForm } from "../lib/controls.js";
import { createEmptyState } from "../lib/states.js";
import { fetchLayout } from "../map/layout.js";
import { SiteMap } from "../map/site-map.js";
import { createDeviceField, renderReportingHelp, setLastUsedDevice } from "./shared.js";
import { COVERAGE_RADIUS_M, createCoverageMarks } from "./walk/coverage.js";
import { startWalk, WalkRecorder } from "./walk/recorder.js";
import { WalkScreen } from "./walk/screen.js";
import { canContinueWalk, loadSiteDrafts } from "./walk/site-drafts.js";

/** @param {SiteViewContext} view */
export async function renderWalkView(view) {
  if (!view.hasScope("read"))
    return createEmptyState("Walk also needs the read scope", "It shows the scans that a device reports.");
  const layout = await fetchLayout(view);
  const draft = (await loadSiteDrafts(view)).find(({ site }) => site === view.site.site);
  view.signal.throwIfAborted();
  if (draft && !canContinueWalk(view, draft))
    return createEmptyState(
      "This browser has an unfinished walk of another device",
      `Sign in with a key that may use “${draft.labels.device}” to finish or discard it.`,
    );
  if (draft) return new WalkScreen(view, layout, new WalkRecorder(view, draft)).element;

  const siteMap = new SiteMap(view, layout);
  siteMap.setMarks(createCoverageMarks(layout.points));
  /** @param {{device: string, survey: string | null}} values */
  const onSubmit = async ({ device, survey }) => {
    const { building, floor } = siteMap.floor;
    // The Swedish locale formats dates year first, so default names sort chronologically.
    survey ??= `walk ${new Date().toLocaleString("sv")}`;
    await startWalk(view, { survey, device, building, floor });
    setLastUsedDevice(device);
    if (!view.signal.aborted) await view.reload();
  };
  return siteMap.renderWithPanel(
    "Walk",
    createForm(
      { submitLabel: "Start walk", onSubmit },
      createDeviceField(view),
      createField("Name of the walk", "survey", { placeholder: "The date and time" }),
    ),
    createHint(
      "Choose the floor, and carry a device that reports its scans. Walk at a steady pace, and tap the map where ",
      "you start, at each turn, and where you stop.",
    ),
    createHint(`Green ground is within ${COVERAGE_RADIUS_M} m of a survey scan.`),
    renderReportingHelp(view),
  );
}
