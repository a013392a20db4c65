// The Settings tab, and the first steps that the Live tab leads through.

import { addCamera } from "./adding.js";
import { INGRESS, get, repeat } from "./api.js";
import { configFile, readConfig } from "./config.js";
import { $, fill, write } from "./dom.js";
import { gallery } from "./enrol.js";
import { showRow } from "./form.js";
import { EVENTS, editBroker, editCamera, editFrigate, editHistory, editLinks, editRule } from "./sections.js";
import { duration, sentence } from "./words.js";

const POLL_MS = 2000;

// A form starts from the file as it is at that moment.
const opener = (edit, ...which) => async () => edit(await readConfig(), ...which);

export function watchSettings(signal) {
  const refresh = async () => show(await readConfig(signal));
  repeat(refresh, POLL_MS, signal, $("#settings-fault"));
  configFile.addEventListener("change", () => refresh().catch(console.warn), { signal });
}

function show(config) {
  const { cameras, notify, history, learn, mqtt, frigate, web } = config.settings;
  const rows = (list, items) => fill($(list), "#setting-row", items, ({ title }) => title, showRow);
  write($("#unwritable"), config.read_only ? sentence(config.read_only) : "");
  for (const add of $("#settings-view").querySelectorAll(".tools button")) add.hidden = Boolean(config.read_only);
  rows("#camera-settings", Object.entries(cameras).map(([name, { source }]) => ({ title: name, text: source, open: () => editCamera(config, name) })));
  rows("#rule-settings", notify.map((rule, place) => ({ title: `Rule ${place + 1}`, text: describeRule(rule), open: () => editRule(config, place) })));
  const kept = history ? `Visits are kept for ${duration(history.keep)}` : "No visits are kept";
  rows("#other-settings", [
    { title: "History and learning", text: `${kept}, and it ${learn ? "learns" : "does not learn"}`, open: opener(editHistory) },
    { title: "MQTT and Home Assistant", text: mqtt?.broker ?? "Off", open: opener(editBroker) },
    { title: "Frigate", text: frigate?.url ?? "Off", open: opener(editFrigate) },
    ...(INGRESS ? [] : [{ title: "Links in notifications", text: web.url ?? "No address is set", open: opener(editLinks) }]),
  ]);
}

// With its limits, which the form folds away: one that is only for a removed camera sends nothing.
function describeRule({ urls, events, cameras, names, hours, when }) {
  const only = (list) => list.length && `only ${list.join(", ")}`;
  const told = events.map((event) => EVENTS[event]).join(", ");
  return [urls.join(" "), told, only(cameras), only(names), hours.join(", "), when === "nobody_home" && "while nobody is home"].filter(Boolean).join(" · ");
}

let hasCamera = null; // while it is not known, as for the next
let hasPeople = null;
let isNew = false; // nobody was enrolled when this page was opened, and no notification has been offered

export function watchFirstSteps(signal) {
  const count = async () => {
    hasPeople = (await get("people", signal)).length > 0;
    isNew ||= !hasPeople;
    showStep();
  };
  repeat(async () => hasPeople || count(), POLL_MS, signal);
  gallery.addEventListener("change", () => count().catch(console.warn), { signal });
}

export function showFirstSteps(status) {
  if (status) hasCamera = Object.keys(status.cameras).length > 0;
  showStep();
}

function showStep() {
  const step = hasCamera === false ? "camera" : !hasCamera ? "" : hasPeople === false && !localStorage.skipsEnrolling ? "person" : isNew && hasPeople ? "notify" : "";
  for (const card of $("#first-steps").children) card.hidden = card.dataset.step !== step;
}

for (const button of document.querySelectorAll(".add-camera")) button.addEventListener("click", addCamera);
for (const button of document.querySelectorAll(".add-rule")) button.addEventListener("click", opener(editRule));
$("#skip-enrolling").addEventListener("click", () => {
  localStorage.skipsEnrolling = true;
  showStep();
});
$("#first-steps [data-step=notify]").addEventListener("click", ({ target }) => {
  isNew &&= !target.closest("button");
  showStep();
});
