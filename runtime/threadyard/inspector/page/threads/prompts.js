// What a parked run asks. The API takes all answers at once, so they are sent when the last is given.
import { parsed } from "../api.js";
import { button, facts, h } from "../dom.js";
import { asText, visible } from "../format.js";

const QUESTIONS = {
  command: "Run this command?",
  path: "Use this path?",
  tool: "Call this tool?",
  subagent: "Start this subagent?",
  memory: "Replace this memory?",
};
const DECISIONS = [
  ["Allow once", "once", ".primary"],
  ["Always allow", "always", ""],
  ["Deny", "deny", ".danger"],
];

/** `taskOf` finds the subagent behind a call's id. `send` resolves to whether the answers were taken. */
export function promptForm(prompts, taskOf, send) {
  const answers = new Map();
  const answerTo = (prompt) => async (payload, pressed) => {
    answers.set(prompt.interruptId, { interruptId: prompt.interruptId, status: "resolved", payload });
    for (const each of pressed.parentNode.querySelectorAll("button")) each.ariaPressed = each === pressed;
    if (answers.size < prompts.length) return;
    form.disabled = true;
    form.disabled = await send([...answers.values()]);
  };
  const cards = prompts.map((prompt) =>
    (prompt.type === "permission-request" ? permission : question)(prompt, answerTo(prompt), taskOf(prompt.callId)),
  );
  const hint = prompts.length > 1 && h("p.muted", null, `The run goes on when all ${prompts.length} are answered.`);
  const form = h("fieldset", { ariaLabel: "Waiting for you" }, cards, hint);
  return form;
}

const exactly = (value) => visible(asText(value));
const spelt = (name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function permission({ kind, detail, alwaysCovers, grantable = true }, answer, task) {
  const { command, argsPreview: args, suggestedPattern, ...rest } = detail;
  const offered = DECISIONS.filter(([, decision]) => grantable || decision !== "always");
  const choice = ([label, decision, look]) => button(label, (event) => answer(decision, event.currentTarget), look);
  return h(
    "div.prompt",
    null,
    h("h3", null, QUESTIONS[kind] ?? "Allow this?"),
    task &&
      kind !== "subagent" &&
      h("p.muted.clip", null, `Asked by ${exactly(task.subagent)}: ${exactly(task.input)}`),
    // Never cut short, and scrolled only with the page: the end is as much approved as the start.
    command !== undefined && h("pre.block.command", null, exactly(command)),
    facts(
      Object.fromEntries(Object.entries(rest).map(([name, value]) => [spelt(name), h("code", null, exactly(value))])),
    ),
    args !== undefined && h("pre.block", null, exactly(parsed(args) ?? args)),
    h("div.actions", null, offered.map(choice)),
    !grantable && h("p.muted", null, "No rule can cover this, so it can only be allowed once."),
    grantable &&
      suggestedPattern &&
      h(
        "p.muted",
        null,
        "Always allowing grants ",
        alwaysCovers ? `${exactly(alwaysCovers)},` : h("code", null, exactly(suggestedPattern)),
        " on every thread.",
      ),
  );
}

function question({ detail }, answer) {
  const field = h("textarea", { rows: 2, ariaLabel: "Your answer", placeholder: "Text, or JSON" });
  const given = () => (parsed(field.value) === undefined ? field.value : parsed(field.value));
  const submit = button("Answer", (event) => answer(given(), event.currentTarget), ".primary");
  return h(
    "div.prompt",
    null,
    h("h3", null, "The graph asks"),
    h("pre.block", null, exactly(detail)),
    field,
    h("div.actions", null, submit),
  );
}
