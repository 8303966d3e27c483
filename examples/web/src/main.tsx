import { CopilotKitContext, CopilotKitCoreReact, EMPTY_SET } from "@copilotkit/react-core/v2/context";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { SWRConfig } from "swr";
import { request } from "./api";
import { App } from "./App";
import "@fontsource-variable/inter";
import "./style.css";

// This is CopilotKit's headless set-up: its hooks, without its components and their stylesheet.
const copilotkit = new CopilotKitCoreReact({ runtimeUrl: "/api/copilotkit", runtimeTransport: "rest" });
copilotkit.setDefaultThrottleMs(50);

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <CopilotKitContext value={{ copilotkit, executingToolCallIds: EMPTY_SET }}>
      <SWRConfig value={{ fetcher: request }}>
        <App />
      </SWRConfig>
    </CopilotKitContext>
  </StrictMode>,
);
