// The point of a plan that was last moved to known coordinates, which a change of scale must leave in place.

/** @type {(view: SiteViewContext, plan: Api.PlanDetails) => string} */
const getStorageKey = (view, plan) => `radiomap.plan-anchor.${view.site.site}.${plan.id}`;

/** @param {Api.Placement} placement */
const serializePlacement = ({ x, y, metres_per_pixel, rotation_deg }) =>
  [x, y, metres_per_pixel, rotation_deg].join();

/** @type {(view: SiteViewContext, plan: Api.PlanDetails, anchor: Position) => void} */
export function saveAnchor(view, plan, { x, y }) {
  const entry = { anchor: { x, y }, placement: serializePlacement(plan) };
  try {
    localStorage.setItem(getStorageKey(view, plan), JSON.stringify(entry));
  } catch {
    // Storage is full or disabled. The scale form then offers its other fixed points.
  }
}

/** @type {(view: SiteViewContext, plan: Api.PlanDetails) => Position | null} Null if another client placed `plan`. */
export function loadAnchor(view, plan) {
  try {
    const entry = JSON.parse(localStorage.getItem(getStorageKey(view, plan)) ?? "null");
    return entry?.placement === serializePlacement(plan) ? entry.anchor : null;
  } catch {
    return null;
  }
}
