// Keeps cards from moving under a finger when a list refreshes itself.
//
// Nothing is refreshed while the page is being touched, or just after. A finger that is already on its way cannot be
// known of, so a tap on a card that has only just moved is dropped.

import { $ } from "./dom.js";

const HOLD_MS = 2000;
const REACTION_MS = 500;
const CARDS = "main li";

const moved = new WeakMap(); // when each card last did
let pressed = false;
let touched = -Infinity;
let mistaken = false; // whether the last touch began on a card that had just moved

// Runs `update` unless the page is being touched. The caller tries again at its next refresh.
export function steadily(update) {
  if (pressed || performance.now() - touched < HOLD_MS) return;
  const places = () => new Map([...document.querySelectorAll(CARDS)].map((card) => [card, card.getBoundingClientRect()]));
  const before = places();
  update();
  for (const [card, { x, y }] of places()) {
    const old = before.get(card);
    if (!old || Math.hypot(x - old.x, y - old.y) > 8) moved.set(card, performance.now());
  }
}

$("main").addEventListener("pointerdown", ({ target, pointerType, button }) => {
  pressed = button === 0 && !target.closest("select, input"); // their menus swallow the release
  mistaken = pointerType === "touch" && performance.now() - moved.get(target.closest(CARDS)) < REACTION_MS;
});
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (pressed = false));
for (const type of ["touchmove", "touchend"]) {
  $("main").addEventListener(type, () => (touched = performance.now()), { passive: true });
}
$("main").addEventListener("click", (event) => {
  if (mistaken) event.stopPropagation();
  mistaken = false;
}, { capture: true });
