import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import { LOOPBACK, settings } from "./settings";

/** Refuses a request that the app's own page did not make, since this server adds credentials to what it passes on. */
export const ownPageOnly: MiddlewareHandler = async (c, next) => {
  const url = new URL(c.req.url);
  const isPublic = url.host === settings.origin?.host;
  // In DNS rebinding, another site's name comes to mean this machine. The Host header still has that name.
  if (!isPublic && !LOOPBACK.includes(url.hostname)) {
    throw new HTTPException(403, { message: "This is not the app's address. If it should be, set WEB_ORIGIN." });
  }
  const ownOrigin = isPublic ? settings.origin?.origin : url.origin;
  // Browsers send Origin with every request but a plain GET, and "none" means that the user typed the address.
  const origin = c.req.header("origin") ?? (c.req.method === "GET" ? ownOrigin : undefined);
  const site = c.req.header("sec-fetch-site") ?? "none";
  if (origin !== ownOrigin || !["same-origin", "none"].includes(site)) {
    throw new HTTPException(403, { message: "Only the app's own page may make this request." });
  }
  await next();
};
