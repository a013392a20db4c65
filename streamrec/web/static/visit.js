// One visit: what every card says of it, and the dialog with its snapshot.

import { get, repeat } from "./api.js";
import { $, erase, offerButton, showPicture, write } from "./dom.js";
import { disownFace, enrolFace, gallery } from "./enrol.js";
import { eraseVisit } from "./erasing.js";
import { plot } from "./plot.js";
import { FLAWS, duration, moment, verdict } from "./words.js";

const dialog = $("#details");
let following;
let changes = 0; // made on this page. Someone who is erased is blanked in other visits' snapshots.

gallery.addEventListener("change", () => changes++);

// Fills in whichever of the usual parts the card has.
export function describeVisit(card, visit) {
  const { label, tone } = verdict(visit);
  const span = visit.end === null ? "in view" : duration(visit.end - visit.start);
  card.dataset.tone = tone;
  write($(".who", card), label);
  const way = visit.direction && `went ${visit.direction}`;
  write($(".when", card), [moment(visit.start), visit.camera, span, way].filter(Boolean).join(" · "));
  // The first view is seldom the best, so the pictures are fetched again as the first few come in.
  const version = [visit.end ?? Math.min(visit.crops, 8), changes];
  for (const canvas of card.querySelectorAll("[data-picture]")) {
    const isAvatar = canvas.dataset.picture === "face";
    const kind = isAvatar && visit.has_face ? "face" : "snapshot";
    const box = kind === "snapshot" ? visit.snapshot_box : null;
    const cut = isAvatar && kind === "snapshot";
    const path = visit[`has_${kind}`] && (box || !cut) && `${kind}?${new URLSearchParams({ track: visit.visit_key })}`;
    showPicture(canvas, path, version, cut ? { cut: box } : { frame: box });
  }
  offerButton($(".erase", card), visit.id, async () => {
    if ((await eraseVisit(visit)) && dialog.dataset.key === visit.visit_key) dialog.close();
  });
}

// Why it has its verdict, and what can be done about that.
export function explainVisit(card, visit) {
  const named = visit.name !== null;
  const last = visit.scores.at(-1);
  const enrollable = visit.has_face && visit.verdict !== "spoof" && !visit.in_doubt;
  write($(".reason", card), reason(visit, last));
  write($(".distance", card), last ? `Distance ${last.distance.toFixed(2)}` : "");
  write($(".threshold", card), last ? `Threshold ${last.threshold.toFixed(2)}` : "");
  plot($(".plot", card), visit.scores);
  write($(".add", card), named ? "Add views" : "Enrol");
  offerButton($(".add", card), enrollable, () => enrolFace(visit));
  offerButton($(".disown", card), enrollable && named, () => disownFace(visit));
}

function reason({ name, unknown, verdict, end, corrected, flaw, in_doubt }, last) {
  if (verdict === "spoof") return "A print or a screen, so it got no name.";
  if (verdict === "faceless") return end === null ? "No face has been seen yet." : "No face was seen.";
  if (in_doubt) return "This may be someone else by now. The name comes back once that is ruled out.";
  if (corrected) return name === null ? "Its name was taken away by hand." : "Named by hand.";
  if (name !== null && !last) return "From the history.";
  if (name !== null) return last.distance > last.threshold ? "Named on earlier views." : "A close match.";
  if (FLAWS[flaw]) return `The face ${end === null ? "is" : "was"} ${FLAWS[flaw]}.`;
  if (!last) return unknown ? "Matches nobody who is enrolled." : "Not seen clearly enough.";
  if (last.distance > last.threshold) {
    const far = `Too far from ${last.closest}, the closest match`;
    return unknown ? `${far}.` : `${far}, but not seen well${end === null ? " yet" : ""}.`;
  }
  const doubt = unknown ? "but a look-alike is too, or another face has the name" : "but not beyond doubt";
  return `Close to ${last.closest}, ${doubt}.`;
}

// It follows the visit while it is open, and closes if the visit is erased.
export function openVisit(visit) {
  dialog.dataset.key = visit.visit_key;
  dialog.querySelectorAll("canvas").forEach(erase);
  show(visit);
  dialog.showModal();
  following?.abort();
  const { signal } = (following = new AbortController());
  repeat(async () => {
    const [now] = await get(`visits?${new URLSearchParams({ track: visit.visit_key })}`, signal);
    if (signal.aborted) return;
    if (now) show(now);
    else dialog.close();
  }, 1000, signal);
}

function show(visit) {
  describeVisit(dialog, visit);
  explainVisit(dialog, visit);
  offerButton($(".clip", dialog), visit.clip, () => window.open(visit.clip, "_blank", "noreferrer"));
  const who = visit.person ? `person:${visit.person}` : visit.stranger && `stranger:${visit.stranger}`;
  offerButton($(".theirs", dialog), who, () => {
    dialog.close();
    location.hash = `history?${new URLSearchParams({ day: "all", who })}`;
  });
}

dialog.addEventListener("close", () => {
  if (dialog.open) return;
  following.abort();
  dialog.querySelectorAll("canvas").forEach(erase);
});
