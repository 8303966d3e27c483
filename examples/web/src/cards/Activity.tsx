import type { ActivityMessage } from "@ag-ui/client";
import { Bot, ListChecks } from "lucide-react";
import { use } from "react";
import { z } from "zod";
import { type Progress, ProgressIcon } from "../controls";
import { activities, TurnContext } from "./turn";

const Todos = z.array(z.object({ content: z.string(), status: z.string() }));
const Subagent = z.object({
  name: z.string(),
  status: z.string(),
  todos: Todos.nullish(),
  tools: z.array(z.object({ name: z.string(), status: z.string() })),
  totalToolCount: z.number(),
  error: z.string().nullish(),
});

/** The card for a plan or a subagent. A command's output is an activity too, which ToolCard shows. */
export function Activity({ message }: { message: ActivityMessage }) {
  const { messages } = use(TurnContext);
  // A turn that pauses has several runs, and each has its own copy of the plan. One card shows the newest.
  const plans = activities(messages, "b4.plan");
  if (message === plans[0]) {
    const todos = Todos.safeParse(plans.at(-1)?.content.todos).data;
    return todos?.length ? <PlanCard todos={todos} /> : null;
  }
  if (message.activityType === "b4.subagent") {
    const subagent = Subagent.safeParse(message.content).data;
    return subagent && <SubagentCard {...subagent} />;
  }
}

function PlanCard({ todos }: { todos: z.infer<typeof Todos> }) {
  return (
    <section className="card" aria-label="Plan">
      <header>
        <ListChecks aria-hidden />
        <strong>Plan</strong>
        <span className="hint">
          {todos.filter((todo) => todo.status === "completed").length} of {todos.length} done
        </span>
      </header>
      <Checklist todos={todos} />
    </section>
  );
}

function SubagentCard({ name, status, todos, tools, totalToolCount, error }: z.infer<typeof Subagent>) {
  return (
    <section className="card" aria-label={`Subagent ${name}`}>
      <header>
        <Bot aria-hidden />
        <strong>{name}</strong>
        <span className="hint">
          Subagent{totalToolCount > tools.length && ` · the last ${tools.length} of ${totalToolCount} calls`}
        </span>
        <Status status={status} />
      </header>
      {todos && <Checklist todos={todos} />}
      <ul className="chips">
        {tools.map((tool, index) => (
          <li key={index} className="chip">
            <Status status={tool.status} />
            {tool.name}
          </li>
        ))}
      </ul>
      {error && <p className="failed">{error}</p>}
    </section>
  );
}

function Checklist({ todos }: { todos: z.infer<typeof Todos> }) {
  return (
    <ul className="checklist">
      {todos.map((todo, index) => (
        <li key={index}>
          <Status status={todo.status} />
          {todo.content}
        </li>
      ))}
    </ul>
  );
}

const PROGRESS: Record<string, Progress> = { pending: "pending", completed: "done", failed: "failed" };

function Status({ status }: { status: string }) {
  const { running } = use(TurnContext);
  return <ProgressIcon progress={PROGRESS[status] ?? (running && status !== "incomplete" ? "running" : "paused")} />;
}
