// Requests to the daemon. The token is kept in localStorage, which other ports cannot read.
//
// A connection can go silent without closing, as Wi-Fi does, so nothing is waited for without a limit.

import { duration, sentence } from "./words.js";

const ANSWER_MS = 8000; // for a request that only reads
const CHANGE_MS = 120_000; // for one that changes something, and may wait for a locked file several times
const BYTES_PER_MS = 50; // at which the files of an enrolment are sent and read, at the slowest
const SILENCE_MS = 3000; // a stream says something every second
const NO_ANSWER = "The daemon does not answer.";
const UPLOAD_LIMIT = "Raise its limit, which in nginx is client_max_body_size.";

// What a proxy in front of the daemon means by its own error pages.
const PROXY_ERRORS = {
  401: "The login to the proxy in front of the daemon has run out. Reload the page.",
  413: `The proxy in front of the daemon refuses an upload of this size. ${UPLOAD_LIMIT}`,
  502: "The proxy cannot reach the daemon.",
  503: "The proxy cannot reach the daemon.",
  504: "The proxy gave up waiting for the daemon. Raise its limit, which in nginx is proxy_read_timeout.",
};

export const session = new EventTarget(); // says "refused" when a token has been dropped

let offered = null; // a link's token, which replaces the stored one only once the daemon has accepted it

// In Home Assistant its own login stands for the token, and localStorage is shared with every add-on.
export const INGRESS = location.pathname.includes("/api/hassio_ingress/");

export const token = () => (INGRESS ? "ingress" : (offered ?? localStorage.token));

export function offer(linkOrToken) {
  offered = encodeURIComponent(linkOrToken.trim().split("#token=").pop());
}

function settle(used, accepted) {
  if (INGRESS || used !== token()) return;
  if (accepted) localStorage.token = used;
  else if (used === localStorage.token) localStorage.removeItem("token");
  offered = null;
  if (!accepted) session.dispatchEvent(new Event("refused"));
}

const withTimeout = (signal, ms) => AbortSignal.any([AbortSignal.timeout(ms), signal].filter(Boolean));

export async function request(path, { method, json, body, signal, timeout = method ? CHANGE_MS : ANSWER_MS } = {}) {
  const used = token();
  const headers = INGRESS ? { "X-Requested-With": "streamrec" } : { Authorization: `Bearer ${used}` };
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  if (timeout) signal = withTimeout(signal, timeout);
  const response = await fetch(`api/${path}`, { method, headers, body, signal }).catch((cause) => {
    if (method && cause.name === "TimeoutError") {
      const late = `The daemon has not answered within ${duration(timeout / 1000)}. The change may or may not have been made.`;
      throw Object.assign(new Error(late), { code: "no_answer" });
    }
    // A proxy may hang up on a large upload before the browser reads why.
    const cut = body instanceof FormData ? ` If a proxy is in front of it, that may refuse large uploads. ${UPLOAD_LIMIT}` : "";
    throw Object.assign(new Error(NO_ANSWER + cut), { code: "no_answer" });
  });
  if (response.ok && offered) settle(used, true);
  if (response.ok) return response;
  const said = await response.json().catch(() => null);
  const details = typeof said?.code === "string" ? said : proxyError(response.status);
  if (details.code === "unauthorized") settle(used, false);
  throw Object.assign(new Error(details.error), { code: details.code, details });
}

function proxyError(status) {
  const error = PROXY_ERRORS[status] ?? `The daemon, or a proxy in front of it, answered with HTTP status ${status}.`;
  return { error, code: "bad_answer" };
}

export const get = async (path, signal, timeout) => (await request(path, { signal, timeout })).json();

// For enrolling and merging, which load the networks and read each file.
export function compute(path, { json, body, signal }) {
  const bytes = body?.getAll("files").reduce((sum, file) => sum + file.size, 0) ?? 0;
  return request(path, { method: "POST", json, body, signal, timeout: Math.round(CHANGE_MS + bytes / BYTES_PER_MS) });
}

// The browser's clock may be wrong, so ages are taken by the daemon's. It read its clock between our question and
// its answer, which bounds the difference. The bound that makes things seem older is taken first.
let clockAheadS = Infinity; // of performance.now()

export async function getAbout(signal, timeout) {
  const asked = performance.now();
  const about = await get("about", signal, timeout);
  clockAheadS = Math.min(Math.max(clockAheadS, about.time - performance.now() / 1000), about.time - asked / 1000);
  return about;
}

// Seconds since a time by the daemon's clock. Infinite until the daemon has answered.
export const age = (time) => performance.now() / 1000 + clockAheadS - time;

// Calls `action` now and after each pause, until `signal` aborts. The page's header reports a daemon that does not
// answer. Any other failure is written into the element `fault`.
export async function repeat(action, pause, signal, fault = {}) {
  while (!signal.aborted) {
    const error = await action().then(() => null, (error) => error);
    if (error && !signal.aborted) console.warn(error);
    const text = error?.details && !signal.aborted ? `This is not up to date. ${sentence(error.message)}` : "";
    if (fault.textContent !== text) fault.textContent = text;
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

// Server-sent events, read with fetch because EventSource cannot send a header. Throws on silence.
export async function listen(path, hear, signal) {
  const line = new AbortController();
  const watchdog = () => setTimeout(() => line.abort(), SILENCE_MS);
  let timer = watchdog();
  const response = await request(path, { signal: AbortSignal.any([signal, line.signal]), timeout: 0 });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; timer = watchdog()) {
    clearTimeout(timer);
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const text of lines) if (text.startsWith("data: ")) await hear(JSON.parse(text.slice(6)));
  }
}
