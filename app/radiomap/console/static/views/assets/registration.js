// The dialogs that register a device, edit its attributes and unregister it.

import { encodePathSegment } from "../../lib/api.js";
import { createHint } from "../../lib/content.js";
import { createActionBar, createButton, createField, createLabel } from "../../lib/controls.js";
import { openConfirmDialog, openFormDialog } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { showToast } from "../../lib/states.js";

/** @typedef {Api.ListedDevice["attributes"]} DeviceAttributes */

/** @type {(view: SiteViewContext, device: string) => Promise<Api.ListedDevice | undefined>} */
export const findAsset = async (view, device) =>
  (await view.siteApi("devices", { query: { device } })).devices[0];

/** @type {(view: SiteViewContext, device: string, attributes: DeviceAttributes) => Promise<unknown>} */
const putAttributes = (view, device, attributes) =>
  view.siteApi(`devices/${encodePathSegment(device)}`, { method: "PUT", json: { attributes } });

/**
 * Creates one row of inputs per attribute. `readAttributes` throws if a row is incomplete or repeats a name.
 * @param {DeviceAttributes} initialAttributes
 */
function createAttributeEditor(initialAttributes) {
  const rows = h("div.stack");
  /** @param {string[]} pair */
  const addRow = ([name, value]) => {
    const nameInput = h("input", { value: name, placeholder: "type" });
    /** @type {HTMLElement} */
    const row = h(
      "div.attribute-row",
      {},
      createLabel("Attribute", nameInput),
      createLabel("Value", h("input", { value, placeholder: "pump" })),
      createButton("Remove", () => row.remove()),
    );
    rows.append(row);
    return nameInput;
  };
  const pairs = Object.entries(initialAttributes);
  (pairs.length ? pairs : [[]]).forEach(addRow);

  /** @returns {DeviceAttributes} */
  const readAttributes = () => {
    const filledPairs = [...rows.children]
      .map((row) => [...row.querySelectorAll("input")].map((input) => input.value.trim()))
      .filter(([name, value]) => name || value);
    const seenNames = new Set();
    for (const [name, value] of filledPairs) {
      if (!name) throw new Error(`The value “${value}” needs an attribute name.`);
      if (!value) throw new Error(`The attribute “${name}” needs a value.`);
      if (seenNames.has(name.toLowerCase())) throw new Error(`The attribute “${name}” is listed twice.`);
      seenNames.add(name.toLowerCase());
    }
    return Object.fromEntries(filledPairs);
  };
  const addButton = createButton("Add attribute", () => addRow([]).focus());
  const element = h("div.stack", {}, rows, createActionBar(addButton));
  return { element, readAttributes };
}

/**
 * Applies the difference between `initial` and `edited` to `current`, which may have changed elsewhere.
 * @type {(current: DeviceAttributes, initial: DeviceAttributes, edited: DeviceAttributes) => DeviceAttributes}
 */
function mergeAttributes(current, initial, edited) {
  const changedPairs = Object.entries(edited).filter(([name, value]) => initial[name] !== value);
  const removedNames = Object.keys(initial).filter((name) => !Object.hasOwn(edited, name));
  // The server compares names without letter case.
  const touchedNames = new Set(
    [...removedNames, ...changedPairs.map(([name]) => name)].map((name) => name.toLowerCase()),
  );
  const retainedPairs = Object.entries(current).filter(
    ([name]) => !touchedNames.has(name.toLowerCase()) || Object.hasOwn(edited, name),
  );
  return Object.fromEntries([...retainedPairs, ...changedPairs]);
}

/**
 * @param {SiteViewContext} view
 * @param {string | null} initialName
 * @param {() => unknown} onSuccess
 */
export function openRegistrationDialog(view, initialName, onSuccess) {
  const editor = createAttributeEditor({});
  /** @param {{device: string}} values */
  const onSubmit = async ({ device }) => {
    const attributes = editor.readAttributes();
    if ((await findAsset(view, device))?.registered) {
      throw new Error(`“${device}” is registered already. Search for it to edit its attributes.`);
    }
    await putAttributes(view, device, attributes);
    showToast(`Registered “${device}”.`);
  };
  openFormDialog(
    view,
    "Register a device",
    { submitLabel: "Register", onSubmit, onSuccess },
    createField("Device", "device", { required: true, value: initialName, readonly: initialName !== null }),
    createHint("The name under which it reports, its DevEUI, or the MAC address that receivers detect."),
    editor.element,
  );
}

/** @type {(view: SiteViewContext, asset: Api.ListedDevice, onSuccess: () => unknown) => void} */
export function openAttributesDialog(view, { device, attributes }, onSuccess) {
  const editor = createAttributeEditor(attributes);
  const onSubmit = async () => {
    const editedAttributes = editor.readAttributes();
    const currentAsset = await findAsset(view, device);
    if (!currentAsset?.registered) throw new Error(`“${device}” is no longer registered.`);
    await putAttributes(view, device, mergeAttributes(currentAsset.attributes, attributes, editedAttributes));
    showToast("Saved.");
  };
  const options = { submitLabel: "Save attributes", onSubmit, onSuccess };
  openFormDialog(view, `Attributes of “${device}”`, options, editor.element);
}

/** @type {(view: SiteViewContext, device: string, onSuccess: () => unknown) => void} */
export function confirmUnregistration(view, device, onSuccess) {
  const consequence =
    "Its attributes are deleted, and receivers stop tracking it. Its last position and its history stay until they expire.";
  openConfirmDialog(view, `Unregister “${device}”?`, consequence, "Unregister", async () => {
    await view.siteApi(`registrations/${encodePathSegment(device)}`, { method: "DELETE" });
    showToast(`Unregistered “${device}”.`);
    await onSuccess();
  });
}
