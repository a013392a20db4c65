// Building the page. Text is only ever set as text, and the page's policy allows nothing else.

import { request } from "./api.js";

export const $ = (selector, within = document) => within.querySelector(selector);

// Leaves equal text alone, so that a selection stays and a screen reader does not repeat it.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function mark(element, text, tone) {
  write(element, text);
  element.dataset.tone = tone;
}

// Makes `list` show `items`, keeping the element of each key, and with it the keyboard's focus.
export function fill(list, template, items, keyOf, update) {
  const keys = items.map((item) => String(keyOf(item)));
  const known = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const kept = new Set(keys);
  for (const [key, child] of known) if (!kept.has(key)) child.remove();
  items.forEach((item, index) => {
    const old = known.get(keys[index]);
    const child = old ?? document.importNode($(template).content.firstElementChild, true);
    child.dataset.key = keys[index];
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    update(child, item, !old);
  });
}

export function list(element, texts) {
  element.replaceChildren(...texts.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

export const fromBase64 = (text) => new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))]);

// A canvas with `data-width` is kept that small, since a list of whole snapshots would fill a phone's memory.
export async function paint(canvas, blob, cut) {
  const picture = await createImageBitmap(blob);
  const part = cut ? squareAround(cut, picture) : [0, 0, picture.width, picture.height];
  const width = Math.min(part[2], canvas.dataset.width ?? Infinity);
  const height = Math.round((part[3] * width) / part[2]);
  Object.assign(canvas, { width, height, hidden: false });
  canvas.getContext("2d").drawImage(picture, ...part, 0, 0, width, height);
  picture.close();
}

// `box` is [left, top, width, height], as shares of the picture.
const inPixels = (box, picture) => box.map((share, n) => share * (n % 2 ? picture.height : picture.width));

// Of a tall body it holds the upper part, since the whole would be too small to make out.
function squareAround(box, picture) {
  const [x, y, width, height] = inPixels(box, picture);
  const side = Math.ceil(Math.min(1.2 * Math.max(width, Math.min(height, 1.6 * width), 1), picture.width, picture.height));
  const inside = (start, end) => Math.max(Math.min(start, end - side), 0);
  return [inside(x + (width - side) / 2, picture.width), inside(y - 0.1 * side, picture.height), side, side];
}

// Frames the visitor whose picture this is.
function outline(canvas, box) {
  const [x, y, width, height] = inPixels(box, canvas);
  const context = canvas.getContext("2d");
  const line = Math.max(canvas.width / 200, 2);
  context.roundRect(x - line, y - line, width + 2 * line, height + 2 * line, 2 * line);
  for (const [strokeStyle, lineWidth] of [["#0009", 2 * line], ["#fff", line]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
  // Where the picture is cropped, this keeps them in it.
  canvas.style.setProperty("--face", `${100 * (box[0] + box[2] / 2)}% ${100 * (box[1] + box[3] / 2)}%`);
}

const wanted = new WeakMap(); // by canvas: the last picture that was asked for

// A picture that is gone leaves the placeholder behind its canvas. A late answer to an earlier call is dropped.
// `boxes` may have one to `cut` the picture around, or one to `frame` in it.
export async function paintFrom(canvas, path, version, boxes) {
  const wish = JSON.stringify([path, version, boxes]);
  wanted.set(canvas, wish);
  try {
    const blob = await (await request(path)).blob();
    if (wanted.get(canvas) !== wish) return;
    await paint(canvas, blob, boxes?.cut);
    if (boxes?.frame) outline(canvas, boxes.frame);
  } catch {
    if (wanted.get(canvas) === wish) erase(canvas);
  }
}

// For lists that are refreshed: fetches only when the path, the version or a box is new. No path erases.
export function showPicture(canvas, path, version, boxes) {
  if (!path) erase(canvas);
  else if (wanted.get(canvas) !== JSON.stringify([path, version, boxes])) paintFrom(canvas, path, version, boxes);
}

export function erase(canvas) {
  wanted.delete(canvas);
  Object.assign(canvas, { width: 0, hidden: true });
}

export function offerButton(button, shown, onclick) {
  Object.assign(button, { hidden: !shown, onclick });
}
