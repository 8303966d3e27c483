// Records as rows. Each function takes the records, and what to call with the id of one that is chosen.
import { badge, h } from "../dom.js";
import { ago, clock, day, duration, visible } from "../format.js";

const TONES = { active: "good", candidate: "warn" };
const GIST_LENGTH = 400;

export function statusBadge({ status, expiresAt }) {
  return Date.parse(expiresAt) <= Date.now() ? badge("expired") : badge(status, TONES[status]);
}

const row = (look, record, open, ...cells) =>
  h(`button.row${look}`, { key: record.id, onclick: () => open(record.id) }, cells);
const content = (record) => h("span.content", null, record.content.slice(0, GIST_LENGTH));

function grouped(records, titleOf, rows) {
  return [...Map.groupBy(records, titleOf)].map(([title, some]) => [h("h3", null, title), rows(some)]);
}

export function listOf(records, open) {
  return records.map((record) => {
    const about = h("span.muted.clip", null, `${record.kind} · `, h("span.mono", null, visible(record.namespace)));
    return row(
      ".record",
      record,
      open,
      content(record),
      statusBadge(record),
      about,
      h("span.muted", null, ago(record.createdAt)),
    );
  });
}

export function rankingOf(records, open) {
  return grouped(
    records,
    (record) => visible(record.namespace),
    (some) => listOf(some, open),
  );
}

export function timelineOf(records, open) {
  const episode = (record) => {
    // A run records its own outcome. In anything that an agent wrote, these keys are only its claims.
    const { outcome, durationMs } = record.source.type === "run" ? record.data : {};
    const mark =
      outcome === "ok" ? badge("ok", "good") : outcome === "error" ? badge("error", "bad") : badge("authored");
    const took = h("span.muted", null, typeof durationMs === "number" && duration(durationMs));
    return row(".episode", record, open, h("span.muted", null, clock(record.effectiveAt)), mark, content(record), took);
  };
  return grouped(
    records,
    (record) => day(record.effectiveAt),
    (some) => some.map(episode),
  );
}
