// Everyone who is enrolled.

import { get, repeat } from "./api.js";
import { $, fill, paintFrom, write } from "./dom.js";
import { enrolFiles, gallery, suggest } from "./enrol.js";
import "./folder.js";
import { followPerson, openPerson } from "./person.js";
import { count } from "./words.js";

const MOST = 60; // shown at once; the search finds the others

let people = [];

export const watchPeople = (signal) => repeat(() => refresh(signal), 2000, signal, $("#people-fault"));

async function refresh(signal) {
  people = await get("people", signal);
  show();
  await followPerson(people);
}

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function show() {
  const sought = plain($("#search").value.trim());
  const found = people.filter(({ name }) => plain(name).includes(sought));
  fill($("#everyone"), "#someone", found.slice(0, MOST), (person) => person.id, showPerson);
  const advice = $("body.read-only") ? "" : " Add photos or a clip here, drop a folder of people, or choose a face on a live camera.";
  write($("#nobody"), people.length ? "Nobody has such a name." : `Nobody is enrolled yet.${advice}`);
  write($("#unlisted"), found.length > MOST ? `Search to find the other ${found.length - MOST}.` : "");
}

function showPerson(item, { id, name, views, negatives }) {
  write($("strong", item), name);
  write($(".quiet", item), count(views, "view") + (negatives ? ` · ${count(negatives, "look-alike")}` : ""));
  $("button", item).onclick = () => {
    suggest(people.filter((other) => other.id !== id));
    return openPerson(id);
  };
  if (item.dataset.views !== String(views)) paintFrom($("canvas", item), `people/${id}/portrait`);
  item.dataset.views = views;
}

$("#search").addEventListener("input", show);
$("#add-person").addEventListener("click", () => enrolFiles());
gallery.addEventListener("change", () => $("#people-view").hidden || refresh().catch(console.warn));
