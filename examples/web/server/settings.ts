/** The server's settings, from the environment. */

// CopilotKit reports usage to its maker unless this is set. main.ts imports this file first.
process.env.COPILOTKIT_TELEMETRY_DISABLED = "true";

export const LOOPBACK = ["127.0.0.1", "localhost", "[::1]", "::1"];

function refuse(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

function address(name: string): URL | undefined {
  const value = process.env[name];
  if (!value) return undefined;
  if (!/^https?:\/\//.test(value) || !URL.canParse(value)) refuse(`${name} must be an http:// or https:// address.`);
  return new URL(value);
}

const url = address("THREADYARD_URL") ?? refuse("Set THREADYARD_URL to the app's address.");

export const settings = {
  url: url.href.replace(/\/$/, ""),
  publicUrl: address("THREADYARD_PUBLIC_URL") ?? url,
  route: process.env.THREADYARD_ROUTE || refuse("Set THREADYARD_ROUTE to the agent's route, such as /coder#agent."),
  token: process.env.THREADYARD_TOKEN,
  host: process.env.WEB_HOST || "127.0.0.1",
  port: Number(process.env.WEB_PORT || 3000),
  origin: address("WEB_ORIGIN"),
};

if (!LOOPBACK.includes(settings.host) && !settings.origin) {
  refuse("WEB_HOST is not loopback. Put sign-in in front of this server, and set WEB_ORIGIN to its public address.");
}
