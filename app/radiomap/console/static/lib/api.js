// The HTTP client for the public API, and its errors.

import { getStoredKey } from "./auth.js";
import { buildQueryString } from "./route.js";

/** @typedef {(path: string, options?: Api.RequestOptions) => Promise<unknown>} UntypedClient */

/** Conditional request headers. If the condition fails, the status is `PRECONDITION_FAILED`. */
export const IF_ABSENT = { "If-None-Match": "*" };
export const IF_EXISTS = { "If-Match": "*" };
export const PRECONDITION_FAILED = 412;

export class ApiError extends Error {
  /**
   * @param {number} status The HTTP status, or 0 for a network error.
   * @param {Api.Problem} problem
   */
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.problem = problem;
  }
}

/** @param {unknown} thrown */
export const toError = (thrown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

/** @param {unknown} error Aborts are intentional, so callers do not report them to the user. */
export const isAbortError = (error) => toError(error).name === "AbortError";

/** @type {(error: unknown, status: number) => boolean} */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/**
 * Returns a rejection handler that replaces the message of an `ApiError` with `status`, and rethrows.
 * @type {(status: number, message: string) => (error: unknown) => never}
 */
export const overrideErrorMessage = (status, message) => (error) => {
  throw hasStatus(error, status) ? new Error(message) : error;
};

/**
 * Percent-encodes `name` as one path segment. Browsers resolve "." and ".." even if encoded, which would
 * change the route. Those names get a leading space, which the server strips.
 * @param {string} name
 */
export const encodePathSegment = (name) => encodeURIComponent(/^\.\.?$/.test(name) ? ` ${name}` : name);

/** @type {(siteId: string) => `sites/${string}`} */
export const getSitePath = (siteId) => `sites/${encodePathSegment(siteId)}`;

/**
 * Creates a client for paths under /v1/.
 * @param {AbortSignal} [viewSignal] Once it aborts every request rejects, so a late response is never rendered.
 * @param {(error: ApiError) => void} [onUnauthorized] Called on status 401.
 */
export function createApiClient(viewSignal, onUnauthorized) {
  /** @type {UntypedClient} */
  const client = async (path, { responseType = "json", ...options } = {}) => {
    const signal = AbortSignal.any([viewSignal, options.signal].filter((source) => source !== undefined));
    const response = await sendRequest(path, options, signal);
    if (!response.ok) {
      const error = await parseErrorResponse(response);
      signal.throwIfAborted();
      if (error.status === 401) onUnauthorized?.(error);
      throw error;
    }
    const readBody = () => (responseType === "blob" ? response.blob() : response.json());
    const body = response.status === 204 ? null : await readBody().catch(() => throwNetworkError(signal));
    signal.throwIfAborted();
    return responseType === "json-with-etag" ? { body, etag: response.headers.get("ETag") } : body;
  };
  return /** @type {Api.RootClient} */ (client);
}

/**
 * Wraps `rootClient` in a client for paths under /v1/sites/{siteId}/.
 * @param {UntypedClient} rootClient
 * @param {string} siteId
 */
export function createSiteApiClient(rootClient, siteId) {
  /** @type {UntypedClient} */
  const client = (path, options) => rootClient(`${getSitePath(siteId)}/${path}`, options);
  return /** @type {Api.SiteClient} */ (client);
}

/** @type {(path: string, options: Api.RequestOptions, signal: AbortSignal) => Promise<Response>} */
async function sendRequest(path, options, signal) {
  const { method, query, json, file, keepalive, key = getStoredKey() ?? "" } = options;
  /** @type {Record<string, string>} */
  const headers = {
    ...options.headers,
    // Header values are byte strings, and the server compares keys as UTF-8.
    Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`,
  };
  if (json) headers["Content-Type"] = "application/json";
  // The URL is relative to the page, so that a reverse proxy can add a path prefix.
  const url = `../v1/${path}${query ? `?${buildQueryString(query)}` : ""}`;
  try {
    const body = file ?? JSON.stringify(json);
    return await fetch(url, { method, headers, signal, keepalive, body, cache: "no-store" });
  } catch {
    return throwNetworkError(signal, file && " If the file has changed, choose it again.");
  }
}

/** @type {(signal: AbortSignal, advice?: string) => never} */
function throwNetworkError(signal, advice = "") {
  signal.throwIfAborted();
  throw new ApiError(0, { detail: `The server cannot be reached. Check the connection.${advice}` });
}

/** @param {Response} response An error response from a proxy may not be JSON. */
async function parseErrorResponse(response) {
  const problem = await response.json().catch(() => null);
  return new ApiError(response.status, {
    detail: `The server answered with status ${response.status}.`,
    ...problem,
  });
}
