// How numbers and verdicts are worded.

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.round(seconds), 1)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// An address at its start keeps its case.
export const sentence = (text) => (/^\w+:/.test(text) ? text : capital(text)).replace(/([^.?])$/, "$1.");

export const clock = (time) => new Date(1000 * time).toLocaleTimeString([], { timeStyle: "short" });

export const isoDay = (date) => date.toLocaleDateString("sv"); // Swedish writes dates as ISO does

export const addDays = (date, days) => new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);

export const nothingKeptBefore = (time) =>
  `Nothing is kept from before ${new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}.`;

export function dayName(date) {
  const daysAgo = Math.round((new Date().setHours(12) - new Date(date).setHours(12)) / 86_400_000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const name = { 0: "Today", 1: "Yesterday" }[daysAgo];
  return name ?? date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "short", year });
}

export function moment(time) {
  const day = dayName(new Date(1000 * time));
  return day === "Today" ? clock(time) : `${day}, ${clock(time)}`;
}

export const VERDICTS = ["identified", "unknown", "unsure", "faceless", "spoof"];

export const FLAWS = {
  small: "too small",
  dark: "too dark",
  blurred: "blurred",
  turned: "turned away",
  hidden: "partly hidden",
};

// Of a visit, or of a visitor in a scene.
export function verdict({ name, stranger, verdict }) {
  if (verdict === "spoof") return { label: "A picture", tone: "bad" };
  if (name !== null) return { label: name, tone: "good" };
  if (verdict === "faceless") return { label: "Someone", tone: "info" };
  if (verdict !== "unknown") return { label: "Not sure", tone: "" };
  return { label: stranger ? `Stranger ${stranger}` : "Unknown", tone: "warn" };
}
