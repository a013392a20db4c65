// Who is in view and who just was, beside the live pictures.

import { get, repeat } from "./api.js";
import { $, fill, write } from "./dom.js";
import { steadily } from "./steady.js";
import { describeVisit, explainVisit, openVisit } from "./visit.js";

const RECENT = 8; // the History tab has the rest

let heard = false; // whether the daemon is

export function watchVisits(signal) {
  let apply = (update) => update(); // the first list does not wait for the finger that chose the tab
  repeat(async () => {
    const visits = await get(`visits?limit=${RECENT}`, signal);
    apply(() => {
      show("#present", heard ? visits.filter((visit) => visit.end === null) : []);
      show("#recent", visits.filter((visit) => visit.end !== null));
    });
    apply = steadily;
  }, 700, signal, $("#live-fault"));
}

// The status has the last word, so that nobody stays in view when the list cannot be refreshed.
export function showPresence(status) {
  heard = Boolean(status);
  const tracks = new Set(status?.present.map((face) => face.track));
  const gone = [...$("#present").children].filter((card) => !tracks.has(card.dataset.key));
  const remove = () => gone.forEach((card) => card.remove());
  if (!status) remove();
  else if (gone.length) steadily(remove);
  write($("#vacant"), !status ? "It is not known who is in view." : tracks.size ? "Someone is in view." : "Nobody is in view.");
}

function show(list, visits) {
  fill($(list), "#visit", visits, (visit) => visit.track, (card, visit) => {
    describeVisit(card, visit);
    explainVisit(card, visit);
    $(".open", card).onclick = () => openVisit(visit);
  });
}
