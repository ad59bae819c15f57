/** Reads what an agent's turns have left on disk. */

import Type from "typebox";
import { EventSchema, JsonObject, Turn } from "../../../actors/records.ts";
import { decodeCursor, encodeCursor, PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { type AgentCall, agentRoutes, type Call, type Route } from "../../api/route.ts";
import { unlessMissing } from "../../errors.ts";
import { keys } from "../../store/keys.ts";
import { visible } from "../../store/own-index.ts";
import type { Services } from "../services.ts";
import type { History } from "./history.ts";
import { confinement } from "./turns.ts";

const Snapshot = Type.Object({ jws: Type.String(), config: JsonObject });
const Receipt = Type.Object({
  snapshot: Type.Union([Snapshot, Type.Null()]),
  events: Type.Array(EventSchema),
  seal: Type.String(),
});

export const READING = { method: "GET", access: ["read", "turns"], agentKeys: true } satisfies Partial<Route>;

/** Finds the turn that a route's path names, among those that its caller may see. */
export const locatorIn =
  (history: History) =>
  ({ address, param, caller }: AgentCall & Pick<Call, "param" | "caller">) =>
    history.locate(address, param("id"), confinement(caller));

export function historyRoutes({ store, control, history }: Pick<Services, "store" | "control" | "history">): Route[] {
  const agentRoute = agentRoutes(control);
  const locate = locatorIn(history);
  return [
    agentRoute({
      ...READING,
      path: "/turns",
      summary: "List the agent's turns, newest first",
      query: queryOf({ ...PageQuery.properties, threadId: Type.Optional(Type.String()) }),
      reply: PageOf(Turn),
      async handle({ caller, address, query }) {
        const keyId = confinement(caller);
        if (query.threadId !== undefined) {
          const thread = { ...address, threadId: query.threadId };
          await history.thread(thread, keyId);
          return pageOf(store.durable, { prefix: keys.turns(thread), reverse: true }, query, ([, turn]) =>
            history.view(thread, JSON.parse(turn)),
          );
        }
        return pageOf(
          store.durable,
          { prefix: visible.turns(address, keyId), reverse: true },
          query,
          async ([turnId]) => history.locate(address, turnId, keyId).then(history.turn).catch(unlessMissing),
        );
      },
    }),
    agentRoute({
      ...READING,
      path: "/turns/:id/events",
      summary: "List a turn's events",
      query: PageQuery,
      reply: PageOf(EventSchema),
      async handle(call) {
        const { cursor, limit = 100 } = call.query;
        const rest = (await history.events(await locate(call))).filter(
          ({ seq }) => seq > Number(decodeCursor(cursor) ?? 0),
        );
        return {
          data: rest.slice(0, limit),
          nextCursor: rest.length > limit ? encodeCursor(String(rest[limit - 1]?.seq)) : null,
        };
      },
    }),
    agentRoute({
      ...READING,
      path: "/turns/:id/snapshot",
      summary: "The turn's frozen configuration, and its signature",
      reply: Snapshot,
      handle: async (call) => history.snapshot(await locate(call)),
    }),
    agentRoute({
      ...READING,
      path: "/turns/:id/receipt",
      summary: "All that `writ verify` needs to check a turn that has ended",
      reply: Receipt,
      handle: async (call) => history.receipt(await locate(call)),
    }),
  ];
}
