// Long-term memory: facets, and the records as a list, a timeline or recall's ranking.
import { alertBox, emptyState, h, loading, pager, redraw, toggle, withArrows } from "../dom.js";
import { visible } from "../format.js";
import { Poll } from "../poll.js";
import { PAGE, WINDOWS, browse, rank, recallable } from "./queries.js";
import { listOf, rankingOf, timelineOf } from "./rows.js";
import { openSheet } from "./sheet.js";

const FACETS = [
  ["Status", "status", "byStatus"],
  ["Kind", "kind", "byKind"],
  ["Source", "sourceType", "bySourceType"],
  ["Namespace", "namespace", "byNamespace"],
];
const MODES = { List: listOf, Timeline: timelineOf, Recall: rankingOf };
const TYPING_PAUSE_MS = 250;

export class MemoryPanel {
  // `pages` has the start of each page after the first, up to the one that is shown.
  #view = { filters: {}, text: "", mode: "List", window: "all", withExpired: false, pages: [] };
  #ranked = {};
  #typing;
  #facets = h("div.scroll", null);
  #modes = h("div.segments", { role: "group", ariaLabel: "View" });
  #records = withArrows(h("div.scroll.records", null, loading()));
  #count = h("span.muted.spacer", { role: "status" });
  #alert = alertBox();
  #window = h(
    "select",
    { ariaLabel: "Window", onchange: (event) => this.#change({ window: event.target.value }) },
    Object.entries(WINDOWS).map(([value, { label }]) => new Option(label, value, false, value === "all")),
  );
  #poll = new Poll(
    () => this.#load(),
    (found) => this.#draw(found),
    (error) => this.#trouble(error),
  );

  constructor() {
    const query = h("input", { type: "search", ariaLabel: "Search memory", placeholder: "Search for words" });
    query.oninput = () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#change({ text: query.value.trim() }), TYPING_PAUSE_MS);
    };
    const expired = h("input", { type: "checkbox", onchange: () => this.#change({ withExpired: expired.checked }) });
    const tools = h(
      "div.head",
      null,
      query,
      this.#modes,
      this.#window,
      h("label", null, expired, "Include expired"),
      this.#count,
    );
    const side = h("nav.facets", { ariaLabel: "Filters" }, this.#facets);
    this.node = h("div.memory", null, side, h("section", { ariaLabel: "Records" }, tools, this.#alert, this.#records));
  }

  open() {
    this.#change({});
  }

  close() {
    this.#poll.stop();
  }

  #change(change) {
    const { mode } = Object.assign(this.#view, { pages: [] }, change);
    const choice = (name) => toggle(name, name === mode, () => this.#change({ mode: name }));
    redraw(this.#modes, mode, () => Object.keys(MODES).map(choice));
    this.#window.hidden = mode !== "Timeline";
    this.#records.scrollTop = 0;
    this.#poll.now();
  }

  async #load() {
    const view = structuredClone(this.#view);
    if (view.mode === "Timeline") view.filters.kind ??= "episodic";
    if (view.mode !== "Recall") return { view, ...(await browse(view)) };
    view.filters.status ??= "active";
    const facets = await recallable(view);
    // A ranking may cost a call to an embedding model, so it is repeated only when the counts have moved.
    const key = JSON.stringify([view, facets]);
    if (this.#ranked.key !== key) this.#ranked = { key, found: await rank(view, facets) };
    return { view, facets, ...this.#ranked.found };
  }

  #open(id) {
    openSheet(id, () => {
      this.#ranked = {};
      this.#poll.now();
    });
  }

  #trouble(error) {
    const remedy =
      error?.code === "admin_required" ? " Run the inspector with an administrator's token or --header." : "";
    this.#alert.show(error && { message: error.message + remedy });
    if (error) this.#records.querySelector(".loading")?.remove();
  }

  #draw({ view, facets, records, total, continuation, now, unsearchedNamespaces: unsearched }) {
    if (view.pages.length && !records.length) return this.#change({ pages: view.pages.slice(0, -1) });
    redraw(this.#facets, [facets, view.filters], () => FACETS.map((each) => this.#facet(each, facets, view.filters)));
    const count = summary(view, total);
    redraw(this.#count, count, () => count);
    const minute = Math.floor(Date.now() / 60_000);
    redraw(this.#records, [view, records, continuation, unsearched, minute], () => [
      view.mode === "Recall" && h("p.note", null, "The filters count the records that recall chooses from."),
      unsearched > 0 &&
        h("p.note", null, `${unsearched} smaller namespaces were not searched. Filter further to search them.`),
      records.length ? MODES[view.mode](records, (id) => this.#open(id)) : nothing(view),
      this.#pager(view.pages, continuation && { cursor: continuation, now }),
    ]);
  }

  #pager(pages, next) {
    const newer = pages.length > 0 && (() => this.#change({ pages: pages.slice(0, -1) }));
    const older = next && (() => this.#change({ pages: [...pages, next] }));
    return pager(`Page ${pages.length + 1}`, newer || null, older);
  }

  #facet([title, name, counted], stats, filters) {
    // A chosen value stays, so that it can be turned off after its last record has gone.
    const counts = { ...stats[counted], ...(filters[name] && { [filters[name]]: stats[counted][filters[name]] ?? 0 }) };
    const choice = ([value, count]) => {
      const isOn = filters[name] === value;
      const onclick = () => this.#change({ filters: { ...this.#view.filters, [name]: isOn ? undefined : value } });
      const label = h("span", null, visible(value));
      return h(
        "button.facet",
        { key: `${name} ${value}`, ariaPressed: isOn, onclick },
        label,
        h("span.muted", null, count.toLocaleString()),
      );
    };
    const choices = Object.entries(counts)
      .sort(([a], [b]) => a.localeCompare(b))
      .map(choice);
    return h(
      "div",
      { role: "group", ariaLabel: title },
      h("h2", null, title),
      choices.length ? choices : h("p.muted", null, "None"),
    );
  }
}

function summary({ mode, text }, total) {
  if (mode === "Recall") return `The best ${PAGE} at most, in each namespace`;
  return `${total.toLocaleString()} ${text ? "found" : total === 1 ? "record" : "records"}`;
}

function nothing({ mode, text, filters }) {
  if (mode === "Recall")
    return emptyState("Nothing recalled", `No ${filters.status} record matches. Keywords match whole words.`);
  if (text) return emptyState("Nothing found", "No record has all of these words. Words match whole.");
  if (mode === "Timeline")
    return emptyState(
      "No episodes here",
      "Widen the window or the filters. Runs leave episodes when memory.episodes is enabled.",
    );
  if (Object.values(filters).some(Boolean)) return emptyState("No record matches", "Turn off a filter.");
  return emptyState("No memories yet", "An agent with a memory.py beside it can remember. Its records appear here.");
}
