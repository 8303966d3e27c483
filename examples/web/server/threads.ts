/**
 * All that the page may ask of Threadyard, besides the chat.
 *
 * Each request is built afresh from named parts, so no path, header or cookie of the browser's is passed on.
 */

import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { settings } from "./settings";
import { threadPath, threadyard } from "./threadyard";

const small = bodyLimit({ maxSize: 16 * 1024 });

const thread = (c: Context) => threadPath(c.req.param("id") ?? "");

function query(c: Context, ...names: string[]): URLSearchParams {
  return new URLSearchParams(Object.entries(c.req.query()).filter(([name, value]) => value && names.includes(name)));
}

/** The request's JSON, with only the fields that `shape` names. */
async function fields(c: Context, shape: z.ZodRawShape): Promise<string> {
  const parsed = z.object(shape).safeParse(await c.req.json().catch(() => undefined));
  if (!parsed.success) throw new HTTPException(400, { message: `Send JSON with ${Object.keys(shape).join(", ")}.` });
  return JSON.stringify(parsed.data);
}

async function relay(...request: Parameters<typeof threadyard>): Promise<Response> {
  const { body, status } = await threadyard(...request);
  return new Response(body, { status, headers: { "Content-Type": "application/json" } });
}

export const threads = new Hono()
  .get("/", (c) => relay(`/threads?${query(c, "q", "cursor")}`, { method: "GET" }))
  .get("/:id", (c) => relay(thread(c), { method: "GET" }))
  .patch("/:id", small, async (c) =>
    relay(thread(c), { method: "PATCH", body: await fields(c, { title: z.string() }) }),
  )
  .delete("/:id", (c) => relay(thread(c), { method: "DELETE" }))
  .get("/:id/files", (c) => relay(`${thread(c)}/files?${query(c, "path")}`, { method: "GET" }))
  .put("/:id/file", (c) => relay(`${thread(c)}/file?${query(c, "path")}`, { method: "PUT", body: c.req.raw.body }))
  .get("/:id/file", async (c) => {
    const { body } = await threadyard(`${thread(c)}/file?${query(c, "path")}`, { method: "GET" });
    const name = encodeURIComponent(c.req.query("path")?.split("/").pop() ?? "").replaceAll("'", "%27");
    // The sandbox wrote this file. Shown as a page of this origin, it could do all that the user can.
    const headers = {
      "Content-Type": "application/octet-stream",
      "Content-Disposition": `attachment; filename*=UTF-8''${name}`,
    };
    return new Response(body, { headers });
  })
  .post("/:id/previews", small, async (c) => {
    const body = await fields(c, { port: z.number() });
    const link = await (await threadyard(`${thread(c)}/previews`, { method: "POST", body })).json();
    // The browser opens the link at Threadyard, so that nothing from a sandbox is served as a page of this origin.
    return c.json({ url: new URL(link.url, settings.publicUrl).href });
  });
