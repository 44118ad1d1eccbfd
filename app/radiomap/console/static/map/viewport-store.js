// The user's last viewport per floor. It is shared by all views, and kept in sessionStorage to survive a reload.

const KEY_PREFIX = "radiomap-viewport:";

/** @typedef {{center: L.LatLngLiteral, zoom: number}} Viewport */

/** @type {(key: string) => Viewport | null} */
export const loadViewport = (key) => JSON.parse(sessionStorage.getItem(KEY_PREFIX + key) ?? "null");

/** @type {(key: string, viewport: Viewport) => void} */
export const saveViewport = (key, viewport) =>
  sessionStorage.setItem(KEY_PREFIX + key, JSON.stringify(viewport));

/** @param {string} key */
export const deleteViewport = (key) => sessionStorage.removeItem(KEY_PREFIX + key);
