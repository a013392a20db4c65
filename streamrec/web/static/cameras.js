// The live pictures. Only the cameras that are on screen are asked for.
//
// A picture shows only while it is fresh and its camera is up, so an old frame never passes for a live one.
// A frame's boxes come later than the frame, so frames wait as long, or a name would land on someone else.
//
// On a slow link frames queue up on the way, where the daemon cannot skip them. The page then opens a new stream,
// which drops the queue, and asks for a longer pause between frames. After a while it tries a shorter one again.

import { age, listen, repeat } from "./api.js";
import { showBoxes } from "./boxes.js";
import { $, fill, fromBase64, mark, offerButton, paint, write } from "./dom.js";
import { changeHome } from "./home.js";
import { duration, moment, sentence } from "./words.js";
import { editAreas } from "./zones.js";

const FRESH_MS = 3000;
const MAX_TRANSIT_S = 1; // that a message may take to come
const PAUSES_MS = [0, 400, 1000, 2000];
const RETRY_FASTER_MS = 30_000;
const MAX_LAG_S = 1.5; // for which a frame waits
const SPOOF_MS = 5000; // for which a face that was a picture keeps its box
const SPOOF_NOTE_S = 3600; // and for which its camera tells of it

// By camera. `up` is null while the daemon is not heard. `preview`, `scene` and `spoof` are the latest
// messages, each with the time `at` which it came.
const tiles = new Map();
const onScreen = new Set();
let tune = () => {};
let settling;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    onScreen[isIntersecting ? "add" : "delete"](target.dataset.key);
  }
  clearTimeout(settling);
  settling = setTimeout(() => tune(), 150);
}, { rootMargin: "100px" });

export function watchCameras(signal) {
  let stream;
  let pace = 0; // in PAUSES_MS
  let paced = performance.now();
  const adapt = ({ sent }) => {
    const late = Number.isFinite(age(sent)) && age(sent) > MAX_TRANSIT_S;
    if (!late && !(pace && performance.now() - paced > RETRY_FASTER_MS)) return;
    pace = late ? Math.min(pace + 1, PAUSES_MS.length - 1) : pace - 1;
    paced = performance.now();
    tune();
  };
  tune = () => {
    stream?.abort();
    stream = new AbortController();
    const either = AbortSignal.any([signal, stream.signal]);
    const query = new URLSearchParams([...[...onScreen].map((name) => ["camera", name]), ["pause", PAUSES_MS[pace]]]);
    const take = async (message) => {
      await hear(message);
      if (!either.aborted && message.type === "preview") adapt(message);
    };
    repeat(() => listen(`live?${query}`, take, either), 1000, either);
  };
  tune();
  repeat(async () => tiles.forEach(showTile), 500, signal);
}

export function showCameras(status, excuse) {
  $("#unwatched").hidden = !status;
  if (!status) return tiles.forEach((tile) => showTile(Object.assign(tile, { up: null, paused: null, excuse })));
  for (const name of tiles.keys()) if (!Object.hasOwn(status.cameras, name)) tiles.delete(name);
  fill($("#cameras"), "#camera", Object.keys(status.cameras), String, (element, name, fresh) => {
    if (fresh) addTile(element, name);
    const { finding = "connecting", remedy = "", last_spoof } = status.diagnoses[name] ?? {}; // the matcher may not know it yet
    const up = status.cameras[name];
    const here = status.workers.some((worker) => worker.role === "capture" && worker.name === name);
    const waiting = here ? "Waiting for a picture…" : "This camera's pictures stay on its own host.";
    const spoofed = last_spoof && age(last_spoof) < SPOOF_NOTE_S;
    write($(".spoofed", element), spoofed ? `A picture of a face was refused at ${moment(last_spoof)}` : "");
    const excuse = up ? waiting : `${sentence(finding)} ${remedy}`;
    showTile(Object.assign(tiles.get(name), { up, paused: status.household.paused.includes(name), excuse }));
  });
}

function addTile(element, name) {
  tiles.set(name, { element, waiting: [], newest: 0 });
  write($("h2", element), name);
  $("canvas", element).ariaLabel = `Live picture from ${name}`;
  observer.observe(element);
}

const recent = (message, ms) => message && performance.now() - message.at < ms;
const fresh = (message, ms) => recent(message, ms) && 1000 * age(message.time) < ms;

const withFace = (visitor, { faces }) => ({ ...visitor, face: faces.find((face) => face.visit_key === visitor.visit_key) });

function showTile({ element, up, paused, excuse, preview, scene, spoof }) {
  const live = up && fresh(preview, FRESH_MS);
  const late = up && !live && recent(preview, FRESH_MS);
  const missing = up ? [late ? "Delayed" : "No picture", "warn"] : paused ? ["Paused", "info"] : up === false ? ["Down", "bad"] : ["Not known", ""];
  mark($(".state", element), ...(live ? ["Live", "good"] : missing));
  write($(".blank", element), live ? "" : late ? `The newest picture is ${duration(age(preview.time))} old.` : excuse);
  offerButton($(".draw", element), live, () => editAreas(preview));
  write($(".pause", element), paused ? "Resume" : "Pause");
  offerButton($(".pause", element), paused !== null, () => changeHome({ paused: { [element.dataset.key]: !paused } }));
  const visitors = live && recent(scene, FRESH_MS) ? scene.visitors.map((one) => withFace(one, scene)) : [];
  const pictures = live && recent(spoof, SPOOF_MS) ? [{ ...spoof, verdict: "spoof" }] : [];
  const real = visitors.filter((one) => one.body !== null || one.visit_key !== spoof?.visit_key);
  showBoxes($(".boxes", element), [...real, ...pictures], preview?.size);
}

async function hear(message) {
  const tile = tiles.get(message.camera);
  if (!tile) return;
  if (message.type === "preview") await showFrame(tile, message);
  else tile[message.type] = { ...message, at: performance.now(), lag: tile.newest - message.time };
  showTile(tile);
}

async function showFrame(tile, newest) {
  const boxed = recent(tile.scene, FRESH_MS) && tile.scene.visitors.length;
  const due = newest.time - (boxed ? Math.min(Math.max(tile.scene.lag, 0), MAX_LAG_S) : 0);
  const frames = [...tile.waiting.filter(({ time }) => time < newest.time && time > due - 1), newest];
  const frame = frames.findLast(({ time }) => time <= due);
  Object.assign(tile, { newest: newest.time, waiting: frames.filter(({ time }) => time > due) });
  if (!frame) return;
  await paint($("canvas", tile.element), fromBase64(frame.jpeg));
  $(".screen", tile.element).style.setProperty("--shape", frame.size[0] / frame.size[1]);
  tile.preview = { ...frame, at: performance.now() };
}
