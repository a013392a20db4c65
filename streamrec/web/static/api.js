// Requests to the daemon. The token is kept in localStorage, which other ports cannot read.

export const session = new EventTarget(); // says "locked" when the token is refused

export function adopt(linkOrToken) {
  localStorage.token = encodeURIComponent(linkOrToken.trim().split("#token=").pop());
}

export async function request(path, { method, json, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token}` };
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  }
  const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(() => {
    throw new Error("The daemon does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) session.dispatchEvent(new Event("locked"));
  const { error, code } = await response.json().catch(() => ({ error: `Error ${response.status}` }));
  throw Object.assign(new Error(error), { code });
}

export const get = async (path, signal) => (await request(path, { signal })).json();

// Calls `action` now and after each pause, until `signal` aborts. The page's header reports failures.
export async function repeat(action, pause, signal) {
  while (!signal.aborted) {
    await action().catch((error) => signal.aborted || console.warn(error));
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

// Server-sent events, read with fetch because EventSource cannot send a header.
export async function listen(path, hear, signal) {
  const response = await request(path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) await hear(JSON.parse(line.slice(6)));
  }
}
