// Values as people read them.

/** Spells out the characters that would hide or reorder what is around them. For names, and for what is approved. */
export const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : new Date(time).toLocaleDateString([], { dateStyle: "medium" });
}

export const moment = (time) => time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "full" });
export const clock = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "short" });
export const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
export const size = (bytes) => (bytes < 1024 ? `${bytes} bytes` : `${Math.round(bytes / 1024).toLocaleString()} KiB`);
export const count = (number) => number.toLocaleString();
export const threadLink = (id) => `#/threads/${encodeURIComponent(id)}`;
