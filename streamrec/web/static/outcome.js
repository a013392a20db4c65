// The dialog that shows what an enrolment has stored.

import { $, fromBase64, list, paint, write } from "./dom.js";
import { capital, count, sentence } from "./words.js";

export const outcomeDialog = $("#outcome");

export const quality = (grade, views) => `${capital(grade)} quality, with ${count(views, "view")}.`;

export const skips = (problems) => problems.map((problem) => `Skipped ${problem}`);

export function report(outcome, { negative, wrong }) {
  const { name, grade, views, tips, note, stored, repeated, skipped, also, visits } = outcome;
  const enrolled = name !== null && !negative;
  const title = enrolled ? `${name} is enrolled` : wrong ? "Corrected" : "Look-alike stored";
  const lines = [
    note,
    enrolled && quality(grade, views),
    enrolled && visits > 1 && `${visits} past visits have the name now.`,
    also && `This face is also enrolled as ${also}, so it may get either name or none. If they are one person, merge them.`,
  ];
  const advice = enrolled && tips.length ? [`To improve it: ${sentence(tips.join("; ")).toLowerCase()}`] : [];
  openOutcome(stored.length || wrong ? title : "Nothing new was stored", lines.filter(Boolean).join(" "));
  for (const { source, jpeg } of stored) addRow(source, "Stored.", jpeg, "good");
  for (const { source, jpeg } of repeated) addRow(source, "Was stored already.", jpeg);
  list($("#outcome-notes"), [...skips(skipped), ...advice]);
}

export function openOutcome(title, text, action = "Done") {
  showProgress(title, text, action);
  for (const each of outcomeDialog.querySelectorAll("ul")) each.replaceChildren();
  outcomeDialog.showModal();
}

// `share` is of the work that is done, while some remains.
export function showProgress(title, text, action, share) {
  Object.assign($("progress", outcomeDialog), { hidden: share === undefined, value: share ?? 0 });
  write($("#outcome-title"), title);
  write($("#outcome-text"), text);
  write($("button", outcomeDialog), action);
}

// A row with a warning or a fault goes first, where it is seen in a list of a thousand.
export function addRow(title, text, jpeg, tone = "") {
  const row = document.importNode($("#result").content.firstElementChild, true);
  row.dataset.tone = tone;
  write($("strong", row), title);
  write($("p", row), text);
  if (jpeg) paint($("canvas", row), fromBase64(jpeg));
  $("#outcome-rows")[tone === "bad" || tone === "warn" ? "prepend" : "append"](row);
}

outcomeDialog.addEventListener("close", () => {
  if (!outcomeDialog.open) for (const each of outcomeDialog.querySelectorAll("ul")) each.replaceChildren();
});
