/** OAuth 2 access tokens, from client credentials or a refresh token. */

import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import type { Auth } from "../control/kinds/connection-auth.ts";
import type { Connection } from "../control/kinds/connections.ts";
import { controlKeys } from "../control/records.ts";
import { messageOf } from "../errors.ts";
import type { Vault } from "../keyring.ts";
import { createLocks } from "../locks.ts";
import { commit, readJson, type Store } from "../store/store.ts";
import type { Egress } from "./egress/egress.ts";
import { createRedactor } from "./egress/redact.ts";

type OAuth = Extract<Auth, { type: "oauth2" }>;

export interface Token {
  accessToken: string;
  refreshToken?: string;
  /** When to get the next one. */
  renewAtMs: number;
}

/** The latest token, with the version of the connection that it came from. */
interface Kept {
  auth: OAuth;
  version: number;
  token: Token;
}

const GRANT_FIELDS = ["tokenUrl", "clientId", "refreshToken"] as const;
const REQUEST_MS = 30_000;
const DEFAULT_LIFETIME_SECONDS = 3600;
const EARLY_MS = 60_000;

const formEncode = (value: string) => new URLSearchParams({ value }).toString().slice("value=".length);

export function createTokens({ store, vault, egress }: { store: Store; vault: Vault; egress: Egress }) {
  const exclusive = createLocks();
  const pending = new Map<string, Promise<Token>>();

  async function post({ name, trusted }: Connection, auth: OAuth, refreshToken: string | undefined, inBody: boolean) {
    const { tokenUrl, clientId, clientSecret, scope } = auth;
    const grant = refreshToken
      ? { grant_type: "refresh_token", refresh_token: refreshToken }
      : { grant_type: "client_credentials" };
    const form = {
      ...grant,
      ...(scope && { scope }),
      ...(inBody && { client_id: clientId, client_secret: clientSecret }),
    };
    const basic = Buffer.from(`${formEncode(clientId)}:${formEncode(clientSecret)}`).toString("base64");
    const headers = { accept: "application/json", "content-type": "application/x-www-form-urlencoded" };
    const hosts = [new URL(tokenUrl).host];
    // Nothing is listed as a secret, because this one reply must be read whole. None of its text is passed on.
    const credential = inBody
      ? undefined
      : { hosts, headers: { authorization: `Basic ${basic}` }, query: {}, secrets: [] };
    const body = new URLSearchParams(form as Record<string, string>).toString();
    const trustedHosts = trusted?.includes(tokenUrl) ? hosts : [];
    const route = { trustedHosts, credential, maxBodyBytes: 2 ** 20, checkRedirect: () => "it may not redirect" };
    const response = await egress
      .send({ url: tokenUrl, method: "POST", headers, body, signal: AbortSignal.timeout(REQUEST_MS) }, route)
      .catch((error: unknown) => {
        const cause = createRedactor([clientSecret, basic, refreshToken ?? ""]).text(messageOf(error));
        throw new Error(`The token URL of connection ${name} gave no token: ${cause}`);
      });
    const reply: Record<string, unknown> = await text(response.body)
      .then(JSON.parse)
      .catch(() => ({}));
    return { status: response.status, reply: reply ?? {} };
  }

  async function request(connection: Connection, auth: OAuth, refreshToken: string | undefined): Promise<Token> {
    // Servers must accept the client's secret as Basic authentication, but some take it only in the body.
    let { status, reply } = await post(connection, auth, refreshToken, false);
    if (status === 401 || reply.error === "invalid_client" || reply.error === "invalid_request") {
      ({ status, reply } = await post(connection, auth, refreshToken, true));
    }
    if (status !== 200 || typeof reply.access_token !== "string") {
      // Only the standard error code is passed on, since free text could echo a secret.
      const code = /^(invalid|unauthorized|unsupported)_[a-z_]{1,20}$/.test(String(reply.error))
        ? ` (${String(reply.error)})`
        : "";
      throw new Error(`The token URL of connection ${connection.name} answered ${status}${code} and gave no token`);
    }
    const lifetimeMs = (Number(reply.expires_in) || DEFAULT_LIFETIME_SECONDS) * 1000;
    return {
      accessToken: reply.access_token,
      refreshToken: refreshToken && (typeof reply.refresh_token === "string" ? reply.refresh_token : refreshToken),
      renewAtMs: Date.now() + lifetimeMs - Math.min(EARLY_MS, lifetimeMs / 2),
    };
  }

  async function renew(workspaceId: string, connection: Connection, auth: OAuth, refused?: string): Promise<Token> {
    const key = `${controlKeys.attachments(workspaceId, connection.id)}token`;
    const sealed = await readJson<string>(store, key);
    const last = sealed === undefined ? undefined : vault.open<Kept>(sealed);
    const current = isDeepStrictEqual(last?.auth, auth);
    if (last && current && last.token.renewAtMs > Date.now() && last.token.accessToken !== refused) return last.token;
    if (last && !current && last.version > connection.version) {
      throw new Error(`The connection ${connection.name} was changed during this call. Try again.`);
    }
    // The refresh token that was saved may be long spent, so a new client secret or scope keeps its successor.
    const sameGrant = last && GRANT_FIELDS.every((field) => last.auth[field] === auth[field]);
    const token = await request(connection, auth, sameGrant ? last.token.refreshToken : auth.refreshToken);
    const kept: Kept = { auth, version: connection.version, token };
    await commit(store, [[key, JSON.stringify(vault.seal(kept))]]);
    return token;
  }

  /**
   * Gives a token that is neither due for renewal nor the one just `refused`. A refresh token may work only once, so
   * one renewal runs at a time, and the new one is on disk before anything uses it. Callers that ask together share
   * the answer, or else each would wait in turn for a token URL that is down.
   */
  return (workspaceId: string, connection: Connection, auth: OAuth, refused?: string): Promise<Token> => {
    const question = `${connection.id}/${connection.version}/${refused}`;
    const answer =
      pending.get(question) ??
      exclusive(connection.id, () => renew(workspaceId, connection, auth, refused)).finally(() =>
        pending.delete(question),
      );
    pending.set(question, answer);
    return answer;
  };
}
