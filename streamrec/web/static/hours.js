// The Hours tab: the attendance sheet of a week or a month, whose days are the daemon's.
//
//   #hours?span=month&day=2027-01-31

import { getAbout, repeat, request } from "./api.js";
import { $, fill, write } from "./dom.js";
import { addDays, capital, clock, count, dayName, duration, isoDay, nothingKeptBefore } from "./words.js";

const REFRESH_MS = 30_000;
const OFF = 'The history is off, so there are no hours. To keep them, add "history: 2 months" to the config.';
const NO_DOORWAY = 'Nobody was seen to go in or out, so this shows only when people were seen. Hours need a camera with a "doorway".';

const buttons = $("#period").elements;
let shown = ""; // the query of the sheet

function chosen() {
  const { span, day } = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
  const asked = new Date(`${day}T00:00`);
  const date = asked.getFullYear() > 2001 ? asked : new Date();
  const isMonth = span === "month";
  const first = addDays(date, isMonth ? 1 - date.getDate() : -sinceMonday(date));
  const length = isMonth ? new Date(date.getFullYear(), date.getMonth() + 1, 0).getDate() : 7;
  const days = Array.from({ length }, (_, n) => addDays(first, n));
  const next = addDays(first, length);
  const query = `since=${isoDay(first)}&until=${isoDay(next)}`;
  return { span: isMonth ? "month" : "week", date, first, next, days, query };
}

const sinceMonday = (date) => (date.getDay() + 6) % 7;
const choose = (span, date) => (location.hash = `hours?span=${span}&day=${isoDay(date)}`);

function asClock(hours) {
  const minutes = Math.round(60 * hours);
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

export function watchHours(signal) {
  const period = chosen();
  const { span, first, next, days, query } = period;
  const style = span === "month" ? { month: "long", year: "numeric" } : { dateStyle: "medium" };
  write($("#period h1"), new Intl.DateTimeFormat([], style).formatRange(first, days.at(-1)));
  for (const each of ["week", "month"]) buttons[each].ariaPressed = each === span;
  buttons.later.disabled = next > new Date();
  if (query !== shown) show(period, [], "", "Loading…");
  shown = query;
  repeat(() => load(period, signal), REFRESH_MS, signal, $("#hours-fault"));
}

async function load(period, signal) {
  const { history: kept } = await getAbout(signal);
  if (!kept) return show(period, [], OFF, "");
  const answer = await request(`attendance?${period.query}`, { signal });
  const [rows, keptSince] = [await answer.json(), Number(answer.headers.get("Kept-Since"))];
  const isCut = keptSince > period.first / 1000;
  const notes = [
    isCut && nothingKeptBefore(keptSince),
    (isCut || kept.keep < 86400 * period.days.length) && `The history is kept for ${duration(kept.keep)}.`,
    rows.length && !rows.some(hasPassages) && NO_DOORWAY,
  ];
  show(period, rows, notes.filter(Boolean).join(" "), `Nobody who is enrolled is recorded in this ${period.span}.`);
}

const hasPassages = (row) => row.hours !== null || row.ins.length || row.outs.length;
const isInside = (row) => String(row.flags) === "still in";
const toneOf = (row) => (!row ? "" : isInside(row) ? "info" : row.flags.length ? "warn" : "good");

function show(period, rows, note, ifNone) {
  write($("#hours-note"), note);
  $("#hours-note").hidden = !note;
  write($("#no-hours"), ifNone);
  buttons.download.disabled = !rows.length;
  const people = [...Map.groupBy(rows, (row) => `${row.person} ${row.name}`)];
  people.sort(([, [one]], [, [other]]) => one.name.localeCompare(other.name));
  $("#sheet").dataset.span = period.span;
  $("#sheet").style.setProperty("--first-column", sinceMonday(period.first) + 1);
  const style = new Intl.DateTimeFormat([], period.span === "week" ? { weekday: "short" } : { day: "numeric" });
  const days = period.days.map((date) => [isoDay(date), style.format(date)]);
  fill($("#sheet"), "#attendee", people, ([key]) => key, (card, [, own]) => showPerson(card, own, days));
}

function showPerson(card, rows, days) {
  const flagged = rows.filter((row) => toneOf(row) === "warn").length;
  const hours = rows.reduce((sum, row) => sum + (row.hours ?? 0), 0);
  const total = rows.some(hasPassages) ? `${asClock(hours)} h` : `Seen on ${count(rows.length, "day")}`;
  write($("strong", card), rows[0].name);
  const notes = [flagged && `${count(flagged, "day")} not counted`, rows.some(isInside) && "still in, not yet counted"];
  write($(".total", card), [total, ...notes].filter(Boolean).join(" · "));
  fill($(".calendar", card), "#sheet-day", days, ([day]) => day, (cell, [day, label]) => {
    const row = rows.find((row) => row.day === day);
    cell.dataset.tone = toneOf(row);
    write($("small", cell), label);
    write($("b", cell), !row ? "–" : row.hours !== null ? asClock(row.hours) : { info: "in", warn: "?", good: "seen" }[toneOf(row)]);
  });
  const details = $("details", card);
  details.ontoggle = () => fill($("tbody", card), "#sheet-row", details.open ? rows : [], (row) => row.day, showDay);
  details.ontoggle();
}

function showDay(line, row) {
  const seen = row.visits && !hasPassages(row) ? `Seen ${clock(row.first_seen)} to ${clock(row.last_seen)}` : "";
  const hours = row.hours !== null ? asClock(row.hours) : capital([...row.flags, seen].filter(Boolean).join(". "));
  const texts = [dayName(new Date(`${row.day}T00:00`)), ...[row.ins, row.outs].map((times) => times.map(clock).join("\n")), hours];
  line.dataset.tone = toneOf(row);
  texts.forEach((text, n) => write(line.children[n], text));
}

buttons.earlier.addEventListener("click", () => choose(chosen().span, addDays(chosen().first, -1)));
buttons.later.addEventListener("click", () => choose(chosen().span, chosen().next));
for (const span of ["week", "month"]) buttons[span].addEventListener("click", () => choose(span, chosen().date));
// A plain link could not send the token.
buttons.download.addEventListener("click", async () => {
  const { first, days, query } = chosen();
  const href = URL.createObjectURL(await (await request(`attendance.csv?${query}`)).blob());
  Object.assign(document.createElement("a"), { href, download: `hours-${isoDay(first)}-to-${isoDay(days.at(-1))}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), REFRESH_MS);
});
