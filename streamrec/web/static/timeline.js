// A day's visits hour by hour, as stacked bars. Choosing one lists that hour.

import { $, fill, write } from "./dom.js";
import { VERDICTS, clock, count } from "./words.js";

const HOUR_S = 3600;

const sum = (rows) => rows.reduce((total, row) => total + row.visits, 0);

// `rows` are those of /api/timeline. A day has 23 or 25 hours when the clocks change.
export function showTimeline(day, rows, chosen, choose) {
  const timeline = $("#timeline");
  timeline.hidden = !day;
  if (!day) return;
  const starts = Array.from({ length: Math.ceil((day.until - day.since) / HOUR_S) }, (_, n) => day.since + n * HOUR_S);
  const hours = starts.map((start, n) => ({ n, start, rows: rows.filter((row) => row.start === start) }));
  const most = Math.max(...hours.map((hour) => sum(hour.rows)), 3);
  const having = (some, verdict) => sum(some.filter((row) => row.verdict === verdict));
  fill($("ol", timeline), "#hour", hours, (hour) => hour.n, (item, { n, start, rows }) => {
    const button = $("button", item);
    const label = `${clock(start)}: ${count(sum(rows), "visit")}`;
    Object.assign(button, { title: label, ariaLabel: label, ariaPressed: n === chosen, onclick: () => choose(n) });
    button.disabled = !rows.length && n !== chosen;
    for (const verdict of VERDICTS) {
      const visits = having(rows, verdict);
      const bar = $(`.${verdict}`, item);
      bar.hidden = !visits;
      bar.style.height = `${(100 * visits) / most}%`;
    }
    write($("span", item), new Date(1000 * start).toLocaleTimeString([], { hour: "numeric" }));
  });
  write($("strong", timeline), count(sum(rows), "visit"));
  for (const verdict of VERDICTS) {
    const key = $(`.legend .${verdict}`, timeline);
    key.hidden = !having(rows, verdict);
    write($("span", key), String(having(rows, verdict)));
  }
}
