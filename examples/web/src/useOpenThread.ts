import { randomUUID } from "@ag-ui/client";
import { useEffect, useState } from "react";

/** A draft has an id but is not at Threadyard yet. Its first message or upload makes it, so no empty thread is left. */
export type OpenThread = { id: string; isDraft: boolean };

export const linkTo = (id: string) => `?${new URLSearchParams({ thread: id })}`;

function fromAddress(): OpenThread {
  const id = new URLSearchParams(location.search).get("thread");
  return id ? { id, isDraft: false } : { id: randomUUID(), isDraft: true };
}

/** The thread that the page shows. It is kept in the address, so that links, reloads and the back button work. */
export function useOpenThread() {
  const [thread, setThread] = useState(fromAddress);
  useEffect(() => {
    const follow = () => setThread(fromAddress());
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);

  return {
    thread,
    /** With no id, it opens a new draft. */
    open(id?: string) {
      history.pushState(null, "", id ? linkTo(id) : location.pathname);
      setThread(fromAddress());
    },
    keepDraft() {
      if (new URLSearchParams(location.search).has("thread")) return;
      history.replaceState(null, "", linkTo(thread.id));
      setThread(fromAddress());
    },
  };
}
