// A visit's distance against the threshold, over time. Below the threshold a name is possible.

import { $ } from "./dom.js";

export function plot(svg, scores) {
  svg.toggleAttribute("hidden", !scores.length);
  if (!scores.length) return;
  const [first, last] = [scores[0], scores.at(-1)];
  const values = scores.flatMap((score) => [score.distance, score.threshold]);
  // With a least height, noise does not look like drama.
  const top = Math.max(...values, 1.15 * last.threshold);
  const bottom = Math.min(...values, 0.85 * last.threshold);
  const x = ({ time }) => 97 - (94 * (last.time - time)) / (last.time - first.time || 1);
  const y = (value) => 14 + (72 * (top - value)) / (top - bottom);
  const points = (key) => scores.map((score) => `${x(score)},${y(score[key])}`).join(" ");
  const limit = `M0,${y(first.threshold)} ${points("threshold")} H100`;
  $(".limit", svg).setAttribute("d", limit);
  $(".zone", svg).setAttribute("d", `${limit} V100 H0 Z`);
  $(".line", svg).setAttribute("d", `M${points("distance")}`);
  $("circle", svg).setAttribute("cx", `${x(last)}%`);
  $("circle", svg).setAttribute("cy", `${y(last.distance)}%`);
  svg.ariaLabel = `The distance went from ${first.distance.toFixed(2)} to ${last.distance.toFixed(2)}`;
}
