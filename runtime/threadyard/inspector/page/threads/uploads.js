// Putting files of this machine into a thread's workspace.
import { request, threadPath } from "../api.js";
import { button, confirmed, h } from "../dom.js";
import { visible } from "../format.js";

/** `folder` gives the steps to the folder that is shown, and the names in it. `ended` gets the error, if any. */
export function uploadButton(threadId, folder, ended) {
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: send });
  const pick = button("Upload", () => picker.click());

  async function send() {
    const files = [...picker.files];
    // Or choosing the same file again would be no change.
    picker.value = "";
    Object.assign(pick, { disabled: true, textContent: "Uploading…" });
    const [outcome] = await Promise.allSettled([upload(threadId, files, folder())]);
    Object.assign(pick, { disabled: false, textContent: "Upload" });
    ended(outcome.reason);
  }

  return [pick, picker];
}

async function upload(threadId, files, { steps, names }) {
  for (const file of files) {
    const name = visible(file.name);
    if (names.includes(file.name) && !(await confirmed(`Replace ${name}?`, "What it holds now is lost.", "Replace")))
      continue;
    const query = new URLSearchParams({ path: [...steps, file.name].join("/") });
    await request("PUT", `${threadPath(threadId)}/file?${query}`, file).catch((error) => {
      throw new Error(`The upload stopped at ${name}. ${error.message}`);
    });
  }
}
