import Type from "typebox";
import { expectedVersion } from "../../api/headers.ts";
import { ownerIn, SubjectQuery } from "../../api/owner.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentFor, type Call, type Route, route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { invalid, notFound } from "../../errors.ts";
import { readJson, type Store } from "../../store/store.ts";
import { validate } from "../../validation.ts";
import type { Namespace } from "../quota.ts";
import { type Memory, MemoryEntry, MemoryHit, MemoryKey, memoryPrefix, SearchFields } from "./memory.ts";

const MemoryBody = Type.Object(
  { key: Type.Optional(Type.String()), value: Type.Unknown() },
  { additionalProperties: false },
);
const KeyParameter = Type.Object({ key: MemoryKey });

interface Needs {
  store: Store;
  control: Control;
  memory: Memory;
}

/** The same routes serve an agent's memory and the workspace's. */
function routesUnder(base: "/v1" | "/v1/agents/:agentId", { store, control, memory }: Needs): Route[] {
  const subject = (base === "/v1" ? {} : SubjectQuery) as typeof SubjectQuery;
  const whose = base === "/v1" ? "the workspace's" : "the agent's";

  async function namespaceOf({
    caller,
    param,
    query,
  }: Pick<Call, "caller" | "param"> & { query: { subject?: string } }): Promise<Namespace> {
    if (base === "/v1") return { workspaceId: caller.workspaceId };
    return ownerIn({ ...(await agentFor(control, caller, param("agentId"))), query });
  }

  function keyIn({ param }: Pick<Call, "param">): string {
    validate(KeyParameter, { key: param("rest") });
    return param("rest");
  }

  const one = { path: `${base}/memory/*`, query: queryOf(subject) };
  return [
    route({
      method: "GET",
      path: `${base}/memory`,
      summary: `List ${whose} memory, in the order of its keys`,
      access: ["read"],
      query: queryOf({ ...PageQuery.properties, ...subject, prefix: Type.Optional(Type.String()) }),
      reply: PageOf(MemoryEntry),
      async handle(call) {
        const prefix = memoryPrefix(await namespaceOf(call)) + (call.query.prefix ?? "");
        return pageOf(store.durable, { prefix }, call.query, ([, entry]) => JSON.parse(entry));
      },
    }),
    route({
      method: "GET",
      path: `${base}/memory-search`,
      summary: `Search ${whose} memory, the best match first`,
      access: ["read"],
      query: queryOf({ ...SearchFields, ...subject }),
      reply: PageOf(MemoryHit),
      async handle(call) {
        const data = await memory.search(await namespaceOf(call), call.query.query, call.query.limit);
        await store.flush();
        return { data, nextCursor: null };
      },
    }),
    route({
      ...one,
      method: "GET",
      summary: `Read a key of ${whose} memory`,
      access: ["read"],
      reply: MemoryEntry,
      async handle(call) {
        const entry = await readJson<MemoryEntry>(store.durable, memoryPrefix(await namespaceOf(call)) + keyIn(call));
        if (entry === undefined) throw notFound("memory key", keyIn(call));
        call.reply.header("etag", `"${entry.version}"`);
        return entry;
      },
    }),
    route({
      ...one,
      method: "PUT",
      summary: `Set a key of ${whose} memory. \`If-Match\` gives the version that it must have, or 0 for none`,
      access: ["configure"],
      body: MemoryBody,
      reply: MemoryEntry,
      async handle(call) {
        const { key = keyIn(call), value } = call.body;
        if (key !== keyIn(call)) throw invalid("key", "differs from the key in the path");
        const entry = await memory.set(await namespaceOf(call), key, value, {
          ifVersion: expectedVersion(call.request),
        });
        await store.flush();
        return entry;
      },
    }),
    route({
      ...one,
      method: "DELETE",
      summary: `Delete a key of ${whose} memory`,
      access: ["configure"],
      async handle(call) {
        const deleted = await memory.delete(await namespaceOf(call), keyIn(call), {
          ifVersion: expectedVersion(call.request),
        });
        await store.flush();
        if (!deleted) throw notFound("memory key", keyIn(call));
      },
    }),
  ];
}

export const memoryRoutes = (needs: Needs): Route[] => [
  ...routesUnder("/v1", needs),
  ...routesUnder("/v1/agents/:agentId", needs),
];
