// Who is at home, and the switch that arms notifications.

import { get, repeat, request } from "./api.js";
import { $, fill, mark, offerButton, write } from "./dom.js";
import { moment } from "./words.js";

const FIRST = 8; // people shown until the rest are asked for
const STATES = { true: ["Home", "good"], false: ["Away", "info"], null: ["Not known", ""] };

let household = null;
let changes = 0; // so that an answer from before a change does not undo it on the page
let heard = false;
let showsAll = false;

export function watchHome(signal) {
  repeat(async () => {
    const before = changes;
    const answer = await get("home", signal);
    if (before === changes) show(answer);
  }, 1000, signal);
}

// Nothing is shown as current while the daemon is not heard.
export function showHome(status) {
  heard = Boolean(status);
  $("#household").hidden = !(heard && household);
}

export async function changeHome(json) {
  const answer = await (await request("home", { method: "PATCH", json })).json();
  changes += 1;
  show(answer);
}

function show(answer) {
  const { people, armed } = (household = answer);
  $("#household").hidden = !heard;
  mark($("#alerts"), `Notifications are ${armed ? "armed" : "disarmed"}`, armed ? "" : "warn");
  write($("#arm"), armed ? "Disarm" : "Arm");
  $("#arm").onclick = () => changeHome({ armed: !armed });
  fill($("#whereabouts"), "#resident", showsAll ? people : people.slice(0, FIRST), (one) => one.person, showPerson);
  write($("#everyone-home"), `Show all ${people.length} (${people.filter((one) => one.home).length} at home)`);
  offerButton($("#everyone-home"), !showsAll && people.length > FIRST, () => {
    showsAll = true;
    show(household);
  });
}

function showPerson(row, { name, home, since }) {
  const [state, tone] = STATES[home];
  write($("strong", row), name);
  mark($(".state", row), since ? `${state} since ${moment(since)}` : state, tone);
  for (const button of row.querySelectorAll("button")) {
    const meant = button.value === "home";
    Object.assign(button, { ariaLabel: `${name} is ${button.value}`, ariaPressed: String(home === meant) });
    button.onclick = () => changeHome({ name, home: meant });
  }
}
