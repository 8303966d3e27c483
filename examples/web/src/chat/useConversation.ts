import { type Message, randomUUID, type UserMessage } from "@ag-ui/client";
import { useAgent, useCopilotKit } from "@copilotkit/react-core/v2/headless";
import { useEffect, useState } from "react";
import { refresh, request, type Thread, threadUrl } from "../api";
import type { OpenThread } from "../useOpenThread";
import { useRejoin } from "./useRejoin";

export type Conversation = ReturnType<typeof useConversation>;

/** What to tell the user of Threadyard's custom events. */
const NOTICES: Record<string, string> = {
  workspace_reset: "This thread's files were lost, and it has a new workspace.",
  stop_reason: "The model stopped before its reply was complete.",
};

/** Binds CopilotKit's agent to one thread, and gives all that the chat can do with it. */
export function useConversation(thread: OpenThread, onUsed: () => void) {
  const { copilotkit } = useCopilotKit();
  // An agent of its own for each thread, so that no late event of one shows in the next.
  const agentId = `thread:${thread.id}`;
  const { agent, isReady } = useAgent({ agentId, runtimeAgentId: "default", threadId: thread.id });
  const [loaded, setLoaded] = useState(thread.isDraft);
  const [error, setError] = useState<string>();
  const [notice, setNotice] = useState<string>();
  useRejoin(agent);

  useEffect(() => {
    if (!isReady) return;
    const subscriptions = [
      // runAgent and connectAgent report a failure here, and do not throw.
      copilotkit.subscribe({ onError: ({ error }) => setError(error.message) }),
      agent.subscribe({
        onRunInitialized: () => {
          setError(undefined);
          setNotice(undefined);
        },
        onRunStartedEvent: () => {
          setLoaded(true);
          refresh();
        },
        onCustomEvent: ({ event }) => setNotice((shown) => NOTICES[event.name] ?? shown),
        onRunFinishedEvent: ({ event }) => {
          if (event.outcome?.type === "cancelled") setNotice("Stopped.");
        },
        onRunFinalized: refresh,
      }),
    ];
    if (!thread.isDraft) void connect();
    return () => {
      subscriptions.forEach((each) => each.unsubscribe());
      void agent.detachActiveRun();
    };
    // Not on isDraft: a draft that has just been sent is already following its run.
  }, [copilotkit, agent, isReady]);

  /** Shows the conversation so far, follows any run in flight, and then says so if the last run failed. */
  async function connect() {
    await copilotkit.connectAgent({ agent });
    const failure = await request<Thread>(threadUrl(thread.id)).then(
      ({ last_error }) => last_error,
      ({ message }: Error) => message,
    );
    if (failure && !agent.isRunning) setError(failure);
  }

  /** Threadyard compares the list with the thread's history by the ids of user messages, and branches if need be. */
  function run(messages: Message[]) {
    agent.setMessages(messages);
    onUsed();
    void copilotkit.runAgent({ agent });
  }

  const asking = !agent.isRunning && agent.pendingInterrupts.length > 0;
  return {
    agentId,
    isReady,
    loaded,
    error,
    notice,
    messages: agent.messages,
    running: agent.isRunning,
    asking,
    canSend: isReady && loaded && !agent.isRunning && !asking,
    send: (content: UserMessage["content"]) => run([...agent.messages, { id: randomUUID(), role: "user", content }]),
    /** Drops all after this message and runs it again, changed or not. */
    resend(message: UserMessage) {
      const index = agent.messages.findIndex(({ id }) => id === message.id);
      run([...agent.messages.slice(0, index), message]);
    },
    stop: () => copilotkit.stopAgent({ agent }),
    reconnect: connect,
  };
}
