// Shows one view at a time, says when the daemon cannot be heard, and stops all traffic while the tab is hidden.

import { get, getAbout, offer, repeat, session, token } from "./api.js";
import { showCameras, watchCameras } from "./cameras.js";
import { $, mark, write } from "./dom.js";
import { showHealth, summary } from "./health.js";
import { showFilters, watchHistory } from "./history.js";
import { showHome, watchHome } from "./home.js";
import { watchHours } from "./hours.js";
import { announce } from "./notice.js";
import { watchPeople } from "./people.js";
import { showFirstSteps, watchFirstSteps, watchSettings } from "./settings.js";
import { showPresence, watchVisits } from "./visits.js";

const VIEWS = {
  live: [watchCameras, watchVisits, watchHome, watchFirstSteps],
  history: [watchHistory],
  hours: [watchHours],
  people: [watchPeople],
  health: [],
  settings: [watchSettings],
};
const POLL_MS = 1000;
const SILENCE_MS = 4000; // without a status, after which nothing is shown as current

let running = new AbortController();
let heard = -Infinity; // when the last status came
let cause = ""; // of the silence, if a proxy has told it
let watchdog;

function route() {
  if (location.hash.startsWith("#token=")) {
    offer(location.hash);
    history.replaceState(null, "", "#live");
  }
  const [asked] = location.hash.slice(1).split("?");
  const view = !token() ? "locked" : Object.hasOwn(VIEWS, asked) ? asked : "live";
  for (const section of $("main").children) section.hidden = section.id !== `${view}-view`;
  for (const tab of $("nav").children) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  $("nav").hidden = $("#summary").hidden = view === "locked";
  $("#read-only").hidden ||= view === "locked";
  running.abort();
  const { signal } = (running = new AbortController());
  clearTimeout(watchdog);
  if (view === "locked" || performance.now() - heard > SILENCE_MS) show(null, "Connecting…");
  if (view === "locked" || document.hidden) return;
  expectStatus();
  repeat(() => fetchStatus(signal), POLL_MS, signal);
  for (const watch of VIEWS[view]) watch(signal);
}

function expectStatus() {
  clearTimeout(watchdog);
  const silent = performance.now() - heard;
  watchdog = setTimeout(lose, silent < SILENCE_MS ? SILENCE_MS - silent : SILENCE_MS);
}

async function fetchStatus(signal) {
  const [status, about] = await Promise.all([get("status", signal, SILENCE_MS), getAbout(signal, SILENCE_MS)]).catch((error) => {
    cause = error.code === "bad_answer" ? `${error.message} ` : "";
    throw error;
  });
  heard = performance.now();
  cause = "";
  expectStatus();
  document.body.classList.toggle("read-only", about.read_only);
  $("#read-only").hidden = !about.read_only;
  show(status);
  showFilters(status);
}

function lose() {
  show(null, "No connection");
  write($("#offline"), `${cause || "The daemon does not answer. "}Nothing here is up to date. Trying again…`);
  $("#offline").hidden = false;
}

// With no status, `excuse` says why there is none.
function show(status, excuse) {
  $("#offline").hidden = true;
  mark($("#summary"), ...(status ? summary(status) : [excuse, excuse.endsWith("…") ? "" : "bad"]));
  showCameras(status, excuse);
  showPresence(status);
  showHome(status);
  showHealth(status);
  showFirstSteps(status);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

session.addEventListener("refused", () => {
  if (token()) {
    announce("That link is no longer valid. The page goes on with the one that it had.");
  } else {
    closeDialogs();
    write($("#unlock .error"), "The daemon did not accept this token.");
  }
  route();
});

$("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  offer(event.target.elements.token.value);
  event.target.reset();
  write($("#unlock .error"), "");
  route();
});

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
addEventListener("unhandledrejection", (event) => {
  if (typeof event.reason?.code !== "string") return; // not a request's error, but a fault of the page
  event.preventDefault();
  announce(event.reason.message);
});
addEventListener("hashchange", ({ oldURL, newURL }) => {
  const withoutHour = (url) => url.replace(/[?&]hour=\d*|\?$/, "");
  closeDialogs();
  if (withoutHour(oldURL) !== withoutHour(newURL)) scrollTo(0, 0); // the bars stay under the finger
  route();
});
addEventListener("pagehide", closeDialogs);
document.addEventListener("visibilitychange", route);
route();
