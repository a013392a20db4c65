// Who is in view and who was, each with the reason for their verdict.

import { get, repeat } from "./api.js";
import { $, erase, fill, paintFrom, write } from "./dom.js";
import { disownFace, enrolFace } from "./enrol.js";
import { plot } from "./plot.js";
import { duration, moment, verdict } from "./words.js";

const PAGE = 12;

let limit = PAGE;
$("#older").addEventListener("click", () => (limit += 2 * PAGE));

export function watchVisits(signal) {
  repeat(async () => {
    const visits = await get(`visits?limit=${limit + 1}`, signal).catch((error) => {
      $("#present").replaceChildren();
      write($("#vacant"), signal.aborted ? "…" : error.message);
      throw error;
    });
    write($("#vacant"), "Nobody is in view.");
    const ended = visits.filter((visit) => visit.end !== null);
    const show = (list, some) => fill($(list), "#visit", some, (visit) => visit.track, showVisit);
    show("#present", visits.filter((visit) => visit.end === null));
    show("#recent", ended.slice(0, limit));
    $("#older").hidden = ended.length <= limit;
  }, 700, signal);
}

function showVisit(card, visit) {
  const { label, tone } = verdict(visit);
  const named = visit.name !== null;
  const last = visit.scores.at(-1);
  const span = visit.end === null ? "" : ` · ${duration(visit.end - visit.start)}`;
  card.dataset.tone = tone;
  write($("h3", card), label);
  write($(".when", card), `${visit.camera} · ${moment(visit.start)}${span}`);
  write($(".reason", card), reason(visit, last));
  write($(".distance", card), last ? `Distance ${last.distance.toFixed(2)}` : "");
  write($(".threshold", card), last ? `Threshold ${last.threshold.toFixed(2)}` : "");
  plot($(".plot", card), visit.scores);
  showFace($("canvas", card), visit);
  write($(".add", card), named ? "Add views" : "Enrol");
  Object.assign($(".add", card), { hidden: !visit.crops, onclick: () => enrolFace(visit) });
  Object.assign($(".disown", card), { hidden: !visit.crops || !named, onclick: () => disownFace(visit) });
}

function reason({ name, unknown, end }, last) {
  if (name !== null) return last?.distance > last?.threshold ? "Named on earlier views." : "A close match.";
  if (!last) return unknown ? "Matches nobody who is enrolled." : "Not seen clearly enough.";
  if (last.distance > last.threshold) {
    const far = `Too far from ${last.closest}, the closest match`;
    return unknown ? `${far}.` : `${far}, but not seen well${end === null ? " yet" : ""}.`;
  }
  const doubt = unknown ? "but a look-alike is too, or another face has the name" : "but not beyond doubt";
  return `Close to ${last.closest}, ${doubt}.`;
}

// The first view is seldom the best, so the picture is fetched again as the first few come in.
function showFace(canvas, { track, crops }) {
  const stage = Math.min(Math.ceil(crops / 6), 3);
  if (String(stage) === canvas.dataset.stage) return;
  canvas.dataset.stage = stage;
  if (stage) paintFrom(canvas, `face?${new URLSearchParams({ track })}`);
  else erase(canvas);
}
