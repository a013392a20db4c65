// Erases a visit or a stranger, after a question that shows which.

import { request } from "./api.js";
import { gallery } from "./enrol.js";
import { confirmLoss, tellWhatIsLeft, working } from "./notice.js";
import { moment, verdict } from "./words.js";

export function eraseVisit(visit) {
  const which = `${verdict(visit).label}, at ${visit.camera}, ${moment(visit.start)}.`;
  return erase(`visits/${visit.id}`, "this visit", `${which} Its pictures and events are erased.`, "the visit");
}

export function eraseStranger(stranger) {
  const text = "All their visits and pictures are erased, on every day and camera.";
  return erase(`strangers/${stranger}`, `stranger ${stranger}`, text);
}

// Gives whether it was erased.
async function erase(path, asked, text, what = asked) {
  if (!(await confirmLoss(`Erase ${asked}?`, `${text} They are painted over in other visits' snapshots. This cannot be undone.`, "Erase"))) return false;
  try {
    await tellWhatIsLeft("Not everything is erased yet", await working(`Erasing ${what}…`, request(path, { method: "DELETE" })));
  } finally {
    gallery.dispatchEvent(new Event("change"));
  }
  return true;
}
