import type { Message } from "@ag-ui/client";
import { useRenderTool, useRenderToolCall } from "@copilotkit/react-core/v2/headless";
import { RefreshCw } from "lucide-react";
import { Fragment } from "react";
import { Activity } from "../cards/Activity";
import { ToolCard } from "../cards/ToolCard";
import { answerTo, TurnContext } from "../cards/turn";
import { IconButton } from "../controls";
import { Markdown } from "./Markdown";
import { Question } from "./Question";
import type { Conversation } from "./useConversation";

/** Splits a conversation before each of the user's messages. */
function turnsOf(messages: Message[]): Message[][] {
  const starts = messages.flatMap((message, index) => (message.role === "user" || index === 0 ? [index] : []));
  return starts.map((start, n) => messages.slice(start, starts[n + 1]));
}

export function Transcript({ threadId, conversation }: { threadId: string; conversation: Conversation }) {
  const { messages, running, canSend, resend } = conversation;
  // To give one tool a card of its own, call this again with its name.
  useRenderTool({ name: "*", render: (call) => <ToolCard {...call} /> }, []);
  const renderToolCall = useRenderToolCall();

  function render(message: Message, turn: Message[]) {
    switch (message.role) {
      case "user":
        return <Question message={message} onEdit={canSend ? resend : undefined} />;
      case "reasoning":
        return (
          <details className="hint">
            <summary>Reasoning</summary>
            <Markdown text={message.content} threadId={threadId} />
          </details>
        );
      case "activity":
        return <Activity message={message} />;
      case "assistant":
        return (
          <>
            {message.content && <Markdown text={message.content} threadId={threadId} />}
            {message.toolCalls?.map((toolCall) =>
              renderToolCall({ toolCall, toolMessage: answerTo(toolCall.id, turn) }),
            )}
          </>
        );
    }
  }

  return (
    <div role="log" aria-label="Conversation" aria-busy={running}>
      {turnsOf(messages).map((turn, index, turns) => {
        const [first] = turn;
        const isLast = index === turns.length - 1;
        return (
          <TurnContext key={first?.id} value={{ messages: turn, running: running && isLast }}>
            <div className="turn">
              {turn.map((message) => (
                <Fragment key={message.id}>{render(message, turn)}</Fragment>
              ))}
              {isLast && canSend && first?.role === "user" && (
                <IconButton icon={RefreshCw} label="Regenerate" onClick={() => resend(first)} />
              )}
            </div>
          </TurnContext>
        );
      })}
    </div>
  );
}
