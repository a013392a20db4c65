// Drawing a camera's zones, masks and doorway on its picture, and saving them in the config.
//
// An area is { kind, corners }, and a corner is [x, y] in shares of the picture, as in the config. A doorway has two
// corners, and its inside is on the right of the way from the first to the second.

import { readConfig, save, tryOut } from "./config.js";
import { $, erase, fill, fromBase64, paint, write } from "./dom.js";
import { explain, showFindings } from "./form.js";
import { announce, confirmLoss } from "./notice.js";
import { capital, sentence } from "./words.js";

const LEAST = 0.03; // no area is drawn narrower or lower than this share
const INSIDE = 0.1; // how far from its line a doorway's inner point is put
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HOW_AREA = "Drag over the picture to draw one, and drag it to move it. Drag a large dot to move a corner, or a small one to add a corner. Faces in the dimmed part are ignored.";
const HOW_LINE = "Drag a line across the floor, where feet are in the picture on both sides of it. Whoever crosses it to the inside comes in.";

const dialog = $("#zones");
const board = $(".board", dialog);
let areas = [];
let selected = null;
let drag = null; // what a move of the pointer does
let opened; // the config, the camera's name, and its `first` settings as they are spelt here
let isKindNew = false; // a kind was chosen, and nothing has been drawn since
let working = null;

export async function editAreas({ camera, size, jpeg }) {
  const config = await readConfig();
  if (!Object.hasOwn(config.settings.cameras, camera)) return announce("This camera is no longer in the config file.");
  const { zones, masks, doorway } = config.settings.cameras[camera];
  const drawn = { zone: zones, mask: masks, doorway: doorway?.line ? [insideOnTheRight(doorway)] : [] };
  areas = Object.entries(drawn).flatMap(([kind, all]) => all.map((corners) => ({ kind, corners: [...corners] })));
  selected = areas[0];
  opened = { config, camera, first: settings() };
  write($("#zones-title"), `Zones of ${camera}`);
  $("#save-areas").hidden = Boolean(config.read_only);
  showWork("", config.read_only ? sentence(config.read_only) : "");
  board.style.setProperty("--shape", size[0] / size[1]);
  await paint($("canvas", board), fromBase64(jpeg));
  show();
  dialog.showModal();
}

const share = (value) => Math.round(100 * Math.min(Math.max(value, 0), 1)) / 100;
const rectangle = ([left, top], [right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];
const path = ({ corners }) => `M${corners.join(" ")}Z`;
const ofKind = (kind) => areas.filter((area) => area.kind === kind);
const kind = () => $("[name=kind]:checked", dialog).value;
const bounds = (corners) => [Math.min, Math.max].map((most) => [0, 1].map((axis) => most(...corners.map((corner) => corner[axis]))));

function insideOf([[x, y], [endX, endY]]) {
  const scale = INSIDE / (Math.hypot(endX - x, endY - y) || 1);
  return [(x + endX) / 2 - scale * (endY - y), (y + endY) / 2 + scale * (endX - x)].map(share);
}

function insideOnTheRight({ line, inside }) {
  const [[x, y], [endX, endY]] = line;
  return (endX - x) * (inside[1] - y) > (endY - y) * (inside[0] - x) ? line : line.toReversed();
}

function pointAt({ clientX, clientY }) {
  const { left, top, width, height } = board.getBoundingClientRect();
  return [share((clientX - left) / width), share((clientY - top) / height)];
}

function spell({ corners }) {
  const upright = corners.length === 4 && String(rectangle(corners[0], corners[2])) === String(corners);
  return upright ? bounds(corners).flat() : corners;
}

function show() {
  // With no zone, all of the picture is watched.
  $(".watched", board).setAttribute("d", ofKind("zone").length ? "" : "M0,0 H1 V1 H0Z");
  for (const group of board.querySelectorAll("g")) {
    const kinds = group.dataset.kind ? [group.dataset.kind] : ["zone", "mask", "doorway"]; // the last is on top
    group.replaceChildren(...kinds.flatMap(ofKind).map(outline));
  }
  const [doorway] = ofKind("doorway");
  $(".inside", board).hidden = $("#swap-sides").hidden = !doorway;
  if (doorway) {
    place($(".inside", board), insideOf(doorway.corners));
    $(".outlines", board).appendChild(outline(doorway)).classList.add("grip");
  }
  showHandles();
  fill($(".areas", dialog), "#area", areas, (area) => areas.indexOf(area), showChip);
  write($(".how", dialog), kind() === "doorway" ? HOW_LINE : HOW_AREA);
}

const place = ({ style }, [x, y]) => Object.assign(style, { left: `${100 * x}%`, top: `${100 * y}%` });

function outline(area) {
  const shape = document.createElementNS($("svg", board).namespaceURI, "path");
  shape.setAttribute("d", path(area));
  shape.dataset.kind = area.kind;
  return Object.assign(shape, { area });
}

function showChip(chip, area) {
  const name = area.kind === "doorway" ? "Doorway" : `${capital(area.kind)} ${ofKind(area.kind).indexOf(area) + 1}`;
  const [pick, remove] = chip.children;
  chip.dataset.kind = area.kind;
  write(pick, name);
  Object.assign(pick, { ariaPressed: area === selected, onclick: () => select(area) });
  Object.assign(remove, { ariaLabel: `Remove ${name.toLowerCase()}`, onclick: () => discard(area) });
}

// The selected area has a handle at each corner, and a smaller one halfway along each side.
function showHandles() {
  const corners = selected?.corners ?? [];
  const middles = corners.map((corner, n) => corner.map((value, axis) => (value + corners.at(n - 1)[axis]) / 2));
  const handles = corners.flatMap((at, n) => [{ n, at: middles[n], middle: true }, { n, at, middle: false }]);
  fill($(".handles", board), "#handle", handles, ({ n, middle }) => [n, middle], (handle, { n, at, middle }) => {
    place(handle, at);
    handle.hidden = middle && selected.kind === "doorway";
    handle.classList.toggle("middle", middle);
    handle.ariaLabel = middle ? `Add a corner before corner ${n + 1}` : `Corner ${n + 1}`;
    const take = () => middle && corners.splice(n, 0, at.map(share));
    handle.onpointerdown = () => {
      take();
      drag = (point) => (corners[n] = point);
    };
    handle.onkeydown = (event) => {
      const step = ARROWS[event.key];
      if (middle && event.key === "Enter") take();
      else if (!middle && step) corners[n] = at.map((value, axis) => share(value + step[axis] / 100));
      else if (!middle && event.key === "Delete" && corners.length > 3) corners.splice(n, 1);
      else return;
      event.preventDefault();
      show();
    };
  });
}

function select(area) {
  selected = area;
  show();
}

function discard(area) {
  areas = areas.filter((other) => other !== area);
  select(areas.at(-1));
}

function add(corners) {
  if (kind() === "doorway") areas = areas.filter((area) => area.kind !== "doorway"); // a camera has one
  areas.push({ kind: kind(), corners });
  isKindNew = false;
  return areas.at(-1);
}

function drawing(start) {
  const isLine = kind() === "doorway";
  let drawn;
  return (point) => {
    const sides = point.map((value, axis) => Math.abs(value - start[axis]));
    if ((isLine ? Math.max : Math.min)(...sides) < LEAST) return;
    selected = drawn ??= add([]);
    drawn.corners = isLine ? [start, point] : rectangle(start, point);
  };
}

// It stops at the picture's edge, and keeps its shape.
function moving(area, start) {
  const first = area.corners;
  const [least, most] = bounds(first);
  return (point) => {
    const step = point.map((value, axis) => Math.min(Math.max(value - start[axis], -least[axis]), 1 - most[axis]));
    if (step.some(Boolean) || area.corners !== first) area.corners = first.map((corner) => corner.map((value, axis) => share(value + step[axis])));
  };
}

board.addEventListener("pointerdown", (event) => {
  board.setPointerCapture(event.pointerId);
  if (event.target.closest("button")) return;
  const { area } = event.target;
  const drawsInZone = area?.kind === "zone" && isKindNew && kind() !== "zone"; // as masks and doorways often lie in one
  drag = area && !drawsInZone ? moving(area, pointAt(event)) : drawing(pointAt(event));
  select(area ?? selected);
});

board.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag(pointAt(event));
  show();
});

// A corner that is dropped on its neighbour goes.
board.addEventListener("lostpointercapture", () => {
  drag = null;
  const apart = selected?.corners.filter(([x, y], n, all) => Math.hypot(x - all.at(n - 1)[0], y - all.at(n - 1)[1]) > LEAST / 2);
  if (apart?.length >= 3) selected.corners = apart;
  show();
});

function settings() {
  const [zones, masks] = ["zone", "mask"].map((each) => (ofKind(each).length ? ofKind(each).map(spell) : null));
  const line = ofKind("doorway")[0]?.corners;
  return structuredClone({ zones, masks, doorway: line ? { line, inside: insideOf(line) } : null });
}

const changed = () => Object.entries(settings()).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(opened.first[key]));

function showWork(busy, error = "", findings = []) {
  write($(".busy", dialog), busy);
  write($(".error", dialog), error);
  showFindings($(".findings", dialog), findings);
}

async function work(busy, action) {
  working?.abort();
  const { signal } = (working = new AbortController());
  showWork(busy);
  const changes = { cameras: { [opened.camera]: Object.fromEntries(changed()) } };
  const { error, findings } = await action(opened.config, changes, signal).catch((error) => ({ error: explain(error) }));
  if (!signal.aborted) showWork("", error, findings);
  return !error;
}

async function leave(event) {
  event.preventDefault();
  if (dialog.inert) return;
  if (!changed().length || (await confirmLoss("Discard the drawing?", "It has not been saved.", "Discard"))) dialog.close();
}

$("#add-area").addEventListener("click", () => select(add(kind() === "doorway" ? [[0.2, 0.7], [0.8, 0.7]] : rectangle([0.3, 0.3], [0.7, 0.7]))));
$("#swap-sides").addEventListener("click", () => {
  ofKind("doorway")[0].corners.reverse();
  show();
});
$(".kinds", dialog).addEventListener("click", () => {
  isKindNew = true;
  show();
});
$("#try-areas").addEventListener("click", () => work("Looking for faces…", tryOut));
$("#save-areas").addEventListener("click", async () => {
  dialog.inert = true;
  const isSaved = !changed().length || (await work("Saving…", save));
  dialog.inert = false;
  if (isSaved) dialog.close();
});
$("#leave-areas").addEventListener("click", leave);
// A browser lets a dialog refuse only the first "cancel" of a row, so the key itself is caught too.
addEventListener("keydown", (event) => event.key === "Escape" && dialog.open && !$("#notice").open && leave(event));
dialog.addEventListener("cancel", leave);
dialog.addEventListener("close", () => {
  working?.abort();
  erase($("canvas", board));
});
