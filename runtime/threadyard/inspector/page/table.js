import { h } from "./dom.js";

/** A table of rows that all have the same keys, which are its headings. */
export function table(rows) {
  const heading = (name) => h("th", { scope: "col" }, name);
  const cell = (value) => h("td", null, value);
  const line = (row) => h("tr", null, Object.values(row).map(cell));
  const head = h("thead", null, h("tr", null, Object.keys(rows[0]).map(heading)));
  return h("table.table", null, head, h("tbody", null, rows.map(line)));
}
