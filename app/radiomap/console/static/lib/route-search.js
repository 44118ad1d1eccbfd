// A searchable list whose search text is part of the route.

import { SearchableList } from "./content.js";
import { requireElement } from "./dom.js";
import { getRoute, replaceRoute } from "./route.js";

/** @import { Row } from "./content.js" */

/**
 * Creates a list whose search text survives a reload of the view, so that an action on "all listed" rows
 * keeps its scope.
 * @template {Row} T
 * @param {string} pluralNoun Unique within the view, because it names the route parameter.
 * @param {T[]} rows
 * @param {(matchingRows: T[]) => void} [onFilter]
 */
export function createRouteSearchList(pluralNoun, rows, onFilter) {
  const parameter = `search-${pluralNoun.replaceAll(" ", "-")}`;
  const list = new SearchableList(pluralNoun, onFilter);
  const searchInput = requireElement(list.element, "input");
  searchInput.value = getRoute()[parameter] ?? "";
  searchInput.addEventListener("input", () => replaceRoute({ [parameter]: searchInput.value || null }));
  return list.setRows(rows).element;
}
