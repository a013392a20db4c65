// How the cameras and the stages are doing.

import { $, fill, mark, write } from "./dom.js";
import { capital, count, duration } from "./words.js";

const ORDER = { estimator: -2, matcher: -1 }; // the extras follow

export function summary(status) {
  if (!status) return ["No connection", "bad"];
  const down = Object.values(status.cameras).filter((up) => !up).length;
  const ailing = status.workers.filter((worker) => worker.state !== "running").length;
  if (down) return [`${count(down, "camera")} down`, "warn"];
  return ailing ? [`${count(ailing, "stage")} not running`, "warn"] : ["All is well", "good"];
}

export function showHealth(status) {
  write($("#uptime"), status ? `Up for ${duration(status.uptime)}` : "The daemon does not answer.");
  const { workers = [], cameras = {} } = status ?? {};
  const captures = Object.entries(cameras).map(([name, up]) => {
    const worker = workers.find((worker) => worker.role === "capture" && worker.name === name);
    const state = (worker?.state ?? "running") !== "running" ? worker.state : up ? "up" : "down";
    return { ...worker, title: name, state };
  });
  const stages = workers
    .filter((worker) => worker.role !== "capture")
    .sort((a, b) => (ORDER[a.role] ?? 0) - (ORDER[b.role] ?? 0))
    .map((worker) => ({ ...worker, title: titleOf(worker) }));
  fill($("#camera-health"), "#worker", captures, (worker) => worker.title, showWorker);
  fill($("#stage-health"), "#worker", stages, (worker) => worker.title, showWorker);
}

function showWorker(card, worker) {
  const tone = { up: "good", running: "good", down: "bad", restarting: "bad" }[worker.state] ?? "warn";
  const speed = worker.frames && { rate: worker.rate.toFixed(1), delay: `${Math.round(1000 * worker.delay)} ms` };
  const figures = { ...worker, rate: null, delay: null, ...speed };
  write($("h3", card), worker.title);
  mark($(".state", card), capital(worker.state), tone);
  for (const figure of card.querySelectorAll("dd")) write(figure, String(figures[figure.dataset.of] ?? "–"));
  write($(".fault", card), worker.error ? `Last error: ${worker.error}` : "");
}

function titleOf({ role, name }) {
  return role === "mqtt" ? "MQTT" : capital(`${role} ${name}`.trim());
}
