// The question before a record is forgotten: which other records carry it, and what remains.
import { badge, button, h, modal } from "../dom.js";
import { visible } from "../format.js";

const QUESTION = "Forget this record?";
const REMAINS =
  "Threads keep their own messages, and the agent still reads those when a thread goes on. " +
  "A record that only mentions the same thing stays too: search for its words to find it.";

/** Resolves to `{ withCarriers }`, or to false if the person keeps the record. The safe button has the focus. */
export function askToForget(carriers) {
  const also = h("input", { type: "checkbox", checked: carriers.length > 0 });
  const warning = h("p", { hidden: true }, "They stay, so the agent may still be shown what this record says.");
  also.onchange = () => (warning.hidden = also.checked);
  const item = ({ kind, status, content }) => h("li.words", null, badge(`${status} ${kind}`), " ", visible(content));
  const others = carriers.length === 1 ? "the record that carries" : `the ${carriers.length} records that carry`;
  const dialog = modal(
    ".question.forgetting",
    QUESTION,
    h("h2", null, QUESTION),
    h("p", null, "It is deleted for good."),
    carriers.length > 0 && [
      h("label", null, also, `Also forget ${others} it`),
      h("ul", { tabIndex: 0, ariaLabel: "Records that carry it" }, carriers.map(item)),
      warning,
    ],
    h("p.muted", null, REMAINS),
    h(
      "div.actions",
      null,
      button("Keep it", () => dialog.close(), "", { autofocus: true }),
      button("Forget", () => dialog.close("yes"), ".danger"),
    ),
  );
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes" && { withCarriers: also.checked })),
  );
}
