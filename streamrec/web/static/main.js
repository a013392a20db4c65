// Shows one view at a time, and stops all traffic while the tab is hidden.

import { adopt, get, repeat, session } from "./api.js";
import { showCameras, watchCameras } from "./cameras.js";
import { $, mark, write } from "./dom.js";
import { showHealth, summary } from "./health.js";
import { watchPeople } from "./people.js";
import { watchVisits } from "./visits.js";

const VIEWS = { live: [watchCameras, watchVisits], people: [watchPeople], health: [] };

let running = new AbortController();

function route() {
  if (location.hash.startsWith("#token=")) {
    adopt(location.hash);
    history.replaceState(null, "", "#live");
  }
  const asked = location.hash.slice(1);
  const view = !localStorage.token ? "locked" : Object.hasOwn(VIEWS, asked) ? asked : "live";
  for (const section of $("main").children) section.hidden = section.id !== `${view}-view`;
  for (const tab of $("nav").children) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  $("nav").hidden = $("#summary").hidden = view === "locked";
  running.abort();
  const { signal } = (running = new AbortController());
  if (view === "locked" || document.hidden) return;
  repeat(() => showStatus(signal), 2000, signal);
  for (const watch of VIEWS[view]) watch(signal);
}

async function showStatus(signal) {
  const status = await get("status", signal).catch(() => null);
  if (signal.aborted) return;
  mark($("#summary"), ...summary(status));
  showCameras(status);
  showHealth(status);
}

session.addEventListener("locked", () => {
  localStorage.removeItem("token");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  write($("#unlock .error"), "The daemon did not accept this token.");
  route();
});

$("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  adopt(event.target.elements.token.value);
  event.target.reset();
  route();
});

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", route);
route();
