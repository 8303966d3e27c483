/** Requests to Threadyard, on behalf of the browser's request that is being served. */

import { getContext } from "hono/context-storage";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { settings } from "./settings";

export type Env = { Variables: { credentials: Record<string, string> } };

type Options = { method: string; headers?: Record<string, string>; body?: BodyInit | null };

/** A successful answer. Any other becomes an HTTPException with Threadyard's status and message. */
export async function threadyard(path: string, options: Options): Promise<Response> {
  const context = getContext<Env>();
  const init = {
    ...options,
    headers: { ...options.headers, ...context.var.credentials },
    signal: context.req.raw.signal,
    // With any other value, fetch also keeps a copy of a streamed body.
    redirect: "error" as const,
    duplex: "half",
  };
  const response = await fetch(settings.url + path, init).catch((cause) => {
    throw new HTTPException(502, { message: "Threadyard cannot be reached. Check that it is running.", cause });
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw new HTTPException(response.status as ContentfulStatusCode, {
    message: body?.error?.message ?? `Threadyard answered with status ${response.status}.`,
  });
}

/** A thread's path. The id stays one segment, whatever it holds. */
export function threadPath(id: string): string {
  // A URL has no way to escape these.
  if (["", ".", ".."].includes(id)) throw new HTTPException(400, { message: "That is not a thread's id." });
  return `/threads/${encodeURIComponent(id)}`;
}
