// The dialog that enrols a visit, a stranger or some files, and that corrects a wrong name.
//
// Saving may be answered with a question: which face of a file, whose stored pictures these are, or whether the
// user is sure. The answer goes with the next try, and is dropped when the name or the files change.

import { compute, get } from "./api.js";
import { $, erase, paintFrom, write } from "./dom.js";
import { announce } from "./notice.js";
import { report } from "./outcome.js";
import { answers, askWhichFaces, askWhoseViews, clearQuestions } from "./questions.js";
import { sentence } from "./words.js";

export const gallery = new EventTarget(); // says "change" when the page has changed it, with `detail` after an enrolment

const dialog = $("#enrol");
const form = $("form", dialog);
const fields = form.elements;
const CORRECTION_HINT = "Give the right name, or leave it empty for someone who is not to be enrolled.";
let subject; // the request's fields that the form does not hold
let sending = null;

export function enrolFace({ visit_key: track, name }) {
  open(name ? "Add these views" : "Who is this?", "Nothing is stored until you save.", { track }, name);
}

export function enrolStranger({ stranger, best_visit }) {
  open(`Who is stranger ${stranger}?`, "All their visits get the name.", { stranger });
  paintFrom($("canvas", form), `face?visit=${best_visit}`);
}

// It saves at once. The dialog stays only if that raises a question.
export function confirmStranger({ stranger, best_visit, may_be: { id, name } }) {
  open(`Stranger ${stranger} is ${name}`, "All their visits get the name.", { stranger, person: id });
  paintFrom($("canvas", form), `face?visit=${best_visit}`);
  save();
}

export function disownFace({ visit_key: track, name }) {
  open(`Not ${name}. Who is it?`, CORRECTION_HINT, { track, wrong: name });
}

// For a new person, or for one who is enrolled.
export function enrolFiles({ id, name } = {}, negative = false) {
  const title = negative ? `A look-alike of ${name}` : name ? `More of ${name}` : "Add a person";
  open(title, "A short clip, with the head turning a little, works best.", id ? { person: id, negative } : {});
}

export function enrolDropped(files) {
  enrolFiles();
  fields.files.files = files;
}

export function closeFor(person) {
  if (dialog.open && subject.person === person) dialog.close();
}

function open(title, hint, about, name) {
  abandon();
  form.reset();
  setSubject(title, hint, about);
  fields.name.value = name ?? "";
  fields.files.disabled = Boolean(about.track || about.stranger);
  clearDoubt();
  if (about.track) paintFrom($("canvas", form), `face?${new URLSearchParams({ track: about.track })}`);
  get("people").then(suggest, console.warn);
  dialog.showModal();
}

function setSubject(title, hint, about) {
  subject = about;
  write($("#enrol-title"), title);
  write($("#enrol-hint"), hint);
  Object.assign(fields.name, { disabled: Boolean(about.person), required: !about.wrong });
}

export const suggest = (people) => $("#names").replaceChildren(...people.map(({ name }) => new Option(name)));

function clearDoubt() {
  write($(".error", form), "");
  Object.assign(fields.force, { disabled: true, checked: false });
  fields.correct.hidden = true;
}

function contents() {
  const given = { ...subject, ...answers(), force: fields.force.checked };
  if (!fields.name.disabled && fields.name.value.trim()) given.name = fields.name.value;
  if (fields.files.disabled) return { json: given };
  const body = new FormData();
  for (const [key, value] of Object.entries(given)) body.append(key, Array.isArray(value) ? JSON.stringify(value) : value);
  for (const file of fields.files.files) body.append("files", file);
  return { body };
}

function setSending(controller) {
  sending = controller;
  Object.assign(fields.save, { ariaDisabled: Boolean(sending), textContent: sending ? "Saving…" : "Save" });
  // Or a question about one name or file would be shown beside another.
  fields.name.readOnly = fields.files.inert = Boolean(sending);
}

async function save() {
  const [asked, mine] = [subject, new AbortController()];
  let detail;
  setSending(mine);
  write($(".error", form), "");
  try {
    const outcome = await (await compute("people", { signal: mine.signal, ...contents() })).json();
    if (mine.signal.aborted) return;
    detail = asked.negative ? null : { person: outcome.id };
    dialog.close();
    report(outcome, asked);
  } catch (error) {
    if (!mine.signal.aborted) showFailure(error);
  } finally {
    if (sending === mine) setSending(null);
    gallery.dispatchEvent(new CustomEvent("change", { detail }));
  }
}

// So that nothing of one face, not even a late answer, shows in the dialog of the next.
function abandon() {
  if (sending) announce("Saving was stopped. If it was nearly done, the face may be stored.");
  sending?.abort();
  setSending(null);
  erase($("canvas", form));
  clearQuestions();
}

function showFailure({ code, message, details }) {
  if (code === "unclear_face") return askWhichFaces(details.files);
  if (code === "whose_views") return askWhoseViews(details.clips, subject.wrong, fields.name);
  write($(".error", form), sentence(message));
  fields.force.disabled &&= code !== "needs_force";
  if (details?.known && !subject.wrong) {
    const textContent = subject.negative ? "See if it was enrolled by mistake" : "That name is wrong for it";
    Object.assign(fields.correct, { hidden: false, textContent, onclick: () => correct(details.known) });
  }
  $(".error", form).scrollIntoView({ block: "nearest" });
}

function correct(wrong) {
  const { negative, person, ...source } = subject;
  setSubject(`Not ${wrong}. Who is it?`, CORRECTION_HINT, negative ? { ...source, wrong } : { ...subject, wrong });
  clearDoubt();
  form.requestSubmit();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!sending) save();
});
form.addEventListener("input", ({ target }) => {
  if (target !== fields.force) clearDoubt();
  if (target === fields.files) clearQuestions();
});
dialog.addEventListener("close", () => {
  if (!dialog.open) abandon(); // the event comes late, so the dialog may have been opened again
});
