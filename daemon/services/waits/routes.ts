import Type, { type Static } from "typebox";
import type { Answer } from "../../../actors/events.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import { JsonObject, Wait } from "../../../actors/records.ts";
import { authorize } from "../../api/auth.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentRoutes, type Route, route } from "../../api/route.ts";
import type { Caller } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { invalid, unlessMissing, WritError } from "../../errors.ts";
import type { StoredWait } from "../../store/journal.ts";
import { addressIn, keys } from "../../store/keys.ts";
import { visible } from "../../store/own-index.ts";
import type { Store } from "../../store/store.ts";
import { authorOf, confinement } from "../turns/turns.ts";
import type { Waits } from "./waits.ts";

export const ResolveBody = Type.Object(
  {
    decision: Type.Optional(Type.Enum(["approve", "deny"], { description: "For an approval" })),
    reason: Type.Optional(Type.String({ maxLength: 4096 })),
    result: Type.Optional(Type.Unknown({ description: "For a result wait" })),
    by: Type.Optional(
      Type.String({ minLength: 1, maxLength: 256, description: "The person, recorded beside the caller" }),
    ),
  },
  { additionalProperties: false },
);
export type ResolveBody = Static<typeof ResolveBody>;

const WaitView = Type.Object({ ...Wait.properties, resolution: Type.Optional(JsonObject) });
const WaitQuery = queryOf({ ...PageQuery.properties, kind: Type.Optional(Wait.properties.kind) });

function answerTo({ kind }: Wait, { decision, reason, result }: ResolveBody, caller: Caller): Answer {
  if (kind === "approval") {
    authorize(caller, { access: ["approve"] });
    if (decision === undefined || result !== undefined)
      throw invalid("decision", 'an approval takes "approve" or "deny", and no result');
    return { outcome: decision === "approve" ? "approved" : "denied", decision, reason };
  }
  if (kind !== "result")
    throw new WritError("conflict", `A ${kind} wait closes by itself. To end it early, cancel its turn.`);
  if (result === undefined || decision !== undefined)
    throw invalid("result", "this wait takes a result, and no decision");
  return { outcome: "answered", result };
}

export function waitRoutes({ store, control, waits }: { store: Store; control: Control; waits: Waits }): Route[] {
  const agentRoute = agentRoutes(control);
  const ofKind = (kind: string | undefined) => (wait: StoredWait | undefined) =>
    wait?.kind === (kind ?? wait?.kind) ? wait : undefined;

  async function resolve(caller: Caller, wait: StoredWait, body: ResolveBody) {
    const address: ThreadAddress = { workspaceId: caller.workspaceId, agentId: wait.agentId, threadId: wait.threadId };
    const answer = answerTo(wait, body, caller);
    if (wait.resolution) {
      const { outcome, by, at } = wait.resolution;
      throw new WritError("wait_closed", `Wait ${wait.id} has already closed: ${outcome}, by ${by}, at ${at}.`);
    }
    await waits.answer(address, wait.id, answer, authorOf(caller, body.by));
    return waits.read(address, wait.id);
  }

  return [
    route({
      method: "GET",
      path: "/v1/waits",
      summary: "The inbox: the workspace's open waits, oldest first",
      access: ["read", "approve"],
      query: WaitQuery,
      reply: PageOf(Wait),
      handle: ({ caller, query }) =>
        pageOf(store.durable, { prefix: keys.inbox(caller.workspaceId) }, query, ([id, address]) =>
          waits.read(addressIn(address), id).then(ofKind(query.kind)),
        ),
    }),
    route({
      method: "GET",
      path: "/v1/waits/:id",
      summary: "Read an open wait",
      access: ["read", "approve"],
      reply: Wait,
      async handle({ caller, param }) {
        const address = await store.durable.get(keys.inbox(caller.workspaceId) + param("id"));
        if (address === undefined)
          throw new WritError("not_found", `There is no open wait ${param("id")}. It may have closed.`);
        return waits.read(addressIn(address), param("id"));
      },
    }),
    agentRoute({
      method: "GET",
      path: "/waits",
      summary: "List the agent's open waits, oldest first",
      access: ["read", "approve", "turns"],
      agentKeys: true,
      query: WaitQuery,
      reply: PageOf(Wait),
      handle: ({ caller, address, query }) =>
        pageOf(store.durable, { prefix: visible.openWaits(address, confinement(caller)) }, query, ([id]) =>
          waits.find(address, id, confinement(caller)).then(ofKind(query.kind), unlessMissing),
        ),
    }),
    agentRoute({
      method: "GET",
      path: "/waits/:id",
      summary: "Read a wait, open or closed",
      access: ["read", "approve", "turns"],
      agentKeys: true,
      reply: WaitView,
      handle: ({ caller, address, param }) => waits.find(address, param("id"), confinement(caller)),
    }),
    agentRoute({
      method: "POST",
      path: "/waits/:id/resolve",
      summary: "Answer a wait. The first answer wins",
      access: ["approve", "turns"],
      agentKeys: true,
      body: ResolveBody,
      reply: WaitView,
      handle: async ({ caller, address, param, body }) =>
        resolve(caller, await waits.find(address, param("id"), confinement(caller)), body),
    }),
  ];
}
