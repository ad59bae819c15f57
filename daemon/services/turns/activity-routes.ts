/** What all of a workspace's agents are doing. */

import type { ServerResponse } from "node:http";
import Type from "typebox";
import type { AgentAddress } from "../../../actors/ports.ts";
import { EventSchema, Turn } from "../../../actors/records.ts";
import { stillAuthentic } from "../../api/auth.ts";
import { drained, openEventStream } from "../../api/event-stream.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentFor, type Route, route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { notFound, unlessMissing } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { addressIn } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { turnsPrefix } from "../../store/turn-index.ts";
import type { History } from "./history.ts";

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
      async handle({ caller, query, request, reply }) {
        const audience = query.agent === undefined ? caller : (await agentFor(control, caller, query.agent)).address;
        streamLive(reply.hijack().raw, audience, () => stillAuthentic(control, caller, request.headers, reading));
      },
    }),
  ];
}
