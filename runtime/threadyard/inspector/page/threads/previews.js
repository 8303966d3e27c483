// A link to a port of the sandbox. What is served there is hostile, so it opens in a tab with no way back to this one.
import { about, post, threadPath } from "../api.js";
import { alertBox, h } from "../dom.js";
import { clock } from "../format.js";

export function previewForm(threadId) {
  const port = h("input", {
    type: "number",
    min: 1,
    max: 65535,
    required: true,
    ariaLabel: "Port",
    placeholder: "Port",
  });
  const [made, alert] = [h("p.muted", null), alertBox()];

  async function open() {
    const { url, expiresAt } = await post(`${threadPath(threadId)}/previews`, { port: port.valueAsNumber });
    const { href, protocol } = new URL(url, (await about()).origin);
    if (!["http:", "https:"].includes(protocol)) throw new Error("The app gave a link that is not a web address.");
    // The link stays, since a browser may block the tab.
    const link = h("a", { href, target: "_blank", rel: "noopener noreferrer" }, `Port ${port.value}`);
    made.append(link, ` is open to anyone who has this link, until ${clock(expiresAt)}.`);
    window.open(href, "_blank", "noopener,noreferrer");
  }

  function onsubmit(event) {
    event.preventDefault();
    made.replaceChildren();
    alert.show();
    open().catch(alert.show);
  }

  return h("form", { onsubmit }, h("div.actions", null, port, h("button", null, "Open preview")), made, alert);
}
