// The zone polygons of the current floor.

import { h } from "../lib/dom.js";
import { ZONE_COLOR } from "./colors.js";
import { isSameFloor } from "./layout.js";

// On a floor with more zones than this, a label is shown only on hover.
const MAX_PERMANENT_LABELS = 16;
const DEFAULT_STYLE = { color: ZONE_COLOR, weight: 1.5, opacity: 0.7, fillOpacity: 0.07 };
const HIGHLIGHTED_STYLE = { ...DEFAULT_STYLE, weight: 3, fillOpacity: 0.22, className: "highlighted-zone" };

/** @param {Api.SiteClient} siteApi The zones are in meters. */
export async function fetchZones(siteApi) {
  const { body, etag } = await siteApi("zones", {
    query: { coordinates: "metres" },
    responseType: "json-with-etag",
  });
  return { zones: body.features, unsurveyed: body.unsurveyed, etag };
}

/**
 * Returns no zones for a key without the map scope.
 * @param {SiteViewContext} view
 */
export const fetchVisibleZones = async (view) =>
  view.hasScope("map") ? (await fetchZones(view.siteApi)).zones : [];

/** @type {(zone: Api.Zone, location: Api.Floor) => boolean} A zone's missing building or floor is a wildcard. */
export function isZoneOnFloor({ properties: { building, floor } }, location) {
  return isSameFloor({ building: building ?? location.building, floor: floor ?? location.floor }, location);
}

export class ZoneLayer {
  #siteMap;
  #onSelect;
  #zones;
  /** @type {Set<Api.Zone>} */
  #highlightedZones = new Set();
  #group = L.featureGroup();

  /**
   * @param {import("./site-map.js").SiteMap} siteMap
   * @param {Api.Zone[]} zones In meters.
   * @param {(zone: Api.Zone) => void} [onSelect]
   */
  constructor(siteMap, zones, onSelect) {
    this.#siteMap = siteMap;
    this.#zones = zones;
    this.#onSelect = onSelect;
    siteMap.floorMap.leaflet.createPane("zones");
    this.#group.addTo(siteMap.floorMap.leaflet);
    siteMap.addFloorListener(() => this.#renderZones());
  }

  /** @param {Api.Zone[]} zones */
  setZones(zones) {
    this.#zones = zones;
    this.#renderZones();
  }

  /** @param {Api.Zone[]} zones Drawn with a stronger fill, and always labeled. */
  highlightZones(zones) {
    this.#highlightedZones = new Set(zones);
    this.#renderZones();
  }

  #renderZones() {
    const floorZones = this.#zones.filter((zone) => isZoneOnFloor(zone, this.#siteMap.floor));
    const polygons = floorZones.map((zone) => {
      const isHighlighted = this.#highlightedZones.has(zone);
      const permanent = isHighlighted || floorZones.length <= MAX_PERMANENT_LABELS;
      return L.geoJSON(zone, { style: isHighlighted ? HIGHLIGHTED_STYLE : DEFAULT_STYLE, pane: "zones" })
        .bindTooltip(h("span", {}, zone.properties.name), {
          permanent,
          direction: "center",
          className: "zone-name",
          pane: permanent ? "zones" : "tooltipPane",
        })
        .on("click", () => this.#onSelect?.(zone));
    });
    this.#group.clearLayers();
    // Smaller polygons go on top; otherwise a larger one would intercept their clicks.
    polygons.sort((a, b) => computeBoundsArea(b) - computeBoundsArea(a));
    for (const polygon of polygons) this.#group.addLayer(polygon);
    this.#siteMap.floorMap.setFallbackBounds(this.#group.getBounds());
  }
}

/** @param {L.GeoJSON} polygon */
function computeBoundsArea(polygon) {
  const bounds = polygon.getBounds();
  return (bounds.getEast() - bounds.getWest()) * (bounds.getNorth() - bounds.getSouth());
}
