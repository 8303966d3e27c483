import { useAgentContext, useFrontendTool } from "@copilotkit/react-core/v2/headless";
import { AppWindow, FolderOpen, Menu, X } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { z } from "zod";
import { type Thread, threadUrl } from "./api";
import { Chat } from "./chat/Chat";
import { useConversation } from "./chat/useConversation";
import { IconButton } from "./controls";
import type { OpenThread } from "./useOpenThread";
import { Files } from "./workspace/Files";
import { lastPort, Preview } from "./workspace/Preview";

const Panel = z.enum(["files", "preview"]);
const PANELS = { files: { label: "Files", icon: FolderOpen }, preview: { label: "Preview", icon: AppWindow } };

type Props = { thread: OpenThread; onUsed: () => void; onList: () => void };

/** A thread's chat, and beside it a panel on its workspace. */
export function ThreadView({ thread, onUsed, onList }: Props) {
  const conversation = useConversation(thread, onUsed);
  const title = useSWR<Thread>(thread.isDraft ? null : threadUrl(thread.id)).data?.title || "New thread";
  const [panel, setPanel] = useState<z.infer<typeof Panel>>();

  // An example of context: what the page knows, and the model should.
  useAgentContext({ description: "The user's time zone", value: Intl.DateTimeFormat().resolvedOptions().timeZone });

  // An example of a front-end tool: the model calls it, and it runs here in the page.
  useFrontendTool({
    name: "showPanel",
    description: "Show the user the workspace's files, or a preview of the web server that you last started.",
    parameters: z.object({ panel: Panel }),
    reconnectBehavior: "resume-pending", // It is safe to run after a reload.
    handler: async (given) => {
      setPanel(Panel.parse(given.panel));
      return "The user can see it now.";
    },
  });

  return (
    <>
      <title>{`${title} · Threadyard`}</title>
      <main>
        <header>
          <IconButton icon={Menu} label="Show threads" className="narrow-only" onClick={onList} />
          <h1>{title}</h1>
          {Panel.options.map((name) => (
            <IconButton
              key={name}
              {...PANELS[name]}
              aria-pressed={panel === name}
              onClick={() => setPanel(panel === name ? undefined : name)}
            />
          ))}
        </header>
        <Chat threadId={thread.id} conversation={conversation} />
      </main>
      {panel && (
        <aside aria-label={PANELS[panel].label}>
          <header>
            <h2>{PANELS[panel].label}</h2>
            <IconButton icon={X} label="Close the panel" onClick={() => setPanel(undefined)} />
          </header>
          {panel === "files" && <Files threadId={thread.id} onUploaded={onUsed} />}
          {panel === "preview" && <Preview threadId={thread.id} suggested={lastPort(conversation.messages)} />}
        </aside>
      )}
    </>
  );
}
