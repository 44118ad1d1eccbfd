// A site's zones as last fetched or saved, and conditional writes to them.

import { overrideErrorMessage, PRECONDITION_FAILED } from "../../lib/api.js";
import { getFloorKey } from "../../map/layout.js";
import { fetchZones } from "../../map/zone-layer.js";

/**
 * @typedef {Api.ZoneName & {features: Api.Zone[], isUnsurveyed: boolean}} Zone
 *   All features of one name on one floor, which the server treats as one zone.
 */

const explainConflict = overrideErrorMessage(
  PRECONDITION_FAILED,
  "The zones have been changed elsewhere. Reload the page, then try again.",
);

/** @param {Api.ZoneName} zone */
const getZoneKey = (zone) => `${getFloorKey(zone)}\n${zone.name.toLowerCase()}`;

export class ZoneStore {
  #view;
  #etag = "";
  /** @type {Map<string, Zone>} */
  #zonesByKey = new Map();
  /** @type {Api.Zone[]} */
  features = [];

  /** @param {SiteViewContext} view */
  constructor(view) {
    this.#view = view;
  }

  get zones() {
    return [...this.#zonesByKey.values()];
  }

  /** @param {Api.ZoneName} labels */
  findZone(labels) {
    return this.#zonesByKey.get(getZoneKey(labels));
  }

  async loadZones() {
    const { zones, unsurveyed, etag } = await fetchZones(this.#view.siteApi);
    const unsurveyedKeys = new Set(unsurveyed.map(getZoneKey));
    this.features = zones;
    this.#etag = etag;
    this.#zonesByKey.clear();
    for (const [key, features] of Map.groupBy(zones, ({ properties }) => getZoneKey(properties))) {
      const { name, building, floor } = features[0].properties;
      this.#zonesByKey.set(key, { name, building, floor, features, isUnsurveyed: unsurveyedKeys.has(key) });
    }
  }

  /**
   * Fails if another client has changed any zone since `loadZones`.
   * @param {Zone | null} oldZone Null appends `newFeatures`.
   * @param {Api.Zone[]} newFeatures An empty list deletes `oldZone`.
   */
  async replaceZone(oldZone, newFeatures) {
    const oldFeatures = new Set(oldZone?.features);
    const index = oldZone ? this.features.indexOf(oldZone.features[0]) : this.features.length;
    const features = this.features
      .filter((feature) => !oldFeatures.has(feature))
      .toSpliced(index, 0, ...newFeatures);
    await this.#view
      .siteApi("zones", {
        method: "PUT",
        json: { type: "FeatureCollection", features },
        query: { coordinates: "metres", translate: false },
        headers: { "If-Match": this.#etag },
      })
      .catch(explainConflict);
    await this.loadZones();
  }

  /**
   * Fails if another client has changed any zone since `loadZones`.
   * @param {File} file
   * @param {QueryParameters} query
   * @param {AbortSignal} [signal]
   */
  importFile(file, query, signal) {
    const headers = { "If-Match": this.#etag };
    return this.#view
      .siteApi("zones", { method: "POST", file, query, headers, signal })
      .catch(explainConflict);
  }
}
