// A list that the server filters and pages, and the form of its filters.

import { createListItem } from "./content.js";
import { createButton, createForm } from "./controls.js";
import { h } from "./dom.js";
import { replaceRoute } from "./route.js";
import { AsyncContainer } from "./states.js";

/** @import { Row } from "./content.js" */

/**
 * @typedef {{rows: Row[], nextCursor: string | number | null, total?: number}} Page
 * @typedef {(query: QueryParameters, signal?: AbortSignal) => Promise<Page>} PageFetcher
 */

const PAGE_SIZE = 100;

/** Shows the first page of a query, and appends the next one on request. */
export class PagedList {
  #container = new AsyncContainer();
  element = this.#container.element;
  #pluralNoun;
  #fetchPage;

  /**
   * @param {string} pluralNoun Names the rows in labels.
   * @param {PageFetcher} fetchPage Its query includes `limit` and `cursor`.
   */
  constructor(pluralNoun, fetchPage) {
    this.#pluralNoun = pluralNoun;
    this.#fetchPage = fetchPage;
  }

  /**
   * Replaces the rows by the first page of `query`.
   * @param {QueryParameters} query
   * @param {Child} emptyState
   */
  loadRows(query, emptyState) {
    const pageQuery = { ...query, limit: PAGE_SIZE };
    return this.#container.loadContent(
      "Loading…",
      (signal) => this.#fetchPage(pageQuery, signal),
      (page) => (page.rows.length ? this.#renderRows(page, pageQuery) : emptyState),
    );
  }

  /**
   * @param {Page} firstPage
   * @param {QueryParameters} query
   */
  #renderRows(firstPage, query) {
    const list = h("ul.rows.wrapping", { "aria-label": this.#pluralNoun });
    const summary = h("p.hint", { role: "status" });
    let cursor = firstPage.nextCursor;
    /** @param {Page} page */
    const appendPage = ({ rows, nextCursor, total }) => {
      list.append(...rows.map((row) => row.element ?? createListItem(row)));
      cursor = nextCursor;
      moreButton.hidden = cursor === null;
      const shownCount = list.children.length.toLocaleString("en");
      const remainder = total === undefined ? "; there are more" : ` of ${total.toLocaleString("en")}`;
      summary.textContent = cursor === null ? `${shownCount} found` : `Showing ${shownCount}${remainder}`;
    };
    const moreButton = createButton("Show more", async () =>
      appendPage(await this.#fetchPage({ ...query, cursor })),
    );
    appendPage(firstPage);
    return [summary, list, moreButton];
  }
}

/**
 * Creates a search form, and submits it once. Its values are kept in the route, so they survive a reload.
 * @template {Record<string, string | null>} Filters
 * @param {ViewContext} view
 * @param {(filters: Filters) => unknown} onSearch An error that it throws is shown in the form.
 * @param {...Child} fields Their names are route parameters.
 */
export function createFilterForm(view, onSearch, ...fields) {
  /** @param {Filters} filters */
  const onSubmit = (filters) => {
    replaceRoute(filters);
    // Not awaited, so that a new search can supersede a slow one.
    onSearch(filters);
  };
  const submitForm = () => form.dispatchEvent(new Event("submit", { cancelable: true }));
  const clearButton = createButton("Clear", () => {
    form.reset();
    submitForm();
  });
  const form = createForm(
    { submitLabel: "Search", onSubmit, variant: "plain", extraButtons: clearButton },
    h("div.filter-grid", {}, fields),
  );
  for (const control of form.querySelectorAll("input, select")) {
    if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) continue;
    const value = view.route[control.name];
    if (value === undefined) continue;
    const isMissingOption =
      control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value);
    if (isMissingOption) control.append(h("option", { value }, value));
    control.value = value;
  }
  form.addEventListener(
    "change",
    ({ target }) => target instanceof HTMLSelectElement && form.requestSubmit(),
  );
  submitForm();
  return h("search.card", {}, form);
}
