/** CopilotKit's runtime, with Threadyard as its one agent. */

import { type BaseEvent, EventType, HttpAgent, type RunAgentInput } from "@ag-ui/client";
import {
  AgentRunner,
  type AgentRunnerConnectRequest,
  type AgentRunnerRunRequest,
  type AgentRunnerStopRequest,
  CopilotRuntime,
  createCopilotRuntimeHandler,
} from "@copilotkit/runtime/v2";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { catchError, type Observable, of } from "rxjs";
import { settings } from "./settings";
import { threadPath, threadyard } from "./threadyard";

const agent = new HttpAgent({
  url: `/agui/${encodeURIComponent(settings.route)}`,
  fetch: (path, { body }) => threadyard(path, { method: "POST", body }),
});

function events(input: RunAgentInput): Observable<BaseEvent> {
  // The runtime would replace a thrown error's message with "Agent run failed".
  return agent.run(input).pipe(
    catchError((error) => {
      if (error instanceof HTTPException) return of({ type: EventType.RUN_ERROR, message: error.message });
      return of({ type: EventType.RUN_ERROR, message: `The connection to Threadyard broke: ${error.message}` });
    }),
  );
}

/** Leaves every conversation to Threadyard. CopilotKit's default runner keeps a copy in this process's memory. */
class ThreadyardRunner extends AgentRunner {
  run({ input }: AgentRunnerRunRequest) {
    return events(input);
  }

  /** A request with nothing new gets the conversation so far, and then the events of any run in flight. */
  connect({ threadId }: AgentRunnerConnectRequest) {
    return events({ threadId, runId: crypto.randomUUID(), messages: [], tools: [], context: [] });
  }

  async isRunning({ threadId }: { threadId: string }) {
    const thread = await (await threadyard(threadPath(threadId), { method: "GET" })).json();
    return thread.status === "busy";
  }

  async stop({ threadId }: AgentRunnerStopRequest) {
    try {
      await threadyard(`${threadPath(threadId)}/cancel`, { method: "POST" });
      return true;
    } catch (error) {
      if (error instanceof HTTPException && error.status === 409) return false; // The run had ended.
      throw error;
    }
  }
}

const handle = createCopilotRuntimeHandler({
  runtime: new CopilotRuntime({ agents: { default: agent }, runner: new ThreadyardRunner() }),
  basePath: "/api/copilotkit",
});

/** The runtime has more endpoints than these, which the page does not need. */
export const copilotkit = new Hono()
  .use(bodyLimit({ maxSize: 16 * 1024 * 1024 }))
  .get("/info", (c) => handle(c.req.raw))
  .on("POST", ["/agent/default/run", "/agent/default/connect", "/agent/default/stop/:id"], (c) => handle(c.req.raw));
