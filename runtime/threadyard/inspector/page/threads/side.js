// What is beside a conversation: its plan, its tokens and its sandbox.
import { facts, h, redraw } from "../dom.js";
import { tokenCounts } from "../reports/usage.js";
import { planList } from "./plan.js";
import { Workspace } from "./workspace.js";

export class Side {
  workspace = new Workspace();
  #plan = h("div", null);
  #usage = h("div", null);
  node = h(
    "aside.side",
    { ariaLabel: "Plan and workspace" },
    h("h2", null, "Plan"),
    this.#plan,
    this.#usage,
    this.workspace.node,
  );

  constructor() {
    this.drawPlan([]);
  }

  drawPlan(todos) {
    redraw(this.#plan, todos, () => (todos.length ? planList(todos) : h("p.muted", null, "No plan.")));
  }

  drawUsage(usage = null) {
    redraw(this.#usage, usage, () => usage && [h("h2.titled", null, "Tokens"), facts(tokenCounts(usage))]);
  }

  clear() {
    this.drawPlan([]);
    this.drawUsage();
    this.workspace.clear();
  }
}
