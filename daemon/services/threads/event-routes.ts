/** What has happened on a thread: as a conversation, as a list of events, or as a stream of them. */

import Type, { type Static } from "typebox";
import type { Event } from "../../../actors/events.ts";
import { EventSchema, JsonObject } from "../../../actors/records.ts";
import { outputText, textOf } from "../../../actors/transcript.ts";
import { createEventStreams } from "../../api/event-stream.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { whenRevoked } from "../../api/revocation.ts";
import { agentRoutes, type Route } from "../../api/route.ts";
import { invalid } from "../../errors.ts";
import { readEvents } from "../../store/journal.ts";
import { keys, seqKey } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import { findThread, reading } from "./routes.ts";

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

export function threadEventRoutes({ store, control, history, deltas, follower, limits }: Services): Route[] {
  const agentRoute = agentRoutes(control);
  const streamEvents = createEventStreams({ store, deltas, follower, stallMs: limits.streamStallSeconds * 1000 });

  return [
    agentRoute({
      ...reading,
      path: "/threads/:id/messages",
      summary: "The conversation, oldest first",
      query: PageQuery,
      reply: PageOf(ThreadMessage),
      async handle(call) {
        const { address } = await findThread(history, call);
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
        const { address } = await findThread(history, call);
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
