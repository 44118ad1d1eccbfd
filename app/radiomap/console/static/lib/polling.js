// Polling. Browsers allow six HTTP/1.1 connections per host across all tabs, so views poll: one open stream per
// tab would exhaust them.

import { ApiError, toError } from "./api.js";

const REQUEST_TIMEOUT_MS = 30000;
// The delay grows with the response time, which bounds the server load from watching a large site.
const BACKOFF_FACTOR = 4;
const MAX_BACKOFF_MS = 10000;
const NON_RETRYABLE_STATUSES = [400, 401, 403, 404, 409, 422];

/**
 * Calls `callback` repeatedly until it returns true. Rejects when `signal` aborts, or on a non-retryable error.
 * @param {(signal: AbortSignal) => Promise<unknown>} callback
 * @param {{intervalMs: number, signal: AbortSignal, onRetry?: () => void, runWhenHidden?: boolean}} options
 */
export async function runPollingLoop(callback, { intervalMs, signal, onRetry, runWhenHidden = false }) {
  while (true) {
    const startTime = performance.now();
    try {
      const shouldRun = runWhenHidden || !document.hidden;
      if (shouldRun && (await callback(AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]))))
        return;
    } catch (error) {
      if (signal.aborted || !isRetryable(error)) throw error;
      onRetry?.();
    }
    const backoffMs = Math.min(MAX_BACKOFF_MS, BACKOFF_FACTOR * (performance.now() - startTime));
    await waitForTimeout(Math.max(intervalMs, backoffMs), signal);
  }
}

/** @param {unknown} error */
function isRetryable(error) {
  if (error instanceof ApiError) return !NON_RETRYABLE_STATUSES.includes(error.status);
  return toError(error).name === "TimeoutError";
}

/** @type {(delayMs: number, signal: AbortSignal) => Promise<void>} Rejects when `signal` aborts. */
function waitForTimeout(delayMs, signal) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const onAbort = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener("abort", onAbort);
      resolve();
    }, delayMs);
    signal.addEventListener("abort", onAbort, { once: true });
  });
}
