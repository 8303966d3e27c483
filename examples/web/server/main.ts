/** The web server: the built page, and the API that it calls. */

import { settings } from "./settings";

import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { contextStorage } from "hono/context-storage";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import { copilotkit } from "./copilotkit";
import { credentials } from "./credentials";
import { ownPageOnly } from "./guard";
import { threads } from "./threads";
import type { Env } from "./threadyard";

// Should a model's text ever become markup, it still could run no script and send nothing away.
const contentSecurityPolicy = {
  defaultSrc: ["'self'"],
  imgSrc: ["'self'", "data:"],
  frameSrc: ["http:", "https:"], // A preview may have a host of its own.
  frameAncestors: ["'none'"],
  formAction: ["'none'"],
  baseUri: ["'none'"],
};

const app = new Hono<Env>()
  .use(secureHeaders({ contentSecurityPolicy, referrerPolicy: "same-origin", strictTransportSecurity: false }))
  .use("/api/*", ownPageOnly, contextStorage(), async (c, next) => {
    c.set("credentials", await credentials(c.req.raw));
    await next();
    c.header("Cache-Control", "no-store");
  })
  .route("/api/copilotkit", copilotkit)
  .route("/api/threads", threads)
  .get("*", serveStatic({ root: fileURLToPath(new URL("../dist", import.meta.url)) }))
  .onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ message: error.message }, error.status);
    console.error(error);
    return c.json({ message: "The web server failed. Its log says why." }, 500);
  });

const server = serve(
  // Node's default would cut off an upload after five minutes.
  { fetch: app.fetch, hostname: settings.host, port: settings.port, serverOptions: { requestTimeout: 0 } },
  ({ port }) => console.log(`Open ${settings.origin?.origin ?? `http://localhost:${port}`}`),
);
server.on("error", (error) => {
  console.error(`error: ${error.message}. Choose another address with WEB_HOST or WEB_PORT.`);
  process.exit(1);
});
