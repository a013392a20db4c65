// A small dialog that tells or asks, a toast for what happened outside any form, and a list of the work under way.

import { $, list, write } from "./dom.js";
import { sentence } from "./words.js";

const TOAST_MS = 10_000;

const dialog = $("#notice");
const toast = $("#toast");
const work = $("#work");
let fading;
let turn = Promise.resolve();

// A popover would stay under a dialog that was opened since.
function raise(popover, shown) {
  popover.togglePopover(false);
  popover.togglePopover(shown);
}

export function announce(text) {
  write(toast, sentence(text));
  raise(toast, true);
  clearTimeout(fading);
  fading = setTimeout(() => toast.togglePopover(false), TOAST_MS);
}

const showWork = () => raise(work, work.children.length > 0);

// Shows `text` until `job` has ended, whichever dialog or tab is opened meanwhile.
export function working(text, job) {
  const line = work.appendChild(Object.assign(document.createElement("p"), { textContent: text }));
  showWork();
  return job.finally(() => {
    line.remove();
    showWork();
  });
}

new MutationObserver(showWork).observe(document.body, { subtree: true, attributeFilter: ["open"] });

export const tell = (title, text, items = []) => show(title, text, items, "Done");

export const ask = (title, text, action) => show(title, text, [], action, "primary");

export const confirmLoss = (title, text, action) => show(title, text, [], action, "danger");

// An erasure that could not be finished is answered with notes.
export async function tellWhatIsLeft(title, response) {
  if (response.status !== 204) tell(title, "", (await response.json()).notes.map(sentence));
}

// Each waits for the one before it, so that no question is swapped for another while it is being answered.
// A question has a `style` for its action.
function show(title, text, items, action, style) {
  return (turn = turn.then(() => {
    write($("#notice-title"), title);
    write($("#notice-text"), text);
    list($("#notice-list"), items);
    $("#notice-no").hidden = !style;
    Object.assign($("#notice-yes"), { textContent: action, className: style ?? "primary" });
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
  }));
}
