// A list that is read only when asked, a page at a time.
import { Outage } from "./api.js";
import { alertBox, button, h, loading } from "./dom.js";

const RETRY_MS = 2000;

export class Pages {
  #newest = 0;
  #alert = alertBox();
  #content = h("div", null);
  node = h("div.scroll", null, this.#alert, this.#content);

  /** `load` takes a cursor, and gives a page with any `next_cursor`. `build` gives that page's nodes. */
  constructor(load, build) {
    Object.assign(this, { load, build });
  }

  /** Shows the page that the cursors lead to, from its top. */
  async turnTo(cursors = []) {
    const mine = ++this.#newest;
    const hadFocus = this.node.contains(document.activeElement);
    this.#alert.show();
    this.#content.replaceChildren(loading());
    const [{ value: page, reason }] = await Promise.allSettled([this.load(cursors.at(-1))]);
    if (mine !== this.#newest) return;
    // The banner tells of it, and goes when a try gets through.
    if (reason instanceof Outage)
      return void setTimeout(() => mine === this.#newest && this.node.isConnected && this.turnTo(cursors), RETRY_MS);
    this.#alert.show(reason);
    const retry = () => h("div.pager", null, [button("Try again", () => this.turnTo(cursors))]);
    this.#content.replaceChildren(page ? h("div", null, this.build(page), this.#pager(cursors, page)) : retry());
    this.node.scrollTop = 0;
    if (hadFocus) this.#content.querySelector("a, button:enabled")?.focus({ preventScroll: true });
  }

  #pager(cursors, { next_cursor: next }) {
    const back = button("Previous", () => this.turnTo(cursors.slice(0, -1)), "", { disabled: !cursors.length });
    const forward = button("Next", () => this.turnTo([...cursors, next]), "", { disabled: !next });
    return (cursors.length > 0 || next) && h("div.pager", null, back, forward);
  }
}
