import { StickToBottom } from "use-stick-to-bottom";
import { Approvals } from "../cards/Approvals";
import { Alert } from "../controls";
import { Composer } from "./Composer";
import { Transcript } from "./Transcript";
import type { Conversation } from "./useConversation";

const SUGGESTIONS = ["Build a sales dashboard", "Show me the files"];

export function Chat({ threadId, conversation }: { threadId: string; conversation: Conversation }) {
  const { agentId, isReady, loaded, messages, running, error, notice, canSend, send, reconnect } = conversation;
  return (
    <>
      <StickToBottom className="chat" initial="instant" resize="instant">
        <StickToBottom.Content className="column">
          {canSend && messages.length === 0 && (
            <div className="welcome">
              <h2>What shall we make?</h2>
              <p className="hint">
                Each thread has a workspace of its own, where the agent writes files and runs them.
              </p>
              {SUGGESTIONS.map((text) => (
                <button key={text} onClick={() => send(text)}>
                  {text}
                </button>
              ))}
            </div>
          )}
          <Transcript threadId={threadId} conversation={conversation} />
          {isReady && <Approvals agentId={agentId} running={running} />}
          <p role="status" className={running ? "hint working" : "hint"}>
            {running ? (loaded ? "Working…" : "Loading…") : notice}
          </p>
          <Alert message={error}>
            <button onClick={reconnect}>Reload the thread</button>
          </Alert>
        </StickToBottom.Content>
      </StickToBottom>
      <Composer conversation={conversation} />
    </>
  );
}
