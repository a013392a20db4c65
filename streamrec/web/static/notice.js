// A small dialog that tells or asks, and a toast for what went wrong outside any form.

import { $, write } from "./dom.js";
import { sentence } from "./words.js";

const TOAST_MS = 7000;

const dialog = $("#notice");
const toast = $("#toast");
let fading;

export function complain({ message }) {
  write(toast, sentence(message));
  toast.togglePopover(false); // or it would stay under a dialog that was opened since
  toast.togglePopover(true);
  clearTimeout(fading);
  fading = setTimeout(() => toast.togglePopover(false), TOAST_MS);
}

export const tell = (title, text, items) => show(title, text, items, "Done");

export const ask = (title, text, action) => show(title, text, [], action, "primary");

export const confirmLoss = (title, text, action) => show(title, text, [], action, "danger");

// A question has a `style` for its action.
function show(title, text, items, action, style) {
  write($("#notice-title"), title);
  write($("#notice-text"), text);
  const entries = items.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  $("#notice-list").replaceChildren(...entries);
  $("#notice-no").hidden = !style;
  Object.assign($("#notice-yes"), { textContent: action, className: style ?? "primary" });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}
