// Modal dialogs.

import { createHint } from "./content.js";
import { createActionBar, createButton, createForm, createLabel } from "./controls.js";
import { h } from "./dom.js";
import { showToast } from "./states.js";

/** @import { FormOptions } from "./controls.js" */

/**
 * @param {ViewContext} view The dialog closes with the view.
 * @param {string} title
 * @param {(closeDialog: () => void) => Child} renderContent
 * @returns {HTMLDialogElement}
 */
export function openDialog(view, title, renderContent) {
  const dialog = h("dialog", { "aria-label": title });
  const closeDialog = () => dialog.close();
  dialog.append(h("div.stack", {}, h("h2", {}, title), renderContent(closeDialog)));
  dialog.addEventListener(
    "cancel",
    (event) => dialog.querySelector(".button:disabled") && event.preventDefault(),
  );
  dialog.addEventListener("close", () => dialog.remove());
  view.signal.addEventListener("abort", closeDialog);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Runs `write`, and rolls it back if the dialog closed in the meantime.
 * @template Result
 * @param {HTMLButtonElement} cancelButton Disabled during the write if there is no `rollback`.
 * @param {() => Result | Promise<Result>} write
 * @param {(result: Result) => unknown} [rollback]
 * @returns {Promise<Result>} Rejects with an AbortError after a rollback.
 */
export async function runCancelableWrite(cancelButton, write, rollback) {
  cancelButton.disabled = !rollback;
  try {
    const result = await write();
    if (!rollback || cancelButton.closest("dialog")?.open) return result;
    await rollback(result);
    showToast("Cancelled. Nothing was kept.");
    throw new DOMException("Cancelled", "AbortError");
  } finally {
    cancelButton.disabled = false;
  }
}

/**
 * Opens a form that closes after a successful submit. `onSuccess` and `rollback` receive the result of `onSubmit`.
 * @template Values, Result
 * @param {ViewContext} view
 * @param {string} title
 * @param {FormOptions<Values, Result> & {onSuccess?: (result: Result) => unknown, rollback?: (result: Result) => unknown}} options
 * @param {...Child} fields
 */
export function openFormDialog(view, title, options, ...fields) {
  openDialog(view, title, (closeDialog) => {
    const cancelButton = createButton("Cancel", closeDialog);
    // An accidental Enter must not trigger a destructive action.
    cancelButton.autofocus = options.variant === "danger";
    /** @param {Values} values */
    const onSubmit = async (values) => {
      const result = await runCancelableWrite(cancelButton, () => options.onSubmit(values), options.rollback);
      closeDialog();
      await options.onSuccess?.(result);
    };
    return createForm({ ...options, onSubmit, extraButtons: cancelButton }, fields);
  });
}

/**
 * Asks for confirmation of an irreversible action.
 * @param {ViewContext} view
 * @param {string} question
 * @param {string} consequence
 * @param {string} submitLabel
 * @param {() => Promise<unknown>} onSubmit
 */
export function openConfirmDialog(view, question, consequence, submitLabel, onSubmit) {
  openFormDialog(view, question, { submitLabel, onSubmit, variant: "danger" }, h("p", {}, consequence));
}

/**
 * Shows a secret that the server returns only once.
 * @param {ViewContext} view
 * @param {string} title
 * @param {{label: string, value: string}} secret
 * @param {() => unknown} onClose Not called if the view has closed too.
 */
export function openSecretDialog(view, title, { label, value }, onClose) {
  const input = h("input.secret", { readonly: true, value });
  input.addEventListener("focus", () => input.select());
  const copyButton = createButton("Copy", async () => {
    await navigator.clipboard.writeText(value);
    copyButton.textContent = "Copied";
  });
  const dialog = openDialog(view, title, (closeDialog) => [
    createLabel(label, input),
    createHint("Copy it now. It is not shown again."),
    // The Clipboard API exists only in secure contexts: HTTPS and localhost.
    createActionBar(navigator.clipboard && copyButton, createButton("Done", closeDialog, "primary")),
  ]);
  dialog.addEventListener("close", () => view.signal.aborted || onClose());
}
