import { Outage } from "./api.js";

const INTERVAL_MS = 2000;

/** Keeps a view in step with the server while the tab is visible. Only the newest request's answer is drawn. */
export class Poll {
  #newest = 0;
  #timer;
  #stopped = false;

  constructor(load, draw, trouble) {
    Object.assign(this, { load, draw, trouble });
  }

  async now() {
    if (this.#stopped) return;
    clearTimeout(this.#timer);
    const mine = ++this.#newest;
    const [outcome] = await Promise.allSettled([this.load()]);
    if (mine !== this.#newest) return;
    this.#later();
    // The banner tells of an outage, once for the whole page.
    if (!(outcome.reason instanceof Outage)) this.trouble(outcome.reason);
    if (outcome.status === "fulfilled") this.draw(outcome.value);
  }

  stop() {
    this.#stopped = true;
    this.#newest++;
    clearTimeout(this.#timer);
  }

  #later() {
    this.#timer = setTimeout(() => (document.hidden ? this.#later() : this.now()), INTERVAL_MS);
  }
}
