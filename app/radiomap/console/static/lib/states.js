// Empty, loading and error states, toasts, and a container for asynchronously loaded content.

import { isAbortError, toError } from "./api.js";
import { h, setChildren } from "./dom.js";

const TOAST_DURATION_MS = 6000;

/** @type {(title: string, description: string, ...children: Child[]) => HTMLElement} */
export function createEmptyState(title, description, ...children) {
  return h("div.state", {}, h("h2", {}, title), h("p", {}, description), children);
}

export const createLoadingState = (text = "Loading…") => h("div.state.loading", { role: "status" }, text);

/** @type {(error: Error, onRetry: () => void) => HTMLElement} */
export function createErrorState(error, onRetry) {
  return h(
    "div.state",
    {},
    h("p.error", { role: "alert" }, error.message),
    h("button.button", { type: "button", onclick: onRetry }, "Try again"),
  );
}

/** @type {(text: string, severity?: "success" | "failure") => void} */
export function showToast(text, severity = "success") {
  const toast = h(`p.toast.${severity}`, {}, text);
  document.getElementById("toasts")?.replaceChildren(toast);
  setTimeout(() => toast.remove(), TOAST_DURATION_MS);
}

/** @param {string} message */
export const showErrorToast = (message) => showToast(message, "failure");

/** A part of a view that loads independently. Only its latest request is rendered. */
export class AsyncContainer {
  element = h("div.stack");
  #requestController = new AbortController();

  /** @param {...Child} content Replaces the current content and aborts a pending request. */
  setContent(...content) {
    this.#requestController.abort();
    setChildren(this.element, content);
  }

  /**
   * Shows `loadingText`, then the rendered response or an error with a retry button.
   * @template T
   * @param {string} loadingText
   * @param {(signal: AbortSignal) => Promise<T>} fetchData
   * @param {(response: T) => Child} renderData
   */
  async loadContent(loadingText, fetchData, renderData) {
    this.setContent(createLoadingState(loadingText));
    this.#requestController = new AbortController();
    const { signal } = this.#requestController;
    try {
      const response = await fetchData(signal);
      if (!signal.aborted) this.setContent(renderData(response));
    } catch (error) {
      if (signal.aborted || isAbortError(error)) return;
      this.setContent(
        createErrorState(toError(error), () => this.loadContent(loadingText, fetchData, renderData)),
      );
    }
  }
}
