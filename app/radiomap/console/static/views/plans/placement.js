// Georeferencing with up to two control points, A and B: a plan's scale, offset and rotation.

import { createCollapsible, createHint } from "../../lib/content.js";
import {
  createFieldRow,
  createForm,
  createLabel,
  createNumberField,
  createSelect,
  isFormValid,
  ROTATION_RANGE,
  readFormValues,
} from "../../lib/controls.js";
import { formatCoordinates, formatMeters, roundToCentimeter } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { HIGHLIGHT_COLOR } from "../../map/colors.js";
import { alignPlacement, computeDistance, transformPlacement } from "../../map/geometry.js";
import { createPin, createPolyline } from "../../map/overlays.js";
import { loadAnchor, saveAnchor } from "./anchor.js";

/**
 * @import { FloorMap } from "../../map/floor-map.js"
 * @import { Overlay, SiteMap } from "../../map/site-map.js"
 */

const LENGTH_RANGE = { min: 0.01 };
const INSTRUCTIONS =
  "To scale the plan, choose two points on it whose distance you know, such as the ends of a corridor. " +
  "To move it, choose one point whose coordinates you know; to turn it too, choose two.";

export class ControlPoints {
  #siteMap;
  #onChange;
  /** @type {Position[]} */
  #points = [];

  /**
   * @param {SiteMap} siteMap
   * @param {(points: Position[]) => void} onChange
   */
  constructor(siteMap, onChange) {
    this.#siteMap = siteMap;
    this.#onChange = onChange;
  }

  /** @param {Position} point A third point, or a repeat of the first, starts a new selection. */
  addPoint(point) {
    const isSecond = this.#points.length === 1 && computeDistance(this.#points[0], point) > 0;
    this.#setPoints(isSecond ? [...this.#points, point] : [point]);
  }

  clearPoints() {
    this.#setPoints([]);
  }

  /** @param {Position[]} points */
  #setPoints(points) {
    this.#points = points;
    const locations = points.map((point) => ({ ...this.#siteMap.floor, ...point }));
    /** @type {Overlay[]} */
    const overlays = locations.map((location, index) => [
      location,
      () => createPin(location, "dot", "AB"[index], HIGHLIGHT_COLOR),
    ]);
    if (points.length === 2)
      overlays.push([locations[0], () => createPolyline(points, { color: HIGHLIGHT_COLOR })]);
    this.#siteMap.setOverlays("control-points", overlays);
    this.#onChange(points);
  }
}

export class PlacementEditor {
  #view;
  #floorMap;
  #plan;
  /** @type {Api.Placement} As drawn, with unsaved numbers. Control points are relative to it. */
  #placement;
  /** @type {Position | null} The point last placed, which scaling and rotation leave in place. */
  #anchor;

  /**
   * @param {SiteViewContext} view
   * @param {FloorMap} floorMap
   * @param {Api.PlanDetails} plan
   */
  constructor(view, floorMap, plan) {
    this.#view = view;
    this.#floorMap = floorMap;
    this.#plan = this.#placement = plan;
    this.#anchor = loadAnchor(view, plan);
    this.numericForm = this.#createNumericForm();
  }

  /** @param {Position[]} points Zero, one or two control points, which determine the forms offered. */
  renderPointForms(points) {
    if (!points.length) return createHint(INSTRUCTIONS);
    if (points.length === 1) return this.#createMoveForm(points[0]);
    return [
      this.#createScaleForm(points),
      createCollapsible("Or give the coordinates of both", this.#createAlignForm(points)),
    ];
  }

  /** @param {Position} a */
  #createMoveForm(a) {
    /** @param {Position} to */
    const onSubmit = (to) => this.#savePlacement(transformPlacement(this.#placement, { from: a, to }), to);
    return createForm(
      { submitLabel: "Move plan", onSubmit },
      createHint("Choose a second point to set the scale, or enter where A really is."),
      createFieldRow(createNumberField("x of A (m)", "x", a.x), createNumberField("y of A (m)", "y", a.y)),
    );
  }

  /** @param {Position[]} points */
  #createScaleForm([a, b]) {
    const mapDistance = computeDistance(a, b);
    const fixedPoints = this.#listFixedPoints(a);
    /** @param {{trueDistance: number, fixedPointIndex: string}} values */
    const onSubmit = ({ trueDistance, fixedPointIndex }) => {
      const [, point] = fixedPoints[Number(fixedPointIndex)];
      const transform = { from: point, to: point, scale: trueDistance / mapDistance };
      return this.#savePlacement(transformPlacement(this.#placement, transform), point);
    };
    const options = fixedPoints.map(([label, point], index) => [
      String(index),
      `${label} (${formatCoordinates(point)})`,
    ]);
    return createForm(
      { submitLabel: "Set scale", onSubmit },
      createHint(`At the present scale, A and B are ${formatMeters(mapDistance)} apart.`),
      createNumberField("Real distance from A to B (m)", "trueDistance", undefined, LENGTH_RANGE),
      createLabel("Keep in place", createSelect({ name: "fixedPointIndex" }, options)),
    );
  }

  /**
   * Returns the points about which the plan can be scaled, with the default first.
   * @param {Position} a
   * @returns {[label: string, point: Position][]}
   */
  #listFixedPoints(a) {
    const { x, y } = this.#placement;
    /** @type {[string, Position][]} */
    const points = [
      ["The bottom left corner", { x, y }],
      ["A", a],
    ];
    if (this.#anchor) return [["The point last placed", this.#anchor], ...points];
    // A plan that is not at (0, 0) was moved by an unknown point, for which A is the better estimate.
    return x || y ? points.toReversed() : points;
  }

  /** @param {Position[]} points */
  #createAlignForm([a, b]) {
    /** @param {Record<"ax" | "ay" | "bx" | "by", number>} values */
    const onSubmit = ({ ax, ay, bx, by }) => {
      if (ax === bx && ay === by) throw new Error("A and B must have different coordinates.");
      const targets = [
        { x: ax, y: ay },
        { x: bx, y: by },
      ];
      return this.#savePlacement(alignPlacement(this.#placement, [a, b], targets), targets[0]);
    };
    return createForm(
      { submitLabel: "Scale, turn and move", variant: "plain", onSubmit },
      createFieldRow(createNumberField("x of A (m)", "ax", a.x), createNumberField("y of A (m)", "ay", a.y)),
      createFieldRow(createNumberField("x of B (m)", "bx", b.x), createNumberField("y of B (m)", "by", b.y)),
    );
  }

  #createNumericForm() {
    const plan = this.#plan;
    /** @typedef {Record<"width" | "rotation_deg" | "x" | "y", number>} PlacementValues */
    /** @param {PlacementValues} values */
    const toPlacement = ({ width, ...rest }) => ({ metres_per_pixel: width / plan.width_px, ...rest });
    /** @param {PlacementValues} values */
    const onSubmit = (values) => this.#savePlacement(toPlacement(values), this.#anchor ?? values);
    const form = createForm(
      { submitLabel: "Save placement", variant: "plain", onSubmit },
      createFieldRow(
        createNumberField("Width (m)", "width", roundToCentimeter(plan.width_m), LENGTH_RANGE),
        createNumberField(
          "Rotation (°)",
          "rotation_deg",
          Number(plan.rotation_deg.toFixed(2)),
          ROTATION_RANGE,
        ),
      ),
      createFieldRow(
        createNumberField("Left x (m)", "x", roundToCentimeter(plan.x)),
        createNumberField("Bottom y (m)", "y", roundToCentimeter(plan.y)),
      ),
      createHint(
        "The plan scales and turns clockwise about the point last placed, or else its bottom left corner. Points and zones stay where they are.",
      ),
    );
    const [xInput, yInput] = ["x", "y"].map(
      (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name)),
    );
    form.addEventListener("input", ({ target }) => {
      if (!isFormValid(form)) return;
      const placement = toPlacement(readFormValues(form));
      if (target === xInput || target === yInput) this.#anchor = placement;
      else if (this.#anchor) {
        const { x, y } = transformPlacement(this.#placement, {
          from: this.#anchor,
          to: this.#anchor,
          scale: placement.metres_per_pixel / this.#placement.metres_per_pixel,
          rotationDegrees: placement.rotation_deg - this.#placement.rotation_deg,
        });
        Object.assign(placement, { x, y });
        [xInput.value, yInput.value] = [x, y].map((meters) => String(roundToCentimeter(meters)));
      }
      this.#placement = placement;
      this.#floorMap.previewPlan({ ...plan, ...this.#placement });
    });
    return form;
  }

  /**
   * @param {Api.Placement} json
   * @param {Position} anchor The point whose coordinates the user has set.
   */
  async #savePlacement(json, anchor) {
    const plan = await this.#view.siteApi(`plans/${this.#plan.id}`, { method: "PATCH", json });
    saveAnchor(this.#view, plan, anchor);
    showToast("Placed the plan.");
    await this.#view.reload();
  }
}
