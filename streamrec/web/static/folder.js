// Enrols a folder that has a sub-folder for each person, chosen or dropped on the People tab.

import { request } from "./api.js";
import { $ } from "./dom.js";
import { enrolDropped, gallery } from "./enrol.js";
import { ask, tell } from "./notice.js";
import { addRow, openOutcome, outcomeDialog, quality, showProgress, skips } from "./outcome.js";
import { count, sentence } from "./words.js";

// The daemon's limits for one request, with room for the form around the files.
const MAX_FILES = 100;
const MAX_BYTES = 250 * 2 ** 20;
const NAMES_SHOWN = 5;
const NOT_PEOPLE = ["train", "__MACOSX", "@eaDir", "lost+found"]; // as for `enroll --people`
const FOOTAGE = /\.(jpe?g|jfif|png|hei[cf]|avif|webp|bmp|tiff?|p[gp]m|gif|mp4|m4v|mov|mkv|webm|avi|mpe?g|m?2?ts|3gp|wmv|flv|ogv|h26[45]|hevc|mjpe?g)$/i;

// Each entry is a file and the parts of its path. One folder that holds folders is everyone's; else each is a person's.
function byPerson(entries) {
  const footage = entries.filter(({ path }) => FOOTAGE.test(path.at(-1)) && !path.some((part) => part.startsWith(".")));
  const single = new Set(footage.map(({ path }) => path[0])).size === 1;
  const depth = single && footage.some(({ path }) => path.length > 2) ? 1 : 0;
  const theirs = footage.filter(({ path }) => path.length > depth + 1 && !NOT_PEOPLE.includes(path[depth]));
  theirs.sort((one, other) => one.path.join("/").localeCompare(other.path.join("/")));
  return Map.groupBy(theirs, ({ path }) => path[depth]);
}

// A person's files stay together if they fit, since each is checked against the others.
function batches(people) {
  const all = [[]];
  const fits = (entries) => entries.length <= MAX_FILES && entries.reduce((sum, { file }) => sum + file.size, 0) <= MAX_BYTES;
  for (const [name, entries] of people) {
    for (const part of fits(entries) ? [entries] : entries.map((entry) => [entry])) {
      if (all.at(-1).length && !fits([...all.at(-1), ...part])) all.push([]);
      all.at(-1).push(...part.map(({ file }) => ({ name, file })));
    }
  }
  return all;
}

async function send(batch, signal) {
  const names = batch.map(({ name }) => name);
  const body = new FormData();
  body.append("names", JSON.stringify(names));
  for (const { file } of batch) body.append("files", file, file.name);
  try {
    return (await (await request("people/many", { method: "POST", body, signal })).json()).people;
  } catch ({ message }) {
    return [...new Set(names)].map((name) => ({ name, problem: message, skipped: [] }));
  }
}

function showPerson({ name, problem, added, grade, views, skipped, jpeg }) {
  const verdict = problem ? `Not enrolled: ${problem}` : `${added ? "" : "Nothing new. "}${quality(grade, views)}`;
  const tone = problem ? "bad" : skipped.length ? "warn" : "good";
  addRow(name, [verdict, ...skips(skipped)].map(sentence).join(" "), jpeg, tone);
}

async function enrolPeople(entries) {
  const people = byPerson(entries);
  if (!people.size) return tell("Nobody is in this folder", "Each person needs a sub-folder of photos or clips that bears their name.", []);
  const names = [...people.keys()];
  const all = names.length === 1 ? "1 person" : `${names.length} people`;
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  if (!(await ask(`Enrol ${all}?`, `Each folder gives a name: ${names.slice(0, NAMES_SHOWN).join(", ")}${more}.`, "Enrol"))) return;
  const stop = new AbortController();
  const [enrolled, seen] = [new Set(), new Set()];
  outcomeDialog.addEventListener("close", () => stop.abort(), { once: true });
  openOutcome(`Enrolling ${all}…`, "Keep this page open.", "Stop");
  for (const batch of batches(people)) {
    const outcomes = await send(batch, stop.signal);
    gallery.dispatchEvent(new Event("change"));
    if (stop.signal.aborted) return;
    for (const outcome of outcomes) {
      showPerson(outcome);
      seen.add(outcome.name);
      if (!outcome.problem) enrolled.add(outcome.name);
    }
    showProgress(`Enrolling ${all}…`, `${seen.size} done. Keep this page open.`, "Stop");
  }
  const failed = seen.size - enrolled.size;
  const advice = failed ? `${count(failed, "folder")} could not be used. Nothing is stored twice if you try again.` : "";
  showProgress(`Enrolled ${enrolled.size} of ${seen.size}`, advice, "Done");
}

// A reader gives a folder's entries a hundred at a time.
async function filesIn(entry) {
  const promised = (call) => new Promise(call);
  if (entry.isFile) return [{ path: entry.fullPath.split("/").slice(1), file: await promised(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const children = [];
  for (let some; (some = await promised(reader.readEntries.bind(reader))).length; ) children.push(...some);
  return (await Promise.all(children.map(filesIn))).flat();
}

const takesDrops = () => !$("#people-view").hidden && !$("dialog[open]") && !$("body.read-only");

addEventListener("dragover", (event) => takesDrops() && event.preventDefault());
addEventListener("drop", async (event) => {
  if (!takesDrops()) return;
  event.preventDefault();
  const { items, files } = event.dataTransfer;
  const folders = [...items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry?.isDirectory);
  if (folders.length) enrolPeople((await Promise.all(folders.map(filesIn))).flat());
  else if (files.length) enrolDropped(files);
});

$("#add-folder").addEventListener("click", () => $("#folder").click());
$("#folder").addEventListener("change", ({ target }) => {
  enrolPeople([...target.files].map((file) => ({ path: file.webkitRelativePath.split("/"), file })));
  target.value = "";
});
