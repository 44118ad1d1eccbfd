// Buttons, form fields and forms, and the parsing of their values.

import { isAbortError, toError } from "./api.js";
import { h, setChildren } from "./dom.js";
import { showErrorToast } from "./states.js";

/**
 * @typedef {"plain" | "primary" | "danger"} ButtonVariant
 * @typedef {{min?: number, max?: number}} NumberRange
 */

export const LATITUDE_RANGE = { min: -90, max: 90 };
export const LONGITUDE_RANGE = { min: -180, max: 180 };
export const ROTATION_RANGE = { min: -360, max: 360 };

const MINUS_SIGN_PATTERN = /^[−–—‐‑]/;
const DECIMAL_PATTERN = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
const AMBIGUOUS_COMMA_PATTERN = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const FIELD_NAME_PATTERN = /^[\w.[\]]+(?=:)|(?<![\w'“])[a-z]+(?:_[a-z]+)+\b/g;
// Long enough for the browser to have started the download.
const OBJECT_URL_LIFETIME_MS = 60000;

/**
 * Runs `action` unless `control` is already busy. The control is not disabled, because it would lose focus.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 * @param {(message: string) => void} [onError]
 */
async function runExclusiveAction(control, action, onError = showErrorToast) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (!isAbortError(error)) onError(toError(error).message);
  } finally {
    control.ariaBusy = null;
  }
}

/** @type {(label: string, action: () => unknown, variant?: ButtonVariant) => HTMLButtonElement} */
export function createButton(label, action, variant = "plain") {
  const button = h(`button.button.${variant}`, { type: "button" }, label);
  button.addEventListener("click", () => runExclusiveAction(button, action));
  return button;
}

/**
 * @param {string} label
 * @param {(files: File[]) => unknown} onSelect
 * @param {{variant?: ButtonVariant, multiple?: boolean, accept?: string}} [options]
 */
export function createFileButton(label, onSelect, { variant, ...attributes } = {}) {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    // Without the reset, selecting the same file again after editing it fires no change event.
    input.value = "";
    runExclusiveAction(input, () => onSelect(files));
  });
  return [createButton(label, () => input.click(), variant), input];
}

/**
 * Creates a button that saves a response as a file. A link cannot send the API key, so it uses `fetch`.
 * @param {SiteViewContext} view
 * @param {string} label
 * @param {{path: string, query: QueryParameters, suffix: string}} file The file name is the site id plus `suffix`.
 */
export function createDownloadButton(view, label, { path, query, suffix }) {
  return createButton(label, async () =>
    saveFile(await view.siteApi(path, { query, responseType: "blob" }), view.site.site + suffix),
  );
}

/** @type {(content: Blob, fileName: string) => void} Offers `content` as a download. */
export function saveFile(content, fileName) {
  const url = URL.createObjectURL(content);
  h("a", { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), OBJECT_URL_LIFETIME_MS);
}

/** @type {Element | null} */
let lastClickedButton = null;

/**
 * Cancels the second click of a double click if the first one put a different button under the pointer.
 * @param {MouseEvent} event
 */
export function ignoreDoubleClick(event) {
  const button = event.target instanceof Element ? event.target.closest(".button") : null;
  if (event.detail < 2) lastClickedButton = button;
  if (!button || button === lastClickedButton) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {...Child} controls */
export const createActionBar = (...controls) => h("div.actions", {}, controls);

/** @param {...Child} fields */
export const createFieldRow = (...fields) => h("div.field-row", {}, fields);

/** @type {(label: string, control: Child) => HTMLLabelElement} */
export const createLabel = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** @type {(label: string, name: string, attributes?: Attributes) => HTMLLabelElement} */
export function createField(label, name, attributes) {
  // The `required` attribute alone accepts a value that is only whitespace.
  const pattern = attributes?.required && String.raw`.*\S.*`;
  return createLabel(label, h("input", { name, pattern, autocomplete: "off", ...attributes }));
}

/**
 * Creates a text field that is parsed as a number. `<input type="number">` silently drops unknown characters.
 * @param {string} label
 * @param {string} name
 * @param {number | null | undefined} value
 * @param {NumberRange & {required?: boolean}} [constraints]
 */
export function createNumberField(label, name, value, { min, max, required = true } = {}) {
  // The iOS decimal keypad has no minus sign.
  const inputmode = min !== undefined && min >= 0 && "decimal";
  return createField(label, name, {
    "data-number": JSON.stringify({ min, max }),
    inputmode,
    required,
    value,
  });
}

/**
 * Creates a free-text field with a list of suggestions.
 * @param {string} label
 * @param {string} name
 * @param {(string | null | undefined)[] | Promise<string[]>} suggestions
 * @param {Attributes} [attributes]
 */
export function createAutocompleteField(label, name, suggestions, attributes) {
  const datalist = h("datalist", { id: `suggested-${name}` });
  Promise.resolve(suggestions).then(
    (values) =>
      setChildren(
        datalist,
        [...new Set(values)].filter(Boolean).map((value) => h("option", { value })),
      ),
    () => datalist.remove(),
  );
  return [createField(label, name, { list: datalist.id, ...attributes }), datalist];
}

/**
 * @param {Attributes} attributes
 * @param {string[][]} options Pairs of value and text.
 * @param {string | null} [selectedValue]
 */
export function createSelect(attributes, options, selectedValue) {
  const children = options.map(([value, text]) =>
    h("option", { value, selected: value === selectedValue }, text),
  );
  return h("select", attributes, children);
}

/** @type {(label: Child, name: string) => HTMLLabelElement} */
export const createCheckbox = (label, name) =>
  h("label.check", {}, h("input", { type: "checkbox", name }), label);

/**
 * Parses a number with a decimal point or comma and any Unicode minus sign.
 * The caller prefixes error messages with the field's label.
 * @param {string} input
 * @param {NumberRange} range
 */
function parseNumber(input, { min = -Number.MAX_VALUE, max = Number.MAX_VALUE }) {
  const text = input.normalize("NFKC").replace(MINUS_SIGN_PATTERN, "-");
  if (!DECIMAL_PATTERN.test(text)) throw new Error(`“${input}” is not a number such as 12.5.`);
  const [value, thousandsValue] = [text.replace(",", "."), text.replace(",", "")].map(Number);
  if (AMBIGUOUS_COMMA_PATTERN.test(text) && thousandsValue >= min && thousandsValue <= max) {
    throw new Error(`“${input}” may mean ${value} or ${thousandsValue}. Type one of these.`);
  }
  if (value < min) throw new Error(`it must be at least ${min}.`);
  if (value > max) throw new Error(`it must be at most ${max}.`);
  return value;
}

/** @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control */
function readControlValue(control) {
  const text = control.value.trim();
  if (control instanceof HTMLInputElement) {
    if (control.type === "checkbox") return control.checked;
    if (control.type === "file") return control.files?.[0] ?? null;
  }
  if (text === "") return null;
  if (!control.dataset.number) return text;
  try {
    return parseNumber(text, JSON.parse(control.dataset.number));
  } catch (error) {
    throw new Error(`${control.labels?.[0].textContent}: ${toError(error).message}`);
  }
}

/**
 * Returns the values of the named controls: booleans, files, numbers or trimmed strings, and null if empty.
 * Throws on an invalid number.
 * @template Values The caller's description of the form's fields; not checked at run time.
 * @param {HTMLFormElement} form
 * @returns {Values}
 */
export function readFormValues(form) {
  /** @type {NodeListOf<HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>} */
  const controls = form.querySelectorAll(":is(input, select, textarea)[name]");
  return /** @type {Values} */ (
    Object.fromEntries([...controls].map((control) => [control.name, readControlValue(control)]))
  );
}

/** @param {HTMLFormElement} form Valid if its constraints hold and its numbers parse. */
export function isFormValid(form) {
  try {
    readFormValues(form);
    return form.checkValidity();
  } catch {
    return false;
  }
}

/**
 * Replaces API field names in a server's `message` by the labels of the controls that have those names.
 * It matches the path before the first colon, as in "origin.latitude: …", and any name with an underscore.
 * @type {(message: string, form: HTMLFormElement) => string}
 */
export function replaceFieldNames(message, form) {
  return message.replace(FIELD_NAME_PATTERN, (path) => {
    const control = form.querySelector(`[name="${CSS.escape(path.split(".").at(-1) ?? "")}"]`);
    return control?.closest("label")?.querySelector("span")?.textContent ?? path;
  });
}

/**
 * @template Values, Result
 * @typedef {object} FormOptions
 * @property {string} submitLabel
 * @property {(values: Values) => Result | Promise<Result>} onSubmit An error that it throws is shown in the form.
 * @property {ButtonVariant} [variant]
 * @property {Child} [extraButtons]
 */

/**
 * @template Values
 * @param {FormOptions<Values, unknown>} options
 * @param {...Child} fields
 */
export function createForm({ submitLabel, onSubmit, variant = "primary", extraButtons }, ...fields) {
  const submitButton = h(`button.button.${variant}`, {}, submitLabel);
  const errorMessage = h("p.error", { role: "alert" });
  const form = h("form.stack", {}, fields, errorMessage, createActionBar(submitButton, extraButtons));
  /** @param {string} message */
  const showError = (message) => {
    // The form's dialog may have closed while the request was in flight.
    const labeledMessage = replaceFieldNames(message, form);
    if (form.isConnected) errorMessage.textContent = labeledMessage;
    else showErrorToast(labeledMessage);
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    errorMessage.replaceChildren();
    runExclusiveAction(submitButton, () => onSubmit(readFormValues(form)), showError);
  });
  return form;
}
