// Who is in view and who just was, beside the live pictures.

import { get, repeat } from "./api.js";
import { $, fill, write } from "./dom.js";
import { describeVisit, explainVisit, openVisit } from "./visit.js";

const RECENT = 8; // the History tab has the rest

let heard = false; // whether the daemon is

export function watchVisits(signal) {
  repeat(async () => {
    const visits = await get(`visits?limit=${RECENT}`, signal);
    show("#present", heard ? visits.filter((visit) => visit.end === null) : []);
    show("#recent", visits.filter((visit) => visit.end !== null));
  }, 700, signal);
}

// The status has the last word, so that nobody stays in view when the list cannot be refreshed.
export function showPresence(status) {
  heard = Boolean(status);
  const tracks = new Set(status?.present.map((face) => face.track));
  for (const card of [...$("#present").children]) if (!tracks.has(card.dataset.key)) card.remove();
  write($("#vacant"), !status ? "It is not known who is in view." : tracks.size ? "…" : "Nobody is in view.");
}

function show(list, visits) {
  fill($(list), "#visit", visits, (visit) => visit.track, (card, visit) => {
    describeVisit(card, visit);
    explainVisit(card, visit);
    $(".open", card).onclick = () => openVisit(visit);
  });
}
