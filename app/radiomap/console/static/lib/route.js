// Hash routing. The URL fragment names the view: #site=demo&view=survey&floor=2

/** @param {QueryParameters} parameters An array repeats its parameter; null and undefined are omitted. */
export function buildQueryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value != null)
      .map((value) => [name, String(value)]),
  );
  return String(new URLSearchParams(pairs));
}

/** @returns {Route} */
export const getRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {QueryParameters} route */
export const buildHref = (route) => `#${buildQueryString(route)}`;

/** @param {QueryParameters} route */
export const navigateTo = (route) => location.assign(buildHref(route));

/**
 * Merges `changes` into the route without rendering a view or adding a history entry.
 * @param {QueryParameters} changes
 */
export const replaceRoute = (changes) =>
  history.replaceState(null, "", buildHref({ ...getRoute(), ...changes }));
