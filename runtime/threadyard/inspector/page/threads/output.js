// The latest output of a command that is still running.
import { h } from "../dom.js";

const MOST_CHARS = 64 * 1024;
const MOST_PIECES = 1000;
const NEAR_THE_END_PX = 24;

export class LiveOutput {
  node = h("pre.block.output", { tabIndex: 0, role: "log", ariaLabel: "Output so far", ariaLive: "off" });
  #cut = h("p.muted", null, "Earlier output is left out.");
  #chars = 0;

  /** Follows the end, unless the reader has scrolled away from it. */
  add(stream, text) {
    const box = this.node;
    const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
    box.append(h(stream === "stderr" ? "span.stderr" : "span", null, text));
    this.#chars += text.length;
    while (this.#chars > MOST_CHARS || box.childElementCount > MOST_PIECES) {
      this.#chars -= box.firstChild.textContent.length;
      box.firstChild.remove();
      if (!this.#cut.isConnected) box.before(this.#cut);
    }
    if (wasAtEnd) box.scrollTop = box.scrollHeight;
  }
}
