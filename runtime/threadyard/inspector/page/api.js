// The app's API, by way of the inspector's gateway.
import { awaiting, heard, lost, SILENT } from "./connection.js";
import { parseAnswer, parseExactly } from "./json.js";

const READ_TIMEOUT_MS = 30_000;
// The app sends a ping after 15 seconds with no event.
const STREAM_SILENCE_MS = 40_000;
const STOPPED = "The inspector has stopped. Run `threadyard inspect` again.";
const OUTAGES = ["app_unreachable", "inspector_key_required"];

export class Failure extends Error {
  constructor(message, status, code) {
    super(message);
    Object.assign(this, { status, code });
  }
}

/** A failure to reach the app at all, which the banner shows. */
export class Outage extends Failure {}

// Storage, unlike a cookie, is not shared with other ports of this host.
export const keepKey = (key) => localStorage.setItem("key", key);

// A URL would take . and .. for steps in the path.
const step = (text) => encodeURIComponent(text).replaceAll(".", "%2E");
export const threadPath = (id) => `/threads/${step(id)}`;
export const recordPath = (id) => `/memory/records/${step(id)}`;
export const candidatePath = (id) => `/memory/candidates/${step(id)}`;

function outage(message, status, code) {
  lost(message);
  return new Outage(message, status, code);
}

function broken(error) {
  throw error.name === "AbortError" ? error : outage(error.name === "TimeoutError" ? SILENT : STOPPED);
}

async function send(url, options) {
  const headers = { "x-inspector-key": localStorage.getItem("key") ?? "" };
  const response = await fetch(url, { ...options, headers }).catch(broken);
  if (response.ok) return response;
  // The app's middleware may refuse in any shape, and so may a proxy that cannot reach the app.
  const [status, text] = [response.status, await response.text().catch(broken)];
  const { message, details } = parsed(text)?.error ?? {};
  const refusal = [message ?? `The app answered ${status}. ${text.slice(0, 300)}`, status, details?.code];
  if (details?.code ? OUTAGES.includes(details.code) : [502, 503, 504].includes(status)) throw outage(...refusal);
  heard();
  throw new Failure(...refusal);
}

/** The body is a file, or a value to send as JSON. */
export async function request(method, path, body, signal) {
  const sent = body instanceof Blob ? body : body && JSON.stringify(body);
  const response = await send(`api?${new URLSearchParams({ path })}`, { method, signal, body: sent });
  heard();
  return response;
}

const valueOf = async (response) => parseAnswer(await response.text().catch(broken));

export const about = async () => (await send("about")).json();
export const post = async (path, body) => valueOf(await request("POST", path, body));

/** A read that `mayWake` a sandbox has no timeout. */
export async function get(path, query = {}, { mayWake } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const signal = mayWake ? undefined : AbortSignal.timeout(READ_TIMEOUT_MS);
  return valueOf(await awaiting(request("GET", given.size ? `${path}?${given}` : path, undefined, signal)));
}

/** A read whose question is a body. */
export async function ask(path, body) {
  return valueOf(await awaiting(request("POST", path, body, AbortSignal.timeout(READ_TIMEOUT_MS))));
}

/** The value of JSON text, or undefined. */
export function parsed(text) {
  try {
    return parseExactly(text);
  } catch {
    return undefined;
  }
}

async function nextPart(reader) {
  const silence = setTimeout(() => {
    lost(SILENT);
    reader.cancel();
  }, STREAM_SILENCE_MS);
  const part = await reader.read().catch(() => ({ done: true }));
  clearTimeout(silence);
  if (!part.done) heard();
  return part;
}

/** Server-Sent Events, as [name, data], until they end, break off or fall silent. Each one's data is on one line. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let name = "";
  for (let part; !(part = await nextPart(reader)).done;) {
    const lines = part.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event: ")) name = line.slice(7);
      else if (line.startsWith("data: ")) yield [name, parseExactly(line.slice(6))];
    }
  }
}
