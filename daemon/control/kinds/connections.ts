import { isDeepStrictEqual } from "node:util";
import Type, { type Static } from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import { invalid, WritError } from "../../errors.ts";
import { HOST_PATTERN } from "../../gateways/egress/hosts.ts";
import { bodySchema, type Kind, type RecordOf } from "../kind.ts";
import type { Records } from "../records.ts";
import type { Transaction } from "../transaction.ts";
import { Auth, checkedAuth, publicAuth } from "./connection-auth.ts";
import { identities } from "./identities.ts";

export const Hosts = Type.Array(
  Type.String({ pattern: HOST_PATTERN, "x-rule": "must be a host or host:port, with no scheme or path" }),
  { maxItems: 64 },
);

const WORKSPACE = "workspace";

const Body = bodySchema({
  owner: Type.Optional(Type.String({ description: '"workspace", the default, or an identity' })),
  hosts: Type.Optional(Hosts),
  auth: Auth,
});

export interface Fields {
  owner: string;
  hosts: string[];
  auth: ReturnType<typeof publicAuth>;
  hidden: { sealed: string; byOperator: boolean };
}

export const connectionHandle = (name: string | undefined) => name && `connection:${name}`;

/** Toolsets that start a process are marked as users of this, besides the connection itself. */
export const processHandle = (name: string | undefined) => name && `process:${name}`;

async function ownerOf(owner: string | undefined, records: Records): Promise<string> {
  return (owner ?? WORKSPACE) === WORKSPACE
    ? WORKSPACE
    : (await records.referenced(identities, String(owner), "owner")).id;
}

/** Whoever sets a process's environment can make it run anything. */
async function guardProcesses(name: string | undefined, { caller, records }: Transaction): Promise<void> {
  if (caller.operator || (await records.usersOf(processHandle(name) ?? "", 1)).length === 0) return;
  throw new WritError(
    "forbidden",
    `A toolset that starts a process uses ${name}, so only the admin socket may change it.`,
  );
}

export const connections: Kind<Static<typeof Body>, Fields> = {
  plural: "connections",
  singular: "connection",
  idPrefix: "conn",
  body: Body,
  shown: { auth: JsonObject },
  sticky: ["auth"],

  async build({ name, owner, hosts = [], auth: given }, { previous, named }, transaction) {
    const { records, caller } = transaction;
    const { vault } = records.facilities;
    for (const used of [name, previous?.name]) await guardProcesses(used, transaction);
    const auth = checkedAuth(given);
    if (hosts.length === 0 && auth.type !== "env") throw invalid("hosts", "must list where the secret may be sent");
    const ownerId = await ownerOf(owner, records);
    if (previous && named.auth === undefined) {
      const moved =
        ownerId !== previous.owner ? "owner" : !isDeepStrictEqual(new Set(hosts), new Set(previous.hosts)) && "hosts";
      if (moved) throw invalid("auth", `must be given again, with its secret, to change ${moved}`);
    }
    const same = previous && isDeepStrictEqual(vault.open(previous.hidden.sealed), auth) ? previous.hidden : undefined;
    const byOperator =
      (caller.operator && named.auth !== undefined) || (same?.byOperator === true && name === previous?.name);
    return {
      owner: ownerId,
      hosts,
      auth: publicAuth(auth),
      hidden: { sealed: same?.sealed ?? vault.seal(auth), byOperator },
    };
  },

  bodyOf: ({ hidden }, { facilities }) => ({ auth: facilities.vault.open<Auth>(hidden.sealed) }),
  addresses: ({ auth }) => (auth?.type === "oauth2" ? [auth.tokenUrl] : []),
  nameScope: async ({ owner }, records) => (await ownerOf(owner, records)).replace(WORKSPACE, ""),
  uses: ({ owner }) => (owner === WORKSPACE ? [] : [owner]),
  // One person's credential can always be withdrawn. Only the workspace's own is held in place by its users.
  handle: ({ owner, name }) => (owner === WORKSPACE ? connectionHandle(name) : undefined),
  deleting: ({ name }, transaction) => guardProcesses(name, transaction),
};
export type Connection = RecordOf<typeof connections>;

/** Records hold a connection by name, because each identity may have its own of that name. */
export async function connectionName(given: string | undefined, path: string, records: Records, mustExist = true) {
  if (given === undefined) return undefined;
  const [found] = await records.allNamed(connections, given, 1);
  if (found || !mustExist) return (found ?? (await records.find(connections, given)))?.name ?? given;
  return (await records.referenced(connections, given, path)).name;
}
