// The History view's list of visits.

import { createList, createNotice, createSection } from "../../lib/content.js";
import {
  formatAge,
  formatAreaDetail,
  formatAreaName,
  formatCount,
  formatDuration,
  formatTime,
  joinParts,
} from "../../lib/format.js";
import { getDeviceColor } from "../../map/colors.js";
import { formatExitReason, STALE_AFTER_S } from "../live/device-shared.js";

/** @import { TimeRange } from "./filter.js" */

const MAX_VISITS = 10000;

/**
 * Fetches the visits that match `query`, and the latest exit events, which hold the reasons why visits ended.
 * @param {SiteViewContext} view
 * @param {TimeRange & {device?: string | null}} query
 * @param {AbortSignal} signal
 */
export async function fetchVisits(view, query, signal) {
  const exitQuery = { device: query.device, type: "exit", latest: true, limit: MAX_VISITS };
  const [visitList, { events: exits }] = await Promise.all([
    view.siteApi("visits", { query: { ...query, limit: MAX_VISITS }, signal }),
    view.siteApi("events", { query: exitQuery, signal }),
  ]);
  return { ...visitList, exits };
}

/** @type {(record: Api.Area & {device: string}, leftAt: string | null) => string} */
const getExitKey = ({ device, kind, name, floor, building }, leftAt) =>
  [device, kind, name, floor, building, leftAt].join("\n");

/** @type {(response: Api.VisitList & {exits: Api.EventFields[]}, onSelect: (visit: Api.VisitFields) => void) => HTMLElement} */
export function renderVisits({ visits, total, exits }, onSelect) {
  const exitByKey = new Map(exits.map((exit) => [getExitKey(exit, exit.at), exit]));
  const rows = visits.toReversed().map((visit) => {
    const { state, durationSeconds } = visit.left_at
      ? {
          state: formatExitReason(exitByKey.get(getExitKey(visit, visit.left_at))),
          durationSeconds: visit.duration_s,
        }
      : describeOpenVisit(visit);
    return {
      title: `${visit.device} ${visit.kind === "zone" || visit.kind === "room" ? "in" : "on"} ${formatAreaName(visit)}`,
      detail: joinParts(formatTime(visit.entered_at), state, formatAreaDetail(visit)),
      trailing: formatDuration(durationSeconds),
      color: getDeviceColor(visit.device),
      onSelect: () => onSelect(visit),
    };
  });
  const section = createSection(
    formatCount(total, "visit"),
    total > visits.length &&
      createNotice(
        `Only the earliest ${visits.length.toLocaleString("en")} are shown. Choose a shorter time.`,
      ),
    createList("visits", rows),
  );
  section.classList.add("scrollable");
  return section;
}

/**
 * `duration_s` extends to the server's current time, so the silence does not depend on the browser's clock.
 * @param {Api.VisitFields} visit
 */
function describeOpenVisit({ entered_at, last_seen_at, duration_s }) {
  const observedSeconds = (Date.parse(last_seen_at) - Date.parse(entered_at)) / 1000;
  const silentSeconds = duration_s - observedSeconds;
  return silentSeconds > STALE_AFTER_S
    ? { state: `last seen ${formatAge(silentSeconds)}`, durationSeconds: observedSeconds }
    : { state: "still there", durationSeconds: duration_s };
}
