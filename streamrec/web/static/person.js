// One person's dialog: their name, grade and views; merging them, and forgetting them.
//
// A change can outlast the dialog, which may by then show someone else. So each question and request carries the
// person whom it began with, and its result goes to the dialog only if that still shows them.

import { compute, get, request } from "./api.js";
import { $, fill, fromBase64, list, paint, write } from "./dom.js";
import { closeFor, enrolFiles, gallery } from "./enrol.js";
import { announce, confirmLoss, tell, tellWhatIsLeft, working } from "./notice.js";
import { quality } from "./outcome.js";
import { openVisit } from "./visit.js";
import { capital, moment, sentence } from "./words.js";

const UNDO_MS = 115_000; // the daemon keeps a removed view for two minutes

const dialog = $("#person");
const nameField = $("#rename input");
const otherField = $("#merge input");
const busy = new Set(); // the ids of those with a change under way
let person;
let chosen; // the id of the one who was asked for last
let removed = new Map(); // views by id. Each keeps its place, so that a second click hits no other view.

const isShown = ({ id }) => dialog.open && person.id === id;

export async function openPerson(id) {
  chosen = id;
  const fresh = await get(`people/${id}`);
  if (chosen !== id || $("dialog[open]") || $("#people-view").hidden) return;
  removed = new Map();
  show(fresh, true);
  write($(".error", dialog), "");
  otherField.value = "";
  dialog.showModal();
}

// Keeps the dialog true to the list of everyone, whoever changes that.
export async function followPerson(everyone) {
  if (!dialog.open || busy.has(person.id)) return;
  const now = everyone.find(({ id }) => id === person.id);
  if (now && person.listed === JSON.stringify(now)) return;
  await reload();
  if (person.id === now?.id) person.listed = JSON.stringify(now);
}

async function reload() {
  const { id, name } = person;
  try {
    const fresh = await get(`people/${id}`);
    if (isShown({ id })) show(fresh);
  } catch (error) {
    if (error.code !== "not_found") throw error;
    if (!isShown({ id }) || busy.has(id)) return;
    closeFor(id);
    for (const each of [$("#notice"), dialog]) each.close();
    const failure = $(".error", dialog).textContent; // of a change that got this far
    const text = failure ? `${failure} Their visits may remain: look in the History tab.` : "They were forgotten, or merged with someone, somewhere else.";
    tell(`${name} is no longer enrolled`, text);
  }
}

function show(fresh, opening = false) {
  if (opening || fresh.name !== person.name) nameField.value = fresh.name;
  person = fresh;
  showBusy();
  write($("#person-title"), person.name);
  const own = person.views.filter((view) => !view.negative).length;
  write($("#grade"), person.grade ? quality(person.grade, own) : "Every view is damaged. Add new ones.");
  $("#grade").dataset.tone = { good: "good", fair: "warn" }[person.grade] ?? "bad";
  list($("#person-tips"), person.tips.map(capital));
  const views = [...person.views.filter(({ id }) => !removed.has(id)), ...removed.values()];
  views.sort((one, other) => one.added - other.added || one.id - other.id);
  for (const [part, negative] of [["#own-views", false], ["#negative-views", true]]) {
    fill($(part), "#view", views.filter((view) => view.negative === negative), (view) => view.id, showView);
  }
  $("#learnt-part").hidden = !person.learnt.length;
  const visits = new Map(person.learnt.map((view) => [view.visit_key, view]));
  fill($("#learnt-visits"), "#learnt-visit", [...visits.values()].reverse(), (view) => view.visit_key, showLearnt);
}

function showLearnt(item, { visit_key, camera, added }) {
  write($("button", item), `${camera}, ${moment(added)}`);
  const views = person.learnt.filter((view) => view.visit_key === visit_key);
  fill($("ul", item), "#learnt-view", views, (view) => view.id, (each, view, fresh) => {
    if (fresh) paint($("canvas", each), fromBase64(view.jpeg));
  });
  $("button", item).onclick = async () => {
    const [visit] = await get(`visits?${new URLSearchParams({ track: visit_key })}`);
    if (visit) openVisit(visit);
    else tell("This visit is no longer in the history", "What was learnt from it stays until it is renewed or removed.");
  };
}

function showView(item, view, fresh) {
  if (fresh) paint($("canvas", item), fromBase64(view.jpeg));
  item.title = $("canvas", item).ariaLabel = `Added ${moment(view.added)}, quality ${view.quality}`;
  item.classList.toggle("removed", removed.has(view.id));
  const [owner, undoable] = [person, removed];
  const toggle = async (method, doing, note, next) => {
    const done = await change(owner, doing, (path) => request(`${path}/views/${view.id}`, { method }));
    if (!done || !isShown(owner)) return;
    note();
    item.classList.toggle("removed", removed.has(view.id)); // at once, or a second tap would repeat the request
    await reload();
    (item.isConnected ? $(next, item) : $("#add-views")).focus();
  };
  $(".round", item).onclick = async () => {
    const loss = `All that was learnt of ${owner.name} goes with it, and Undo does not bring that back.`;
    if (person.learnt.length && !(await confirmLoss("Remove this view?", loss, "Remove"))) return;
    setTimeout(() => undoable.delete(view.id) && item.remove(), UNDO_MS);
    return toggle("DELETE", `Removing a view of ${owner.name}`, () => undoable.set(view.id, view), ".undo");
  };
  $(".undo", item).onclick = () => toggle("PUT", `Putting back a view of ${owner.name}`, () => undoable.delete(view.id), ".round");
}

function showBusy() {
  dialog.ariaBusy = busy.has(person.id);
  for (const button of dialog.querySelectorAll("form button, #forget, #unlearn")) button.ariaDisabled = busy.has(person.id);
}

// Calls `send` with the person's path, and gives its result, or nothing if it failed.
async function change(who, doing, send) {
  if (busy.has(who.id)) return;
  busy.add(who.id);
  showBusy();
  write($(".error", dialog), "");
  try {
    return await working(`${doing}…`, send(`people/${who.id}`));
  } catch (error) {
    showFailure(who, doing, error);
  } finally {
    busy.delete(who.id);
    showBusy();
    gallery.dispatchEvent(new Event("change"));
  }
}

function showFailure(who, doing, { code, message }) {
  if (!isShown(who)) return tell(`${doing} did not succeed`, sentence(message));
  const advice = code === "name_taken" ? " If they are one person, merge them below." : "";
  write($(".error", dialog), sentence(message) + advice);
  $(".error", dialog).scrollIntoView({ block: "nearest" });
}

$("#rename").addEventListener("submit", (event) => {
  event.preventDefault();
  const json = { name: nameField.value };
  change(person, `Renaming ${person.name}`, (path) => request(path, { method: "PATCH", json }));
});

// The request takes a name, which may have passed to someone else since the question. So it is looked up again.
async function merge(path, heir, force) {
  const into = (await get("people")).find(({ id }) => id === heir.id)?.name;
  if (!into) throw new Error(`${heir.name} is no longer enrolled`);
  try {
    return await (await compute(`${path}/merge`, { json: { into, force } })).json();
  } catch (error) {
    if (error.code !== "needs_force") throw error;
    return { doubt: error.message };
  }
}

$("#merge").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [who, typed] = [person, otherField.value.trim().replace(/\s+/g, " ")];
  if (busy.has(who.id)) return;
  const everyone = await get("people");
  const heir = everyone.find(({ name }) => name === typed) ??
    everyone.find(({ name }) => !name.localeCompare(typed, "en", { sensitivity: "accent" }));
  if (!isShown(who) || $("#notice").open) return;
  if (!heir) return showFailure(who, "Merging", { message: `Nobody is enrolled as "${typed}"` });
  const pair = `${who.name} into ${heir.name}`;
  const text = `${heir.name} gets the views and visits, and ${who.name} is gone. This cannot be undone.`;
  const send = (force) => change(who, `Merging ${pair}`, (path) => merge(path, heir, force));
  let done = (await confirmLoss(`Merge ${pair}?`, text, "Merge")) && (await send(false));
  if (done?.doubt) {
    const doubt = sentence(done.doubt);
    // Someone who has moved on is about to click on something else.
    if (!isShown(who)) return announce(`${who.name} was not merged into ${heir.name}. ${doubt}`);
    done = (await confirmLoss(`Merge ${pair} anyway?`, `${doubt} Both would get one name.`, "Merge anyway")) && (await send(true));
  }
  if (!done) return;
  if (!isShown(who)) return announce(`${who.name} is merged into ${done.name}.`);
  closeFor(who.id);
  dialog.close();
  await openPerson(done.id);
});

$("#forget").addEventListener("click", async () => {
  const who = person;
  const text = "Their pictures and their visits are erased, and so is their face where it is " +
    "someone else's look-alike. This cannot be undone.";
  if (busy.has(who.id) || !(await confirmLoss(`Forget ${who.name}?`, text, "Forget"))) return;
  const response = await change(who, `Forgetting ${who.name}`, (path) => request(path, { method: "DELETE" }));
  if (!response) return;
  if (isShown(who)) dialog.close();
  await tellWhatIsLeft(`Something of ${who.name} may remain`, response);
});

$("#unlearn").addEventListener("click", async () => {
  const who = person;
  const response = await change(who, `Removing the learnt views of ${who.name}`, (path) => request(`${path}/learnt`, { method: "DELETE" }));
  if (!response) return;
  if (isShown(who)) {
    await reload();
    $("#add-views").focus();
  }
  await tellWhatIsLeft("Something of the learnt views may remain", response);
});

$("#add-views").addEventListener("click", () => enrolFiles(person));
$("#add-negative").addEventListener("click", () => enrolFiles(person, true));
dialog.addEventListener("close", () => {
  if (!dialog.open) for (const views of dialog.querySelectorAll(".views")) views.replaceChildren();
});
