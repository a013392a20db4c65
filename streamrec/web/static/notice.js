// A small dialog that tells, or asks.

import { $, write } from "./dom.js";

const dialog = $("#notice");

export const tell = (title, text, items) => show(title, text, items, "Done", false);

export const confirmLoss = (title, text, action) => show(title, text, [], action, true);

function show(title, text, items, action, grave) {
  write($("#notice-title"), title);
  write($("#notice-text"), text);
  const entries = items.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  $("#notice-list").replaceChildren(...entries);
  $("#notice-no").hidden = !grave;
  Object.assign($("#notice-yes"), { textContent: action, className: grave ? "danger" : "primary" });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}
