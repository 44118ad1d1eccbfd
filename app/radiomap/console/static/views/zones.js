// The Zones view: list, draw, import and export a site's geofences.

import { createCollapsible, createHint, createNotice, SearchableList } from "../lib/content.js";
import { createActionBar, createButton, createDownloadButton, createFileButton } from "../lib/controls.js";
import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatFloor, joinParts } from "../lib/format.js";
import { buildHref } from "../lib/route.js";
import { createEmptyState } from "../lib/states.js";
import { fetchLayout, hasCoordinates } from "../map/layout.js";
import { SiteMap } from "../map/site-map.js";
import { isZoneOnFloor, ZoneLayer } from "../map/zone-layer.js";
import { ZoneEditor } from "./zones/editor.js";
import { openZoneImportDialog, renderUnsurveyedNotice } from "./zones/import-dialog.js";
import { ZoneStore } from "./zones/store.js";

/** @import { Zone } from "./zones/store.js" */

/** @param {SiteViewContext} view */
export async function renderZonesView(view) {
  const store = new ZoneStore(view);
  const [layout] = await Promise.all([fetchLayout(view), store.loadZones()]);
  const canEdit = view.hasScope("admin");
  /** @type {ZoneEditor | null} */
  let editor = null;
  const siteMap = new SiteMap(
    view,
    layout,
    canEdit ? (position) => position && editor?.handlePick(position) : undefined,
  );
  siteMap.showPointsWithoutPlan();
  const zoneLayer = new ZoneLayer(siteMap, [], ({ properties }) => {
    const zone = store.findZone(properties);
    if (zone && !editor) editZone(zone);
  });
  const [floorNotice, panel] = [h("div.stack"), h("div.stack")];
  const list = new SearchableList("zones");
  const drawButton = createButton("Draw a zone", () => editZone(null), "primary");

  /** @param {Zone | null} zone Null starts a new zone. */
  function editZone(zone) {
    if (!canEdit) return;
    editor = new ZoneEditor(view, { siteMap, store, floors: layout.floors, onClose: showZoneList }, zone);
    const editedFeatures = new Set(zone?.features);
    zoneLayer.setZones(store.features.filter((feature) => !editedFeatures.has(feature)));
    setChildren(panel, editor.element);
  }

  /** @param {Zone} zone */
  function selectZone(zone) {
    const [feature] = zone.features;
    if (!isZoneOnFloor(feature, siteMap.floor)) {
      siteMap.showFloor(layout.floors.find((floor) => isZoneOnFloor(feature, floor)) ?? zone);
    }
    if (!siteMap.floorMap.element.hidden) siteMap.zoomToBounds(L.geoJSON(zone.features).getBounds());
    editZone(zone);
  }

  function showZoneList() {
    editor?.removeFromMap();
    editor = null;
    const { zones } = store;
    const unsurveyedCount = zones.filter((zone) => zone.isUnsurveyed).length;
    zoneLayer.setZones(store.features);
    list.setRows(
      zones.map((zone) => ({
        title: zone.name,
        detail: joinParts(formatFloor(zone), zone.isUnsurveyed && "unsurveyed"),
        onSelect: () => selectZone(zone),
      })),
    );
    setChildren(
      panel,
      !zones.length &&
        createEmptyState(
          "No zones yet",
          "A zone is a named area, such as a ward or a shop. A device that enters or leaves one makes an event.",
        ),
      canEdit
        ? createActionBar(
            drawButton,
            createFileButton("Import GeoJSON or IMDF…", ([file]) =>
              openZoneImportDialog(view, store, layout.floors, file),
            ),
          )
        : createHint("Changing zones needs the admin scope, which this key lacks."),
      unsurveyedCount > 0 && renderUnsurveyedNotice(unsurveyedCount),
      zones.length > 0 && [
        h("section.stack.scrollable", {}, h("h2", {}, formatCount(zones.length, "zone")), list.element),
        renderExportButtons(view),
      ],
    );
  }

  siteMap.addFloorListener(() => {
    const { floor } = siteMap;
    editor?.handleFloorChange(floor);
    drawButton.hidden = siteMap.floorMap.element.hidden;
    floorNotice.hidden = !floor.points.length || floor.points.some(hasCoordinates);
    setChildren(floorNotice, !floorNotice.hidden && renderRoomOnlyNotice(view, floor));
  });
  showZoneList();
  return siteMap.renderWithPanel("Zones", floorNotice, panel);
}

/** @type {(view: SiteViewContext, floor: FloorLayout) => Child} For a floor whose scans have no coordinates. */
function renderRoomOnlyNotice(view, { building, floor, plan }) {
  /** @type {(label: string, viewName: string) => Child} */
  const createViewLink = (label, viewName) =>
    h("a.button", { href: buildHref({ site: view.site.site, view: viewName, building, floor }) }, label);
  return [
    createNotice(
      "This floor is surveyed by room, so its positions have no coordinates and fall in no zone. ",
      "Its rooms already make events when a device enters or leaves. ",
      plan
        ? "To use zones too, add scans at points on the plan."
        : "To use zones too, upload a plan and add scans at points on it.",
    ),
    createActionBar(
      createViewLink("Watch the rooms", "live"),
      view.hasScope("admin") &&
        (plan ? createViewLink("Add scans", "survey") : createViewLink("Upload a plan", "plans")),
    ),
  ];
}

/** @param {SiteViewContext} view */
function renderExportButtons(view) {
  /** @param {Api.CoordinateSystem} coordinates */
  const createExportButton = (coordinates) =>
    createDownloadButton(view, `In ${coordinates}`, {
      path: "zones",
      query: { coordinates },
      suffix: "-zones.geojson",
    });
  return createCollapsible(
    "Export",
    createActionBar(createExportButton("metres"), view.site.origin && createExportButton("degrees")),
  );
}
