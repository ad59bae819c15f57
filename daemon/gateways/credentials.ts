/** Finds the connection that a call should use, and makes its secret ready to attach. */

import { LRUCache } from "lru-cache";
import { OutboundError, type OutboundRequest, type OutboundResponse } from "../../plugins/toolset.ts";
import type { Control } from "../control/control.ts";
import type { Auth } from "../control/kinds/connection-auth.ts";
import { type Connection, connections } from "../control/kinds/connections.ts";
import { messageOf } from "../errors.ts";
import type { Vault } from "../keyring.ts";
import type { Store } from "../store/store.ts";
import type { Credential } from "./egress/credential.ts";
import type { Egress, Route } from "./egress/egress.ts";
import { matchesHost } from "./egress/hosts.ts";
import { createTokens } from "./oauth.ts";

export interface Wanted {
  workspaceId: string;
  name: string;
  /** Whose own connection to prefer. */
  identityId?: string;
  /** The workspace's connection will not do. */
  identityOnly?: boolean;
}

export interface Opened {
  credential: Credential;
  /** The values of an `env` connection. */
  env: Record<string, string>;
  /** When it must be asked for again. */
  renewAtMs: number;
  accessToken?: string;
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

function staticParts(auth: Exclude<Auth, { type: "oauth2" }>): Partial<Credential> & Pick<Credential, "secrets"> {
  switch (auth.type) {
    case "bearer":
      return { headers: bearer(auth.token), secrets: [auth.token] };
    case "header":
      // In a value such as `Token abc`, the part after the scheme is a secret by itself.
      return {
        headers: { [auth.name.toLowerCase()]: auth.value },
        secrets: [auth.value, auth.value.replace(/^\w+ /, "")],
      };
    case "query":
      return { query: { [auth.name]: auth.value }, secrets: [auth.value] };
    case "basic": {
      const encoded = Buffer.from(`${auth.username}:${auth.password}`).toString("base64");
      // Some APIs take their key as the user name, beside an empty or a token password.
      const secrets = [encoded, auth.password, ...(auth.password.length < 8 ? [auth.username] : [])];
      return { headers: { authorization: `Basic ${encoded}` }, secrets };
    }
    case "env":
      return { secrets: Object.values(auth.values) };
  }
}

export function createCredentials(needs: { control: Control; store: Store; vault: Vault; egress: Egress }) {
  const { control, vault, egress } = needs;
  const tokenFor = createTokens(needs);
  const cache = new LRUCache<string, Opened>({ max: 10_000 });

  /** An identity's own connection, else the workspace's, and never another identity's. */
  async function find({ workspaceId, name, identityId, identityOnly }: Wanted): Promise<Connection> {
    const records = control.records(workspaceId);
    const own = identityId === undefined ? undefined : await records.named(connections, name, identityId);
    const connection = own ?? (identityOnly ? undefined : await records.named(connections, name));
    if (connection) return connection;
    throw new Error(
      `The connection ${name} does not exist${identityOnly ? " for this agent's identity" : ""}. Create it.`,
    );
  }

  async function open(workspaceId: string, connection: Connection, refused?: string): Promise<Opened> {
    const key = `${connection.id}/${connection.version}`;
    const cached = cache.get(key);
    if (cached && cached.renewAtMs > Date.now() && (refused === undefined || cached.accessToken !== refused))
      return cached;
    const auth = vault.open<Auth>(connection.hidden.sealed);
    const base = { hosts: connection.hosts, headers: {}, query: {} };
    let opened: Opened;
    if (auth.type === "oauth2") {
      const { accessToken, refreshToken, renewAtMs } = await tokenFor(workspaceId, connection, auth, refused);
      const secrets = [accessToken, refreshToken, cached?.accessToken, auth.clientSecret].filter(
        (secret) => secret !== undefined,
      );
      opened = { credential: { ...base, headers: bearer(accessToken), secrets }, env: {}, renewAtMs, accessToken };
    } else {
      opened = {
        credential: { ...base, ...staticParts(auth) },
        env: auth.type === "env" ? auth.values : {},
        renewAtMs: Infinity,
      };
    }
    cache.set(key, opened);
    return opened;
  }

  return {
    find,
    open,

    /** Sends under a connection. A 401 means that nothing was done, so it is tried once more with a new token. */
    async send(
      workspaceId: string,
      connection: Connection | undefined,
      request: OutboundRequest,
      route: Route,
    ): Promise<OutboundResponse> {
      if (connection === undefined) return egress.send(request, route);
      const unsent = (error: unknown) => Promise.reject(new OutboundError(messageOf(error), false));
      const { credential, accessToken } = await open(workspaceId, connection).catch(unsent);
      const response = await egress.send(request, { ...route, credential });
      if (response.status !== 401 || accessToken === undefined || !matchesHost(credential.hosts, new URL(response.url)))
        return response;
      if (response.url !== new URL(request.url).href && request.method !== "GET") return response;
      await response.body[Symbol.asyncIterator]().return?.();
      const renewed = await open(workspaceId, connection, accessToken).catch(unsent);
      return egress.send(request, { ...route, credential: renewed.credential });
    },
  };
}
export type Credentials = ReturnType<typeof createCredentials>;
