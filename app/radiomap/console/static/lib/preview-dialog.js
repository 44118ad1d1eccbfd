// Dialogs that preview a write with a dry run, and then commit it with the same options.

import { ApiError } from "./api.js";
import { createActionBar, createButton, createForm, readFormValues, replaceFieldNames } from "./controls.js";
import { openDialog, runCancelableWrite } from "./dialog.js";
import { h } from "./dom.js";
import { AsyncContainer } from "./states.js";

/** @import { ButtonVariant } from "./controls.js" */

const DEBOUNCE_DELAY_MS = 400;

/**
 * @template Result
 * @typedef {object} PreviewDialogOptions
 * @property {(query: QueryParameters, signal?: AbortSignal) => Promise<Result>} sendRequest Its query has the
 *   option fields' values and `dry_run`.
 * @property {(result: Result, options: QueryParameters) => Preview<Result>} describePreview
 * @property {(result: Result) => unknown} onSuccess
 */

/**
 * @template Result
 * @typedef {object} Preview
 * @property {Child} content
 * @property {string | null} submitLabel Null hides the submit button.
 * @property {ButtonVariant} [variant]
 * @property {(result: Result) => unknown} [rollback] Keeps Cancel enabled during the write.
 */

/**
 * Opens a dialog whose caller decides when to run the dry run, by calling the returned `loadPreview`.
 * @template Result
 * @param {ViewContext} view
 * @param {string} title
 * @param {PreviewDialogOptions<Result>} options
 * @param {HTMLFormElement} optionsForm Its labels replace the field names in server errors.
 * @param {(previewElement: HTMLElement) => Child} renderLayout Must include `optionsForm`.
 */
export function openDryRunDialog(view, title, options, optionsForm, renderLayout) {
  const container = new AsyncContainer();
  const cancelButton = createButton("Cancel", () => dialog.close());
  const dialog = openDialog(view, title, () => [
    renderLayout(container.element),
    createActionBar(cancelButton),
  ]);
  dialog.addEventListener("close", () => container.setContent());

  /** @type {typeof options.sendRequest} */
  const sendRequest = (query, signal) =>
    options.sendRequest(query, signal).catch((error) => {
      throw error instanceof ApiError ? new Error(replaceFieldNames(error.message, optionsForm)) : error;
    });
  /** @type {(query: QueryParameters, rollback: Preview<Result>["rollback"]) => Promise<void>} */
  const commitWrite = async (query, rollback) => {
    // A new preview would offer a second write while this one is in flight.
    optionsForm.inert = true;
    try {
      const result = await runCancelableWrite(cancelButton, () => sendRequest(query), rollback);
      dialog.close();
      await options.onSuccess(result);
    } finally {
      optionsForm.inert = false;
    }
  };
  /** @param {QueryParameters} query */
  const loadPreview = (query) =>
    container.loadContent(
      "Reading the file…",
      (signal) => sendRequest({ ...query, dry_run: true }, signal),
      (result) => {
        const { content, submitLabel, variant, rollback } = options.describePreview(result, query);
        if (submitLabel === null) return content;
        return createForm({ submitLabel, variant, onSubmit: () => commitWrite(query, rollback) }, content);
      },
    );
  /** @param {Child} [placeholder] */
  const clearPreview = (placeholder) => container.setContent(placeholder);
  return { dialog, loadPreview, clearPreview };
}

/**
 * @template Result
 * @param {ViewContext} view
 * @param {string} title
 * @param {PreviewDialogOptions<Result>} options
 * @param {...Child} optionFields Changing one repeats the dry run.
 */
export function openPreviewDialog(view, title, options, ...optionFields) {
  const form = h("form", { onsubmit: (event) => event.preventDefault() }, h("fieldset", {}, optionFields));
  const { dialog, loadPreview, clearPreview } = openDryRunDialog(view, title, options, form, (preview) => [
    form,
    preview,
  ]);
  const previewOptions = () => dialog.open && loadPreview(readFormValues(form));
  let debounceTimer = 0;
  // The write must use the previewed options, so the preview is removed on the first keystroke.
  form.addEventListener("input", () => {
    clearPreview();
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(previewOptions, DEBOUNCE_DELAY_MS);
  });
  previewOptions();
}
