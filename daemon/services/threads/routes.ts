import Type, { type Static } from "typebox";
import type { Event } from "../../../actors/events.ts";
import { EventSchema, JsonObject, type StoredThread, Thread } from "../../../actors/records.ts";
import { outputText, textOf } from "../../../actors/transcript.ts";
import { createEventStreams } from "../../api/event-stream.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { whenRevoked } from "../../api/revocation.ts";
import { type AgentCall, agentRoutes, type Call, type Route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { ThreadFacts } from "../../control/permissions.ts";
import { invalid, unlessMissing } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { readEvents, threadWrites } from "../../store/journal.ts";
import { keys, seqKey } from "../../store/keys.ts";
import { visible } from "../../store/own-index.ts";
import { commit, type Store } from "../../store/store.ts";
import { checkKeyText } from "../../validation.ts";
import type { Deltas } from "../turns/deltas.ts";
import type { Follower } from "../turns/follow.ts";
import { type History, threadView } from "../turns/history.ts";
import { confinement, newThread } from "../turns/turns.ts";
import type { Erasure } from "./erasure.ts";

export const ThreadMessage = Type.Object({
  seq: Type.Integer(),
  turnId: Type.String(),
  at: Type.String(),
  role: Type.Enum(["user", "assistant", "tool"]),
  content: Type.String(),
  calls: Type.Optional(Type.Array(JsonObject)),
  callId: Type.Optional(Type.String()),
  tool: Type.Optional(Type.String()),
  status: Type.Optional(Type.String()),
});
export type ThreadMessage = Static<typeof ThreadMessage>;

async function threadMessageOf(
  event: Event,
  queued: (seq: number) => Promise<Event[]>,
): Promise<ThreadMessage | undefined> {
  const place = { seq: event.seq, turnId: event.turnId, at: event.at };
  if (event.type === "turn.started" && event.data.blocked === undefined) {
    const [request] = await queued(event.data.queuedSeq);
    return request?.type === "turn.queued"
      ? { ...place, role: "user", content: textOf(request.data.input) }
      : undefined;
  }
  if (event.type === "model.responded") {
    const calls = event.data.calls.map(({ callId, name, input }) => ({ callId, name, input }));
    return { ...place, role: "assistant", content: event.data.text, calls };
  }
  if (event.type !== "tool.returned") return undefined;
  const { callId, tool, status, output } = event.data;
  return { ...place, role: "tool", content: outputText(output), callId, tool, status };
}

interface Needs {
  store: Store;
  control: Control;
  history: History;
  erasure: Erasure;
  deltas: Deltas;
  follower: Follower;
  limits: Limits;
}

export function threadRoutes({ store, control, history, erasure, deltas, follower, limits }: Needs): Route[] {
  const agentRoute = agentRoutes(control);
  const streamEvents = createEventStreams({ store, deltas, follower, stallMs: limits.streamStallSeconds * 1000 });
  const reading = { method: "GET", access: ["read", "turns"], agentKeys: true } satisfies Partial<Route>;

  async function find({ address: agent, param, caller }: AgentCall & Pick<Call, "param" | "caller">) {
    const address = { ...agent, threadId: param("id") };
    return { address, thread: await history.thread(address, confinement(caller)) };
  }

  return [
    agentRoute({
      method: "POST",
      path: "/threads",
      summary: "Create a thread, perhaps for one subject",
      access: ["turns"],
      agentKeys: true,
      body: ThreadFacts,
      reply: Thread,
      status: 201,
      async handle({ caller, address, body }) {
        const thread = newThread(caller, address.agentId, body);
        await commit(store, threadWrites({ ...address, threadId: thread.id }, thread));
        return threadView(thread);
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads",
      summary: "List the agent's threads, newest first",
      query: queryOf({ ...PageQuery.properties, subject: Type.Optional(Type.String()) }),
      reply: PageOf(Thread),
      handle({ caller, address, query }) {
        const keyId = confinement(caller);
        const bySubject =
          query.subject === undefined
            ? undefined
            : visible.subjectThreads({ ...address, subject: query.subject }, keyId);
        const prefix = bySubject ?? (keyId === undefined ? keys.threads(address) : keys.keyThreads(address, keyId));
        return pageOf(store.durable, { prefix, reverse: true }, query, ([threadId, value]) =>
          value
            ? threadView(JSON.parse(value) as StoredThread)
            : history.thread({ ...address, threadId }, keyId).then(threadView, unlessMissing),
        );
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads/:id",
      summary: "Read a thread",
      reply: Thread,
      handle: async (call) => threadView((await find(call)).thread),
    }),
    agentRoute({
      method: "DELETE",
      path: "/threads/:id",
      summary: "Cancel a thread's turns, and delete it with all that it holds",
      access: ["configure"],
      handle: async (call) => erasure.thread((await find(call)).address),
    }),
    agentRoute({
      method: "DELETE",
      path: "/subjects/:subject",
      summary: "Erase all that the agent holds for a subject",
      access: ["configure"],
      async handle({ address, param }) {
        checkKeyText("subject", param("subject"));
        await erasure.subject({ ...address, subject: param("subject") });
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads/:id/messages",
      summary: "The conversation, oldest first",
      query: PageQuery,
      reply: PageOf(ThreadMessage),
      async handle(call) {
        const { address } = await find(call);
        const queued = (seq: number) => readEvents(store.durable, address, seq, seq);
        return pageOf(store.durable, { prefix: keys.events(address) }, call.query, ([, event]) =>
          threadMessageOf(JSON.parse(event), queued),
        );
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads/:id/events",
      summary: "List a thread's events or, with `Accept: text/event-stream`, follow them",
      outlivesKey: true,
      query: queryOf({
        ...PageQuery.properties,
        after: Type.Optional(Type.Integer({ minimum: 0, description: "Only events past this seq" })),
        order: Type.Optional(Type.Enum(["asc", "desc"])),
      }),
      reply: PageOf(EventSchema),
      async handle(call) {
        const { address } = await find(call);
        const { request, reply, query } = call;
        if (!request.headers.accept?.includes("text/event-stream")) {
          const range = {
            prefix: keys.events(address),
            after: seqKey(query.after ?? 0),
            reverse: query.order === "desc",
          };
          return pageOf(store.durable, range, query, ([, event]) => JSON.parse(event));
        }
        const resumeFrom = request.headers["last-event-id"]?.toString() || String(query.after ?? 0);
        if (!/^\d{1,10}$/.test(resumeFrom)) throw invalid("Last-Event-ID", "must be an event's seq");
        const onRevoked = (end: () => void) => whenRevoked(control, call, reading, end);
        return streamEvents(reply.hijack().raw, address, { afterSeq: Number(resumeFrom), onRevoked });
      },
    }),
  ];
}
