import { CornerLeftUp, FileDown, Folder as FolderIcon, RefreshCw, Upload } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { type ApiError, fileUrl, type Folder, folderUrl, refresh, uploadFile } from "../api";
import { Alert, FilePicker, IconButton } from "../controls";

export function Files({ threadId, onUploaded }: { threadId: string; onUploaded: () => void }) {
  const [folder, setFolder] = useState<string[]>([]);
  const [uploading, setUploading] = useState<string>();
  const [failure, setFailure] = useState<Error>();
  const { data, error } = useSWR<Folder, ApiError>(folderUrl(threadId, folder.join("/")), {
    // Listing wakes the sandbox, so a forgotten tab must not do it.
    revalidateOnFocus: false,
    shouldRetryOnError: false,
  });
  const pathOf = (name: string) => [...folder, name].join("/");

  async function upload(files: File[]) {
    setFailure(undefined);
    try {
      for (const file of files) {
        if (data?.names.includes(file.name) && !confirm(`Replace ${file.name}?`)) continue;
        setUploading(file.name);
        await uploadFile(threadId, pathOf(file.name), file);
        onUploaded();
      }
    } finally {
      setUploading(undefined);
    }
  }

  return (
    <>
      <div className="toolbar">
        <IconButton
          icon={CornerLeftUp}
          label="Up"
          disabled={!folder.length}
          onClick={() => setFolder(folder.slice(0, -1))}
        />
        <code>/{folder.join("/")}</code>
        <IconButton icon={RefreshCw} label="Refresh" onClick={refresh} />
        <FilePicker
          icon={Upload}
          label="Upload files"
          disabled={!!uploading}
          onPick={(files) => upload(files).catch(setFailure)}
        />
      </div>
      <div className="scroll">
        <Alert message={failure?.message} />
        {uploading && <p className="hint working">Uploading {uploading}…</p>}
        {error?.status === 404 ? <p className="hint">No files here.</p> : <Alert message={error?.message} />}
        <ul className="files">
          {data?.folders.map((name) => (
            <li key={name}>
              <button onClick={() => setFolder([...folder, name])}>
                <FolderIcon aria-hidden />
                {name}
              </button>
            </li>
          ))}
          {data?.names
            .filter((name) => !data.folders.includes(name))
            .map((name) => (
              <li key={name}>
                <a href={fileUrl(threadId, pathOf(name))} download>
                  <FileDown aria-hidden />
                  {name}
                </a>
              </li>
            ))}
        </ul>
      </div>
    </>
  );
}
