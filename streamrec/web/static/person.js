// One person's dialog: their name, grade and views; merging them, and forgetting them.

import { get, request } from "./api.js";
import { $, fill, fromBase64, paint, write } from "./dom.js";
import { closeFor, enrolFiles, gallery } from "./enrol.js";
import { confirmLoss, tell } from "./notice.js";
import { list, quality } from "./outcome.js";
import { capital, moment, sentence } from "./words.js";

const dialog = $("#person");
const nameField = $("#rename input");
const otherField = $("#merge input");
let person;
let removed = new Map(); // views by id. Each keeps its place, so that a second click hits no other view.
let busy = false;

export async function openPerson(id) {
  removed = new Map();
  show(await get(`people/${id}`), true);
  write($(".error", dialog), "");
  otherField.value = "";
  dialog.showModal();
}

// Keeps the dialog true to the list of everyone, whoever changes that.
export async function followPerson(everyone) {
  if (!dialog.open || busy) return;
  const now = everyone.find(({ id }) => id === person.id);
  if (now && person.listed === JSON.stringify(now)) return;
  await reload();
  person.listed = JSON.stringify(now);
}

async function reload() {
  const { id, name } = person;
  try {
    const fresh = await get(`people/${id}`);
    if (dialog.open && person.id === id) show(fresh);
  } catch (error) {
    if (error.code !== "not_found") throw error;
    if (!dialog.open || person.id !== id) return;
    closeFor(id);
    for (const each of [$("#notice"), dialog]) each.close();
    tell(`${name} is no longer enrolled`, "They were forgotten, or merged with someone, somewhere else.", []);
  }
}

function show(fresh, opening = false) {
  if (opening || fresh.name !== person.name) nameField.value = fresh.name;
  person = fresh;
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
}

function showView(item, view, fresh) {
  if (fresh) paint($("canvas", item), fromBase64(view.jpeg));
  item.title = $("canvas", item).ariaLabel = `Added ${moment(view.added)}, quality ${view.quality}`;
  item.classList.toggle("removed", removed.has(view.id));
  const toggle = async (method, note, next) => {
    if (!(await change(method, `/views/${view.id}`))) return;
    note();
    item.classList.toggle("removed", removed.has(view.id)); // at once, or a second tap would repeat the request
    await reload();
    (item.isConnected ? $(next, item) : $("#add-views")).focus();
  };
  $(".round", item).onclick = () => toggle("DELETE", () => removed.set(view.id, view), ".undo");
  $(".undo", item).onclick = () => toggle("PUT", () => removed.delete(view.id), ".round");
}

// Gives the response, or nothing if the change failed. `expected` is the code of an error that the caller handles.
async function change(method, path, json, expected) {
  if (busy) return;
  busy = true;
  dialog.ariaBusy = true;
  write($(".error", dialog), "");
  try {
    const response = await request(`people/${person.id}${path}`, { method, json });
    gallery.dispatchEvent(new Event("change"));
    return response;
  } catch (error) {
    if (expected && error.code === expected) return error;
    const advice = error.code === "name_taken" ? " If they are one person, merge them below." : "";
    write($(".error", dialog), sentence(error.message) + advice);
    $(".error", dialog).scrollIntoView({ block: "nearest" });
  } finally {
    busy = false;
    dialog.ariaBusy = null;
  }
}

$("#rename").addEventListener("submit", (event) => {
  event.preventDefault();
  change("PATCH", "", { name: nameField.value });
});

$("#merge").addEventListener("submit", async (event) => {
  event.preventDefault();
  const into = otherField.value.trim();
  const text = `${into} gets the views and visits, and ${person.name} is gone. This cannot be undone.`;
  if (!(await confirmLoss(`Merge ${person.name} into ${into}?`, text, "Merge"))) return;
  let done = await change("POST", "/merge", { into }, "needs_force");
  if (done instanceof Error) {
    const sure = await confirmLoss("Are you sure?", `${sentence(done.message)} Both would get one name.`, "Merge anyway");
    done = sure && (await change("POST", "/merge", { into, force: true }));
  }
  if (!done) return;
  dialog.close();
  await openPerson((await done.json()).id);
});

$("#forget").addEventListener("click", async () => {
  const text = "Their pictures and their visits are erased, and so is their face where it is " +
    "someone else's look-alike. This cannot be undone.";
  if ((await confirmLoss(`Forget ${person.name}?`, text, "Forget")) && (await change("DELETE", ""))) dialog.close();
});

$("#add-views").addEventListener("click", () => enrolFiles(person));
$("#add-negative").addEventListener("click", () => enrolFiles(person, true));
dialog.addEventListener("close", () => {
  if (!dialog.open) for (const views of dialog.querySelectorAll(".views")) views.replaceChildren();
});
