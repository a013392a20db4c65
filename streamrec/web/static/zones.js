// Drawing a camera's zones and masks on its picture. It changes nothing: it gives the lines for the config.
//
// An area is { kind, corners }, and a corner is [x, y] in shares of the picture, as in the config.

import { $, erase, fill, fromBase64, paint, write } from "./dom.js";
import { capital } from "./words.js";

const KINDS = ["zone", "mask"];
const LEAST = 0.03; // no area is drawn narrower or lower than this share
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const dialog = $("#zones");
const board = $(".board", dialog);
let areas = [];
let selected = null;
let drag = null; // what a move of the pointer does

export async function editAreas({ camera, size, jpeg }, configured) {
  areas = KINDS.flatMap((kind) => configured[`${kind}s`].map((corners) => ({ kind, corners })));
  selected = areas[0];
  write($("#zones-title"), `Zones and masks of ${camera}`);
  write($(".context", dialog), `cameras:\n  ${/^[\w ]+$/.test(camera) ? camera : JSON.stringify(camera)}:\n    source: …\n`);
  board.style.setProperty("--shape", size[0] / size[1]);
  await paint($("canvas", board), fromBase64(jpeg));
  show();
  dialog.showModal();
}

const share = (value) => Math.round(100 * Math.min(Math.max(value, 0), 1)) / 100;
const rectangle = ([left, top], [right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];
const path = ({ corners }) => `M${corners.join(" ")}Z`;
const ofKind = (kind) => areas.filter((area) => area.kind === kind);

function pointAt({ clientX, clientY }) {
  const { left, top, width, height } = board.getBoundingClientRect();
  return [share((clientX - left) / width), share((clientY - top) / height)];
}

function spell({ corners }) {
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  const bounds = [Math.min, Math.max].map((most) => [most(...xs), most(...ys)]);
  const upright = corners.length === 4 && String(rectangle(corners[0], corners[2])) === String(corners);
  return upright ? bounds.flat() : corners;
}

function show() {
  // With no zone, all of the picture is watched.
  $(".watched", board).setAttribute("d", ofKind("zone").length ? "" : "M0,0 H1 V1 H0Z");
  for (const group of board.querySelectorAll("g")) {
    group.replaceChildren(...(group.dataset.kind ? ofKind(group.dataset.kind) : areas).map(outline));
  }
  showHandles();
  fill($(".areas", dialog), "#area", areas, (area) => areas.indexOf(area), showChip);
  const lines = KINDS.map((kind) => `    ${kind}s: ${JSON.stringify(ofKind(kind).map(spell)).replaceAll(",", ", ")}`);
  write($(".lines", dialog), lines.join("\n"));
  write($("#copy-lines"), "Copy the lines");
}

function outline(area) {
  const shape = document.createElementNS($("svg", board).namespaceURI, "path");
  shape.setAttribute("d", path(area));
  shape.dataset.kind = area.kind;
  return Object.assign(shape, { area });
}

function showChip(chip, area) {
  const name = `${capital(area.kind)} ${ofKind(area.kind).indexOf(area) + 1}`;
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
    Object.assign(handle.style, { left: `${100 * at[0]}%`, top: `${100 * at[1]}%` });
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
  areas.push({ kind: $("[name=kind]:checked", dialog).value, corners });
  return areas.at(-1);
}

board.addEventListener("pointerdown", (event) => {
  board.setPointerCapture(event.pointerId);
  if (event.target.closest("button")) return;
  const start = pointAt(event);
  let drawn;
  drag = (point) => {
    if (point.some((value, axis) => Math.abs(value - start[axis]) < LEAST)) return;
    selected = drawn ??= add([]);
    drawn.corners = rectangle(start, point);
  };
  select(event.target.area ?? selected);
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

$("#add-area").addEventListener("click", () => select(add(rectangle([0.3, 0.3], [0.7, 0.7]))));
$("#copy-lines").addEventListener("click", async ({ target }) => {
  getSelection().selectAllChildren($(".lines", dialog));
  // navigator.clipboard is not there for a page that is served over plain HTTP.
  write(target, document.execCommand("copy") ? "Copied" : "Selected: now copy them");
});
dialog.addEventListener("close", () => erase($("canvas", board)));
