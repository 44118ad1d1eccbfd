// DOM construction. A string child always becomes a text node, never markup.

/**
 * Creates an HTML element, in hyperscript style.
 * @template {string} Selector
 * @param {Selector} selector A tag name with classes, as in "p.hint".
 * @param {Attributes} [attributes]
 * @param {...Child} children
 * @returns {NoInfer<ElementForSelector<Selector>>}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  setAttributes(element, { class: classes.join(" ") || null, ...attributes });
  setChildren(element, children);
  return /** @type {ElementForSelector<Selector>} */ (element);
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  setChildren(element, children);
  return element;
}

/** @type {(element: Element, attributes: Attributes) => void} */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @type {(element: Element, ...children: Child[]) => void} */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattenChild(children));
}

/** @type {(child: Child) => (Node | string)[]} */
function flattenChild(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChild);
  if (child == null || child === false) return [];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * Returns the first descendant of `parent` that matches `selector`, or throws.
 * @template {string} Selector
 * @param {ParentNode} parent
 * @param {Selector} selector A tag name with classes.
 */
export function requireElement(parent, selector) {
  const element = parent.querySelector(selector);
  if (!element) throw new Error(`No element matches the selector "${selector}".`);
  return /** @type {ElementForSelector<Selector>} */ (element);
}

/**
 * Sets `--color` through the CSSOM, because the Content Security Policy forbids style attributes.
 * @type {(element: HTMLElement, color: string) => HTMLElement}
 */
export function applyColor(element, color) {
  element.style.setProperty("--color", color);
  return element;
}

/** @param {Element | null} element Centered by scrolling its parent only, not the page. */
export function centerHorizontally(element) {
  const parent = element?.parentElement;
  if (!parent) return;
  const [elementRect, parentRect] = [element.getBoundingClientRect(), parent.getBoundingClientRect()];
  parent.scrollLeft += elementRect.x + elementRect.width / 2 - (parentRect.x + parentRect.width / 2);
}
