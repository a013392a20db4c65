// The live pictures and their boxes. Only the cameras that are on screen are asked for.

import { listen, repeat } from "./api.js";
import { $, fill, fromBase64, mark, paint, write } from "./dom.js";
import { enrolFace } from "./enrol.js";
import { verdict } from "./words.js";

const STALE = 5000; // ms without a picture, after which the last one is no longer shown as live

const tiles = new Map(); // by camera: { element, size, painted, faces, heard }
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
  tune = () => {
    stream?.abort();
    stream = new AbortController();
    const either = AbortSignal.any([signal, stream.signal]);
    const query = new URLSearchParams([...onScreen].map((name) => ["camera", name]));
    repeat(() => listen(`live?${query}`, hear, either), 1000, either);
  };
  tune();
}

export function showCameras(status) {
  if (!status) return tiles.forEach((tile) => showState(tile, false, "The daemon does not answer."));
  const cameras = Object.entries(status.cameras);
  fill($("#cameras"), "#camera", cameras, ([name]) => name, (element, [name, up], fresh) => {
    if (fresh) addTile(element, name);
    const capture = status.workers.find((worker) => worker.role === "capture" && worker.name === name);
    const waiting = capture ? "Waiting for a picture…" : "This camera's pictures stay on its own host.";
    showState(tiles.get(name), up, up ? waiting : capture?.error || "Connecting…");
  });
}

function addTile(element, name) {
  tiles.set(name, { element, painted: -Infinity, faces: [] });
  write($("h2", element), name);
  $("canvas", element).ariaLabel = `Live picture from ${name}`;
  observer.observe(element);
}

function showState(tile, up, excuse) {
  mark($(".state", tile.element), up ? "Live" : "Down", up ? "good" : "bad");
  if (!up || performance.now() - tile.painted > STALE) write($(".blank", tile.element), excuse);
  if (!up || performance.now() - tile.heard > STALE) showBoxes(Object.assign(tile, { faces: [] }));
}

async function hear(message) {
  const tile = tiles.get(message.camera);
  if (message.type === "scene") {
    Object.assign(tile, { faces: message.faces, heard: performance.now() });
  } else {
    await paint($("canvas", tile.element), fromBase64(message.jpeg));
    Object.assign(tile, { size: message.size, painted: performance.now() });
    $(".screen", tile.element).style.setProperty("--shape", message.size[0] / message.size[1]);
    write($(".blank", tile.element), "");
  }
  showBoxes(tile);
}

function showBoxes({ element, size, faces }) {
  if (!size) return;
  fill($(".boxes", element), "#box", faces, (face) => face.track, (box, face) => {
    const [left, top, width, height] = face.box.map((side, n) => `${(100 * side) / size[n % 2]}%`);
    const { label, tone } = verdict(face);
    Object.assign(box.style, { left, top, width, height });
    box.classList.toggle("low", face.box[1] + face.box[3] > 0.85 * size[1]);
    box.dataset.tone = tone;
    box.ariaLabel = `${label}: enrol this face`;
    box.onclick = () => enrolFace(face);
    write($("span", box), label);
  });
}
