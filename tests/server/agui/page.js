// Runs a test's lines as a page would, with the real client, whose verifier throws on an event out of order.
import { HttpAgent } from "@ag-ui/client";

const [url, threadId, lines] = process.argv.slice(2);
const runs = [];

class Page extends HttpAgent {
  constructor(options = {}) {
    super({ url, threadId, ...options });
  }

  async go(parameters = {}, onEvent = () => {}) {
    const events = [];
    runs.push(events);
    await this.runAgent(parameters, { onEvent: ({ event }) => void (events.push(event), onEvent(event)) });
    return this;
  }

  say(content, ...rest) {
    this.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return this.go(...rest);
  }

  answer(payload) {
    return this.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));
  }

  get calls() {
    return this.messages.flatMap((message) => message.toolCalls ?? []);
  }
}

const api = (path, body) =>
  fetch(new URL(`/threads/${threadId}/${path}`, url), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
const signal = () => console.log("signal");
const AsyncFunction = (async () => {}).constructor;
const first = new Page();
const page = (await new AsyncFunction("page", "Page", "api", "signal", lines)(first, Page, api, signal)) ?? first;
const seen = JSON.stringify({ runs, first: first.messages, messages: page.messages, state: page.state });
// A page that is left in mid-stream would keep the process alive.
process.stdout.write(`${seen}\n`, () => process.exit());
