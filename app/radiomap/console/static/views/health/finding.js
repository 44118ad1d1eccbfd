// The section that lists one kind of finding in the Health view.

import { createHint, createSection } from "../../lib/content.js";
import { createRouteSearchList } from "../../lib/route-search.js";

/** @import { Row } from "../../lib/content.js" */

/** @type {(title: string, description: string, rows: Row[]) => Child} Renders nothing if `rows` is empty. */
export function renderFinding(title, description, rows) {
  return (
    rows.length > 0 &&
    createSection(title, createHint(description), createRouteSearchList(title.toLowerCase(), rows))
  );
}
