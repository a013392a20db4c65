// The History tab. Its filters are in the address, so Back undoes one and a view can be bookmarked.
//
//   #history?day=2027-01-31&hour=8&who=stranger:7&camera=door
//   #history?visit=KEY  opens that visit, as a notification's link does
//
// Days are the browser's own, so they go to the daemon as Unix times.

import { get, getAbout, repeat, request } from "./api.js";
import { $, fill, write } from "./dom.js";
import { gallery } from "./enrol.js";
import { announce } from "./notice.js";
import { steadily } from "./steady.js";
import { showStrangers } from "./strangers.js";
import { showTimeline } from "./timeline.js";
import { describeVisit, openVisit } from "./visit.js";
import { addDays, clock, dayName, duration, isoDay, nothingKeptBefore, sentence } from "./words.js";

const PAGE = 24;
const STRANGERS = 12;
const HOUR_S = 3600;
const TYPING_MS = 700; // after a key in the date, for which the next is awaited

const fields = $("#filters").elements;
let limits; // how many visits and strangers are shown
let wanted = {}; // the filters for which `limits` and the lists hold
let loaded = false; // whether the lists have come
let loads = 0;
let named = null; // the id of the person who has just been enrolled
let typing = null;
let refresh = async () => {};

function chosen() {
  const { day, hour, who = "", camera = "" } = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
  const asked = new Date(`${day}T00:00`);
  const date = day === "all" ? null : asked.getFullYear() > 2001 ? asked : addDays(new Date(), 0);
  return { date, hour: date && /^\d\d?$/.test(hour) ? Number(hour) : null, who, camera };
}

function address(changes) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  for (const [key, value] of Object.entries(changes)) value === "" ? query.delete(key) : query.set(key, value);
  return `#history?${query}`;
}

const choose = (changes) => (location.hash = address(changes));

export function watchHistory(signal) {
  refresh = (byItself) => load(signal, byItself);
  repeat(() => refresh(true), 3000, signal);
  repeat(async () => listPeople(await get("people", signal)), 15_000, signal);
  repeat(() => openLinked(signal), 1000, signal);
}

// The address then becomes that of the visit's day, so that it is opened only once.
async function openLinked(signal) {
  const track = new URLSearchParams(location.hash.split("?")[1]).get("visit");
  if (!track) return;
  const [visit] = await get(`visits?${new URLSearchParams({ track })}`, signal);
  history.replaceState(null, "", address({ visit: "", day: visit ? isoDay(new Date(1000 * visit.start)) : "" }));
  refresh();
  if (visit) openVisit(visit);
  else announce("That visit is no longer kept.");
}

// What was listed for other filters goes at once, so that it is never seen under the new heading.
function follow(filters) {
  const differ = (...keys) => keys.some((key) => String(filters[key]) !== String(wanted[key]));
  showChoice(filters);
  if (differ("date", "who", "camera")) $("#timeline").hidden = true;
  if (differ("date", "who", "camera", "hour")) {
    [limits, loaded] = [{ visits: PAGE, strangers: STRANGERS }, false];
    showStrangers([]);
    showVisits([], "Loading…");
    for (const note of ["#unkept", "#history-fault"]) write($(note), "");
  }
  wanted = filters;
}

async function load(signal, byItself) {
  if (signal.aborted) return;
  const [filters, number] = [chosen(), ++loads];
  follow(filters);
  const found = await fetchLists(filters, signal).catch((error) => ({ error }));
  if (signal.aborted || number !== loads) return;
  if (found.error) {
    const text = sentence(found.error.message);
    write($("#history-fault"), loaded ? `This is not up to date. ${text}` : `The visits could not be fetched. ${text}`);
    return write($("#no-visits"), "");
  }
  write($("#history-fault"), "");
  // A stranger who is named from their own list has no visits left, so the list follows them.
  const heir = filters.who.startsWith("stranger:") && !found.visits.length && named;
  named = null;
  if (heir) {
    history.replaceState(null, "", address({ who: `person:${heir}` })); // which leaves the report open
    listPeople(await get("people", signal));
    return refresh();
  }
  if (loaded && byItself) return steadily(() => show(filters, found));
  show(filters, found);
  if (!loaded && filters.hour !== null) $("#past li")?.scrollIntoView({ block: "nearest" });
  loaded = true;
}

function spans({ date, hour }) {
  const day = date && { since: date / 1000, until: addDays(date, 1) / 1000 };
  return [day, hour === null ? day : { since: day.since + hour * HOUR_S, until: day.since + (hour + 1) * HOUR_S }];
}

async function fetchLists({ date, hour, who, camera }, signal) {
  const query = (...parts) => new URLSearchParams(Object.assign({}, ...parts));
  const [day, span] = spans({ date, hour });
  const filter = { ...(who && Object.fromEntries([who.split(":")])), ...(camera && { camera }) };
  const [{ history: kept, time }, answer, hours] = await Promise.all([
    getAbout(signal),
    request(`visits?${query(span, filter, { limit: limits.visits + 1 })}`, { signal }),
    day && get(`timeline?${query(day, filter)}`, signal),
  ]);
  const visits = await answer.json();
  const keptSince = Number(answer.headers.get("Kept-Since") ?? (kept ? time - kept.keep : 0));
  // Under a chosen hour, the strangers would stand between the bars and that hour's visits.
  const listed = kept?.strangers && hour === null && !filter.person && (filter.verdict ?? "unknown") === "unknown";
  const strangers = listed ? await get(`strangers?${query(filter, { limit: limits.strangers + 1 })}`, signal) : [];
  return { kept, keptSince, visits, hours, strangers };
}

function show(filters, { kept, keptSince, visits, hours, strangers }) {
  const [day, span] = spans(filters);
  const gone = span && span.until <= keptSince && !visits.length;
  const why = kept ? `The history is kept for ${duration(kept.keep)}.` : "The history is off.";
  const partly = span && !gone && span.since < keptSince && visits.every(({ start }) => start >= keptSince);
  const unkept = nothingKeptBefore(keptSince);
  write($("#unkept"), partly ? unkept : "");
  showVisits(visits, gone ? `${unkept} ${why}` : excuse(filters));
  showTimeline(gone && !hours.length ? null : day, hours, filters.hour, (hour) => choose({ hour: hour === filters.hour ? "" : hour }));
  write($("#kept"), kept ? `Kept for ${duration(kept.keep)}` : "");
  $("#forgetful").hidden = Boolean(kept);
  $("#more-strangers").hidden = strangers.length <= limits.strangers;
  showStrangers(strangers.slice(0, limits.strangers), (n) => choose({ who: `stranger:${n}`, day: "all", hour: "" }));
}

// An empty list does not show that nobody came: a camera may have been down, or a visit erased.
function excuse({ date, hour, who, camera }) {
  const [kind, number] = who.split(":");
  if (kind === "stranger" && !date && !camera) return `Stranger ${number} has been named or erased, or their visits have expired.`;
  return `No visit ${who || camera ? "matches" : "is recorded"}${hour !== null ? " in this hour" : date ? " on this day" : ""}.`;
}

function showVisits(visits, ifNone) {
  const ended = visits.filter((visit) => visit.end !== null);
  const shown = visits.filter((visit) => visit !== ended[limits.visits]);
  fill($("#past"), "#past-visit", shown, (visit) => visit.visit_key, (card, visit) => {
    describeVisit(card, visit);
    $("button", card).onclick = () => openVisit(visit);
  });
  write($("#no-visits"), ifNone);
  $("#more-visits").hidden = ended.length <= limits.visits;
}

// Setting the field, even to what it holds, makes it forget the digit that was just typed.
function showDay(date) {
  for (const [key, value] of Object.entries({ value: date ? isoDay(date) : "", max: isoDay(new Date()) })) {
    if (fields.day[key] !== value) fields.day[key] = value;
  }
}

function showChoice({ date, hour, who, camera }) {
  const [, span] = spans({ date, hour });
  write($("#history-title"), date ? dayName(date) : "All days");
  write($("#visits-heading"), hour === null ? "Visits" : `Visits from ${clock(span.since)} to ${clock(span.until)}`);
  if (document.activeElement !== fields.day || (!typing && String(date) !== String(wanted.date))) showDay(date);
  fields.earlier.disabled = !date;
  fields.later.disabled = !date || date >= addDays(new Date(), 0);
  fields.all.ariaPressed = !date;
  if (who === wanted.who && camera === wanted.camera) return; // a menu may be open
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

// The field holds a date after each digit, so "29" is first the 2nd.
function takeDay() {
  clearTimeout(typing);
  typing = null;
  if (fields.day.value && fields.day.validity.valid) chooseDay(fields.day.value);
}

fields.day.addEventListener("change", () => {
  clearTimeout(typing);
  typing = setTimeout(takeDay, TYPING_MS);
});
fields.day.addEventListener("blur", () => {
  if (typing) takeDay();
  showDay(chosen().date);
});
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
gallery.addEventListener("change", ({ detail }) => {
  named = $("#history-view").hidden ? null : detail?.person;
  refresh();
});
