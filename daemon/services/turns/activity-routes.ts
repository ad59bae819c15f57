/** What all of a workspace's agents are doing. Turns are kept by agent, so a read here costs one look-up for each. */

import type { ServerResponse } from "node:http";
import Type from "typebox";
import type { AgentAddress } from "../../../actors/ports.ts";
import { EventSchema, Turn } from "../../../actors/records.ts";
import { stillAuthentic } from "../../api/auth.ts";
import { drained, openEventStream } from "../../api/event-stream.ts";
import { decodeCursor, encodeCursor, PageOf, PageQuery, queryOf } from "../../api/paging.ts";
import { agentFor, type Route, route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { agents } from "../../control/kinds/agents.ts";
import { controlKeys } from "../../control/records.ts";
import { notFound, unlessMissing } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { History, TurnAddress } from "./history.ts";

const EVENT_KEY = /^([^/]+)\/a\/([^/]+)\/t\/([^/]+)\/e\/\d+$/;
/** This stream has no cursor to fall back on, so a reader that is this far behind is dropped. */
const MAX_HELD_LENGTH = 32 * 2 ** 20;

interface Needs {
  store: Store;
  control: Control;
  history: History;
  limits: Limits;
}

type Audience = Pick<AgentAddress, "workspaceId"> & Partial<AgentAddress>;

function createLiveStreams({ store, limits }: Needs) {
  const readers = new Map<(frame: string) => void, Audience>();
  store.observe("w/", (key, event) => {
    if (readers.size === 0 || event === null) return;
    const [, workspaceId, agentId, threadId] = EVENT_KEY.exec(key) ?? [];
    for (const [hear, audience] of readers) {
      if (audience.workspaceId !== workspaceId || (audience.agentId ?? agentId) !== agentId) continue;
      hear(`data: {"agentId":"${agentId}","threadId":"${threadId}",${event.slice(1)}\n\n`);
    }
  });

  return (response: ServerResponse, audience: Audience, stillAllowed: () => Promise<boolean>): void => {
    let held = "";
    let sending = Promise.resolve();
    async function send(): Promise<void> {
      const frames = held;
      held = "";
      // Events are heard as they are staged, and may leave only once they are on disk.
      await store.flush();
      if (!(await stillAllowed())) response.destroy();
      if (!response.destroyed) response.write(frames);
      await drained(response, limits.streamStallSeconds * 1000);
    }
    function hear(frame: string): void {
      if (held.length > MAX_HELD_LENGTH) return void response.destroy();
      if (held === "") sending = sending.then(send).catch(() => void response.destroy());
      held += frame;
    }
    if (response.destroyed) return;
    readers.set(hear, audience);
    response.once("close", () => readers.delete(hear));
    openEventStream(response);
  };
}

export function activityRoutes(needs: Needs): Route[] {
  const { store, control, history } = needs;
  const streamLive = createLiveStreams(needs);
  const reading = { method: "GET", access: ["read"] } satisfies Partial<Route>;

  async function agentsOf(workspaceId: string): Promise<AgentAddress[]> {
    const entries = await store.durable.range({
      prefix: controlKeys.records(workspaceId, agents.plural),
      keysOnly: true,
    });
    return entries.map(([agentId]) => ({ workspaceId, agentId }));
  }

  /** Ids sort by time, so once there are enough, an agent is asked only for turns that are newer than the oldest. */
  async function latestTurns(workspaceId: string, limit: number, before: string | undefined) {
    let latest: TurnAddress[] = [];
    for (const agent of await agentsOf(workspaceId)) {
      const range = { prefix: keys.turnThreads(agent), reverse: true, limit, before, after: latest[limit - 1]?.turnId };
      const own = (await store.durable.range(range)).map(([turnId, threadId]) => ({ ...agent, threadId, turnId }));
      latest = [...latest, ...own].sort((left, right) => (left.turnId < right.turnId ? 1 : -1)).slice(0, limit);
    }
    return latest;
  }

  return [
    route({
      ...reading,
      path: "/v1/turns",
      summary: "List the turns of all agents, newest first",
      query: PageQuery,
      reply: PageOf(Turn),
      async handle({ caller, query: { limit = 100, cursor } }) {
        const found = await latestTurns(caller.workspaceId, limit + 1, decodeCursor(cursor));
        const turns = await Promise.all(found.slice(0, limit).map((turn) => history.turn(turn).catch(unlessMissing)));
        const nextCursor = found.length > limit ? encodeCursor(found[limit - 1]?.turnId ?? "") : null;
        return { data: turns.filter((turn) => turn !== undefined), nextCursor };
      },
    }),
    route({
      method: "GET",
      path: "/v1/turns/:id",
      summary: "Read a turn, whichever agent's it is",
      access: ["read", "turns"],
      reply: Turn,
      async handle({ caller, param }) {
        for (const agent of await agentsOf(caller.workspaceId)) {
          const threadId = await store.durable.get(keys.turnThreads(agent) + param("id"));
          if (threadId !== undefined) return history.turn({ ...agent, threadId, turnId: param("id") });
        }
        throw notFound("turn", param("id"));
      },
    }),
    route({
      ...reading,
      path: "/v1/events",
      summary: "Follow every thread's events from now on, as server-sent events",
      query: queryOf({ agent: Type.Optional(Type.String({ description: "Only this agent's" })) }),
      reply: Type.Object({ agentId: Type.String(), threadId: Type.String(), ...EventSchema.properties }),
      async handle({ caller, query, request, reply }) {
        const audience = query.agent === undefined ? caller : (await agentFor(control, caller, query.agent)).address;
        streamLive(reply.hijack().raw, audience, () => stillAuthentic(control, caller, request.headers, reading));
      },
    }),
  ];
}
