// A thread's checkpoints and runs, in a dialog.
import { get, threadPath } from "../api.js";
import { badge, button, emptyState, h, modal, redraw, toggle, withArrows } from "../dom.js";
import { moment, visible } from "../format.js";
import { Pages } from "../pages.js";
import { tokenCounts } from "../reports/usage.js";
import { table } from "../table.js";
import { checkpointView, messagesOf, stepOf } from "./checkpoint.js";
import { callsOf, textOf } from "./messages.js";

const TONES = { running: "live", success: "good", error: "bad" };
const GIST_LENGTH = 120;

const gistOf = (message) => [textOf(message), ...callsOf(message).map(({ name }) => name)].join(" ");

/** `branch` takes a checkpoint, a route and an input, and resolves once that run has begun. */
export function openHistory(thread, branch) {
  const branchAndClose = (...given) => branch(...given).then(() => dialog.close());
  const parts = { Checkpoints: () => checkpoints(thread, branchAndClose), Runs: () => runs(thread) };
  const [tabs, body] = [h("div.segments", { role: "group", ariaLabel: "Part" }), h("div.part", null)];
  const show = (chosen) => {
    redraw(tabs, chosen, () => Object.keys(parts).map((name) => toggle(name, name === chosen, () => show(name))));
    redraw(body, chosen, parts[chosen]);
  };
  show("Checkpoints");
  const close = button("Close", () => dialog.close());
  const dialog = modal(".history", "History", h("div.head", null, h("h2.spacer", null, "History"), tabs, close), body);
  return dialog;
}

function listOf(path, build) {
  const pages = new Pages((cursor) => get(path, { cursor }), build);
  pages.turnTo();
  return pages.node;
}

function runs(thread) {
  const row = (run) => ({
    Created: moment(run.created_at),
    Route: h("span.mono", null, run.route),
    Caller: visible(run.caller.subject ?? ""),
    Outcome: [badge(run.status, TONES[run.status]), h("p.muted.words", null, run.error ?? run.stop_reason)],
    ...tokenCounts(run.usage),
  });
  return listOf(`${threadPath(thread.thread_id)}/runs`, ({ runs }) =>
    runs.length ? table(runs.map(row)) : emptyState("No runs", "Send the first message."),
  );
}

function checkpoints(thread, branch) {
  const shown = h(
    "div.checkpoint",
    null,
    emptyState("Choose a checkpoint", "Each is the thread's state after a step."),
  );
  const row = (checkpoint, at, page) => {
    const onclick = ({ currentTarget }) => {
      for (const each of list.querySelectorAll(".row")) each.ariaCurrent = each === currentTarget ? "true" : null;
      const child = page.find((each) => each.parent_checkpoint_id === checkpoint.checkpoint_id);
      shown.replaceChildren(...checkpointView(thread, checkpoint, child, branch));
    };
    const isBranch = at + 1 < page.length && page[at + 1].checkpoint_id !== checkpoint.parent_checkpoint_id;
    return h(
      "button.row",
      { type: "button", onclick },
      h("span.clip", null, stepOf(checkpoint), " ", isBranch && badge("branch", "warn")),
      h("span.muted", null, moment(checkpoint.created_at)),
      h("span.gist.muted.clip", null, gistOf(messagesOf(checkpoint).at(-1) ?? {}).slice(0, GIST_LENGTH)),
    );
  };
  const list = listOf(`${threadPath(thread.thread_id)}/history`, ({ checkpoints }) =>
    checkpoints.length ? checkpoints.map(row) : emptyState("No checkpoints", "Workflows and chains keep none."),
  );
  return h("div.checkpoints", null, withArrows(list), shown);
}
