/** Reads a thread's server-sent events. */

import assert from "node:assert/strict";
import { createParser } from "eventsource-parser";
import type { HttpClient } from "./daemon.ts";

export async function followThread(api: HttpClient, agent: { path: string }, threadId: string, lastEventId?: string) {
  const headers = { accept: "text/event-stream", ...(lastEventId && { "last-event-id": lastEventId }) };
  const reply = await api.open(`${agent.path}/threads/${threadId}/events`, headers);
  assert.equal(reply.statusCode, 200);
  const chunks = reply.body[Symbol.asyncIterator]();
  const decoder = new TextDecoder();
  const unread: any[] = [];
  const parser = createParser({ onEvent: ({ id, event, data }) => unread.push({ ...JSON.parse(data), id, event }) });

  /** Gives nothing once the stream has ended. */
  async function next(): Promise<any> {
    while (unread.length === 0) {
      const { value, done } = await chunks.next();
      if (done) return undefined;
      parser.feed(decoder.decode(value, { stream: true }));
    }
    return unread.shift();
  }

  return {
    next,
    /** Reads up to and including the next event of this type. */
    async until(type: string): Promise<any[]> {
      const events = [];
      while (events.at(-1)?.type !== type)
        events.push((await next()) ?? assert.fail(`The stream ended before ${type}`));
      return events;
    },
    close: () => void reply.body.on("error", () => {}).destroy(),
  };
}

/** Waits for the first event of this type on a turn's thread. */
export async function eventOn(api: HttpClient, turn: { agentId: string; threadId: string }, type: string) {
  const stream = await followThread(api, { path: `/v1/agents/${turn.agentId}` }, turn.threadId);
  return (await stream.until(type).finally(stream.close)).at(-1);
}
