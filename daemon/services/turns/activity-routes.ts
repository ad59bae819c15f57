/** What all of a workspace's agents are doing. */

import Type from "typebox";
import { EventSchema, Turn } from "../../../actors/records.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentFor, type Route, route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { notFound, unlessMissing } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { addressIn } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { turnsPrefix } from "../../store/turn-index.ts";
import type { History } from "./history.ts";
import { createLiveStreams } from "./live-streams.ts";

interface Needs {
  store: Store;
  control: Control;
  history: History;
  limits: Limits;
}

export function activityRoutes(needs: Needs): Route[] {
  const { store, control, history } = needs;
  const streamLive = createLiveStreams(needs);
  const reading = { method: "GET", access: ["read"] } satisfies Partial<Route>;

  const turnAt = (turnId: string, thread: string) => history.turn({ ...addressIn(thread), turnId });

  return [
    route({
      ...reading,
      path: "/v1/turns",
      summary: "List the turns of all agents, newest first",
      query: PageQuery,
      reply: PageOf(Turn),
      handle: ({ caller, query }) =>
        pageOf(store.durable, { prefix: turnsPrefix(caller.workspaceId), reverse: true }, query, ([turnId, thread]) =>
          turnAt(turnId, thread).catch(unlessMissing),
        ),
    }),
    route({
      method: "GET",
      path: "/v1/turns/:id",
      summary: "Read a turn, whichever agent's it is",
      access: ["read", "turns"],
      reply: Turn,
      async handle({ caller, param }) {
        const thread = await store.durable.get(turnsPrefix(caller.workspaceId) + param("id"));
        if (thread === undefined) throw notFound("turn", param("id"));
        return turnAt(param("id"), thread);
      },
    }),
    route({
      ...reading,
      path: "/v1/events",
      summary: "Follow every thread's events from now on, as server-sent events",
      query: queryOf({ agent: Type.Optional(Type.String({ description: "Only this agent's" })) }),
      reply: Type.Object({ agentId: Type.String(), threadId: Type.String(), ...EventSchema.properties }),
      async handle({ caller, query, reply }) {
        const audience = query.agent === undefined ? caller : (await agentFor(control, caller, query.agent)).address;
        streamLive(reply.hijack().raw, audience);
      },
    }),
  ];
}
