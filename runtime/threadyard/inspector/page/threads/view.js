// One thread. Its row is polled, and its stream is joined whenever the row shows something that is not drawn yet.
import { events, get, Outage, post, request, threadPath } from "../api.js";
import { alertBox, button, confirmed, emptyState, h, loading, redraw } from "../dom.js";
import { visible } from "../format.js";
import { Poll } from "../poll.js";
import { Composer, isStateless } from "./composer.js";
import { openHistory } from "./history.js";
import { promptForm } from "./prompts.js";
import { Side } from "./side.js";
import { statusBadge } from "./status.js";
import { Transcript } from "./transcript.js";

const NEAR_THE_END_PX = 80;
const PATIENCE_MS = 3000;
// A browser makes six connections to the inspector, for all its tabs together.
const MOST_STREAMS = 3;
const UNANSWERED = { message: "The app did not answer that. If it has had no effect, try it again." };

export class ThreadView {
  #thread = null;
  #stream = null;
  #drawnVersion;
  #route;
  #keepsOutput = false;
  #closing = new AbortController();
  #changed;
  #head = h("div.head", null);
  #side = new Side();
  #prompts = h("div.prompts", { ariaLive: "polite" });
  #lastError = alertBox();
  #pollAlert = alertBox();
  #actionAlert = alertBox();
  #transcript = new Transcript((todos) => this.#side.drawPlan(todos));
  #composer;
  #scroller = h("div.scroll", { tabIndex: 0, role: "region", ariaLabel: "Transcript" });
  #poll = new Poll(
    () => get(threadPath(this.id)),
    (thread) => this.#drawThread(thread),
    (error) => this.#trouble(error),
  );

  /** With no id, it is a thread that the first turn will make. */
  constructor(id, changed) {
    this.id = id;
    this.#changed = changed;
    this.#composer = new Composer(
      () => this.id,
      (route, input) => this.#send(route, input),
    );
    this.#scroller.append(h("div.column", null, this.#transcript.node, this.#lastError, this.#prompts));
    const alerts = [this.#pollAlert, this.#actionAlert];
    const talk = h(
      "section.talk",
      { ariaLabel: "Conversation" },
      this.#head,
      this.#scroller,
      alerts,
      this.#composer.node,
    );
    this.node = h("div.thread", null, talk, this.#side.node);
    this.#drawHead();
    const hint =
      "Choose a route and send it a message. Tool calls, the plan and requests for approval appear as they happen.";
    this.#transcript.placeholder(id === null ? emptyState("Start a thread", hint) : loading());
    if (id !== null) this.#watch();
    document.addEventListener("visibilitychange", () => this.#makeRoom(), { signal: this.#closing.signal });
  }

  close() {
    this.#poll.stop();
    this.#side.workspace.close();
    this.#composer.close();
    this.#closing.abort();
    this.#stream?.abort();
    this.node.remove();
  }

  #watch() {
    this.#poll.now();
    this.#side.workspace.open(this.id);
  }

  #trouble(error) {
    const isGone = error?.code === "thread_not_found";
    this.#pollAlert.show(isGone ? null : error);
    if (!isGone || this.#drawnVersion === "gone") return;
    [this.#thread, this.#drawnVersion] = [null, "gone"];
    this.#transcript.placeholder(emptyState("No such thread", "It was deleted, or is not yours to read."));
    this.#drawHead();
    this.#drawPrompts([]);
    this.#lastError.show();
    this.#composer.prepare();
    this.#side.clear();
  }

  /** A hidden tab gives up its stream if others need the connection, and joins it again when it is shown. */
  async #makeRoom() {
    const stream = this.#stream;
    if (document.hidden && stream?.isOpen && (await navigator.locks.query()).held.length > MOST_STREAMS) stream.abort();
  }

  #drawThread(thread) {
    this.#thread = thread;
    this.#drawHead();
    this.#side.drawUsage(thread.usage);
    this.#lastError.show(thread.last_error && { message: `The last run failed. ${thread.last_error}` });
    const waits = thread.metadata.parked_route && "Answer the request above to go on.";
    this.#composer.prepare(thread.metadata.route, thread.status === "busy" ? "A run is in flight." : waits);
    const version = `${thread.status} ${thread.updated_at}`;
    if (this.#stream || (thread.status !== "busy" && version === this.#drawnVersion)) return;
    this.#drawnVersion = version;
    if (thread.metadata.route) this.#attach();
    else this.#transcript.placeholder(emptyState("Nothing has run yet", "Send the first message."));
  }

  #drawHead() {
    const thread = this.#thread;
    redraw(this.#head, [this.id, thread?.status, thread?.last_error, thread?.metadata.parked_route], () => [
      h("h2.clip", null, this.id === null ? "New thread" : visible(this.id)),
      thread && h("span", { role: "status" }, statusBadge(thread)),
      h("span.spacer"),
      thread?.status === "busy" && button("Cancel run", () => this.#act(() => post(`${threadPath(this.id)}/cancel`))),
      thread && button("History", () => this.#openHistory(), ".quiet"),
      thread && button("Delete", () => this.#delete(), ".quiet"),
    ]);
  }

  #drawPrompts(prompts) {
    redraw(
      this.#prompts,
      prompts,
      () =>
        prompts.length > 0 &&
        promptForm(
          prompts,
          (id) => this.#transcript.taskOf(id),
          (answers) => this.#resume(answers),
        ),
    );
  }

  /** Resolves to whether it worked. */
  async #act(action) {
    const [outcome] = await Promise.allSettled([action()]);
    const error = outcome.reason instanceof Outage ? UNANSWERED : outcome.reason;
    this.#actionAlert.show(error?.name === "AbortError" ? null : error);
    return outcome.status === "fulfilled";
  }

  async #delete() {
    if (!(await confirmed("Delete this thread?", "Its conversation and its workspace are removed for good.", "Delete")))
      return;
    if (await this.#act(() => request("DELETE", threadPath(this.id)))) location.hash = "#/threads";
  }

  #send(route, input) {
    return this.#act(async () => {
      const id = this.id ?? crypto.randomUUID();
      const response = await this.#join("POST", `${threadPath(id)}/runs/stream`, { route, input });
      if (this.id === null) {
        this.id = id;
        history.replaceState(null, "", `#/threads/${id}`);
        this.#side.workspace.open(id);
      }
      this.#route = route;
      this.#transcript.input(input);
      this.#began(response);
    });
  }

  #openHistory() {
    const dialog = openHistory(this.#thread, (...given) => this.#branch(...given));
    this.#closing.signal.addEventListener("abort", () => dialog.close());
  }

  async #branch({ checkpoint_id: checkpoint, values }, route, input) {
    const response = await this.#join("POST", `${threadPath(this.id)}/runs/stream`, { route, input, checkpoint });
    this.#route = route;
    this.#transcript.state({ values, input, resume: !input.messages, live: true, interrupts: [] });
    this.#began(response);
  }

  #resume(resume) {
    const body = { route: this.#thread.metadata.parked_route ?? this.#thread.metadata.route, resume };
    return this.#act(async () => this.#began(await this.#join("POST", `${threadPath(this.id)}/resume`, body)));
  }

  #began(response) {
    if (!this.#composer.node.contains(document.activeElement)) this.#scroller.focus();
    this.#drawPrompts([]);
    this.#lastError.show();
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#follow(response);
    this.#refresh();
  }

  #refresh() {
    this.#poll.now();
    this.#changed();
  }

  async #attach() {
    this.#route = this.#thread.metadata.route;
    const note = "The run's server has stopped. It goes on, and appears here, once a server takes it up.";
    const waiting =
      this.#thread.status === "busy" && setTimeout(() => this.#actionAlert.show({ message: note }), PATIENCE_MS);
    try {
      this.#follow(await this.#join("GET", `${threadPath(this.id)}/runs/stream`));
    } catch (error) {
      this.#drawnVersion = null;
      if (error.name !== "AbortError" && !(error instanceof Outage)) this.#pollAlert.show(error);
    }
    clearTimeout(waiting);
    if (this.#actionAlert.textContent === note) this.#actionAlert.show();
  }

  /** Opens a stream in place of any other. */
  async #join(method, path, body) {
    this.#stream?.abort();
    const stream = (this.#stream = new AbortController());
    try {
      return await request(method, path, body, stream.signal);
    } catch (error) {
      if (this.#stream === stream) this.#stream = null;
      throw error;
    }
  }

  async #follow(response) {
    const stream = Object.assign(this.#stream, { isOpen: true });
    let [isLive, last] = [true, null];
    const read = async () => {
      for await (const [name, data] of events(response)) {
        if (stream.signal.aborted) return;
        if (name === "state") isLive = data.live;
        if (isLive || name === "state") this.#keepingTheEnd(() => this.#apply(name, data));
        last = name;
      }
    };
    // The lock is only for counting.
    await navigator.locks.request("stream", { mode: "shared" }, read);
    if (this.#stream === stream) this.#stream = null;
    // A stream that broke off is joined again at the next poll.
    if (last !== "done") this.#drawnVersion = null;
    else if (isLive) this.#refresh();
  }

  #apply(name, data) {
    try {
      if (name === "state") this.#drawState(data);
      else if (name === "done") this.#drawEnd(data.output);
      else this.#transcript.event(name, data);
    } catch (error) {
      // A raw graph's state can have any shape, and its prompts must still be answerable.
      this.#actionAlert.show({ message: `Part of this thread cannot be shown: ${error.message}` });
    }
    if (name === "state") this.#drawPrompts(data.interrupts.map((each) => each.value));
    this.#side.workspace.notice(name, data);
  }

  /** The state that follows is the last word on a turn, except on a route that keeps none. */
  #drawEnd(output) {
    this.#keepsOutput = isStateless(this.#route);
    if (this.#keepsOutput) this.#transcript.value("Output", output);
  }

  #drawState(state) {
    const isStale = state.live || !this.#keepsOutput;
    this.#keepsOutput = false;
    if (isStale) this.#transcript.state(state);
    if (!state.live) this.#composer.settle(this.#thread?.last_error ? this.#transcript.lastAsked : null);
  }

  /** Follows new content, unless the reader has scrolled away from the end. */
  #keepingTheEnd(change) {
    const box = this.#scroller;
    const [top, wasAtEnd] = [box.scrollTop, box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX];
    change();
    box.scrollTop = wasAtEnd ? box.scrollHeight : top;
  }
}
