import type { AbstractAgent } from "@ag-ui/client";
import { useCopilotKit } from "@copilotkit/react-core/v2/headless";
import { useEffect } from "react";
import { request, type Thread, threadUrl } from "../api";

/** With these errors the run goes on without this stream, as when its replica is replaced. */
const DETACHED = ["handover", "overflow", "capacity"];

/** Connects to the thread again whenever the page has fallen behind it. */
export function useRejoin(agent: AbstractAgent) {
  const { copilotkit } = useCopilotKit();
  useEffect(() => {
    let active = true;
    let seen: Promise<string | undefined> | undefined;
    const rejoin = () => active && !agent.isRunning && copilotkit.connectAgent({ agent });
    const lastChange = () =>
      request<Thread>(threadUrl(agent.threadId)).then(
        (thread) => thread.updated_at,
        () => undefined,
      );
    // Another tab may have added turns. A message sent without them would branch the thread before them.
    const catchUp = async () => seen && (await seen) !== (await lastChange()) && rejoin();

    addEventListener("focus", catchUp);
    const subscription = agent.subscribe({
      onRunErrorEvent: ({ event }) => void (DETACHED.includes(event.code ?? "") && setTimeout(rejoin, 1000)),
      onRunFinalized: () => void (seen = lastChange()),
    });
    return () => {
      active = false;
      removeEventListener("focus", catchUp);
      subscription.unsubscribe();
    };
  }, [copilotkit, agent]);
}
