// Double-tap suppression for a map on which each click adds a waypoint.

const MAX_INTERVAL_MS = 500;
const MAX_DISTANCE_PX = 30;

/**
 * Cancels a click on `mapElement` that closely follows another click, on it or on a button that covered it.
 * It compares screen coordinates, because the first click may pan the map.
 * @param {HTMLElement} mapElement
 * @param {AbortSignal} signal Removes the listener.
 */
export function ignoreDoubleTaps(mapElement, signal) {
  /** @type {MouseEvent | undefined} */
  let previous;
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const isRepeat = previous
      ? event.timeStamp - previous.timeStamp < MAX_INTERVAL_MS &&
        Math.hypot(event.clientX - previous.clientX, event.clientY - previous.clientY) < MAX_DISTANCE_PX
      : event.detail > 1;
    previous = event;
    const { target } = event;
    const isOnMap = target instanceof Element && mapElement.contains(target) && !target.closest("a");
    if (isRepeat && isOnMap) event.stopPropagation();
  };
  addEventListener("click", onClick, { capture: true, signal });
}
