import type { Interrupt } from "@ag-ui/client";
import { useInterrupt } from "@copilotkit/react-core/v2/headless";
import { ShieldQuestion } from "lucide-react";
import { useState } from "react";
import { Fields } from "./ToolCard";

const QUESTIONS: Record<string, string> = {
  command: "Run this command?",
  path: "Use a path outside the workspace?",
  tool: "Call this tool?",
  subagent: "Start this subagent?",
  memory: "Replace this memory?",
};

/** What the run has paused to ask. CopilotKit resumes it once every question has an answer. */
export function Approvals({ agentId, running }: { agentId: string; running: boolean }) {
  const cards = useInterrupt({
    agentId,
    renderInChat: false,
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map((each) => (
          <Approval key={each.id} interrupt={each} onAnswer={(answer) => resolve(answer, each.id)} />
        ))}
      </>
    ),
  });
  return running ? null : cards;
}

function Approval({ interrupt, onAnswer }: { interrupt: Interrupt; onAnswer: (answer: string) => void }) {
  const [answered, setAnswered] = useState(false);
  const { type, detail, alwaysCovers, grantable = true } = interrupt.metadata ?? {};
  const { suggestedPattern, ...shown } = detail && typeof detail === "object" ? detail : { question: detail };

  function answer(given: string) {
    setAnswered(true);
    onAnswer(given);
  }

  return (
    <section className="card approval" aria-label="Approval">
      <header>
        <ShieldQuestion aria-hidden />
        <strong>{QUESTIONS[interrupt.reason] ?? "The agent needs an answer"}</strong>
      </header>
      <Fields values={shown} />
      {type === "permission-request" ? (
        <fieldset className="buttons" disabled={answered}>
          <button className="primary" onClick={() => answer("once")}>
            Allow once
          </button>
          {grantable && <button onClick={() => answer("always")}>Always allow</button>}
          <button onClick={() => answer("deny")}>Deny</button>
          {grantable && (
            <p className="hint">
              “Always” covers <code>{String(alwaysCovers ?? suggestedPattern ?? "this")}</code>, on every thread.
            </p>
          )}
        </fieldset>
      ) : (
        // A graph's own interrupt() takes any value.
        <form action={(form) => answer(String(form.get("answer")))}>
          <fieldset className="buttons" disabled={answered}>
            <input name="answer" aria-label="Answer" />
            <button className="primary">Answer</button>
          </fieldset>
        </form>
      )}
    </section>
  );
}
