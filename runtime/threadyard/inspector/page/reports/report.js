// A panel for administrators: filters over a list. It is never polled, since each read enters the audit trail.
import { get } from "../api.js";
import { emptyState, h } from "../dom.js";
import { Pages } from "../pages.js";

const REMEDY = "Run the inspector with an administrator's token or --header.";

export class Report {
  #query;
  #form;
  #pages;

  /** `filters` has the label and the type of input for each of the query's parameters. */
  constructor(title, path, filters, build) {
    const field = ([name, [label, type]]) => h("label", null, label, h("input", { name, type }));
    const onsubmit = (event) => {
      event.preventDefault();
      this.open();
    };
    const controls = [Object.entries(filters).map(field), h("button", null, "Show")];
    this.#form = h("form.head", { onsubmit }, h("h2.spacer", null, title), controls);
    this.#pages = new Pages(
      (cursor) => get(path, { ...this.#query, cursor }).catch(asRefusal),
      (page) => (page.refusal ? emptyState("This is for administrators", `${page.refusal} ${REMEDY}`) : build(page)),
    );
    this.node = h("section.report", { ariaLabel: title }, this.#form, this.#pages.node);
  }

  open() {
    this.#query = Object.fromEntries(new FormData(this.#form));
    this.#pages.turnTo();
  }

  close() {}
}

function asRefusal(error) {
  if (error.code !== "admin_required") throw error;
  return { refusal: error.message };
}
