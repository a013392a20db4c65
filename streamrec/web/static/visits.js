// Who is in view and who just was, beside the live pictures.

import { get, repeat } from "./api.js";
import { $, fill, write } from "./dom.js";
import { steadily } from "./steady.js";
import { describeVisit, explainVisit, openVisit } from "./visit.js";

const RECENT = 8; // the History tab has the rest

let visitors = null; // by key, as the status has them while the daemon is heard

export function watchVisits(signal) {
  let apply = (update) => update(); // the first list does not wait for the finger that chose the tab
  repeat(async () => {
    const visits = await get(`visits?limit=${RECENT}`, signal);
    apply(() => {
      show("#present", visitors ? visits.filter((visit) => visit.end === null).map(asOfNow) : []);
      show("#recent", visits.filter((visit) => visit.end !== null));
    });
    apply = steadily;
  }, 700, signal, $("#live-fault"));
}

// The history keeps a name while the body that carries it is in doubt.
function asOfNow(visit) {
  const in_doubt = visit.name !== null && !visit.corrected && visitors.get(visit.visit_key)?.verdict === "unsure";
  return in_doubt ? { ...visit, name: null, verdict: "unsure", in_doubt } : visit;
}

// The status has the last word, so that nobody stays in view when the list cannot be refreshed.
export function showPresence(status) {
  visitors = status && new Map(status.visitors.map((one) => [one.visit_key, one]));
  const gone = [...$("#present").children].filter((card) => !visitors?.has(card.dataset.key));
  const remove = () => gone.forEach((card) => card.remove());
  if (!status) remove();
  else if (gone.length) steadily(remove);
  write($("#vacant"), !status ? "It is not known who is in view." : visitors.size ? "Someone is in view." : vacancy(status));
}

function vacancy({ cameras, household: { paused } }) {
  if (!paused.length) return "Nobody is in view.";
  return paused.length < Object.keys(cameras).length ? "Nobody is in view of the cameras that are not paused." : "Every camera is paused.";
}

function show(list, visits) {
  fill($(list), "#visit", visits, (visit) => visit.visit_key, (card, visit) => {
    describeVisit(card, visit);
    explainVisit(card, visit);
    $(".open", card).onclick = () => openVisit(visit);
  });
}
