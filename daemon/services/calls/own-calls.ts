/** Finds one agent's calls through its own journal, which is quicker than the index when others have made most. */

import type { Event } from "../../../actors/events.ts";
import type { AgentAddress } from "../../../actors/ports.ts";
import { callKey, callsPrefix, type IndexedCall, indexedCall } from "../../store/call-index.ts";
import { agentPrefix } from "../../store/keys.ts";
import { pages, type Reader } from "../../store/store.ts";

/** The part of an event's key that follows `t/`. */
const EVENT_KEY = /^([^/]+)\/e\/\d+$/;
/** They come in no useful order, so all must be held. An agent with more is left to the index. */
const MAX_HELD_CALLS = 50_000;

/** Each step reads one page. The last gives all the calls, unless there are too many. */
export async function* gatherOwnCalls(reader: Reader, agent: AgentAddress): AsyncGenerator<IndexedCall[] | undefined> {
  const calls: IndexedCall[] = [];
  for await (const page of pages(reader, { prefix: `${agentPrefix(agent)}t/` })) {
    for (const [key, value] of page) {
      const [, threadId] = EVENT_KEY.exec(key) ?? [];
      if (threadId === undefined || !value.includes('"tool.called"')) continue;
      const event: Event = JSON.parse(value);
      if (event.type !== "tool.called") continue;
      const { verdict } = event.data.decision;
      const indexKey = callKey({ ...agent, threadId }, event);
      const entry = await reader.get(indexKey);
      const position = indexKey.slice(`${callsPrefix(agent.workspaceId)}${verdict}/`.length);
      if (entry !== undefined) calls.push(indexedCall(verdict, [position, entry]));
    }
    if (calls.length > MAX_HELD_CALLS) return;
    yield undefined;
  }
  yield calls;
}
