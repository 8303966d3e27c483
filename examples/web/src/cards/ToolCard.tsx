import { ChevronRight } from "lucide-react";
import { Fragment, use } from "react";
import { z } from "zod";
import { ProgressIcon } from "../controls";
import { activities, answerTo, TurnContext } from "./turn";

const Output = z.array(z.object({ stream: z.string(), text: z.string() }));
const CommandResult = z.object({ stdout: z.string(), stderr: z.string(), exitCode: z.number() });

/** `args` is as much as the model has written so far. */
type Props = { name: string; toolCallId: string; args: Record<string, unknown>; result?: string };

/** A tool call. It is open while it runs, and then folds to one line unless it failed. */
export function ToolCard({ name, toolCallId, args, result }: Props) {
  const { messages, running } = use(TurnContext);
  const answer = answerTo(toolCallId, messages);
  const live = activities(messages, "b4.tool_output").findLast(({ content }) => content.toolCallId === toolCallId);
  const ended = result === undefined ? undefined : read(result);
  const output = ended?.output ?? Output.safeParse(live?.content.output).data ?? [];
  const failed = ended?.failed || answer?.error || answer?.metadata?.status === "error";
  const progress = failed ? "failed" : ended ? "done" : running ? "running" : "paused";
  const [subject] = Object.values(args).filter((value) => typeof value === "string");

  return (
    <details className="card" aria-label={`Tool ${name}`} open={progress === "running" || progress === "failed"}>
      <summary>
        <ChevronRight aria-hidden />
        <strong>{name}</strong>
        <code className="hint">{subject}</code>
        <ProgressIcon progress={progress} />
      </summary>
      <Fields values={args} />
      {output.some(({ text }) => text) && (
        <div className="output" role="group" aria-label="Output" tabIndex={0}>
          <pre>
            {output.map(({ stream, text }, index) => (
              <span key={index} className={stream === "stderr" ? "failed" : undefined}>
                {text}
              </span>
            ))}
          </pre>
        </div>
      )}
    </details>
  );
}

/** A command's result as what it printed, and any other as it is. */
function read(result: string): { output: z.infer<typeof Output>; failed: boolean } {
  try {
    const { stdout, stderr, exitCode } = CommandResult.parse(JSON.parse(result));
    const output = [
      { stream: "stdout", text: stdout },
      { stream: "stderr", text: exitCode ? `${stderr}Exit code ${exitCode}` : stderr },
    ];
    return { output, failed: exitCode !== 0 };
  } catch {
    return { output: [{ stream: "stdout", text: result }], failed: false };
  }
}

export function Fields({ values }: { values: object }) {
  return (
    <dl>
      {Object.entries(values).map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{typeof value === "string" ? value : JSON.stringify(value, null, 2)}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
