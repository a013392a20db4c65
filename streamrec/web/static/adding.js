// Adding a camera: choose it, give its login, see its picture, name it. After the first, what to remember is asked.

import { discover, readConfig } from "./config.js";
import { closeForm, formValues, offerChoices, openForm, showResult } from "./form.js";
import { announce } from "./notice.js";
import { LOOKING, cameraFields, editFrigate, editHistory, editSection, login, withUser } from "./sections.js";
import { sentence } from "./words.js";

const NONE = "no camera answered. One is found only on this machine’s own network, with ONVIF turned on. Type its address instead.";
const HAS_PATH = /^\w+:\/\/.*\/[^@]+$|^(https|rtsps):/i;

export async function addCamera() {
  const config = await readConfig();
  if (config.read_only) return announce(config.read_only);
  const frigate = { label: "From Frigate", run: () => (config.settings.frigate ? askFrigate(config) : editFrigate(config, askFrigate)) };
  choose(config, "Choose a camera", {}, [frigate]);
}

const askFrigate = (config) => choose(config, "Choose one of Frigate’s cameras", { frigate: true }, []);

function choose(config, title, search, actions) {
  const run = async (_, signal) => {
    const cameras = await discover(search, signal);
    offer(config, cameras);
    if (!cameras.length) showResult({ findings: [{ grade: "warning", text: search.frigate ? "it has no cameras" : NONE }] });
  };
  const typing = { label: "Type an address", run: () => askLogin(config) };
  openForm({ title, actions: [...actions, typing], start: { busy: "Searching…", run } });
}

function offer(config, cameras) {
  const sources = Object.values(config.settings.cameras).map(({ source }) => source);
  offerChoices(cameras.map((camera) => {
    const { name, address, found, settings, note } = camera;
    const run = () => (found ? describe(config, camera) : askLogin(config, camera));
    const text = [settings?.source ?? address, sources.includes(settings?.source) && "added already", note && sentence(note)];
    return { title: name || "A camera", text: text.filter(Boolean).join(" · "), action: (found || address) && { run } };
  }));
}

function askLogin(config, { name, address } = {}) {
  const run = async (_, signal) => {
    const { host = address, user, password } = formValues();
    if (HAS_PATH.test(host)) return describe(config, { typed: { source: host, user, password } });
    const cameras = await discover({ host, user, password }, signal).catch((error) => {
      throw error.code === "login" && !user && !host.includes("@") ? new Error("The camera needs a user and a password.") : error;
    });
    if (cameras.length === 1) describe(config, { ...cameras[0], name });
    else offer(config, cameras);
  };
  const where = { key: "host", label: "Address", required: true, example: "192.0.2.10", hint: "Its host, or the whole rtsp:// or http:// address of its stream." };
  openForm({
    title: address ? `Log in to ${name || address}` : "Where is the camera?",
    hint: "Give the login that the camera’s own page or app asks for. It goes only to this camera.",
    fields: [...(address ? [] : [where]), ...login()],
    actions: [{ label: "Back", run: addCamera }, { label: "Connect", busy: "Asking the camera…", run }],
  });
}

// A camera was either `found` by the daemon, which keeps its password, or `typed`.
function describe(config, { name, found, settings, typed }) {
  const taken = Object.keys(config.settings.cameras);
  const free = [name, "door", ...taken.map((_, n) => `camera ${n + 2}`)].find((each) => each && !taken.includes(each));
  const values = { rotate: 0, verify_tls: true, ...settings, ...typed, has_password: settings?.has_password || typed?.password };
  const changes = ({ name: _, ...changed }) => {
    const chosen = formValues().name.normalize();
    if (taken.includes(chosen)) throw new Error(`There is a camera called ${chosen} already.`);
    return { cameras: { [chosen]: { found, ...typed, ...withUser(changed) } } };
  };
  const saved = (now) => (taken.length ? closeForm() : editHistory(now));
  const fields = [{ key: "name", label: "Camera’s name", required: true }, ...cameraFields(values, true)];
  editSection(config, { title: "Is this the camera?", fields, values: { ...values, name: free }, changes, saved, trial: LOOKING, tryLabel: "Try again", tryFirst: true });
}
