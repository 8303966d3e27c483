// The audit trail: who did what, oldest first.
import { emptyState, h } from "../dom.js";
import { moment, threadLink, visible } from "../format.js";
import { table } from "../table.js";
import { Report } from "./report.js";

const FILTERS = { thread: ["Thread", "text"], subject: ["Subject", "text"], action: ["Action", "text"] };

export class AuditPanel extends Report {
  constructor() {
    super("Audit trail", "/audit", FILTERS, ({ entries }) =>
      entries.length ? table(entries.map(row)) : emptyState("No entries", "A filter must match its whole value."),
    );
  }
}

const row = ({ time, action, subject, tenant, thread_id: thread, details }) => ({
  Time: moment(time),
  Action: action,
  Subject: visible(subject ?? ""),
  Tenant: visible(tenant ?? ""),
  Thread: thread && h("a.mono", { href: threadLink(thread) }, visible(thread)),
  Details: h("code", null, visible(JSON.stringify(details))),
});
