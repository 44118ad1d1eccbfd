// The site's access point locations in meters, with conditional writes that never overwrite another edit.

import { encodePathSegment, hasStatus, PRECONDITION_FAILED } from "../../lib/api.js";

export const LOCATIONS_PATH = "access-point-locations";
const MAX_ATTEMPT_COUNT = 3;

export class LocationStore {
  #view;
  #etag = "";
  /** @type {Api.AccessPointLocation[]} */
  locations = [];
  /** Called after each fetch. */
  onChange = () => {};

  /** @param {SiteViewContext} view */
  constructor(view) {
    this.#view = view;
  }

  async fetchLocations() {
    const { body, etag } = await this.#view.siteApi(LOCATIONS_PATH, {
      query: { coordinates: "metres" },
      responseType: "json-with-etag",
    });
    [this.locations, this.#etag] = [body.access_points, etag];
    this.onChange();
  }

  /** @param {Api.AccessPointLocation} location Rejects if its access point has a location already. */
  addLocation(location) {
    const request = /** @type {const} */ ({ method: "PATCH", json: { access_points: [location] } });
    return this.#writeConditionally([], async (headers) => {
      // Only the server knows which spellings of an address are the same access point.
      const query = { dry_run: true };
      const { added } = await this.#view.siteApi(LOCATIONS_PATH, { ...request, headers, query });
      if (!added) throw new Error(`${location.bssid} is placed already. Choose it in the list to move it.`);
      await this.#view.siteApi(LOCATIONS_PATH, { ...request, headers });
    });
  }

  /** @type {(locations: Api.AccessPointLocation[], changes: Api.Location) => Promise<void>} */
  updateLocations(locations, changes) {
    const json = { access_points: locations.map((location) => ({ ...location, ...changes })) };
    return this.#writeConditionally(locations, (headers) =>
      this.#view.siteApi(LOCATIONS_PATH, { method: "PATCH", json, headers }),
    );
  }

  /** @param {Api.AccessPointLocation} location */
  removeLocation(location) {
    return this.#writeConditionally([location], (headers) =>
      this.#view.siteApi(`${LOCATIONS_PATH}/${encodePathSegment(location.bssid)}`, {
        method: "DELETE",
        headers,
      }),
    );
  }

  /**
   * Retries `write` after a concurrent change, unless that affected one of `expectedLocations`.
   * @param {Api.AccessPointLocation[]} expectedLocations As the user saw them.
   * @param {(headers: Record<string, string>) => Promise<unknown>} write
   */
  async #writeConditionally(expectedLocations, write) {
    for (let attempt = 1; attempt <= MAX_ATTEMPT_COUNT; attempt++) {
      for (const expected of expectedLocations) {
        const current = this.locations.find(({ bssid }) => bssid === expected.bssid);
        if (JSON.stringify(current) !== JSON.stringify(expected))
          throw new Error(`${expected.bssid} was changed elsewhere, so nothing was saved. Choose it again.`);
      }
      const isWritten = await write({ "If-Match": this.#etag }).then(
        () => true,
        (error) => (hasStatus(error, PRECONDITION_FAILED) ? false : Promise.reject(error)),
      );
      await this.fetchLocations();
      if (isWritten) return;
    }
    throw new Error("The access points keep changing elsewhere, so nothing was saved. Try again.");
  }
}
