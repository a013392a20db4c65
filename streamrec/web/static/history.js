// The History tab. Its filters are in the address, so Back undoes one and a view can be bookmarked.
//
//   #history?day=2027-01-31&hour=8&who=stranger:7&camera=door
//
// Days are the browser's own, so they go to the daemon as Unix times.

import { get, repeat } from "./api.js";
import { $, fill, write } from "./dom.js";
import { gallery } from "./enrol.js";
import { showStrangers } from "./strangers.js";
import { showTimeline } from "./timeline.js";
import { describeVisit, openVisit } from "./visit.js";
import { clock, dayName, duration } from "./words.js";

const PAGE = 24;
const STRANGERS = 12;
const HOUR_S = 3600;

const fields = $("#filters").elements;
let limits; // how many visits and strangers are shown
let address = null; // for which `limits` hold
let refresh = async () => {};

const isoDay = (date) => date.toLocaleDateString("sv"); // Swedish writes dates as ISO does
const addDays = (date, days) => new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);

function chosen() {
  const { day, hour, who = "", camera = "" } = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
  const asked = new Date(`${day}T00:00`);
  const date = day === "all" ? null : asked.getFullYear() > 2001 ? asked : addDays(new Date(), 0);
  return { date, hour: date && /^\d\d?$/.test(hour) ? Number(hour) : null, who, camera };
}

function choose(changes) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  for (const [key, value] of Object.entries(changes)) value === "" ? query.delete(key) : query.set(key, value);
  location.hash = `history?${query}`;
}

export function watchHistory(signal) {
  if (address !== location.hash) limits = { visits: PAGE, strangers: STRANGERS };
  address = location.hash;
  const filters = chosen();
  showChoice(filters);
  refresh = () => load(chosen(), signal).catch((error) => {
    if (!signal.aborted && error.code !== "no_answer") showVisits([], error.message);
  });
  repeat(() => refresh(), 3000, signal);
  repeat(async () => listPeople(await get("people", signal)), 15_000, signal);
}

async function load({ date, hour, who, camera }, signal) {
  const ask = (path, ...parts) => get(`${path}?${new URLSearchParams(Object.assign({}, ...parts))}`, signal);
  const day = date && { since: date / 1000, until: addDays(date, 1) / 1000 };
  const span = hour === null ? day : { since: day.since + hour * HOUR_S, until: day.since + (hour + 1) * HOUR_S };
  const filter = { ...(who && Object.fromEntries([who.split(":")])), ...(camera && { camera }) };
  const [{ history }, visits, hours] = await Promise.all([
    get("about", signal),
    ask("visits", span, filter, { limit: limits.visits + 1 }),
    day && ask("timeline", day, filter),
  ]);
  const what = who || camera ? "No visit matches" : "Nobody came";
  showVisits(visits, `${what}${hour !== null ? " in this hour" : day ? " on this day" : ""}.`);
  showTimeline(day, hours, hour, (picked) => choose({ hour: picked === hour ? "" : picked }));
  write($("#visits-heading"), hour === null ? "Visits" : `Visits from ${clock(span.since)} to ${clock(span.until)}`);
  write($("#kept"), history ? `Kept for ${duration(history.keep)}` : "");
  $("#forgetful").hidden = Boolean(history);
  const listed = history?.strangers && !filter.person && (filter.verdict ?? "unknown") === "unknown";
  const strangers = listed ? await ask("strangers", filter, { limit: limits.strangers + 1 }) : [];
  $("#more-strangers").hidden = strangers.length <= limits.strangers;
  showStrangers(strangers.slice(0, limits.strangers), (n) => choose({ who: `stranger:${n}`, day: "all", hour: "" }));
}

function showVisits(visits, excuse) {
  const ended = visits.filter((visit) => visit.end !== null);
  const shown = visits.filter((visit) => visit !== ended[limits.visits]);
  fill($("#past"), "#past-visit", shown, (visit) => visit.track, (card, visit) => {
    describeVisit(card, visit);
    $("button", card).onclick = () => openVisit(visit);
  });
  write($("#no-visits"), excuse);
  $("#more-visits").hidden = ended.length <= limits.visits;
}

function showChoice({ date, who, camera }) {
  const today = addDays(new Date(), 0);
  write($("#history-title"), date ? dayName(date) : "All days");
  Object.assign(fields.day, { value: date ? isoDay(date) : "", max: isoDay(today) });
  fields.earlier.disabled = !date;
  fields.later.disabled = !date || date >= today;
  fields.all.ariaPressed = !date;
  const stranger = who.startsWith("stranger:") ? [[who, `Stranger ${who.split(":")[1]}`]] : [];
  listOptions($("#who-stranger"), stranger);
  fields.who.value = who;
  fields.camera.value = camera;
}

function listOptions(group, options) {
  group.hidden = !options.length;
  fill(group, "#option", options, ([value]) => value, (option, [value, text]) => {
    option.value = value;
    write(option, text);
  });
}

function listPeople(people) {
  listOptions($("#who-people"), people.map(({ id, name }) => [`person:${id}`, name]));
  fields.who.value = chosen().who;
}

export function showFilters(status) {
  const { camera } = chosen();
  const cameras = new Set([...Object.keys(status.cameras), camera].filter(Boolean));
  if (fields.camera.length === cameras.size + 1 && fields.camera.value === camera) return;
  listOptions(fields.camera, [["", "All cameras"], ...[...cameras].map((name) => [name, name])]);
  fields.camera.value = camera;
}

const chooseDay = (day) => choose({ day, hour: "" });
fields.day.addEventListener("change", () => fields.day.validity.valid && chooseDay(fields.day.value));
fields.earlier.addEventListener("click", () => chooseDay(isoDay(addDays(chosen().date, -1))));
fields.later.addEventListener("click", () => chooseDay(isoDay(addDays(chosen().date, 1))));
fields.all.addEventListener("click", () => chooseDay(chosen().date ? "all" : ""));
for (const key of ["who", "camera"]) fields[key].addEventListener("change", () => choose({ [key]: fields[key].value }));
for (const [list, step] of [["visits", PAGE], ["strangers", STRANGERS]]) {
  $(`#more-${list}`).addEventListener("click", () => {
    limits[list] += step;
    refresh();
  });
}
$("#filters").addEventListener("submit", (event) => event.preventDefault());
gallery.addEventListener("change", () => refresh());
