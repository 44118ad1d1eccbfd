// The form that creates, changes or deletes one zone.

import { hasStatus, toError } from "../../lib/api.js";
import { createHint } from "../../lib/content.js";
import { createActionBar, createButton, createField, createForm } from "../../lib/controls.js";
import { openConfirmDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { formatFloor } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { createFloorFields } from "../shared.js";
import { EditablePolygon } from "./polygon.js";

/** @import { Zone, ZoneStore } from "./store.js" */

const DRAWING_HELP = "Choose its corners on the map, in order.";
const EDITING_HELP =
  "Drag a corner to move it, or the middle of a side to add one. Double-click a corner to remove it.";
/** @type {[serverMessage: RegExp, replacement: string][]} The server's messages describe a GeoJSON file. */
const ERROR_REPLACEMENTS = [
  [/.*is not a valid polygon.*/s, "The outline crosses or touches itself. Move or remove a corner."],
  [/.*the area is below.*/s, "The outline encloses almost no area. Move its corners apart."],
  [/.*km from the site's origin.*/s, "The outline is too far from the site’s origin."],
  [/^.*features\[\d+\]\)?: (?=properties\.)/s, ""],
];
// An import takes the floor from these OpenStreetMap and IMDF properties, so a zone on every floor has none.
const LEVEL_PROPERTY_PATTERN = /^(level|level_ids?|ordinal)$/i;

export class ZoneEditor {
  #polygon;
  #isDrawing;
  #form;
  /** @type {Partial<Api.Floor>} The labels last copied from the map's floor into the form. */
  #copiedLabels;

  /**
   * @param {SiteViewContext} view
   * @param {object} options
   * @param {import("../../map/site-map.js").SiteMap} options.siteMap
   * @param {ZoneStore} options.store
   * @param {FloorLayout[]} options.floors
   * @param {() => void} options.onClose
   * @param {Zone | null} zone Null for a new zone.
   */
  constructor(view, { siteMap, store, floors, onClose }, zone) {
    const features = removeDuplicateFeatures(zone?.features ?? []);
    this.#polygon = new EditablePolygon(siteMap.floorMap.leaflet, features.flatMap(listPolygons));
    this.#isDrawing = !zone;
    this.#copiedLabels = zone ? {} : { building: siteMap.floor.building, floor: siteMap.floor.floor };
    const help = createHint(zone ? EDITING_HELP : DRAWING_HELP);
    const { name, building, floor } = zone ?? { ...siteMap.floor, name: null };

    /** @param {Api.ZoneName} labels */
    const onSubmit = async (labels) => {
      const isMerged = (store.findZone(labels) ?? zone) !== zone;
      const newFeatures = buildFeatures(features, this.#polygon.toCoordinates(), labels);
      await store.replaceZone(zone, newFeatures).catch(rethrowForOutline);
      const floorText = formatFloor(labels) || "every floor";
      showToast(`${isMerged ? "Added the outline to" : "Saved"} “${labels.name}” on ${floorText}.`);
      onClose();
    };
    const restartDrawing = () => {
      this.#polygon.clearVertices();
      this.#isDrawing = true;
      help.textContent = DRAWING_HELP;
    };
    const confirmDeletion = () => {
      const consequence = "Devices no longer enter or leave this zone.";
      openConfirmDialog(view, `Delete “${name}”?`, consequence, "Delete zone", async () => {
        await store.replaceZone(zone, []);
        showToast(`Deleted “${name}”.`);
        onClose();
      });
    };
    this.#form = createForm(
      { submitLabel: "Save zone", onSubmit, extraButtons: createButton("Cancel", onClose) },
      createField("Name", "name", { required: true, value: name }),
      createFloorFields(floors, { building, floor }),
    );
    this.element = h(
      "section.card.selected.stack",
      { "aria-label": "Zone" },
      h("h2", {}, name ?? "New zone"),
      help,
      createActionBar(
        createButton("Undo", () => this.#polygon.undoEdit()),
        zone && [
          createButton("Draw afresh", restartDrawing),
          createButton("Delete…", confirmDeletion, "danger"),
        ],
      ),
      this.#form,
    );
  }

  /** @param {Position} position */
  handlePick(position) {
    if (this.#isDrawing) this.#polygon.appendVertex(position);
  }

  /** @param {FloorLayout} floor Now shown under the outline, so it becomes the zone's floor. */
  handleFloorChange(floor) {
    for (const name of /** @type {const} */ (["building", "floor"])) {
      const input = /** @type {HTMLInputElement} */ (this.#form.elements.namedItem(name));
      // An empty field means every floor, unless it was copied from a floor without that label.
      const isCopiedEmpty = name in this.#copiedLabels && !this.#copiedLabels[name];
      if (!input.value.trim() && !isCopiedEmpty) continue;
      input.value = floor[name] ?? "";
      this.#copiedLabels[name] = floor[name];
    }
  }

  removeFromMap() {
    this.#polygon.removeFromMap();
  }
}

/** @param {Api.Zone} feature */
const listPolygons = ({ geometry }) =>
  geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;

/** @param {Api.Zone[]} features Of those with the same geometry, only the first is kept. */
const removeDuplicateFeatures = (features) =>
  [...Map.groupBy(features, ({ geometry }) => JSON.stringify(geometry)).values()].map(([first]) => first);

/**
 * Distributes `polygons` over `oldFeatures`, which keep their ids and other properties.
 * @param {Api.Zone[]} oldFeatures Those left without a polygon are dropped.
 * @param {number[][][][]} polygons In the order of `oldFeatures`.
 * @param {Api.ZoneName} labels
 * @returns {Api.Zone[]}
 */
function buildFeatures(oldFeatures, polygons, labels) {
  const remainingPolygons = [...polygons];
  return (oldFeatures.length ? oldFeatures : [null]).flatMap((feature) => {
    const coordinates = remainingPolygons.splice(0, feature ? listPolygons(feature).length : 1);
    if (!coordinates.length) return [];
    /** @type {Api.ZoneGeometry} */
    const geometry =
      coordinates.length === 1
        ? { type: "Polygon", coordinates: coordinates[0] }
        : { type: "MultiPolygon", coordinates };
    const keptProperties = Object.entries(feature?.properties ?? {}).filter(
      ([key]) => labels.floor || !LEVEL_PROPERTY_PATTERN.test(key),
    );
    const properties = { ...Object.fromEntries(keptProperties), ...labels };
    return { ...feature, type: "Feature", geometry, properties };
  });
}

/** @type {(error: unknown) => never} Rewrites a validation error in the editor's terms. */
function rethrowForOutline(error) {
  const { message } = toError(error);
  const match = hasStatus(error, 422) && ERROR_REPLACEMENTS.find(([pattern]) => pattern.test(message));
  throw match ? new Error(message.replace(...match)) : error;
}
