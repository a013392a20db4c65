// The dialog that enrols a face in view or some files, as a person or as their look-alike.

import { get, request } from "./api.js";
import { $, erase, paintFrom, write } from "./dom.js";
import { tell } from "./notice.js";
import { capital, count } from "./words.js";

export const gallery = new EventTarget(); // says "change" when the page has changed it

const dialog = $("#enrol");
const form = $("form", dialog);
const fields = form.elements;
let subject; // { track, negative }
let sending = null;

export function enrolFace({ track, name }) {
  const hint = "Nothing is stored until you save.";
  open(name === null ? "Who is this?" : "Add these views", hint, { track, name });
}

export function disownFace({ track, name }) {
  const hint = "This face is stored as a look-alike, and is not given the name again.";
  open(`This is not ${name}`, hint, { track, name, negative: true });
}

export function enrolFiles(name = "", negative = false) {
  const title = negative ? `A look-alike of ${name}` : name ? `More of ${name}` : "Add a person";
  open(title, "A short clip, with the head turning a little, works best.", { name, negative });
}

function open(title, hint, { track, name, negative = false }) {
  subject = { track, negative };
  form.reset();
  write($("#enrol-title"), title);
  write($("#enrol-hint"), hint);
  Object.assign(fields.name, { value: name ?? "", readOnly: negative });
  fields.files.disabled = Boolean(track);
  dropQuestions();
  if (track) paintFrom($("canvas", form), `face?${new URLSearchParams({ track })}`);
  get("people").then(suggest, console.warn);
  dialog.showModal();
}

// What was answered about some files must not hold for others.
function dropQuestions() {
  write($(".error", form), "");
  fields.face.disabled = fields.force.disabled = true;
  fields.force.checked = false;
}

const suggest = (people) => $("#names").replaceChildren(...people.map(({ name }) => new Option(name)));

function contents() {
  const body = new FormData(form);
  if (subject.track) return { json: { ...Object.fromEntries(body), ...subject } };
  body.append("negative", subject.negative);
  return { body };
}

function setSending(controller) {
  sending = controller;
  Object.assign(fields.save, { ariaDisabled: Boolean(sending), textContent: sending ? "Saving…" : "Save" });
}

function report({ name, grade, views, tips, skipped }) {
  const notes = skipped.map((problem) => `Skipped ${problem}`);
  if (subject.negative) return tell("Look-alike stored", `This face will not be taken for ${name}.`, notes);
  const text = `${capital(grade)} quality, with ${count(views, "view")}.`;
  tell(`${name} is enrolled`, tips.length ? `${text} To improve it:` : text, [...tips.map(capital), ...notes]);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  setSending(new AbortController());
  write($(".error", form), "");
  try {
    const response = await request("people", { method: "POST", signal: sending.signal, ...contents() });
    const outcome = await response.json();
    dialog.close();
    gallery.dispatchEvent(new Event("change"));
    report(outcome);
  } catch (error) {
    const known = error.code === "needs_force";
    write($(".error", form), known ? `${capital(error.message)}.` : error.message);
    if (known) fields.force.disabled = false;
    if (error.code === "unclear_face") fields.face.disabled = false;
  } finally {
    setSending(null);
  }
});

fields.files.addEventListener("change", dropQuestions);
dialog.addEventListener("close", () => {
  sending?.abort();
  erase($("canvas", form));
});
