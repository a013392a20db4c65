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

const wanted = new WeakMap(); // by canvas: the last picture that was asked for

// A picture that is gone leaves the placeholder behind its canvas. A late answer to an earlier call is dropped.
export async function paintFrom(canvas, path, version) {
  const wish = { path, version };
  wanted.set(canvas, wish);
  try {
    const blob = await (await request(path)).blob();
    if (wanted.get(canvas) === wish) await paint(canvas, blob);
  } catch {
    if (wanted.get(canvas) === wish) erase(canvas);
  }
}

// For lists that are refreshed: fetches only when the path or the version is new. No path erases.
export function showPicture(canvas, path, version) {
  const last = wanted.get(canvas);
  if (!path) erase(canvas);
  else if (last?.path !== path || last.version !== version) paintFrom(canvas, path, version);
}

export function erase(canvas) {
  wanted.delete(canvas);
  Object.assign(canvas, { width: 0, hidden: true });
}

export function offerButton(button, shown, onclick) {
  Object.assign(button, { hidden: !shown, onclick });
}
