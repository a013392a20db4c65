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
export async function paint(canvas, blob) {
  const picture = await createImageBitmap(blob);
  const width = Math.min(picture.width, canvas.dataset.width ?? Infinity);
  const height = Math.round((picture.height * width) / picture.width);
  Object.assign(canvas, { width, height, hidden: false });
  canvas.getContext("2d").drawImage(picture, 0, 0, width, height);
  picture.close();
}

// Frames the face whose picture this is. `box` is [left, top, width, height], as shares of the picture.
function outline(canvas, box) {
  const [x, y, width, height] = box.map((share, n) => share * (n % 2 ? canvas.height : canvas.width));
  const context = canvas.getContext("2d");
  const line = Math.max(canvas.width / 200, 2);
  context.roundRect(x - line, y - line, width + 2 * line, height + 2 * line, 2 * line);
  for (const [strokeStyle, lineWidth] of [["#0009", 2 * line], ["#fff", line]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
  // Where the picture is cropped, this keeps the face in it.
  canvas.style.setProperty("--face", `${100 * (box[0] + box[2] / 2)}% ${100 * (box[1] + box[3] / 2)}%`);
}

const wanted = new WeakMap(); // by canvas: the last picture that was asked for

// A picture that is gone leaves the placeholder behind its canvas. A late answer to an earlier call is dropped.
export async function paintFrom(canvas, path, version, box) {
  const wish = JSON.stringify([path, version, box]);
  wanted.set(canvas, wish);
  try {
    const blob = await (await request(path)).blob();
    if (wanted.get(canvas) !== wish) return;
    await paint(canvas, blob);
    if (box) outline(canvas, box);
  } catch {
    if (wanted.get(canvas) === wish) erase(canvas);
  }
}

// For lists that are refreshed: fetches only when the path, the version or the box is new. No path erases.
export function showPicture(canvas, path, version, box) {
  if (!path) erase(canvas);
  else if (wanted.get(canvas) !== JSON.stringify([path, version, box])) paintFrom(canvas, path, version, box);
}

export function erase(canvas) {
  wanted.delete(canvas);
  Object.assign(canvas, { width: 0, hidden: true });
}

export function offerButton(button, shown, onclick) {
  Object.assign(button, { hidden: !shown, onclick });
}
