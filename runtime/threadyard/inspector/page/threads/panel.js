// The list of threads, beside the one that is open.
import { get } from "../api.js";
import { alertBox, emptyState, h, loading, pager, redraw, toggle, withArrows } from "../dom.js";
import { ago, threadLink, visible } from "../format.js";
import { Poll } from "../poll.js";
import { statusBadge } from "./status.js";
import { ThreadView } from "./view.js";

const FILTERS = {
  All: {},
  Busy: { status: "busy" },
  Interrupted: { status: "interrupted" },
  Idle: { status: "idle" },
  Failed: { failed: true },
};
const TYPING_MS = 200;

export class ThreadsPanel {
  #chosen;
  #words = "";
  #typing;
  #isTurning = false;
  #cursors = [];
  #view = null;
  #search = h("input", {
    type: "search",
    maxLength: 256,
    ariaLabel: "Search threads",
    placeholder: "Search titles and ids",
    oninput: () => this.#typed(),
  });
  #filters = h("div.segments", { role: "group", ariaLabel: "Status" });
  #rows = withArrows(h("div.scroll", null, loading()));
  #alert = alertBox();
  #poll = new Poll(
    () => get("/threads", { ...FILTERS[this.#chosen], q: this.#words, cursor: this.#cursors.at(-1) }),
    (page) => this.#draw(page),
    this.#alert.show,
  );

  constructor() {
    const head = h("div.head", null, h("h2", null, "Threads"), h("a.button", { href: "#/threads" }, "New thread"));
    this.node = h(
      "div.threads",
      null,
      h("nav.list", { ariaLabel: "Threads" }, head, this.#search, this.#filters, this.#alert, this.#rows),
    );
    this.#filter("All");
  }

  open(id) {
    this.#view?.close();
    this.#view = new ThreadView(id, () => this.#poll.now());
    this.node.append(this.#view.node);
    this.#poll.now();
  }

  close() {
    this.#poll.stop();
    this.#view?.close();
  }

  #filter(chosen) {
    this.#chosen = chosen;
    const choice = (label) => toggle(label, label === chosen, () => this.#filter(label));
    redraw(this.#filters, chosen, () => Object.keys(FILTERS).map(choice));
    this.#turnTo([]);
  }

  #typed() {
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => this.#turnTo([]), TYPING_MS);
  }

  #turnTo(cursors) {
    [this.#cursors, this.#words, this.#isTurning] = [cursors, this.#search.value.trim(), true];
    this.#poll.now();
  }

  #draw({ threads, next_cursor: next }) {
    const ages = threads.map((thread) => ago(thread.updated_at));
    const back = this.#cursors.length ? () => this.#turnTo(this.#cursors.slice(0, -1)) : null;
    const forward = next ? () => this.#turnTo([...this.#cursors, next]) : null;
    redraw(this.#rows, [threads, ages, next, this.#cursors, this.#chosen, this.#words, this.#view.id], () => [
      threads.map((thread, at) => this.#row(thread, ages[at])),
      !threads.length && this.#nothing(next),
      pager("", back, forward),
    ]);
    if (this.#isTurning) this.#rows.scrollTop = 0;
    this.#isTurning = false;
  }

  #nothing(hasMore) {
    if (hasMore) return emptyState("None among these", "There are older threads to look through.");
    if (this.#words) return emptyState("No thread matches", "Each word must be in its title or its id.");
    if (this.#chosen !== "All")
      return emptyState(`No ${this.#chosen.toLowerCase()} threads`, "They appear here as their status changes.");
    return emptyState("No threads yet", "Send a message to start one.");
  }

  #row(thread, age) {
    const id = thread.thread_id;
    return h(
      "a.row",
      { key: id, href: threadLink(id), ariaCurrent: id === this.#view.id ? "true" : null },
      h("span.name.clip", null, visible(thread.title ?? id)),
      statusBadge(thread),
      h("span.muted.mono.clip", null, thread.metadata.route ?? "no run yet"),
      h("span.muted", null, age),
      thread.title && h("span.id.muted.mono.clip", null, visible(id)),
    );
  }
}
