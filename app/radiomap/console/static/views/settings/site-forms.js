// The forms of a site's settings. Each sends only the fields that the user changed, so a tab that has been open
// for long does not reset a value that was changed elsewhere.

import { getSitePath, overrideErrorMessage } from "../../lib/api.js";
import { createHint, createSection } from "../../lib/content.js";
import {
  createButton,
  createCheckbox,
  createField,
  createForm,
  createNumberField,
  ROTATION_RANGE,
} from "../../lib/controls.js";
import { createLatitudeLongitudeFields } from "../../lib/coordinate-fields.js";
import { openConfirmDialog } from "../../lib/dialog.js";
import { formatCount } from "../../lib/format.js";
import { showToast } from "../../lib/states.js";
import { updateSite } from "../shared.js";

/**
 * @typedef {Record<string, string | number | boolean | null | undefined>} FieldValues By control name.
 * @typedef {(changes: Api.SiteChanges) => Promise<void>} SaveFunction
 */

const NOT_FOUND = 404;
const PRESENCE_TIMEOUT_RANGE = { min: 1, max: 366 * 86400 };
const HISTORY_DAYS_RANGE = { min: 0, max: 3660 };

/**
 * Creates a form that shows the stored values, initially and after each submit.
 * @template {FieldValues} Values
 * @param {SiteViewContext} view
 * @param {object} options
 * @param {string} options.submitLabel
 * @param {(site: Site) => FieldValues} options.getValues
 * @param {(changes: Partial<Values>, currentSite: Api.SiteDetails, values: Values) => unknown} [options.onChange]
 *   By default it saves `changes`.
 * @param {Child} [options.extraButtons]
 * @param {...Child} fields
 * @returns {{form: HTMLFormElement, saveChanges: SaveFunction}}
 */
function createSettingsForm(view, { submitLabel, getValues, onChange, extraButtons }, ...fields) {
  /** @type {FieldValues} */
  let shownValues = {};
  /** @param {Site} site */
  const showValues = (site) => {
    shownValues = getValues(site);
    for (const input of form.querySelectorAll("input")) {
      const value = shownValues[input.name];
      if (typeof value === "boolean") input.checked = value;
      else input.value = String(value ?? "");
    }
  };
  /** @type {SaveFunction} */
  const saveChanges = async (changes) => {
    await updateSite(view, changes);
    showValues(view.site);
    showToast("Saved.");
  };
  /** @param {Values} values */
  const onSubmit = async (values) => {
    const changedPairs = Object.entries(values).filter(
      ([name, value]) => value !== (shownValues[name] ?? null),
    );
    const currentSite = await view
      .api(getSitePath(view.site.site))
      .catch(overrideErrorMessage(NOT_FOUND, "This site has been deleted."));
    if (!changedPairs.length) {
      showValues(currentSite);
      return showToast("Nothing to save. The form shows what is stored.");
    }
    const changes = /** @type {Partial<Values>} */ (Object.fromEntries(changedPairs));
    return onChange ? onChange(changes, currentSite, values) : saveChanges(changes);
  };
  const form = createForm({ submitLabel, onSubmit, extraButtons }, fields);
  showValues(view.site);
  return { form, saveChanges };
}

/** @param {SiteViewContext} view */
export function renderNameSection(view) {
  const { form } = createSettingsForm(
    view,
    { submitLabel: "Save name", getValues: ({ name }) => ({ name }) },
    createField("Name to show", "name", { required: true }),
  );
  return createSection(
    "Name",
    createHint(`Apps and commands know this site by its id, “${view.site.site}”.`),
    form,
  );
}

/** @param {SiteViewContext} view */
export function renderOriginSection(view) {
  const confirmRemoval = () => {
    const consequence = "Positions will no longer have a latitude and longitude.";
    openConfirmDialog(view, "Remove the origin?", consequence, "Remove origin", () =>
      saveChanges({ origin: null }),
    );
  };
  const removeButton = createButton("Remove origin…", confirmRemoval, "danger");
  /** @param {Site} site */
  const getValues = ({ origin }) => {
    removeButton.hidden = !origin;
    return { rotation_deg: 0, ...origin };
  };
  /**
   * The API replaces the origin as a whole, so its unchanged fields are those that are stored now.
   * @type {(changes: Partial<Api.Origin>, currentSite: Api.SiteDetails, values: Api.Origin) => Promise<void>}
   */
  const onChange = (changes, { origin }, values) =>
    saveChanges({ origin: { ...values, ...origin, ...changes } });
  const fieldRow = createLatitudeLongitudeFields();
  fieldRow.append(createNumberField("Rotation (°)", "rotation_deg", null, ROTATION_RANGE));
  const { form, saveChanges } = createSettingsForm(
    view,
    { submitLabel: "Save origin", getValues, onChange, extraButtons: removeButton },
    fieldRow,
  );
  return createSection(
    "Origin",
    createHint(
      "Where x 0, y 0 lies on the globe, and how far the y axis is turned clockwise from north. ",
      "With an origin, positions also come as latitude and longitude. Changing it rewrites no scan. ",
      "Paste “latitude, longitude” from a web map, or let Plans work it out from two known points.",
    ),
    form,
  );
}

/** @param {SiteViewContext} view */
export function renderHistorySection(view) {
  /** @type {(changes: unknown, currentSite: Api.SiteDetails, values: {history_days: number}) => unknown} */
  const onChange = (_changes, currentSite, values) => {
    const newDays = values.history_days;
    if (newDays >= currentSite.history_days) return saveChanges(values);
    const subject = newDays
      ? `Positions older than ${formatCount(newDays, "day")} are`
      : "All past positions are";
    const consequence = `${subject} deleted, and Live no longer lists their events. This cannot be undone.`;
    openConfirmDialog(view, "Keep less history?", consequence, "Delete history", () => saveChanges(values));
  };
  const { form, saveChanges } = createSettingsForm(
    view,
    { submitLabel: "Save history", getValues: ({ history_days }) => ({ history_days }), onChange },
    createNumberField("Days to keep positions", "history_days", null, HISTORY_DAYS_RANGE),
  );
  return createSection("History", createHint("With 0 days, only each device’s last position is kept."), form);
}

/** @param {SiteViewContext} view */
export function renderPresenceSection(view) {
  const { form } = createSettingsForm(
    view,
    { submitLabel: "Save presence", getValues: ({ away_after_s }) => ({ away_after_s }) },
    createNumberField("Away after (seconds)", "away_after_s", null, {
      ...PRESENCE_TIMEOUT_RANGE,
      required: false,
    }),
  );
  const hint =
    "A device that has been silent for this long counts as having left the site. If this is empty, it stays " +
    "until its last position expires.";
  return createSection("Presence", createHint(hint), form);
}

/** @param {SiteViewContext} view */
export function renderHomeAssistantSection(view) {
  const { form } = createSettingsForm(
    view,
    {
      submitLabel: "Save discovery",
      getValues: ({ home_assistant_discovery }) => ({ home_assistant_discovery }),
    },
    createCheckbox("Announce this site’s devices to Home Assistant", "home_assistant_discovery"),
  );
  const hint =
    "If the server is connected to an MQTT broker, Home Assistant can discover each device by itself.";
  return createSection("Home Assistant", createHint(hint), form);
}
