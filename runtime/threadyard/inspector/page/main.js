// The shell: the key, the theme, and which panel the address names.
import { about, keepKey } from "./api.js";
import { heard } from "./connection.js";
import { emptyState } from "./dom.js";
import { MemoryPanel } from "./memory/panel.js";
import { AuditPanel } from "./reports/audit.js";
import { UsagePanel } from "./reports/usage.js";
import { ThreadsPanel } from "./threads/panel.js";

const PANELS = { threads: ThreadsPanel, memory: MemoryPanel, usage: UsagePanel, audit: AuditPanel };
const main = document.querySelector("main");
let panel = null;

async function enter() {
  if (location.hash.startsWith("#key=")) {
    keepKey(location.hash.slice("#key=".length));
    history.replaceState(null, "", "#/threads");
  }
  try {
    const { title } = await about();
    document.querySelector("#app").textContent = title;
    document.title = `${title} · Threadyard`;
    show();
  } catch (error) {
    panel?.close();
    panel = null;
    // The whole page says it, in place of the banner.
    heard();
    main.replaceChildren(emptyState(error.status === 401 ? "This page needs its key" : "No connection", error.message));
  }
}

function show() {
  const [, named, id] = location.hash.split("/");
  const name = Object.hasOwn(PANELS, named) ? named : "threads";
  if (!(panel instanceof PANELS[name])) {
    panel?.close();
    panel = new PANELS[name]();
    main.replaceChildren(panel.node);
  }
  panel.open(id ? new URLSearchParams(`id=${id}`).get("id") : null);
  for (const link of document.querySelectorAll(".bar a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
}

const theme = document.querySelector("#theme");
theme.value = localStorage.theme ?? "";
theme.onchange = () => (localStorage.theme = document.documentElement.style.colorScheme = theme.value);
theme.onchange();

addEventListener("hashchange", () => (panel && !location.hash.startsWith("#key=") ? show() : enter()));
enter();
