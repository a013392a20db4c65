// The enrol dialog's questions that are answered by tapping pictures.

import { $, fromBase64, paint, write } from "./dom.js";
import { count, moment } from "./words.js";

const faces = $("#which-faces");
const clips = $("#whose-views");

export function clearQuestions() {
  faces.replaceChildren();
  clips.replaceChildren();
}

// The request's fields for what has been asked.
export function answers() {
  const given = {};
  for (const { name, value } of faces.querySelectorAll(":checked")) (given.faces ??= [])[name] = Number(value);
  if (clips.children.length) given.move = ticked().map(({ value }) => Number(value));
  return given;
}

const ticked = () => [...clips.querySelectorAll(":checked")];

export function askWhichFaces(files) {
  const asked = files.map(({ file, source, faces: pictures }) => {
    const radio = (value) => ({ type: "radio", name: file, value, required: true });
    const choices = pictures.map((jpeg, place) => choice(radio(place + 1), `Face ${place + 1}`, jpeg));
    return question(`Which face in ${source}?`, [...choices, choice(radio(0), "None of them")]);
  });
  faces.append(...asked);
  $("input", asked[0]).focus();
}

export function askWhoseViews(stored, wrong, nameField) {
  const choices = stored.map(({ key, same, views, added, jpeg }) =>
    choice({ type: "checkbox", value: key, checked: same }, `${count(views, "view")}, added ${moment(added)}`, jpeg),
  );
  const asked = question(`These are stored as ${wrong}. Which of them show this same face?`, choices);
  const explain = () => write($("p", asked), consequence(stored.length, wrong, nameField.value.trim()));
  clips.replaceChildren(asked);
  asked.oninput = nameField.oninput = explain;
  explain();
  $("input", asked).focus();
}

function consequence(all, wrong, name) {
  const some = ticked().length;
  const example = `This face is stored as a look-alike of ${wrong}.`;
  if (!some) return `${wrong} keeps them all. ${example}`;
  if (some < all) return `Those that are ticked ${name ? `move to ${name}` : "are erased"}. ${example}`;
  if (name) return `All are ticked, so ${wrong}’s views and visits pass to ${name}, and ${wrong} is gone.`;
  return `All are ticked, so ${wrong} is forgotten, with their views and visits. This cannot be undone.`;
}

function question(text, choices) {
  const asked = document.importNode($("#question").content.firstElementChild, true);
  write($("legend", asked), text);
  $("div", asked).append(...choices);
  return asked;
}

function choice(input, text, jpeg) {
  const label = document.importNode($("#choice").content.firstElementChild, true);
  Object.assign($("input", label), input, { ariaLabel: text });
  label.title = text;
  if (jpeg) paint($("canvas", label), fromBase64(jpeg));
  else write($("span", label), text);
  return label;
}
