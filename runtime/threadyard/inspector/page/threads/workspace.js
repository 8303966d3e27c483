// A thread's sandbox and its files. Reading files wakes a sandbox, so one that sleeps is read only when asked.
import { get, Outage, request, threadPath } from "../api.js";
import { alertBox, badge, button, h, loading, modal, redraw, withArrows } from "../dom.js";
import { size, visible } from "../format.js";
import { Poll } from "../poll.js";
import { previewForm } from "./previews.js";
import { uploadButton } from "./uploads.js";

const TONES = { Running: "good", Local: "warn", Pending: "live", Failed: "bad", Expired: "bad" };
const PREVIEW_BYTES = 256 << 10;
const MOST_NAMES = 1000;
// Any other tool may write to the workspace.
const CHANGE_NO_FILE = ["readFile", "listDir", "writeTodos", "readSkill", "recall", "remember"];

export class Workspace {
  #id;
  #phase;
  #folder = [];
  #names = [];
  #isStale = false;
  #hasSeenState = false;
  #newest = 0;
  #state = h("span", null);
  #tools = h("div.tools", { hidden: true });
  #files = withArrows(h("div.files", null));
  #alert = alertBox();
  #phaseAlert = alertBox();
  #uploadAlert = alertBox();
  #poll = new Poll(
    () => get(`${threadPath(this.#id)}/sandbox`),
    ({ phase }) => {
      this.#tools.hidden = false;
      this.#drawPhase(phase);
    },
    (error) => this.#phaseAlert.show(error?.status === 404 ? null : error),
  );

  constructor() {
    this.node = h(
      "div",
      null,
      h("div.titled", null, h("h2", null, "Sandbox"), this.#state),
      this.#phaseAlert,
      this.#alert,
      this.#files,
      this.#uploadAlert,
      this.#tools,
    );
    this.#drawPhase(null);
  }

  open(id) {
    this.#id = id;
    const refresh = button("Refresh", () => this.#relist());
    const upload = uploadButton(
      id,
      () => ({ steps: this.#folder, names: this.#names }),
      (error) => this.#relist(error),
    );
    this.#tools.replaceChildren(h("div.actions", null, refresh, upload), previewForm(id));
    this.#poll.now();
  }

  close() {
    this.#poll.stop();
  }

  clear() {
    this.#tools.hidden = true;
    this.#drawPhase(null);
  }

  /** After an event that may have changed files, the next poll lists them: a run can have many in a second. */
  notice(name, data) {
    const mayHaveWritten = name.endsWith("tool_result") && !CHANGE_NO_FILE.includes(data.name);
    // A later state stands for the end of a run, and for any events that were missed.
    this.#isStale ||= mayHaveWritten || name === "workspace_reset" || (name === "state" && this.#hasSeenState);
    this.#hasSeenState ||= name === "state" || name === "done";
  }

  #relist(uploadError) {
    this.#uploadAlert.show(uploadError);
    this.#isStale = true;
    this.#poll.now();
  }

  get #isAwake() {
    return ["Running", "Local", "Unknown"].includes(this.#phase);
  }

  #drawPhase(phase) {
    if (phase === this.#phase && !this.#isStale) return;
    [this.#phase, this.#isStale] = [phase, false];
    this.#state.replaceChildren(phase ? badge(phase === "Local" ? "Local, not isolated" : phase, TONES[phase]) : "");
    if (this.#isAwake) return this.#enter(this.#folder, { yields: true });
    const note = (text) => h("p.muted", null, text);
    redraw(this.#files, phase, () => {
      if (phase === null) return note("None yet. A thread gets one when it first uses a file or a command.");
      if (phase === "Expired") return note("Its files were deleted after their retention.");
      if (phase !== "Suspended") return note("Its files appear once it runs.");
      return [note("Asleep, with its files kept."), button("Wake it and browse", () => this.#enter([]))];
    });
  }

  /** In a long folder the API does not say which entries are folders, so each is tried as one and then as a file. */
  async #enter(steps, { yields } = {}) {
    // A refresh gives way to whatever the reader has asked for, before or after it.
    const [mine, from] = [yields ? this.#newest : ++this.#newest, this.#folder];
    const path = steps.join("/");
    if (!this.#files.querySelector(".crumbs")) redraw(this.#files, "loading", loading);
    try {
      const listed = await get(`${threadPath(this.#id)}/files`, { path }, { mayWake: true }).catch((error) => {
        if (error.code !== "file_unreadable" || !steps.length || yields) throw error;
      });
      if (!listed) await this.#preview(path, steps.at(-1));
      else if (mine === this.#newest && (!yields || from === this.#folder)) this.#drawFolder(steps, listed);
      this.#alert.show();
    } catch (error) {
      // The listing is tried again once the app answers a poll.
      this.#isStale ||= error instanceof Outage;
      this.#alert.show(error instanceof Outage ? null : error);
      if (!this.#files.querySelector(".crumbs"))
        redraw(this.#files, "failed", () => button("Try again", () => this.#enter([])));
    }
  }

  #drawFolder(steps, { names, folders }) {
    const hadFocus = this.#files.contains(document.activeElement);
    [this.#folder, this.#names] = [steps, names];
    const crumb = (name, depth) =>
      button(visible(name), () => this.#enter(steps.slice(0, depth)), ".crumb", { key: `/${depth}` });
    const entry = (name) => {
      const look = `.row.mono.clip.${folders.includes(name) ? "folder" : "file"}`;
      return button(visible(name), () => this.#enter([...steps, name]), look);
    };
    const ordered = [...new Set([...folders, ...names])];
    redraw(this.#files, [steps, names, folders], () => [
      h("div.crumbs.mono", null, ["workspace", ...steps].map(crumb)),
      ordered.slice(0, MOST_NAMES).map(entry),
      names.length > MOST_NAMES && h("p.muted", null, `${names.length - MOST_NAMES} more are not shown.`),
      !names.length && h("p.muted", null, "This folder is empty."),
    ]);
    if (hadFocus && !this.#files.contains(document.activeElement))
      this.#files.querySelector(".crumb:last-child").focus();
  }

  async #preview(path, name) {
    const response = await request("GET", `${threadPath(this.#id)}/file?${new URLSearchParams({ path })}`);
    // The gateway types it as plain bytes, so the browser will never show it as a page.
    const file = await response.blob();
    const text = await file.slice(0, PREVIEW_BYTES).text();
    const href = URL.createObjectURL(file);
    const head = h(
      "div.head",
      null,
      h("h2.mono.clip", null, visible(path)),
      h(
        "span.muted.spacer",
        null,
        size(file.size),
        file.size > PREVIEW_BYTES && `, of which the first ${size(PREVIEW_BYTES)} are shown`,
      ),
      h("a.button", { href, download: name }, "Download"),
      button("Close", () => dialog.close()),
    );
    const body = text.includes("\0")
      ? h("p.empty", null, "This is not text. Download it to open it.")
      : h("pre", { tabIndex: 0 }, text);
    const dialog = modal(".preview", visible(path), head, body);
    dialog.addEventListener("close", () => URL.revokeObjectURL(href));
  }
}
