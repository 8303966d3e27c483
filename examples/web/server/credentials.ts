import { settings } from "./settings";

/**
 * The headers that tell Threadyard who is asking. Sign-in goes here.
 *
 * As it stands, every visitor acts with the app's own token, and so sees every thread. To tell users apart, read your
 * session from `request`, throw an HTTPException(401) if there is none, and return that user's JWT.
 */
export async function credentials(request: Request): Promise<Record<string, string>> {
  return settings.token ? { Authorization: `Bearer ${settings.token}` } : {};
}
