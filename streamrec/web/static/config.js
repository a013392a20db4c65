// Reading, trying and saving the config. Each change names the revision that it was made against.

import { get, request } from "./api.js";

const POLL_MS = 200;
const SAVE_MS = 600_000; // a reload may refit the whole gallery

export const configFile = new EventTarget(); // says "change" when the page has saved it

export const readConfig = (signal) => get("config", signal);

const post = async (path, json, signal) => (await request(`config/${path}`, { method: "POST", json, signal })).json();

export const discover = (search, signal) => post("discover", search, signal);

export const tryOut = ({ revision }, changes, signal) => post("try", { revision, changes }, signal);

// Some changes replace the page's server, so for a while there may be no answer.
export async function save(config, changes) {
  await request("config", { method: "PATCH", json: { revision: config.revision, changes } });
  for (const begun = performance.now(); performance.now() - begun < SAVE_MS; ) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    const now = await readConfig().catch((error) => {
      if (!["no_answer", "bad_answer", undefined].includes(error.code)) throw error;
    });
    if (!now || now.save.state === "pending") continue;
    configFile.dispatchEvent(new Event("change"));
    if (now.save.state === "taken") return now;
    // So that it can be put right and saved again, unless someone else has changed something too.
    if (JSON.stringify(now.settings) === JSON.stringify(config.settings)) config.revision = now.revision;
    throw new Error(`The daemon refused this, and goes on as before: ${now.save.cause}`);
  }
  throw new Error("The change is in the file, but the daemon has not said whether it took it.");
}
