// The signed-in API key. It is kept in sessionStorage, so closing the tab signs out.

import { getRoute, replaceRoute } from "./route.js";

const STORAGE_KEY = "radiomap-key";
/** @type {Partial<Record<Api.Scope, Api.Scope>>} */
const IMPLIED_BY = { locate: "report", map: "read", devices: "read" };

export const getStoredKey = () => sessionStorage.getItem(STORAGE_KEY);
export const clearStoredKey = () => sessionStorage.removeItem(STORAGE_KEY);

/** @param {string} secret */
export const storeKey = (secret) => sessionStorage.setItem(STORAGE_KEY, secret);

/**
 * Moves a key from the URL's `#key=` to storage, so that it is not bookmarked or shared with the URL.
 * @returns {boolean} Whether the URL had a key.
 */
export function storeKeyFromUrl() {
  const { key } = getRoute();
  if (key === undefined) return false;
  replaceRoute({ key: null });
  storeKey(key);
  return true;
}

/**
 * The server enforces scopes; this check only avoids offering actions that would fail.
 * @param {Api.KeyDetails} key
 * @param {Api.Scope} scope
 */
export function hasScope(key, scope) {
  return key.scopes.some((granted) => [scope, "admin", IMPLIED_BY[scope]].includes(granted));
}
