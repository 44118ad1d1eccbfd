// A walk's placement in plain words.

/** @type {Record<Api.SurveySummary["placement"], string>} */
const PLACEMENT_LABELS = {
  waypoints: "Measured",
  estimated: "Estimated",
  pending: "Pending",
  rejected: "Rejected",
};

/** @type {Record<Api.PlacementReason, string>} The cause, then the remedy. */
const REASON_EXPLANATIONS = {
  no_overlap:
    "It does not overlap the survey yet, or its floor has no survey. Walk with waypoints along a part of its route.",
  no_steps: "No steps were counted between its scans. Let the app use the motion sensors, and walk it again.",
  wrong_compass:
    "Its compass headings swing, or contradict its readings. Calibrate the compass, and walk it again holding the phone steady.",
  no_common_access_points:
    "It hears no access point that the survey uses. If it is from another building, delete it in Survey. Otherwise, walk with waypoints along a part of its route.",
};

/** @param {Api.SurveySummary} walk */
export const formatPlacement = ({ placement }) => PLACEMENT_LABELS[placement];

/** @param {Api.SurveySummary} walk */
export const isBeingPlaced = ({ placement, reason }) => placement === "pending" && !reason;

/** @param {Api.SurveySummary} walk Returns why it is not used and what to do, or undefined if it is used. */
export function explainPlacement(walk) {
  return isBeingPlaced(walk) ? "It is being placed." : walk.reason && REASON_EXPLANATIONS[walk.reason];
}
