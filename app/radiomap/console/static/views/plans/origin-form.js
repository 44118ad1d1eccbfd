// The form that derives a site's origin from two control points.

import { createHint } from "../../lib/content.js";
import { createForm } from "../../lib/controls.js";
import { createLatitudeLongitudeFields } from "../../lib/coordinate-fields.js";
import { formatMeters } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { computeDistance, computeOrigin } from "../../map/geometry.js";
import { updateSite } from "../shared.js";

// Coordinates read from a web map are off by 1 to 2 m. A larger mismatch means a wrong point or a wrong scale.
const ABSOLUTE_TOLERANCE_M = 3;
const RELATIVE_TOLERANCE = 0.05;

/**
 * Creates the form that derives the site's origin from the latitude and longitude of two control points.
 * @param {SiteViewContext} view
 * @param {Position[]} points
 */
export function createOriginForm(view, points) {
  const pointNames = ["A", "B"];
  /** @param {Record<string, number>} values */
  const onSubmit = async (values) => {
    const targets = pointNames.map((name) => ({
      latitude: values[`latitude${name}`],
      longitude: values[`longitude${name}`],
    }));
    const { origin, geographicDistance } = computeOrigin(points, targets);
    const mapDistance = computeDistance(points[0], points[1]);
    const tolerance = ABSOLUTE_TOLERANCE_M + RELATIVE_TOLERANCE * mapDistance;
    if (!geographicDistance || Math.abs(geographicDistance - mapDistance) > tolerance) {
      throw new Error(
        `A and B are ${formatMeters(mapDistance)} apart here, but ${formatMeters(geographicDistance)} apart on the globe. Check the numbers, and the plan’s scale.`,
      );
    }
    await updateSite(view, { origin });
    showToast("Set the origin.");
    await view.reload();
  };
  return createForm(
    { submitLabel: view.site.origin ? "Replace origin" : "Set origin", variant: "plain", onSubmit },
    createHint(
      "Copy both from a web map, and paste each into its latitude field. The further apart they are, the better.",
    ),
    pointNames.map((pointName) => createLatitudeLongitudeFields(null, { pointName })),
  );
}
