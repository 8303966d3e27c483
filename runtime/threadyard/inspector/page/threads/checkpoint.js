// One earlier state of a thread, and the way to start a branch from it.
import { get, threadPath } from "../api.js";
import { alertBox, h } from "../dom.js";
import { flat, textOf } from "./messages.js";
import { Segments } from "./segments.js";
import { Transcript } from "./transcript.js";

const CAUTION = "The thread goes on from here. Files and memory are not rolled back, and tool calls run anew.";

export const messagesOf = ({ values }) => (Array.isArray(values?.messages) ? values.messages.map(flat) : []);

const takesMessage = ({ next }) => !next.length || next.includes("__start__");

export function stepOf({ next }) {
  if (!next.length) return "End of a turn";
  return next.includes("__start__") ? "Before a message" : `Before ${next.join(", ")}`;
}

/** `child` is a checkpoint that follows this one, if any is known. Its new message is the one to edit. */
export function checkpointView(thread, checkpoint, child, branch) {
  const transcript = new Transcript(() => {});
  transcript.state({ values: checkpoint.values, live: false, interrupts: [] });
  const added = child ? messagesOf(child).slice(messagesOf(checkpoint).length) : [];
  const asked = added.findLast((message) => message.role === "user");
  return [
    h("div.scroll", { tabIndex: 0 }, h("div.column", null, transcript.node)),
    branchForm(thread, checkpoint, asked ? textOf(asked) : "", branch),
  ];
}

function branchForm(thread, checkpoint, value, branch) {
  const text = takesMessage(checkpoint) && h("textarea", { value, required: true, ariaLabel: "What to send instead" });
  const submit = h("button.primary", null, text ? "Send from here" : "Regenerate from here");
  const [segments, alert] = [new Segments(), alertBox()];
  const route = routeOf(thread, checkpoint);
  route.then((key) => segments.show(key), alert.show);

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    const input = { ...segments.values, ...(text && { messages: [{ role: "user", content: text.value }] }) };
    await route.then((key) => branch(checkpoint, key, input)).catch(alert.show);
    submit.disabled = false;
  }

  const controls = h("div.actions", null, h("p.muted.spacer", null, CAUTION), segments.node, submit);
  return h("form.stack", { onsubmit }, alert, text, controls);
}

/** Only the route that wrote a checkpoint can regenerate from it. */
async function routeOf(thread, { run_id: runId }) {
  try {
    return (await get(`${threadPath(thread.thread_id)}/runs/${runId}`)).route;
  } catch (error) {
    // A checkpoint can be kept without its run's record.
    if (error.status === 404) return thread.metadata.route;
    throw error;
  }
}
