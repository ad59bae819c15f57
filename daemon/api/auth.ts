/** Who a request is from, and whether that caller may use a route. */

import type { IncomingHttpHeaders } from "node:http";
import { unescape } from "node:querystring";
import { type Caller, operatorOf } from "../caller.ts";
import { isSessionToken, sessionCaller } from "../console/sessions.ts";
import type { Control } from "../control/control.ts";
import { apiKeyIndex, apiKeys } from "../control/kinds/api-keys.ts";
import { DEFAULT_WORKSPACE, ROOT, workspaces } from "../control/kinds/workspaces.ts";
import { WritError } from "../errors.ts";
import type { Route } from "./route.ts";

/** A header holds only Latin-1, so a workspace's name may come percent-encoded. */
async function namedWorkspace(control: Control, header: string) {
  const all = control.records(ROOT);
  return (await all.find(workspaces, header)) ?? all.get(workspaces, unescape(header));
}

async function keyCaller(control: Control, secret: string): Promise<Caller> {
  const entry = (await control.source.json(apiKeyIndex(secret))) as { workspaceId: string; id: string } | undefined;
  const workspace = entry && (await control.records(ROOT).find(workspaces, entry.workspaceId));
  const key = workspace && (await control.records(workspace.id).find(apiKeys, entry.id));
  if (!workspace || !key) throw new WritError("unauthorized", "The API key is not known. It may have been deleted.");
  if (key.expiresAt !== undefined && Date.parse(key.expiresAt) <= Date.now()) {
    throw new WritError("unauthorized", `The API key expired at ${key.expiresAt}.`);
  }
  return { workspaceId: workspace.id, name: `key:${key.name}`, operator: false, key };
}

export async function authenticate(
  control: Control,
  headers: IncomingHttpHeaders,
  overSocket: boolean,
): Promise<Caller> {
  const wanted = headers["writ-workspace"]?.toString();
  if (overSocket) return operatorOf((await namedWorkspace(control, wanted ?? DEFAULT_WORKSPACE)).id);

  const [, secret] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "") ?? [];
  if (secret === undefined) {
    throw new WritError("unauthorized", "Send an API key as `Authorization: Bearer KEY`. `writ key create` makes one.");
  }
  const caller = await (isSessionToken(secret) ? sessionCaller : keyCaller)(control, secret);
  if (wanted !== undefined) {
    const { id, name } = await control.records(ROOT).get(workspaces, caller.workspaceId);
    if (![id, name].includes(unescape(wanted))) {
      throw new WritError("forbidden", "A key reaches only its own workspace. Leave out the Writ-Workspace header.");
    }
  }
  return caller;
}

export function authorize({ operator, key }: Caller, { access, agentKeys }: Pick<Route, "access" | "agentKeys">): void {
  if (operator || access === "public") return;
  const refuse = (message: string) => new WritError("forbidden", message);
  if (access === "operator") throw refuse("Only the admin socket may do this.");
  if (key?.agentId !== undefined && !agentKeys)
    throw refuse("A key that is bound to an agent may only run that agent's turns.");
  if (key?.scopes === undefined) return;
  if (access === "unscoped") throw refuse("A key with scopes cannot do this. Use one with none, or the admin socket.");
  if (!access.some((scope) => key.scopes?.includes(scope)))
    throw refuse(`This needs a key with the scope ${access.join(" or ")}.`);
}
