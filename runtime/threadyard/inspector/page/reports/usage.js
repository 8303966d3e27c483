// Tokens and sandbox time, by day and tenant.
import { emptyState, h } from "../dom.js";
import { count, visible } from "../format.js";
import { table } from "../table.js";
import { Report } from "./report.js";

const TOKENS = {
  Input: "input_tokens",
  Cached: "cached_tokens",
  Output: "output_tokens",
  Reasoning: "reasoning_tokens",
};
const FILTERS = { tenant: ["Tenant", "text"], since: ["From", "date"], until: ["To", "date"] };

const counts = (amountOf) =>
  Object.fromEntries(Object.entries(TOKENS).map(([name, key]) => [name, count(amountOf(key))]));

/** A thread's or a run's tokens, by label. */
export const tokenCounts = (usage) => counts((key) => usage[key]);

export class UsagePanel extends Report {
  constructor() {
    super("Usage", "/usage", FILTERS, usageTable);
  }
}

function usageTable({ since, until, usage }) {
  if (!usage.length) return emptyState("Nothing was used", `From ${since} to ${until}.`);
  const row = (day, tenant, amountOf) => ({
    "Day (UTC)": day,
    Tenant: tenant,
    ...counts(amountOf),
    "Sandbox seconds": count(Math.round(amountOf("sandbox_seconds"))),
  });
  const days = usage.map((each) => row(each.day, visible(each.tenant), (key) => each[key]));
  const total = (key) => usage.reduce((sum, each) => sum + each[key], 0);
  return table([...days, row(h("strong", null, `${since} to ${until}`), h("strong", null, "Total"), total)]);
}
