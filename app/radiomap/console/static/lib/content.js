// Layout components: pages, sections, description lists and searchable lists.

import { applyColor, h, setChildren } from "./dom.js";

const PAGE_SIZE = 50;
const MAX_ROWS_WITHOUT_SEARCH = 10;

/** @type {(title: string, action: Child, ...content: Child[]) => HTMLElement} The layout of a view without a map. */
export function createPage(title, action, ...content) {
  return h("div.page.stack", {}, h("div.space-between", {}, h("h1", {}, title), action), content);
}

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
export const createSection = (title, ...content) => h("section.stack", {}, h("h2", {}, title), content);

/** @type {(title: string, ...content: Child[]) => HTMLDetailsElement} */
export function createCollapsible(title, ...content) {
  return h("details", {}, h("summary", {}, title), h("div.stack", {}, content));
}

/** @param {...Child} text */
export const createHint = (...text) => h("p.hint", {}, text);

/** @param {...Child} text */
export const createNotice = (...text) => h("p.notice", {}, text);

/** @param {string} color */
export const createSwatch = (color) => applyColor(h("span.swatch"), color);

/** @typedef {[label: string, value: Child] | false} Description False is skipped. */

/** @param {Description} description */
function renderDescription(description) {
  return description && h("div", {}, h("dt", {}, description[0]), h("dd", {}, description[1]));
}

/** @param {...Description} descriptions Shown as large tiles. */
export const createStatistics = (...descriptions) =>
  h("dl.statistics", {}, descriptions.map(renderDescription));

/** @param {...Description} descriptions */
export const createPropertyList = (...descriptions) =>
  h("dl.properties", {}, descriptions.map(renderDescription));

/**
 * @typedef {object} Row
 * @property {string} title
 * @property {string} [detail]
 * @property {Child} [trailing] A value, or buttons if the row has no `onSelect`.
 * @property {string} [color]
 * @property {() => void} [onSelect] Makes the row a button.
 * @property {HTMLElement} [element] A prebuilt list item, for a row that is updated in place.
 */

/** @param {Row} row */
export function createListItem({ title, detail, trailing, color, onSelect }) {
  const text = h("span.row-text", {}, h("strong", {}, title), h("small", {}, detail));
  const children = [color && createSwatch(color), text, h("span.row-end", {}, trailing)];
  const attributes = { type: onSelect && "button", onclick: onSelect };
  return h("li", {}, h(onSelect ? "button.row" : "div.row", attributes, children));
}

/**
 * A paginated list, with a search box when it is long.
 * @template {Row} [T=Row]
 */
export class SearchableList {
  #pluralNoun;
  #onFilter;
  /** @type {T[]} */
  #rows = [];
  #limit = PAGE_SIZE;
  #listElement;
  #searchInput;
  #moreButton;

  /**
   * @param {string} pluralNoun Names the rows in labels.
   * @param {(matchingRows: T[]) => void} [onFilter] Called after each render with all rows that match the search.
   */
  constructor(pluralNoun, onFilter) {
    this.#pluralNoun = pluralNoun;
    this.#onFilter = onFilter;
    const label = `Search ${pluralNoun}`;
    const oninput = () => this.#setLimit(PAGE_SIZE);
    const onclick = () => this.#setLimit(this.#limit + PAGE_SIZE);
    this.#listElement = h("ul.rows", { "aria-label": pluralNoun });
    this.#searchInput = h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
    this.#moreButton = h("button.button", { type: "button", onclick }, "Show more");
    this.element = h("div.stack", {}, this.#searchInput, this.#listElement, this.#moreButton);
  }

  /** @param {T[]} rows The search text and the row limit are preserved. */
  setRows(rows) {
    this.#rows = rows;
    this.#renderRows();
    return this;
  }

  /** @param {number} limit */
  #setLimit(limit) {
    this.#limit = limit;
    this.#renderRows();
  }

  #renderRows() {
    const query = this.#searchInput.value.trim().toLowerCase();
    const matchingRows = this.#rows.filter(({ title, detail = "" }) =>
      `${title} ${detail}`.toLowerCase().includes(query),
    );
    const items = matchingRows.slice(0, this.#limit).map((row) => row.element ?? createListItem(row));
    const { children } = this.#listElement;
    // Reinserting an unchanged item would blur it and cancel a click in progress.
    if (
      items.length !== children.length ||
      !items.length ||
      items.some((item, index) => item !== children[index])
    ) {
      setChildren(
        this.#listElement,
        items,
        !items.length && h("li.row.hint", {}, `No ${this.#pluralNoun} found.`),
      );
    }
    this.#searchInput.hidden = !query && this.#rows.length <= MAX_ROWS_WITHOUT_SEARCH;
    this.#moreButton.hidden = items.length === matchingRows.length;
    this.#onFilter?.(matchingRows);
  }
}

/** @type {(pluralNoun: string, rows: Row[]) => HTMLElement} A `SearchableList` with fixed rows. */
export const createList = (pluralNoun, rows) => new SearchableList(pluralNoun).setRows(rows).element;
