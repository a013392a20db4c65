// The one dialog for settings. It is built from a list of fields, and its actions get the values that were changed.
//
// A field has a `key`, a `label` and a `kind` from KINDS, and may have `options` as [value, label], a `hint`, an
// `example`, and `more` to fold it away. An action has a `label`, a text for while it is `busy`, and `run`.

import { $, erase, fill, fromBase64, paint, write } from "./dom.js";
import { sentence } from "./words.js";

const TONES = { ok: "good", warning: "warn", fault: "bad" };
const UNITS_S = { d: 86400, h: 3600, min: 60, s: 1 };

const dialog = $("#setting");
const form = $("form", dialog);
let running = new AbortController();
let controls = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Each kind gives the element, and a function that reads its value. Empty text is null, which means the default.
const KINDS = {
  text({ label, example = "", required = false, type = "text" }, value) {
    const autocomplete = type === "password" ? "new-password" : "off"; // or the browser fills in another login
    const input = element("input", { type, required, autocomplete, value: value ?? "", placeholder: example });
    Object.assign(input, { spellcheck: false, autocapitalize: "none" });
    return [element("label", {}, label, input), () => (type === "password" ? input.value : input.value.trim()) || null];
  },
  password: (field) => KINDS.text({ ...field, type: "password" }),
  words: (field, value) => KINDS.text(field, value?.join(", ")),
  time(field, seconds) {
    const [unit, size] = Object.entries(UNITS_S).find(([, size]) => seconds && seconds % size === 0) ?? ["s", 1];
    return KINDS.text(field, `${seconds / size} ${unit}`);
  },
  check({ label }, value) {
    const input = element("input", { type: "checkbox", checked: Boolean(value) });
    return [element("label", { className: "check" }, input, label), () => input.checked];
  },
  choice({ label, options }, value) {
    const choices = options.map(([each, text]) => new Option(text, text, false, same(each, value)));
    const select = element("select", { ariaLabel: label }, ...choices);
    return [element("label", {}, label, select), () => options[select.selectedIndex][0]];
  },
  some({ label, options, required }, values) {
    const others = values.filter((value) => !options.some(([each]) => each === value));
    const all = [...options, ...others.map((value) => [value, value])];
    const boxes = all.map(([each, text]) => KINDS.check({ label: text }, values.includes(each)));
    const group = element("fieldset", { hidden: !all.length }, element("legend", {}, label), ...boxes.map(([box]) => box));
    const read = () => all.filter((_, n) => boxes[n][1]()).map(([each]) => each);
    group.oninput = () => $("input", group).setCustomValidity(required && !read().length ? "Choose one at least." : "");
    return [group, () => (read().length ? read() : null)];
  },
};

const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export const formValues = () => Object.fromEntries(controls.map(({ key, read }) => [key, read()]));

const changes = () => Object.fromEntries(controls.filter((one) => !same(one.read(), one.first)).map(({ key, read }) => [key, read()]));

// The last action is the main one. `start` is run at once.
export function openForm({ title, hint = "", fields = [], values = {}, actions, start }) {
  running.abort();
  write($("h2", form), title);
  write($(".hint", form), hint);
  controls = fields.map((field) => {
    const [control, read] = KINDS[field.kind ?? "text"](field, values[field.key]);
    const row = element("div", { className: "field" }, control, element("p", { className: "quiet" }, field.hint ?? ""));
    return { ...field, row, read, first: read() };
  });
  const rows = (more) => controls.filter((one) => Boolean(one.more) === more).map(({ row }) => row);
  $(".fields", form).replaceChildren(...rows(false));
  $("details > div", form).replaceChildren(...rows(true));
  Object.assign($("details", form), { open: false, hidden: !rows(true).length });
  const buttons = actions.map((action) => {
    const isMain = action === actions.at(-1) && fields.length > 0;
    const look = { type: isMain ? "submit" : "button", className: isMain ? "primary" : (action.style ?? "") };
    return element("button", { ...look, onclick: isMain ? null : () => perform(action) }, action.label);
  });
  $(".buttons", form).replaceChildren(...buttons);
  form.onsubmit = (event) => {
    event.preventDefault();
    perform(actions.at(-1));
  };
  showTrial(form, {});
  offerChoices([]);
  showState("", "");
  if (!dialog.open) dialog.showModal();
  ($(".fields input", form) ?? buttons[0]).focus();
  if (start) perform(start);
}

export const closeForm = () => dialog.close();

// An action takes the place of a search or a trial that is under way, but waits for a save.
async function perform({ run, busy = "", style, isSave }) {
  if (form.ariaBusy || (busy && style !== "danger" && !form.reportValidity())) return;
  running.abort();
  const { signal } = (running = new AbortController());
  form.ariaBusy = isSave ? "true" : null;
  showState(busy, "");
  const error = await (async () => run(changes(), signal))().then(() => "", explain);
  if (signal.aborted) return;
  form.ariaBusy = null;
  showState("", error);
}

export const explain = ({ code, message }) =>
  code === "changed_meanwhile" ? "The config was changed meanwhile, so nothing was saved. Close this, and open it again." : sentence(message);

function showState(busy, error) {
  if (!busy) form.ariaBusy = null;
  write($(".busy", form), busy);
  write($(".error", form), error);
  if (busy || error) $(".buttons", form).scrollIntoView({ block: "nearest" });
}

export function showFindings(list, findings) {
  fill(list, "#finding", findings, (each) => findings.indexOf(each), (item, { grade, subject, text }) => {
    item.dataset.tone = TONES[grade];
    write(item, subject === "sub-stream" ? `Sub-stream: ${text}` : sentence(text));
  });
}

function showTrial(within, { findings = [], jpeg }) {
  showFindings($(".findings", within), findings);
  if (jpeg) paint($("canvas", within), fromBase64(jpeg));
  else erase($("canvas", within));
}

export const showResult = (trial) => showTrial(form, trial);

// Each has a `title`, a `text`, and an `action` unless it cannot be chosen.
export function offerChoices(choices) {
  fill($(".choices", form), "#setting-row", choices, (each) => choices.indexOf(each), (row, choice) => {
    showRow(row, { ...choice, open: choice.action && (() => perform(choice.action)) });
  });
}

export function showRow(row, { title, text, open }) {
  write($("strong", row), title);
  write($(".quiet", row), text);
  Object.assign($("button", row), { onclick: open, disabled: !open });
}

// A refusal that comes after the dialog was closed would be lost.
dialog.addEventListener("cancel", (event) => form.ariaBusy && event.preventDefault());
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  running.abort();
  $(".fields", form).replaceChildren(); // with any password
  erase($("canvas", form));
});
