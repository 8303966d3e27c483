// One record in full, and what can be done with it.
import { candidatePath, get, post, recordPath, request } from "../api.js";
import { alertBox, badge, button, confirmed, facts, h, loading, modal, redraw } from "../dom.js";
import { asText, moment, threadLink, visible } from "../format.js";
import { Poll } from "../poll.js";
import { askToForget } from "./forgetting.js";
import { statusBadge } from "./rows.js";

export function openSheet(id, changed) {
  new Sheet(changed).show(id);
}

class Sheet {
  #changed;
  #alert = alertBox();
  #body = h("div.scroll", { tabIndex: 0 }, loading());
  #actions = h("fieldset.actions", null);
  #dialog;
  #id;
  #unreadable = alertBox();
  #poll = new Poll(
    () => get(recordPath(this.#id)),
    (detail) => this.#draw(detail),
    (error) => this.#trouble(error),
  );

  constructor(changed) {
    this.#changed = changed;
    const head = h(
      "div.head",
      null,
      h("h2.spacer", null, "Record"),
      button("Close", () => this.#dialog.close()),
    );
    this.#dialog = modal(".sheet", "Record", head, this.#body, this.#unreadable, this.#alert, this.#actions);
    this.#dialog.addEventListener("close", () => this.#poll.stop());
  }

  async show(id) {
    this.#id = id;
    this.#alert.show();
    await this.#poll.now();
    if (!this.#dialog.contains(document.activeElement)) this.#body.focus();
  }

  #draw(detail) {
    redraw(this.#body, detail, () => this.#describe(detail));
    redraw(this.#actions, detail, () => this.#actionsFor(detail));
  }

  #trouble(error) {
    this.#unreadable.show(error);
    if (error) this.#body.querySelector(".loading")?.remove();
  }

  #describe({ record, wouldSupersede, wouldReword }) {
    const link = (id) => button(id, () => this.show(id), ".link.mono");
    const links = (ids) => Array.isArray(ids) && ids.length > 0 && ids.map((id) => link(String(id)));
    const thread = record.source.type === "run" && typeof record.data.threadId === "string" && record.data.threadId;
    const replaced = (rival) => h("p.words", null, visible(rival.content), " ", link(rival.id));
    const warning = (title, some) => some.length > 0 && h("div.prompt", null, h("h3", null, title), some.map(replaced));
    return h(
      "div.stack",
      null,
      h("div", null, statusBadge(record), " ", badge(record.kind)),
      h("p.words.lead", null, visible(record.content)),
      warning("Approving this supersedes", wouldSupersede),
      warning("Approving this replaces the wording of", wouldReword),
      facts({
        Namespace: h("code", null, visible(record.namespace)),
        Tags: record.tags.length > 0 && record.tags.map((tag) => [badge(tag), " "]),
        Confidence: record.confidence,
        Source: `${record.source.type} ${record.source.id}`,
        Thread: thread && h("a", { href: threadLink(thread), onclick: () => this.#dialog.close() }, visible(thread)),
        Supersedes: links(record.supersedes),
        "Derived from": links(record.data.derivedFrom),
        Happened: moment(record.effectiveAt),
        Created: moment(record.createdAt),
        Updated: moment(record.updatedAt),
        Expires: moment(record.expiresAt),
        Id: h("code", null, visible(record.id)),
      }),
      h("h3", null, "Data"),
      h("pre.block", null, visible(asText(record.data))),
    );
  }

  #actionsFor(detail) {
    const { id, status } = detail.record;
    const action = (label, work, look) => button(label, () => this.#act(work), look);
    if (status !== "candidate") return [action("Forget", () => forget(id), ".danger")];
    const effect = detail.wouldSupersede.length ? " & supersede" : detail.wouldReword.length ? " & reword" : "";
    return [
      action(`Approve${effect}`, () => approve(detail), ".primary"),
      action("Reject", () => reject(id), ".danger"),
    ];
  }

  /** `work` resolves to whether it was done, which it is not if the person thought better of it. */
  async #act(work) {
    const pressed = document.activeElement;
    this.#actions.disabled = true;
    const [{ value: isDone, reason }] = await Promise.allSettled([work()]);
    this.#actions.disabled = false;
    this.#alert.show(reason);
    this.#changed();
    if (isDone) return this.#dialog.close();
    pressed.focus();
    this.#poll.now();
  }
}

/** Only if it would still replace what the person was shown. */
async function approve(shown) {
  const replaced = (detail) =>
    JSON.stringify([...detail.wouldSupersede, ...detail.wouldReword].map(({ id, content }) => [id, content]));
  const current = await get(recordPath(shown.record.id));
  if (current.record.status === "candidate" && replaced(current) !== replaced(shown))
    throw new Error("What this would replace has just changed. Read it again before you approve.");
  return post(`${candidatePath(shown.record.id)}/approve`);
}

async function reject(id) {
  const isSure = await confirmed("Reject this record?", "It is deleted for good.", "Reject");
  return isSure && post(`${candidatePath(id)}/reject`);
}

async function forget(id) {
  const { carriers } = await get(`${recordPath(id)}/carriers`);
  const answer = await askToForget(carriers);
  return answer && request("DELETE", `${recordPath(id)}?carriers=${answer.withCarriers}`);
}
