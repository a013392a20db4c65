// The form of each part of the config, and what trying, saving and removing it do.

import { get } from "./api.js";
import { save, tryOut } from "./config.js";
import { closeForm, formValues, openForm, showResult } from "./form.js";
import { confirmLoss } from "./notice.js";
import { duration } from "./words.js";

const DAY_S = 86400;
const check = (key, label, others) => ({ key, label, kind: "check", ...others });
const named = (names) => names.map((name) => [name, name]);

export const login = ({ has_password } = {}, more = false) => [
  { key: "user", label: "User", more },
  { key: "password", label: "Password", kind: "password", example: has_password ? "Unchanged" : "", more },
];

export const cameraFields = (camera, isFound) => [
  { key: "source", label: "Address", example: "rtsp://192.0.2.10/stream", required: true, more: isFound },
  ...login(camera, isFound),
  { key: "rotate", label: "Turn the picture", kind: "choice", more: true, options: [[0, "Not at all"], [90, "90° clockwise"], [180, "180°"], [270, "90° anticlockwise"]] },
  { key: "substream", label: "Sub-stream", hint: "The camera’s small stream, which saves CPU.", more: true },
  {
    key: "doorway", label: "Those whom it sees are", kind: "choice", more: true, hint: "To draw a doorway’s line, choose Zones under the live picture.",
    options: [[null, "Going nowhere in particular"], ["in", "Coming in"], ["out", "Going out"], ...(camera.doorway?.line ? [[camera.doorway, "Crossing its line"]] : [])],
  },
  check("indoors", "It is indoors, so whoever it names is at home", { more: true }),
  check("verify_tls", "Check its TLS certificate", { more: true }),
];

export const EVENTS = { identified: "People with a name", unknown: "Strangers", someone: "People who show no face", spoof: "Pictures held up", camera: "A camera going down" };
const NEW_RULE = { events: ["identified", "unknown", "someone"], names: [], cameras: [], hours: [], when: "always", accompanied: true, cooldown: 300, pictures: true };

const ruleFields = (rule, cameras, people) => [
  {
    key: "urls", label: "Service URL", required: !rule.urls, example: rule.urls ? `Unchanged: ${rule.urls.join(" ") || "from a file"}` : "ntfys://ntfy.example.org/front-door",
    hint: "As Apprise writes it: ntfys://HOST/TOPIC, tgram://BOT_TOKEN/CHAT_ID, pover://USER_KEY@APP_TOKEN. Put a space between several.",
  },
  { key: "events", label: "Tell of", kind: "some", options: Object.entries(EVENTS), required: true },
  check("pictures", "With a picture"),
  { key: "when", label: "When", kind: "choice", more: true, options: [["always", "Always"], ["nobody_home", "Only while nobody is home"]] },
  { key: "hours", label: "Hours", kind: "words", example: "All day, or as in 22:00-06:00", more: true },
  { key: "cameras", label: "Only these cameras", kind: "some", options: named(cameras), more: true },
  { key: "names", label: "Of those with a name, only", kind: "some", options: named(people), more: true },
  check("accompanied", "Also a stranger who comes with someone enrolled", { more: true }),
  { key: "cooldown", label: "Least time between two about the same visitor", kind: "time", more: true },
];

// `changes` makes the config's patch from the form's. `removal` is [title, consequence].
export function editSection(config, { changes, removal, trial = "Trying…", tryLabel = "Try", tryFirst, saved = closeForm, ...form }) {
  const attempt = async (changed, signal) => {
    showResult({});
    showResult(await tryOut(config, changes(changed), signal));
  };
  const trying = { label: tryLabel, busy: trial, run: attempt };
  const store = async (changed, signal) => {
    const patch = changes(changed);
    // A trial throws if the login is refused, and stops short of a lock-out. The daemon would try each new one.
    if (patch.cameras && ["source", "substream", "user", "password"].some((key) => key in changed)) await tryOut(config, patch, signal);
    saved(await save(config, patch));
  };
  const saving = { label: "Save", busy: "Saving…", isSave: true, run: store };
  const remove = async () => (await confirmLoss(...removal, "Remove")) && closeForm(await save(config, changes(null)));
  const removing = { label: "Remove", style: "danger", busy: "Removing…", isSave: true, run: remove };
  const actions = config.read_only ? [trying] : [...(removal ? [removing] : []), trying, saving];
  openForm({ ...form, actions, start: tryFirst && trying });
}

export const LOOKING = "Looking through the camera…";

// An empty user is no login, whereas null would leave it as it is.
export const withUser = (changed) => (changed?.user === null ? { ...changed, user: "" } : changed);

export function editCamera(config, name) {
  const values = config.settings.cameras[name];
  const removal = [`Remove ${name}?`, "Its address, login and zones are erased. Its past visits stay."];
  const changes = (changed) => ({ cameras: { [name]: withUser(changed) } });
  editSection(config, { title: name, fields: cameraFields(values), values, changes, removal, trial: LOOKING });
}

export async function editRule(config, place = config.settings.notify.length) {
  const rule = config.settings.notify[place];
  const people = (await get("people")).map(({ name }) => name);
  editSection(config, {
    title: rule ? `Notification rule ${place + 1}` : "Get notifications",
    hint: "Names and pictures leave this machine with each message.",
    fields: ruleFields(rule ?? {}, Object.keys(config.settings.cameras), people),
    values: { ...NEW_RULE, ...rule, urls: null },
    changes: (changed) => ({ notify: { [place]: changed?.urls ? { ...changed, urls: changed.urls.split(/\s+/) } : changed } }),
    removal: rule && ["Remove this rule?", "Its services’ URLs are erased with it."],
    tryLabel: "Send a test",
    trial: "Sending…",
  });
}

export function editBroker(config) {
  const { mqtt } = config.settings;
  editSection(config, {
    title: "MQTT",
    hint: "A Home Assistant on the same broker gets a sensor for each person.",
    fields: [
      { key: "broker", label: "Broker", example: "mqtt://192.0.2.5:1883", required: true },
      ...login(mqtt ?? {}),
      check("snapshots", "Publish pictures", { more: true }),
      check("discovery", "Announce to Home Assistant", { more: true }),
      { key: "prefix", label: "Topics start with", more: true },
      { key: "hold", label: "Someone stays present for", kind: "time", more: true },
    ],
    values: mqtt ?? { discovery: true, prefix: "streamrec", hold: 30 },
    changes: (changed) => ({ mqtt: withUser(changed) }),
    removal: mqtt && ["Stop using MQTT?", "The broker’s address and login are erased."],
  });
}

export function editFrigate(config, saved) {
  const { frigate } = config.settings;
  editSection(config, {
    title: "Frigate",
    hint: "Its cameras can then be added, and the people in its events get their names from here.",
    fields: [
      { key: "url", label: "Frigate’s address", example: "http://192.0.2.5:5000", required: true, hint: "Port 5000 needs no login. Port 8971 needs https://, and a user with the role admin." },
      ...login(frigate ?? {}),
      check("verify_tls", "Check its TLS certificate", { hint: "The one that Frigate makes itself fails this check." }),
    ],
    values: frigate ?? { verify_tls: true },
    changes: (changed) => ({ frigate: withUser(changed) }),
    removal: frigate && ["Stop using Frigate?", "The cameras that came from it stay."],
    saved,
  });
}

export function editLinks(config) {
  const run = async () => closeForm(await save(config, { web: formValues() }));
  openForm({
    title: "Links in notifications",
    hint: "A notification links to its visit on this page. Give the address at which your phone reaches it.",
    fields: [{ key: "url", label: "This page’s address", example: "http://nas.local:8750" }],
    values: { url: config.settings.web.url ?? location.origin },
    actions: [{ label: "Save", busy: "Saving…", isSave: true, run }],
  });
}

export function editHistory(config) {
  const { history, learn } = config.settings;
  const spans = [...new Set([DAY_S, 7 * DAY_S, 30 * DAY_S, 365 * DAY_S, history?.keep ?? DAY_S])].sort((a, b) => a - b);
  const spelt = (keep) => (keep % DAY_S ? `${keep}s` : `${keep / DAY_S}d`);
  const section = ({ learn, ...changed }) => (formValues().keep ? { ...changed, ...(changed.keep && { keep: spelt(changed.keep) }) } : null);
  const attempt = async (changed, signal) => {
    const off = { findings: [{ grade: "ok", text: "with no history, no visit is stored" }] };
    showResult(section(changed) ? await tryOut(config, { history: section(changed) }, signal) : off);
  };
  const store = async (changed) => {
    const shorter = history && changed.keep && changed.keep < history.keep;
    if (shorter && !(await confirmLoss("Keep less?", `Visits from over ${duration(changed.keep)} ago are erased for good.`, "Erase them"))) return;
    const { learn, ...others } = changed;
    if (Object.keys(changed).length) await save(config, { learn, history: Object.keys(others).length ? section(changed) : undefined });
    closeForm();
  };
  const saving = { label: "Save", busy: "Saving…", isSave: true, run: store };
  openForm({
    title: "What to remember",
    hint: "Faces are personal data. All that is stored stays on this machine.",
    fields: [
      { key: "keep", label: "Keep a history of visits", kind: "choice", options: [[null, "No"], ...spans.map((keep) => [keep, `For ${duration(keep)}`])], hint: "Who came and when, with pictures, those of strangers too." },
      check("learn", "Learn from visits", { hint: "It stores new views of those whom it has named, and so knows them better." }),
      check("pictures", "Keep pictures in the history", { more: true }),
      check("strangers", "Know strangers again", { more: true }),
    ],
    values: { pictures: true, strangers: true, ...history, learn },
    actions: [{ label: "Try", busy: "Trying…", run: attempt }, ...(config.read_only ? [] : [saving])],
  });
}
