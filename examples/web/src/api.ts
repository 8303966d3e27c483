/** The page's side of server/threads.ts. */

import { mutate } from "swr";

export type Thread = {
  thread_id: string;
  title: string | null;
  status: string;
  updated_at: string;
  last_error?: string;
};
export type ThreadPage = { threads: Thread[]; next_cursor: string | null };
export type Folder = { names: string[]; folders: string[] };

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export async function request<T>(url: string, init?: RequestInit): Promise<T> {
  const response = await fetch(url, init).catch(() => {
    throw new ApiError("The web server cannot be reached.");
  });
  const body = await response.json().catch(() => undefined);
  if (!response.ok) throw new ApiError(body?.message ?? `The request failed with ${response.status}.`, response.status);
  return body;
}

export const threadsUrl = (q: string, cursor: string) => `/api/threads?${new URLSearchParams({ q, cursor })}`;
export const threadUrl = (id: string) => `/api/threads/${encodeURIComponent(id)}`;
export const folderUrl = (id: string, path: string) => `${threadUrl(id)}/files?${new URLSearchParams({ path })}`;
export const fileUrl = (id: string, path: string) => `${threadUrl(id)}/file?${new URLSearchParams({ path })}`;

/** Loads again all that the page shows from those addresses. */
export const refresh = () => void mutate(() => true);

async function change(url: string, init: RequestInit) {
  await request(url, init);
  refresh();
}

export const renameThread = (id: string, title: string) =>
  change(threadUrl(id), { method: "PATCH", body: JSON.stringify({ title }) });
export const deleteThread = (id: string) => change(threadUrl(id), { method: "DELETE" });
export const uploadFile = (id: string, path: string, body: File) => change(fileUrl(id, path), { method: "PUT", body });
export const previewLink = (id: string, port: number) =>
  request<{ url: string }>(`${threadUrl(id)}/previews`, { method: "POST", body: JSON.stringify({ port }) });
