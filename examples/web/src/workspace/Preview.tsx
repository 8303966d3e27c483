import { contentToText, type Message } from "@ag-ui/client";
import { RefreshCw } from "lucide-react";
import { useEffect, useState } from "react";
import { previewLink } from "../api";
import { Alert, IconButton } from "../controls";

/** The last loopback port that a tool printed, as servers do when they start. */
export function lastPort(messages: Message[]): number | undefined {
  const results = messages.flatMap((message) => (message.role === "tool" ? [contentToText(message.content)] : []));
  const found = [...results.join("\n").matchAll(/(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{2,5})\b/g)].at(-1);
  return found && Number(found[1]);
}

export function Preview({ threadId, suggested }: { threadId: string; suggested?: number }) {
  // An object, so that asking for the same port again makes a new link. Links expire.
  const [asked, setAsked] = useState<{ port: number }>();
  const [shown, setShown] = useState<{ url?: string; error?: Error }>({});
  const port = asked?.port ?? suggested;

  useEffect(() => {
    if (!port) return;
    let current = true;
    setShown({});
    previewLink(threadId, port)
      .catch((error: Error) => ({ error }))
      .then((result) => current && setShown(result));
    return () => void (current = false);
  }, [threadId, port, asked]);

  return (
    <>
      <form className="toolbar" action={(form) => setAsked({ port: Number(form.get("port")) })}>
        <label htmlFor="port" className="hint">
          Port
        </label>
        <input key={port} id="port" name="port" type="number" min={1} max={65535} required defaultValue={port} />
        <IconButton icon={RefreshCw} label="Load" type="submit" />
      </form>
      {shown.url ? (
        // Never add allow-same-origin: the sandbox wrote this page, and it is not to be trusted.
        <iframe title="Preview" src={shown.url} sandbox="allow-scripts allow-forms" referrerPolicy="no-referrer" />
      ) : (
        <div className="scroll">
          <Alert message={shown.error?.message} />
          {!port && (
            <p className="hint">Ask the agent to start a web server, or give the port of one that is running.</p>
          )}
        </div>
      )}
    </>
  );
}
