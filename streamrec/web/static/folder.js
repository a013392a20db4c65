// Enrols a folder that has a sub-folder for each person, chosen or dropped on the People tab.

import { compute } from "./api.js";
import { $, list } from "./dom.js";
import { enrolDropped, gallery } from "./enrol.js";
import { announce, ask, tell } from "./notice.js";
import { addRow, openOutcome, outcomeDialog, quality, showProgress, skips } from "./outcome.js";
import { count, sentence } from "./words.js";

// The daemon's limits for one request, with room for the form around the files.
const MAX_FILES = 100;
const MAX_BYTES = 250 * 2 ** 20;
const STEPS = 20; // of the progress bar. Each is a request, which takes a second or two to load the networks.
const NAMES_SHOWN = 5;

// Bins, snapshots and thumbnails, as in video/files.py. The daemon would skip them too, but they need not be sent.
const SYSTEM_NAME = new RegExp(`^(${[
  String.raw`\..*|.*\.thm|@eaDir|@tmp|@sharebin|#recycle|#snapshot|SYNO(PHOTO|FILE|VIDEO)[_:].*`,
  String.raw`@Recycle|@Recently-Snapshot|@__thumb|@Transcode|\$RECYCLE\.BIN|RECYCLE[RD]|FOUND\.\d{3}`,
  String.raw`System Volume Information|(eh)?Thumbs\.db|desktop\.ini|lost\+found`,
  String.raw`__MACOSX|Network Trash Folder|Temporary Items|Icon\r`,
].join("|")})$`, "is");
const LIKELY_SYSTEM_FOLDER = /^([@#$~].*|_.*_|LOST\.DIR|Trash|Recycle Bin)$/is;
const UNSORTED_FACES = "train"; // Frigate keeps these beside the people's folders

const some = (names) => names.slice(0, NAMES_SHOWN).join(", ") + (names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "");

// Each entry is a file and the parts of its path; an empty folder has no file. One folder that holds folders is
// everyone's; else each is a person's. Gives the files by person, and a note on all that is left out.
function byPerson(entries) {
  const litterIn = ({ path }) => path.slice(1, -1).filter((part) => LIKELY_SYSTEM_FOLDER.test(part) && !SYSTEM_NAME.test(part));
  const isOwn = (entry) => entry.file && !litterIn(entry).length && !entry.path.slice(1).some((part) => SYSTEM_NAME.test(part));
  const single = new Set(entries.map(({ path }) => path[0])).size === 1;
  const depth = single && entries.some((entry) => isOwn(entry) && entry.path.length > 2) ? 1 : 0;
  const sorted = entries.toSorted((one, other) => one.path.join("/").localeCompare(other.path.join("/")));
  const folders = Map.groupBy(sorted.filter(({ path }) => path.length > depth + 1), ({ path }) => path[depth]);
  const loose = sorted.filter((entry) => entry.path.length === depth + 1 && isOwn(entry)).map(({ file }) => file.name);
  const [people, skipped] = [new Map(), loose.length ? [`${some(loose)}: in no person's sub-folder`] : []];
  for (const [name, all] of folders) {
    if (SYSTEM_NAME.test(name) || LIKELY_SYSTEM_FOLDER.test(name) || name === UNSORTED_FACES) {
      skipped.push(`${name}: not a person's folder`);
      continue;
    }
    for (const inner of new Set(all.flatMap(litterIn))) skipped.push(`${name}/${inner}: named like a program's own folder`);
    if (!all.some(isOwn)) skipped.push(`${name}: it holds no photo or clip`);
    else people.set(name, all.filter(isOwn));
  }
  return [people, skips(skipped)];
}

// A person's files stay together if they fit, since each is checked against the others.
function batches(people) {
  const all = [[]];
  const fits = (entries) => entries.length <= MAX_FILES && entries.reduce((sum, { file }) => sum + file.size, 0) <= MAX_BYTES;
  const isStep = (batch, next) => batch.at(-1).name !== next && namesIn(batch).length >= people.size / STEPS;
  for (const [name, entries] of people) {
    for (const part of fits(entries) ? [entries] : entries.map((entry) => [entry])) {
      const last = all.at(-1);
      if (last.length && (isStep(last, name) || !fits([...last, ...part]))) all.push([]);
      all.at(-1).push(...part.map(({ file }) => ({ name, file })));
    }
  }
  return all;
}

const namesIn = (batch) => [...new Set(batch.map(({ name }) => name))];

async function send(batch, signal) {
  const body = new FormData();
  body.append("names", JSON.stringify(batch.map(({ name }) => name)));
  for (const { file } of batch) body.append("files", file, file.name);
  try {
    return (await (await compute("people/many", { body, signal })).json()).people;
  } catch ({ message }) {
    return namesIn(batch).map((name) => ({ name, problem: message, skipped: [] }));
  }
}

function showPerson({ name, problem, added, grade, views, skipped, jpeg }) {
  const verdict = problem ? `Not enrolled: ${problem}` : `${added ? "" : "Nothing new. "}${quality(grade, views)}`;
  const tone = problem ? "bad" : skipped.length ? "warn" : "good";
  addRow(name, [verdict, ...skips(skipped)].map(sentence).join(" "), jpeg, tone);
}

async function enrolPeople(entries) {
  const [people, skipped] = byPerson(entries);
  if (!people.size) return tell("Nobody is in this folder", "Each person needs a sub-folder of photos or clips that bears their name.", skipped);
  const all = people.size === 1 ? "1 person" : `${people.size} people`;
  if (!(await ask(`Enrol ${all}?`, `Each folder gives a name: ${some([...people.keys()])}.`, "Enrol"))) return;
  const stop = new AbortController();
  const [enrolled, seen] = [new Set(), new Set()];
  outcomeDialog.addEventListener("close", () => stop.abort(), { once: true });
  openOutcome("", "");
  list($("#outcome-notes"), skipped);
  const steps = batches(people);
  for (const [step, batch] of steps.entries()) {
    const now = some(namesIn(batch));
    showProgress(`Enrolling ${all}…`, `${seen.size} of ${people.size} done. Now: ${now}. Keep this page open.`, "Stop", step / steps.length);
    const outcomes = await send(batch, stop.signal);
    gallery.dispatchEvent(new Event("change"));
    if (stop.signal.aborted) return announce(`Stopped at ${now}, with ${enrolled.size} of ${people.size} enrolled`);
    for (const outcome of outcomes) {
      showPerson(outcome);
      seen.add(outcome.name);
      if (!outcome.problem) enrolled.add(outcome.name);
    }
  }
  const failed = seen.size - enrolled.size;
  const advice = failed ? `${count(failed, "folder")} could not be used. Nothing is stored twice if you try again.` : "";
  showProgress(`Enrolled ${enrolled.size} of ${seen.size}`, advice, "Done");
}

// A reader gives a folder's entries a hundred at a time.
async function filesIn(entry) {
  const promised = (call) => new Promise(call);
  const path = entry.fullPath.split("/").slice(1);
  if (entry.isFile) return [{ path, file: await promised(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const children = [];
  for (let more; (more = await promised(reader.readEntries.bind(reader))).length; ) children.push(...more);
  return children.length ? (await Promise.all(children.map(filesIn))).flat() : [{ path: [...path, ""] }];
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
