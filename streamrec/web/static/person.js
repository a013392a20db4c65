// One person's dialog: their name and views, and forgetting them.

import { get, request } from "./api.js";
import { $, fill, fromBase64, paint, write } from "./dom.js";
import { enrolFiles, gallery } from "./enrol.js";
import { confirmLoss } from "./notice.js";
import { moment } from "./words.js";

const dialog = $("#person");
const nameField = $("#rename input");
let person;

const complain = (error) => write($(".error", dialog), error.message);

export async function openPerson(id) {
  write($(".error", dialog), "");
  await load(id);
  dialog.showModal();
}

async function load(id) {
  person = await get(`people/${id}`);
  write($("#person-title"), person.name);
  nameField.value = person.name;
  for (const [list, negative] of [["#own-views", false], ["#negative-views", true]]) {
    const views = person.views.filter((view) => view.negative === negative);
    fill($(list), "#view", views, (view) => view.id, (item, view, fresh) => fresh && showView(item, view));
  }
}

function showView(item, view) {
  paint($("canvas", item), fromBase64(view.jpeg));
  item.title = $("canvas", item).ariaLabel = `Added ${moment(view.added)}, quality ${view.quality}`;
  $("button", item).ariaLabel = "Remove this view";
  $("button", item).onclick = async () => {
    const neighbour = item.nextElementSibling ?? item.previousElementSibling;
    if (await change("DELETE", `/views/${view.id}`)) $("button", neighbour ?? dialog).focus();
  };
}

async function change(method, path, json) {
  write($(".error", dialog), "");
  try {
    await request(`people/${person.id}${path}`, { method, json });
  } catch (error) {
    complain(error);
    return false;
  }
  if (method === "DELETE" && !path) dialog.close();
  gallery.dispatchEvent(new Event("change"));
  return true;
}

$("#rename").addEventListener("submit", (event) => {
  event.preventDefault();
  change("PATCH", "", { name: nameField.value });
});

$("#forget").addEventListener("click", async () => {
  const text = "Their pictures and their visits are erased, and so is their face where it is " +
    "someone else's look-alike. This cannot be undone.";
  if (await confirmLoss(`Forget ${person.name}?`, text, "Forget")) change("DELETE", "");
});

$("#add-views").addEventListener("click", () => enrolFiles(person.name));
$("#add-negative").addEventListener("click", () => enrolFiles(person.name, true));
gallery.addEventListener("change", () => dialog.open && load(person.id).catch(complain));
dialog.addEventListener("close", () => {
  if (!dialog.open) for (const list of dialog.querySelectorAll(".views")) list.replaceChildren();
});
