// The Plans view: upload, reassign and remove floor plans, and order the floors.

import { hasStatus, IF_ABSENT, PRECONDITION_FAILED } from "../lib/api.js";
import { createCollapsible, createHint, createSection } from "../lib/content.js";
import { createActionBar, createButton, createField, createNumberField } from "../lib/controls.js";
import { openConfirmDialog, openFormDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { formatFloor } from "../lib/format.js";
import { AsyncContainer, createEmptyState, showToast } from "../lib/states.js";
import { ACCENT_COLOR } from "../map/colors.js";
import { fitPlanToBounds } from "../map/geometry.js";
import {
  fetchLayout,
  getOrAddFloor,
  getPlanBounds,
  getSurveyBounds,
  saveFloorInRoute,
} from "../map/layout.js";
import { createBackgroundMark, SiteMap } from "../map/site-map.js";
import { createOriginForm } from "./plans/origin-form.js";
import { ControlPoints, PlacementEditor } from "./plans/placement.js";
import { createFloorFields, findSurveyedFloorWithoutPlan, renderPlanMismatchNotice } from "./shared.js";

/** @import { FloorValues } from "./shared.js" */

/** @param {SiteViewContext} view */
export async function renderPlansView(view) {
  const layout = await fetchLayout(view);
  const { floors } = layout;
  const [controls, pointForms] = [new AsyncContainer(), new AsyncContainer()];
  pointForms.element.ariaLive = "polite";
  /** @type {PlacementEditor | null} */
  let editor = null;
  /** @type {SiteMap} */
  const siteMap = new SiteMap(view, layout, (position) => position && controlPoints.addPoint(position));
  siteMap.setMarks(layout.points.map((point) => ({ ...createBackgroundMark(point), color: ACCENT_COLOR })));
  const controlPoints = new ControlPoints(siteMap, (points) =>
    pointForms.setContent(
      editor?.renderPointForms(points),
      points.length === 2
        ? createCollapsible("Set the site’s origin from A and B", createOriginForm(view, points))
        : createHint("To set the site’s origin, choose two points whose latitude and longitude you know."),
      points.length > 0 && createActionBar(createButton("Start again", () => controlPoints.clearPoints())),
    ),
  );

  siteMap.addFloorListener(() => {
    const { floor } = siteMap;
    const { plan } = floor;
    const onUpload = () => openUploadDialog(view, floors, floor);
    if (plan) {
      editor = new PlacementEditor(view, siteMap.floorMap, plan);
      editor.numericForm.addEventListener("input", () => controlPoints.clearPoints());
      controls.setContent(
        createSection("Scale and align", pointForms.element),
        createSection("Or enter the numbers", editor.numericForm),
        createActionBar(
          createButton("Upload a plan…", onUpload),
          createButton("Change floor…", () => openChangeFloorDialog(view, floors, floor, plan.id)),
          createButton("Remove…", () => confirmPlanRemoval(view, floor, plan.id), "danger"),
        ),
      );
    } else {
      editor = null;
      const description = "Without one, the floor is drawn on a metre grid. A plan changes no position.";
      controls.setContent(
        createEmptyState(
          "This floor has no plan",
          description,
          createButton("Upload a plan…", onUpload, "primary"),
        ),
        // A floor that is surveyed by room shows tiles, on which no point can be chosen.
        !siteMap.floorMap.element.hidden && pointForms.element,
      );
    }
    controlPoints.clearPoints();
  });
  const namedFloors = floors.filter((floor) => floor.floor);
  return siteMap.renderWithPanel(
    "Plans",
    renderPlanMismatchNotice(view, floors),
    controls.element,
    namedFloors.length > 1 &&
      createActionBar(createButton("Order the floors…", () => openLevelsDialog(view, namedFloors))),
  );
}

/** @type {(view: SiteViewContext, floors: FloorLayout[], currentFloor: FloorLayout) => void} */
function openUploadDialog(view, floors, currentFloor) {
  /** @type {(plan: Api.PlanDetails, message: string) => Promise<void>} */
  const showPlan = async (plan, message) => {
    showToast(message);
    saveFloorInRoute(plan);
    await view.reload();
  };
  /** @type {(file: File, floor: FloorValues) => Promise<void>} */
  const createPlan = async (file, floor) => {
    const plan = await view.siteApi("plans", { method: "POST", file, query: floor, headers: IF_ABSENT });
    const surveyBounds = getSurveyBounds(getOrAddFloor([...floors], floor));
    // A new plan starts at (0, 0), which may be far from the floor's reference points.
    if (surveyBounds.isValid() && !getPlanBounds(plan).intersects(surveyBounds)) {
      await view.siteApi(`plans/${plan.id}`, { method: "PATCH", json: fitPlanToBounds(plan, surveyBounds) });
    }
    await showPlan(plan, "Uploaded. Now check its scale.");
  };
  /** @type {(file: File, floor: FloorValues) => void} */
  const confirmReplacement = (file, floor) => {
    const question = `Replace the plan of ${formatFloor(floor) || view.site.name}?`;
    const consequence =
      "Its present image is deleted. The new one takes over its width, position and rotation.";
    openConfirmDialog(view, question, consequence, "Replace plan", async () => {
      await showPlan(
        await view.siteApi("plans", { method: "POST", file, query: floor }),
        "Replaced the plan.",
      );
    });
  };
  /** @param {FloorValues & {file: File}} values */
  const onSubmit = ({ file, ...floor }) =>
    createPlan(file, floor).catch((error) => {
      if (!hasStatus(error, PRECONDITION_FAILED)) throw error;
      confirmReplacement(file, floor);
    });
  openFormDialog(
    view,
    "Upload a plan",
    { submitLabel: "Upload", onSubmit },
    createField("Image (PNG or JPEG, up to 20 MB)", "file", {
      type: "file",
      accept: "image/png,image/jpeg",
      required: true,
    }),
    createFloorFields(floors, currentFloor),
    createHint("Name the building and the floor as the survey does. A new name adds a floor."),
  );
}

/** @type {(view: SiteViewContext, floors: FloorLayout[], currentFloor: FloorLayout, planId: number) => void} */
function openChangeFloorDialog(view, floors, currentFloor, planId) {
  /** @param {FloorValues} json */
  const onSubmit = async (json) => {
    saveFloorInRoute(await view.siteApi(`plans/${planId}`, { method: "PATCH", json }));
    showToast("Moved the plan.");
    await view.reload();
  };
  const suggestedFloor =
    (!currentFloor.points.length && findSurveyedFloorWithoutPlan(floors)) || currentFloor;
  openFormDialog(
    view,
    "Which floor does this plan show?",
    { submitLabel: "Move plan there", onSubmit },
    createFloorFields(floors, suggestedFloor),
  );
}

/** @type {(view: SiteViewContext, floor: FloorLayout, planId: number) => void} */
function confirmPlanRemoval(view, floor, planId) {
  const question = `Remove the plan of ${formatFloor(floor) || view.site.name}?`;
  openConfirmDialog(view, question, "The image is deleted. The scans stay.", "Remove plan", async () => {
    await view.siteApi(`plans/${planId}`, { method: "DELETE" });
    showToast("Removed the plan.");
    await view.reload();
  });
}

/** @type {(view: SiteViewContext, floors: FloorLayout[]) => void} */
function openLevelsDialog(view, floors) {
  /** @param {Record<number, number | null>} levels By index in `floors`. */
  const onSubmit = async (levels) => {
    const changedFloors = floors
      .map(({ building, floor }, index) => ({ building, floor, level: levels[index] }))
      .filter(({ level }, index) => level !== (floors[index].level ?? null));
    if (changedFloors.length)
      await view.siteApi("floors", { method: "PATCH", json: { floors: changedFloors } });
    showToast("Ordered the floors.");
    await view.reload();
  };
  const fields = floors.map((floor, index) =>
    createNumberField(formatFloor(floor), String(index), floor.level, { required: false }),
  );
  openFormDialog(
    view,
    "Order the floors",
    { submitLabel: "Save levels", onSubmit },
    createHint(
      "A level counts upwards: -1 for a basement, 0 for the ground floor, 0.5 for a mezzanine. An empty one is guessed from the name.",
    ),
    h("div.field-grid", {}, fields),
  );
}
