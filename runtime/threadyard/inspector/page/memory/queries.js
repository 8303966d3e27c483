// What the panel's settings ask of the memory endpoints.
import { ask } from "../api.js";

export const PAGE = 50;
export const WINDOWS = {
  "24h": { label: "Last 24 hours", hours: 24 },
  "7d": { label: "Last 7 days", hours: 7 * 24 },
  "30d": { label: "Last 30 days", hours: 30 * 24 },
  all: { label: "All time" },
};
const MOST_RANKED_NAMESPACES = 20;

function since({ mode, window }, now) {
  const { hours } = WINDOWS[window];
  return mode === "Timeline" && hours ? new Date(now - hours * 3_600_000) : undefined;
}

/** A page of the records that match, with their counts. `now` comes back, since a cursor fits only the same query. */
export async function browse(view) {
  const { cursor, now = Date.now() } = view.pages.at(-1) ?? {};
  const page = await ask("/memory/browse", {
    ...view.filters,
    query: view.text,
    since: since(view, now),
    now: view.withExpired ? undefined : new Date(now),
    // Neither time ever changes, so no record can move from one page to another.
    orderBy: [{ field: view.mode === "Timeline" ? "effectiveAt" : "createdAt", dir: "desc" }],
    limit: PAGE,
    cursor,
    facets: true,
  });
  return { ...page, now };
}

/** Counts the records that recall chooses from. With embeddings, those need not have any of the words. */
export async function recallable({ filters }) {
  return (await ask("/memory/browse", { ...filters, now: new Date(), limit: 1, facets: true })).facets;
}

/** Recall ranks within one namespace, so each of the largest is asked. */
export async function rank({ filters, text }, { byNamespace }) {
  const largest = Object.keys(byNamespace).slice(0, MOST_RANKED_NAMESPACES);
  const rankIn = (namespace) => ask("/memory/search", { ...filters, namespace, query: text, limit: PAGE });
  const records = (await Promise.all(largest.map(rankIn))).flatMap((answer) => answer.records);
  return { records, unsearchedNamespaces: Object.keys(byNamespace).length - largest.length };
}
