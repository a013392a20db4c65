// The boxes over a live picture. Each label goes where it stays inside the picture and covers least.

import { $, fill, write } from "./dom.js";
import { enrolFace } from "./enrol.js";
import { FLAWS, capital, verdict } from "./words.js";

const GAP_PX = 4;
const OWN_BOX = 0.2; // what covering its own box costs a label, where covering another costs 1

// `size` is that of the frame, to which the boxes refer. A visitor has their `face`, if that is in view.
export function showBoxes(layer, visitors, size) {
  fill(layer, "#box", visitors, (one) => one.track ?? one.visit_key, (box, one) => showBox(box, one, size));
  if (!visitors.length) return;
  const frame = [layer.clientWidth, layer.clientHeight];
  const boxes = visitors.map((one) => one.box.map((side, n) => (side * frame[n % 2]) / size[n % 2]));
  const labels = [...layer.querySelectorAll("span")];
  const sizes = labels.map((label) => [label.offsetWidth, label.offsetHeight]);
  placeLabels(boxes, sizes, frame).forEach(([x, y], n) => {
    Object.assign(labels[n].style, { left: `${x - boxes[n][0]}px`, top: `${y - boxes[n][1]}px` });
  });
}

function showBox(box, visitor, size) {
  const [left, top, width, height] = visitor.box.map((side, n) => `${(100 * side) / size[n % 2]}%`);
  const { label, tone } = verdict(visitor);
  const flaw = FLAWS[visitor.face?.flaw];
  // A body that is in doubt may not be that of the face which its visit has.
  const enrollable = visitor.verdict === "unsure" ? visitor.face : ["identified", "unknown"].includes(visitor.verdict);
  Object.assign(box.style, { left, top, width, height });
  box.dataset.tone = tone;
  box.disabled = !enrollable || document.body.classList.contains("read-only");
  box.ariaLabel = box.disabled ? label : `${label}: enrol this face`;
  box.onclick = () => enrolFace(visitor);
  write($("span", box), !tone && flaw ? capital(flaw) : label);
}

// Rectangles are [left, top, width, height].
function placeLabels(boxes, sizes, [frameWidth, frameHeight]) {
  const placed = [];
  boxes.forEach((own, n) => {
    const [[x, y, w, h], [width, height]] = [own, sizes[n]];
    const [centred, level] = [x + (w - width) / 2, y + (h - height) / 2];
    const [below, above] = [y + h + GAP_PX, y - height - GAP_PX];
    const spots = [
      [centred, below],
      [centred, above],
      ...[below, above].flatMap((top) => [[x, top], [x + w - width, top]]),
      [x + w + GAP_PX, level],
      [x - width - GAP_PX, level],
      [centred, y + h - height - GAP_PX],
    ].map(([left, top]) => [inside(left, frameWidth - width), inside(top, frameHeight - height), width, height]);
    const costs = spots.map((spot) =>
      [...boxes, ...placed].reduce((sum, other) => sum + overlap(spot, other) * (other === own ? OWN_BOX : 1), 0));
    placed.push(spots[costs.indexOf(Math.min(...costs))]);
  });
  return placed;
}

const inside = (start, last) => Math.max(Math.min(start, last - GAP_PX), GAP_PX);

function overlap(a, b) {
  const along = (n) => Math.max(Math.min(a[n] + a[n + 2], b[n] + b[n + 2]) - Math.max(a[n], b[n]), 0);
  return along(0) * along(1);
}
