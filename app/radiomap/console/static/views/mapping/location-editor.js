// Selecting, placing, moving, editing and removing access point locations.

import { createHint, createList } from "../../lib/content.js";
import {
  createActionBar,
  createAutocompleteField,
  createButton,
  createField,
  createFieldRow,
  createNumberField,
} from "../../lib/controls.js";
import { openConfirmDialog, openFormDialog } from "../../lib/dialog.js";
import { h, setChildren } from "../../lib/dom.js";
import { formatCount, formatLocation, roundToCentimeter } from "../../lib/format.js";
import { showErrorToast, showToast } from "../../lib/states.js";
import { hasCoordinates } from "../../map/layout.js";
import { createFloorFields } from "../shared.js";

/**
 * @import { SiteMap } from "../../map/site-map.js"
 * @import { LocationStore } from "./location-store.js"
 */

const RECEIVER_PREFIX = "rx:";

/** @param {Api.AccessPointLocation[]} locations */
const formatTitle = (locations) =>
  locations.length === 1 ? locations[0].bssid : formatCount(locations.length, "access point");

export class LocationEditor {
  element = h("div.stack");
  #view;
  #store;
  #siteMap;
  #getFloors;
  /** @type {Api.AccessPointLocation[]} The locations that the next pick on the map moves. */
  #movingLocations = [];

  /**
   * @param {SiteViewContext} view
   * @param {LocationStore} store
   * @param {SiteMap} siteMap
   * @param {() => FloorLayout[]} getFloors
   */
  constructor(view, store, siteMap, getFloors) {
    this.#view = view;
    this.#store = store;
    this.#siteMap = siteMap;
    this.#getFloors = getFloors;
  }

  /**
   * @param {Api.Location} location A position or a room tile on the current floor.
   * @param {Api.AccessPointLocation[]} pickedLocations The access points there.
   */
  handlePick(location, pickedLocations) {
    if (this.#movingLocations.length && hasCoordinates(location)) this.#moveLocations(location);
    else if (pickedLocations.length) this.selectLocations(pickedLocations);
    else if (this.#view.hasScope("admin")) this.openAddDialog(location);
  }

  clearSelection() {
    this.#movingLocations = [];
    this.element.replaceChildren();
    this.#siteMap.clearHighlight();
  }

  /** @param {Api.AccessPointLocation[]} locations They share a position or a room, as a device's radios do. */
  selectLocations(locations) {
    const isAdmin = this.#view.hasScope("admin");
    const rows = locations.map((location) => ({
      title: location.bssid,
      onSelect: () => this.selectLocations([location]),
    }));
    this.clearSelection();
    this.#siteMap.highlightLocation(locations[0]);
    this.#renderCard(
      locations,
      createHint(formatLocation(locations[0])),
      locations.length > 1 && createList("selected access points", rows),
      isAdmin &&
        createActionBar(
          !this.#siteMap.floorMap.element.hidden && createButton("Move", () => this.#startMove(locations)),
          locations.length === 1 && [
            createButton("Edit…", () => this.#openEditDialog(locations[0])),
            createButton("Remove…", () => this.#confirmRemoval(locations[0]), "danger"),
          ],
        ),
    );
  }

  /** @type {(locations: Api.AccessPointLocation[], ...content: Child[]) => void} */
  #renderCard(locations, ...content) {
    const closeButton = createButton(this.#movingLocations.length ? "Cancel" : "Close", () =>
      this.clearSelection(),
    );
    const heading = h("div.space-between", {}, h("h2", {}, formatTitle(locations)), closeButton);
    const card = h(
      "section.card.selected.stack",
      { tabindex: -1, "aria-label": "Selection" },
      heading,
      content,
    );
    setChildren(this.element, card);
    card.focus();
  }

  /** @param {Api.AccessPointLocation[]} locations */
  #startMove(locations) {
    this.#movingLocations = locations;
    const { room } = locations[0];
    const hint = createHint(
      "Choose the new spot on the map, on any floor.",
      room && ` The room stays “${room}”.`,
    );
    this.#renderCard(locations, hint);
    this.#siteMap.floorMap.leaflet.getContainer().focus();
  }

  /** @param {Api.Location} location */
  #moveLocations(location) {
    const locations = this.#movingLocations;
    this.clearSelection();
    this.#store.updateLocations(locations, location).then(
      () => showToast(`Moved ${formatTitle(locations)}.`),
      (error) => this.#view.signal.aborted || showErrorToast(error.message),
    );
  }

  /** @param {Api.Location} initialValues */
  openAddDialog(initialValues) {
    /** @param {Api.AccessPointLocation} values */
    const onSubmit = async (values) => {
      if (values.bssid.toLowerCase() === RECEIVER_PREFIX)
        throw new Error(`Write the receiver’s name after “${RECEIVER_PREFIX}”.`);
      await this.#store.addLocation(validateLocation(values));
      this.#finishEdit(`Placed ${values.bssid}.`, values);
    };
    openFormDialog(
      this.#view,
      "Place an access point",
      { submitLabel: "Place", onSubmit },
      createAutocompleteField("Address", "bssid", this.#fetchUnplacedNames(), {
        required: true,
        placeholder: "a4:2b:8c:10:22:f1",
      }),
      createHint(`Its BSSID. For a fixed receiver, write ${RECEIVER_PREFIX} and its name: rx:kitchen.`),
      this.#createLocationFields(initialValues),
    );
  }

  /** @param {Api.AccessPointLocation} location */
  #openEditDialog(location) {
    /** @param {Api.Location} values */
    const onSubmit = async (values) => {
      await this.#store.updateLocations([location], validateLocation(values));
      this.#finishEdit(`Saved ${location.bssid}.`, values);
    };
    const fields = this.#createLocationFields(location);
    openFormDialog(this.#view, `Edit ${location.bssid}`, { submitLabel: "Save", onSubmit }, fields);
  }

  /** @param {Api.AccessPointLocation} location */
  #confirmRemoval(location) {
    const consequence = "Its location is deleted. Survey scans that heard it do not change.";
    openConfirmDialog(this.#view, `Remove ${location.bssid}?`, consequence, "Remove", async () => {
      await this.#store.removeLocation(location);
      this.#finishEdit(`Removed ${location.bssid}.`);
    });
  }

  /** @type {(message: string, savedLocation?: Api.Location) => void} */
  #finishEdit(message, savedLocation) {
    this.clearSelection();
    if (savedLocation) this.#siteMap.panToLocation(savedLocation);
    showToast(message);
  }

  /** @param {Api.Location} location */
  #createLocationFields(location) {
    /** @param {"x" | "y"} axis */
    const createAxisField = (axis) =>
      createNumberField(`${axis} (m)`, axis, location[axis] && roundToCentimeter(location[axis]), {
        required: false,
      });
    return [
      createFieldRow(createAxisField("x"), createAxisField("y")),
      createFloorFields(this.#getFloors(), location),
      createField("Room", "room", { value: location.room }),
    ];
  }

  /** Returns the receivers and the surveyed access points that have no location. */
  async #fetchUnplacedNames() {
    const { siteApi, site } = this.#view;
    const [{ receivers }, { access_points }] = await Promise.all([
      siteApi("receivers"),
      site.scan_count ? siteApi("access-points") : { access_points: [] },
    ]);
    const placedNames = new Set(this.#store.locations.map(({ bssid }) => bssid));
    return [
      ...receivers.map(({ receiver }) => RECEIVER_PREFIX + receiver),
      ...access_points.map(({ bssid }) => bssid),
    ].filter((name) => !placedNames.has(name.toLowerCase()));
  }
}

/** @type {<T extends Api.Location>(location: T) => T} */
function validateLocation(location) {
  if ((location.x == null) !== (location.y == null)) throw new Error("Enter both x and y, or neither.");
  if (location.x == null && !location.room) throw new Error("Enter x and y, or a room.");
  return location;
}
