import { useState } from "react";
import { ThreadList } from "./ThreadList";
import { ThreadView } from "./ThreadView";
import { useOpenThread } from "./useOpenThread";

export function App() {
  const { thread, open, keepDraft } = useOpenThread();
  // A narrow screen shows the list or the thread, and a wide one both.
  const [listing, setListing] = useState(false);
  const show = (id?: string) => {
    open(id);
    setListing(false);
  };

  return (
    <div className={listing ? "app listing" : "app"}>
      <ThreadList openId={thread.id} onOpen={show} onClose={() => setListing(false)} />
      <ThreadView key={thread.id} thread={thread} onUsed={keepDraft} onList={() => setListing(true)} />
    </div>
  );
}
