import { Pencil, SquarePen, Trash2, X } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { deleteThread, renameThread, type Thread, type ThreadPage, threadsUrl } from "./api";
import { Alert, IconButton, ProgressIcon } from "./controls";
import { linkTo } from "./useOpenThread";

type Opening = { openId: string; onOpen: (id?: string) => void };

export function ThreadList({ onClose, ...opening }: Opening & { onClose: () => void }) {
  const [search, setSearch] = useState("");
  return (
    <nav className="threads" aria-label="Threads">
      <header>
        <strong>Threadyard</strong>
        <IconButton icon={SquarePen} label="New thread" onClick={() => opening.onOpen()} />
        <IconButton icon={X} label="Close the list" className="narrow-only" onClick={onClose} />
      </header>
      <input
        type="search"
        aria-label="Search threads"
        placeholder="Search"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="scroll">
        <Page search={search.trim()} cursor="" {...opening} />
      </div>
    </nav>
  );
}

/** One page of threads, and the pages after it once they are asked for. */
function Page({ search, cursor, ...opening }: Opening & { search: string; cursor: string }) {
  const { data, error } = useSWR<ThreadPage, Error>(threadsUrl(search, cursor), {
    keepPreviousData: true,
    refreshInterval: (page) => (page?.threads.some((thread) => thread.status === "busy") ? 3000 : 0),
  });
  const [more, setMore] = useState(false);
  const next = data?.next_cursor;
  return (
    <>
      <Alert message={error?.message} />
      <ul>
        {data?.threads.map((thread) => (
          <Row key={thread.thread_id} thread={thread} {...opening} />
        ))}
      </ul>
      {data?.threads.length === 0 && !cursor && !next && (
        <p className="hint">{search ? "No thread matches." : "No threads yet."}</p>
      )}
      {next && more && <Page search={search} cursor={next} {...opening} />}
      {next && !more && <button onClick={() => setMore(true)}>Show more</button>}
    </>
  );
}

function Row({ thread, openId, onOpen }: Opening & { thread: Thread }) {
  const [renaming, setRenaming] = useState(false);
  const [error, setError] = useState<Error>();
  const id = thread.thread_id;
  const title = thread.title || "Untitled";

  function rename(given: string) {
    setRenaming(false);
    setError(undefined);
    if (given && given !== title) renameThread(id, given).catch(setError);
  }

  async function remove() {
    if (!confirm(`Delete “${title}”, with its files?`)) return;
    await deleteThread(id);
    if (id === openId) onOpen();
  }

  return (
    <li>
      {renaming ? (
        <input
          aria-label="Title"
          autoFocus
          defaultValue={title}
          onFocus={({ target }) => target.select()}
          onBlur={({ target }) => rename(target.value.trim())}
          onKeyDown={({ key, currentTarget }) => {
            if (key === "Escape") currentTarget.value = title;
            if (key === "Escape" || key === "Enter") currentTarget.blur();
          }}
        />
      ) : (
        <div className="row">
          <a
            href={linkTo(id)}
            aria-current={id === openId ? "page" : undefined}
            onClick={(event) => {
              if (event.metaKey || event.ctrlKey || event.shiftKey) return;
              event.preventDefault();
              onOpen(id);
            }}
          >
            {title}
          </a>
          {thread.status === "busy" && <ProgressIcon progress="running" />}
          <span className="actions">
            <IconButton icon={Pencil} label={`Rename ${title}`} onClick={() => setRenaming(true)} />
            <IconButton icon={Trash2} label={`Delete ${title}`} onClick={() => remove().catch(setError)} />
          </span>
        </div>
      )}
      <Alert message={error?.message} />
    </li>
  );
}
