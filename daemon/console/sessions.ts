/**
 * Signing in to the console. A link holds a token that can be exchanged, once and soon, for a session's token, which
 * then serves as a key with scopes. Only digests are stored, under the workspace, so that they go when it does.
 */

import { randomBytes } from "node:crypto";
import { newId } from "../../actors/ids.ts";
import { sha256 } from "../../policy/canonical-json.ts";
import { type Caller, daemonIn, SCOPES, type Scope } from "../caller.ts";
import type { Control } from "../control/control.ts";
import { apiKeys } from "../control/kinds/api-keys.ts";
import { ROOT, workspaces } from "../control/kinds/workspaces.ts";
import { WritError } from "../errors.ts";
import { dueKey, workspacePrefix } from "../store/keys.ts";
import type { Write } from "../store/store.ts";

const LIFE_MS = { link: 10 * 60_000, session: 12 * 3_600_000 };
type TokenKind = keyof typeof LIFE_MS;

const MAX_GRANTS = 1000;

const TOKEN = /^writ-(link|session)\.(\w+)\.[\w-]{43}$/;

const ENDED: Record<TokenKind, string> = {
  link: "This sign-in link has been used, or has expired. `writ console` prints a new one.",
  session: "This console session has ended. `writ console` prints a link for a new one.",
};

/** What a link or a session stands for. */
interface Grant {
  id: string;
  name: string;
  scopes: Scope[];
  /** The key that made the link, unless the operator did. */
  keyId?: string;
  expiresAt: string;
}

const grantsPrefix = (workspaceId: string) => `${workspacePrefix(workspaceId)}console/`;
export const isGrantKey = (storeKey: string) => storeKey.startsWith(grantsPrefix(storeKey.split("/", 2)[1] ?? ""));

export const isSessionToken = (secret: string) => secret.startsWith("writ-session.");

/** A key's rights are read anew each time, so deleting or narrowing it does the same to its links and sessions. */
async function liveGrant(control: Control, kind: TokenKind, token: string) {
  const [, statedKind, workspaceId = ""] = TOKEN.exec(token) ?? [];
  const ended = new WritError("unauthorized", ENDED[kind]);
  if (statedKind !== kind || !(await control.records(ROOT).find(workspaces, workspaceId))) throw ended;
  const storeKey = grantsPrefix(workspaceId) + sha256(token, "base64url");
  const grant = (await control.source.json(storeKey)) as Grant | undefined;
  if (grant === undefined) throw ended;
  const maker = grant.keyId === undefined ? {} : await control.records(workspaceId).find(apiKeys, grant.keyId);
  if (maker === undefined) throw ended;
  const { scopes = grant.scopes, agentId, expiresAt = grant.expiresAt }: Partial<Grant & { agentId: string }> = maker;
  const endsAtMs = Math.min(Date.parse(grant.expiresAt), Date.parse(expiresAt));
  if (agentId !== undefined || endsAtMs <= Date.now()) throw ended;
  return {
    workspaceId,
    storeKey,
    grant: { ...grant, scopes: grant.scopes.filter((scope) => scopes.includes(scope)) },
    expiresAt: new Date(endsAtMs).toISOString(),
  };
}

/** A session always has scopes, so it can make no key with which to outlive itself. */
export async function sessionCaller(control: Control, token: string): Promise<Caller> {
  const { workspaceId, storeKey, grant, expiresAt } = await liveGrant(control, "session", token);
  const key = { id: grant.keyId ?? grant.id, scopes: grant.scopes, expiresAt, session: storeKey };
  return { workspaceId, name: grant.name, operator: false, key };
}

function issue(kind: TokenKind, workspaceId: string, fields: Omit<Grant, "id" | "expiresAt">) {
  const token = `writ-${kind}.${workspaceId}.${randomBytes(32).toString("base64url")}`;
  const endsAtMs = Date.now() + LIFE_MS[kind];
  const grant: Grant = { ...fields, id: newId(kind), expiresAt: new Date(endsAtMs).toISOString() };
  const storeKey = grantsPrefix(workspaceId) + sha256(token, "base64url");
  const writes: Write[] = [
    [storeKey, JSON.stringify(grant)],
    [dueKey(endsAtMs, "consoleGrant", grant.id), JSON.stringify(storeKey)],
  ];
  return { token, expiresAt: grant.expiresAt, writes };
}

/** Anyone with a key can give any name, so the key's own is always beside it. */
function nameFor(maker: Caller, person: string | undefined): string {
  if (person === undefined) return `console:${maker.name}`;
  return maker.operator ? `console:${person}` : `console:${person} via ${maker.name}`;
}

/** Every change is a control transaction, which takes turns with the others and keeps the cached reads true. */
export function createSessions(control: Control) {
  return {
    async makeLink(maker: Caller, { name, scopes: wanted }: { name?: string; scopes?: Scope[] }) {
      const held = maker.key?.scopes ?? SCOPES;
      const lacking = wanted?.find((scope) => !held.includes(scope));
      if (lacking) throw new WritError("forbidden", `This key lacks the scope ${lacking}, so it cannot pass it on.`);
      const scopes = held.filter((scope) => scope === "read" || (wanted?.includes(scope) ?? true));
      const fields = { name: nameFor(maker, name), scopes, keyId: maker.key?.id };
      const { writes, ...link } = issue("link", maker.workspaceId, fields);
      await control.transact(maker, async (transaction) => {
        const range = { prefix: grantsPrefix(maker.workspaceId), limit: MAX_GRANTS, keysOnly: true };
        // The operator is exempt, so that no key can lock the operator out.
        if (!maker.operator && (await transaction.store.range(range)).length === MAX_GRANTS) {
          const remedy = "Let some expire, or run `writ console --sign-out-all`.";
          throw new WritError("limit_reached", `The workspace has ${MAX_GRANTS} links and sessions. ${remedy}`);
        }
        transaction.write(writes);
      });
      return link;
    },

    async signIn(linkToken: string): Promise<{ token: string }> {
      const { workspaceId } = await liveGrant(control, "link", linkToken);
      return control.transact(daemonIn(workspaceId), async (transaction) => {
        // Under the lock, since two requests may have come with one link.
        const { storeKey, grant } = await liveGrant(control, "link", linkToken);
        const { token, writes } = issue("session", workspaceId, grant);
        transaction.write([[storeKey, null], ...writes]);
        return { token };
      });
    },

    async describe(token: string) {
      const { workspaceId, grant, expiresAt } = await liveGrant(control, "session", token);
      const { name: workspace } = await control.records(ROOT).get(workspaces, workspaceId);
      return { name: grant.name, workspace, scopes: grant.scopes, expiresAt };
    },

    async signOut(token: string): Promise<void> {
      const { workspaceId, storeKey } = await liveGrant(control, "session", token);
      await control.transact(daemonIn(workspaceId), async (transaction) => transaction.write([[storeKey, null]]));
    },

    /** Ends every session of the workspace, and voids its unused links. */
    signOutAll: (workspaceId: string) =>
      control.transact(daemonIn(workspaceId), async (transaction) => {
        const prefix = grantsPrefix(workspaceId);
        const grants = await transaction.store.range({ prefix, keysOnly: true });
        transaction.write(grants.map(([digest]) => [prefix + digest, null]));
      }),
  };
}
