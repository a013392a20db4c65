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
  for (const [key, child] of known) if (!keys.includes(key)) child.remove();
  items.forEach((item, index) => {
    const old = known.get(keys[index]);
    const child = old ?? document.importNode($(template).content.firstElementChild, true);
    child.dataset.key = keys[index];
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    update(child, item, !old);
  });
}

export const fromBase64 = (text) => new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))]);

export async function paint(canvas, blob) {
  const picture = await createImageBitmap(blob);
  Object.assign(canvas, { width: picture.width, height: picture.height, hidden: false });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
}

// A picture that is gone leaves the placeholder behind its canvas.
export async function paintFrom(canvas, path) {
  try {
    await paint(canvas, await (await request(path)).blob());
  } catch {
    erase(canvas);
  }
}

export const erase = (canvas) => Object.assign(canvas, { width: 0, hidden: true });
