// How the cameras and the stages are doing. The daemon words each camera's diagnosis, as it does for `status`.

import { $, fill, mark, write } from "./dom.js";
import { VERDICTS, capital, count, duration, sentence } from "./words.js";

const ORDER = { estimator: -2, matcher: -1 }; // the extras follow
const TONES = { up: "good", paused: "info", running: "good", down: "bad", restarting: "bad", ok: "", warning: "warn", fault: "bad" };

export function summary({ cameras, workers, diagnoses, reload, household: { paused, armed } }) {
  const down = Object.values(cameras).filter((up) => !up).length - paused.length;
  const ailing = workers.filter((worker) => worker.state !== "running").length;
  const poor = Object.values(diagnoses).filter((diagnosis) => diagnosis.grade !== "ok").length;
  if (down) return [`${count(down, "camera")} down`, "warn"];
  if (ailing) return [`${count(ailing, "stage")} not running`, "warn"];
  if (reload?.state === "refused") return ["Config refused", "warn"];
  if (poor) return [`${count(poor, "camera")} to adjust`, "warn"];
  if (paused.length) return [`${count(paused.length, "camera")} paused`, "info"];
  if (!armed) return ["Disarmed", "info"];
  return Object.keys(cameras).length ? ["All is well", "good"] : ["No camera", "warn"];
}

// With no status the cards go, since all that they say is about the present.
export function showHealth(status) {
  write($("#uptime"), status ? `Up for ${duration(status.uptime)}` : "");
  write($("#no-cameras"), status ? "No camera is configured." : "Not known until the daemon answers.");
  const { workers = [], cameras = {}, diagnoses, reload, household } = status ?? {};
  $("#refused").hidden = reload?.state !== "refused";
  write($("#refused span"), reload?.cause ?? "");
  const captures = Object.entries(cameras).map(([name, up]) => {
    const worker = workers.find((worker) => worker.role === "capture" && worker.name === name);
    const watched = household.paused.includes(name) ? "paused" : up ? "up" : "down";
    const state = (worker?.state ?? "running") !== "running" ? worker.state : watched;
    return { ...worker, title: name, state, diagnosis: diagnoses[name] };
  });
  const stages = workers
    .filter((worker) => worker.role !== "capture")
    .sort((a, b) => (ORDER[a.role] ?? 0) - (ORDER[b.role] ?? 0))
    .map((worker) => ({ ...worker, title: titleOf(worker) }));
  fill($("#camera-health"), "#worker", captures, (worker) => worker.title, showWorker);
  fill($("#stage-health"), "#worker", stages, (worker) => worker.title, showWorker);
}

function showWorker(card, worker) {
  const speed = worker.frames && { rate: worker.rate.toFixed(1), delay: `${Math.round(1000 * worker.delay)} ms` };
  const figures = { ...worker, rate: null, delay: null, ...speed };
  const news = worker.error && !worker.diagnosis?.code; // while it is down, the diagnosis gives the cause
  write($("h3", card), worker.title);
  mark($(".state", card), capital(worker.state), TONES[worker.state] ?? "warn");
  for (const figure of card.querySelectorAll("dd")) write(figure, String(figures[figure.dataset.of] ?? "–"));
  write($(".fault", card), news ? `Last error: ${worker.error}` : "");
  $(".diagnosis", card).hidden = !worker.diagnosis;
  if (worker.diagnosis) showDiagnosis($(".diagnosis", card), worker.diagnosis);
}

function showDiagnosis(part, { grade, finding, remedy, endings }) {
  const total = VERDICTS.reduce((sum, ending) => sum + (endings[ending] ?? 0), 0);
  $(".endings", part).hidden = !total;
  for (const ending of VERDICTS) {
    const [share, key] = part.querySelectorAll(`.${ending}`);
    share.hidden = key.hidden = !endings[ending];
    share.style.flexGrow = endings[ending];
    write($("span", key), String(endings[ending] ?? 0));
  }
  $(".advice", part).dataset.tone = TONES[grade];
  write($(".finding", part), sentence(finding));
  write($(".remedy", part), remedy);
}

function titleOf({ role, name }) {
  return role === "mqtt" ? "MQTT" : capital(`${role} ${name}`.trim());
}
