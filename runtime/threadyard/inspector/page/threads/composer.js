// The box in which a turn is written.
import { get } from "../api.js";
import { alertBox, h } from "../dom.js";
import { parseExactly } from "../json.js";
import { Poll } from "../poll.js";
import { Segments } from "./segments.js";

/** What was left unsent, by thread. That of a new thread is under null. */
const drafts = new Map();

export const isStateless = (route) => /#(workflow|chain)$/.test(route);

export class Composer {
  #send;
  #threadId;
  #draft;
  #wanted;
  #obstacle;
  #isSending = false;
  #unsettled = null;
  #alert = alertBox();
  #text = h("textarea", { rows: 2, ariaLabel: "Message", onkeydown: (event) => this.#key(event) });
  #route = h("select.mono", { ariaLabel: "Route", onchange: () => this.#drawRoute() });
  #segments = new Segments();
  #isJson = h("input", { type: "checkbox", onchange: () => this.#drawState() });
  #hint = h("span.muted.clip.spacer", null);
  #submit = h("button.primary", null, "Send");
  #routes = new Poll(
    () => get("/routes"),
    ({ routes }) => this.#drawRoutes(routes),
    this.#alert.show,
  );

  /** `threadId` gives the id, which a new thread gets with its first turn. `send` resolves to whether one was taken. */
  constructor(threadId, send) {
    [this.#threadId, this.#send] = [threadId, send];
    this.#draft = drafts.get(threadId());
    drafts.delete(threadId());
    this.#text.value = this.#draft?.text ?? "";
    const controls = h(
      "div.controls",
      null,
      this.#route,
      this.#segments.node,
      h("label", null, this.#isJson, "JSON"),
      this.#hint,
      this.#submit,
    );
    this.node = h(
      "form.composer",
      { onsubmit: (event) => this.#submitted(event) },
      this.#alert,
      h("div.box", null, this.#text, controls),
    );
    this.#drawState();
    this.#routes.now();
  }

  close() {
    this.#routes.stop();
    const chosen = { route: this.#route.value, segments: this.#segments.values, isJson: this.#isJson.checked };
    if (this.#text.value)
      drafts.set(this.#threadId(), { ...(this.#route.length ? chosen : this.#draft), text: this.#text.value });
  }

  /** The thread's route, and why no turn can be sent now, if there is a reason. */
  prepare(route, obstacle) {
    this.#obstacle = obstacle;
    if (route !== this.#wanted && !this.#draft?.route) this.#choose(route);
    this.#wanted = route;
    this.#drawState();
  }

  /** After a failure, with the last message that the thread has: text that the server withdrew comes back. */
  settle(kept) {
    if (kept !== null && this.#unsettled !== null && kept !== this.#unsettled) this.#text.value ||= this.#unsettled;
    this.#unsettled = null;
  }

  #drawRoutes(routes) {
    this.#routes.stop();
    this.#route.replaceChildren(...routes.map((key) => new Option(key)));
    this.#drawRoute();
    this.#choose(this.#draft?.route ?? this.#wanted);
    if (!this.#draft?.route) return;
    this.#segments.show(this.#route.value, this.#draft.segments);
    this.#isJson.checked = this.#draft.isJson;
    this.#drawState();
  }

  #choose(route) {
    if (route === this.#route.value || ![...this.#route.options].some((option) => option.value === route)) return;
    this.#route.value = route;
    this.#drawRoute();
  }

  #drawRoute() {
    this.#segments.show(this.#route.value);
    this.#isJson.checked = isStateless(this.#route.value);
    this.#drawState();
  }

  #drawState() {
    this.#submit.disabled = Boolean(this.#obstacle) || this.#isSending;
    this.#hint.textContent = this.#obstacle || "Enter sends. Shift+Enter adds a line.";
    this.#text.placeholder = this.#isJson.checked ? "The route's input, as a JSON object" : "Write a message";
  }

  #key(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!this.#submit.disabled) this.node.requestSubmit();
  }

  #input(text) {
    const given = this.#isJson.checked ? parseExactly(text) : { messages: [{ role: "user", content: text }] };
    if (typeof given !== "object" || given === null || Array.isArray(given) || JSON.isRawJSON(given))
      throw new SyntaxError("it must be an object");
    return { ...this.#segments.values, ...given };
  }

  async #submitted(event) {
    event.preventDefault();
    const text = this.#text.value;
    if (!text.trim()) return;
    let input;
    try {
      input = this.#input(text);
    } catch (error) {
      return this.#alert.show({ message: `The input is not a JSON object: ${error.message}` });
    }
    this.#alert.show();
    this.#isSending = true;
    this.#drawState();
    const id = this.#threadId();
    if (await this.#send(this.#route.value, input)) {
      // The reader may have left while it was being sent.
      if (drafts.get(id)?.text === text) drafts.delete(id);
      this.#draft = null;
      this.#unsettled = this.#isJson.checked ? null : text;
      if (this.#text.value === text) this.#text.value = "";
    }
    this.#isSending = false;
    this.#drawState();
  }
}
