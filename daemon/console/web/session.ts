/**
 * The session's token is kept in local storage, which belongs to one origin. A cookie would also be sent to the sites
 * that agents publish, since they are served from another port of the same host.
 */

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Scope } from "../../caller.ts";
import { type Client, createClient } from "../../client/client.ts";
import { fetchTransport, type Transport } from "../../client/transport.ts";
import type { Session } from "../session-routes.ts";
import type { AgentRow } from "../view-routes.ts";

const DAEMON_URL = new URL("..", location.href).href;
const TOKEN_KEY = `writ.session ${DAEMON_URL}`;

export const storedToken = () => localStorage.getItem(TOKEN_KEY) ?? undefined;

export async function signIn(linkToken: string): Promise<string> {
  const client = createClient(fetchTransport(DAEMON_URL), { apiKey: linkToken });
  const { token } = await client.request<{ token: string }>("POST", "/v1/console/sessions");
  localStorage.setItem(TOKEN_KEY, token);
  return token;
}

export async function openSession(token: string, onEnded: (reason: string) => void) {
  function end(reason: string): void {
    // Another tab may have signed in again since.
    if (storedToken() === token) localStorage.removeItem(TOKEN_KEY);
    onEnded(reason);
  }
  const transport: Transport = async (request) => {
    const reply = await fetchTransport(DAEMON_URL)(request);
    if (reply.status === 401) end("Your session has ended.");
    return reply;
  };
  const client = createClient(transport, { apiKey: token });
  const session = await client.request<Session>("GET", "/v1/console/session");
  return {
    ...session,
    client,
    can: (scope: Scope) => session.scopes.includes(scope),

    /** A file's bytes, with no media type, so that nothing made from them can be opened as a page. */
    async readFile(path: string): Promise<Blob> {
      const reply = await fetch(DAEMON_URL + path.slice(1), { headers: { authorization: `Bearer ${token}` } });
      if (!reply.ok) throw new Error((await reply.json()).error.message);
      return new Blob([await reply.blob()], { type: "application/octet-stream" });
    },

    async signOut(): Promise<void> {
      await client.request("DELETE", "/v1/console/session");
      sessionStorage.clear();
      end("You have signed out.");
    },
  };
}
export type OpenSession = Awaited<ReturnType<typeof openSession>>;

export const SessionContext = createContext<OpenSession | undefined>(undefined);

export function useSession(): OpenSession {
  const session = useContext(SessionContext);
  if (session === undefined) throw new Error("A page was shown outside a session.");
  return session;
}

export const agentRows = (client: Client) => client.listing<AgentRow, { prefix?: string }>("/v1/console/agents");
