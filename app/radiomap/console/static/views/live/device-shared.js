// Texts and actions on devices that the Live and History views share.

import { createButton } from "../../lib/controls.js";
import { openConfirmDialog } from "../../lib/dialog.js";
import { showToast } from "../../lib/states.js";

/** A device without a fix for this long may no longer be at its last position. */
export const STALE_AFTER_S = 120;

export const UNLOCATED_DEVICE_TEXT = "It is registered, and has had no position yet.";

/** @type {Partial<Record<Api.ExitReason, string>>} "moved" is the normal case, and has no text. */
const EXIT_REASON_TEXTS = {
  silent: "stopped reporting",
  no_fix: "could no longer be located",
  site_changed: "the place was deleted",
};

/** @param {Api.EventFields | undefined} event */
export const formatExitReason = (event) => event?.reason && EXIT_REASON_TEXTS[event.reason];

/**
 * Creates a button that erases `device` after a confirmation, if the key has the admin scope.
 * @type {(view: SiteViewContext, device: string, onErased: () => unknown) => Child}
 */
export function createEraseButton(view, device, onErased) {
  const consequence =
    "Its positions, visits, events and any registration are deleted, and its survey scans lose its name. " +
    "It shows again if it reports again.";
  const eraseDevice = async () => {
    await view.siteApi("devices", { method: "DELETE", query: { device } });
    showToast(`Erased “${device}”.`);
    await onErased();
  };
  const confirmErasure = () =>
    openConfirmDialog(view, `Erase “${device}”?`, consequence, "Erase device", eraseDevice);
  return view.hasScope("admin") && createButton("Erase…", confirmErasure, "danger");
}
