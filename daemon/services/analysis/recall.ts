/** Reads back what a recorded call was decided on. Each gives nothing for a call that has been erased meanwhile. */

import { LRUCache } from "lru-cache";
import type { Event } from "../../../actors/events.ts";
import { CALLER } from "../../../actors/finder.ts";
import type { Proposal } from "../../../actors/judge.ts";
import type { StoredThread, StoredTurn } from "../../../actors/records.ts";
import type { TurnContext } from "../../../policy/snapshot.ts";
import { toolIdFor } from "../../../policy/tool-names.ts";
import type { Policy } from "../../control/policies.ts";
import type { IndexedCall } from "../../store/call-index.ts";
import { keys, seqKey } from "../../store/keys.ts";
import { type Reader, readJson } from "../../store/store.ts";
import { calledEvent, threadOf } from "../calls/search.ts";

const THREAD_CACHE_BYTES = 8 * 2 ** 20;

/** Which parts of a call's circumstances some rule can read. The others are not worth a trip to the store. */
export interface Reads {
  thread: boolean;
  turn: boolean;
}

type Circumstances = Pick<TurnContext, "thread" | "turn">;

export const contextFor = ({ agent, identity }: Policy, { thread, turn }: Circumstances): TurnContext => ({
  agent,
  identity,
  thread,
  turn,
});

const UNREAD: Circumstances = {
  thread: { id: "", subject: undefined, attributes: {} },
  turn: { id: "", trigger: "api" },
};

export function createRecall(reader: Reader, workspaceId: string) {
  const threads = new LRUCache<string, TurnContext["thread"]>({ maxSize: THREAD_CACHE_BYTES });
  const eventOf = (call: IndexedCall) => calledEvent(reader, workspaceId, call);
  const turnOf = (call: IndexedCall, turnId: string) =>
    readJson<StoredTurn>(reader, keys.turns(threadOf(workspaceId, call)) + turnId);

  async function readThread(call: IndexedCall) {
    const text = await reader.get(keys.threads(threadOf(workspaceId, call)) + call.threadId);
    if (text === undefined) return undefined;
    const { id, subject, attributes = {} }: StoredThread = JSON.parse(text);
    threads.set(id, { id, subject, attributes }, { size: 2 * text.length });
    return { id, subject, attributes };
  }

  async function readTurn(call: IndexedCall) {
    const event = await eventOf(call);
    const turn = event && (await turnOf(call, event.turnId));
    return turn && { id: turn.id, trigger: turn.trigger };
  }

  /** The call as it stood before any hook: in its turn's last reply or, with no model, in the turn's request. */
  async function original(call: IndexedCall, { turnId, data }: Event<"tool.called">): Promise<Proposal | undefined> {
    for (let seq = call.seq - 1; seq > 0; seq--) {
      const event = await readJson<Event>(reader, keys.events(threadOf(workspaceId, call)) + seqKey(seq));
      if (event === undefined) return undefined;
      if (event.turnId !== turnId) continue;
      if (event.type === "model.responded") return event.data.calls.find(({ callId }) => callId === data.callId);
      if (event.type === "turn.queued") return { name: call.tool, input: event.data.call?.input ?? data.input };
    }
    return undefined;
  }

  return {
    event: eventOf,

    async circumstances(call: IndexedCall, reads: Reads): Promise<Circumstances | undefined> {
      const thread = reads.thread ? (threads.get(call.threadId) ?? (await readThread(call))) : UNREAD.thread;
      const turn = reads.turn ? await readTurn(call) : UNREAD.turn;
      return thread && turn && { thread, turn };
    },

    /** What the roles decided on. */
    async input(call: IndexedCall): Promise<Proposal["input"] | undefined> {
      return call.input === "" ? (await eventOf(call))?.data.input : JSON.parse(call.input);
    },

    /** What was asked for, so that a rewrite is not applied on top of its own result. */
    async proposal(call: IndexedCall): Promise<Proposal | undefined> {
      const name = call.tool;
      if (call.input !== "") return { name, input: JSON.parse(call.input) };
      const event = await eventOf(call);
      if (!event?.data.decision.rewritten && !event?.data.decision.invalid)
        return event && { name, input: event.data.input };
      let asked = await original(call, event);
      while (asked && toolIdFor(asked.name) === CALLER.id && name !== CALLER.id) {
        asked = { name: String(asked.input.tool), input: (asked.input.input ?? {}) as Proposal["input"] };
      }
      return asked && { ...asked, name };
    },
  };
}
export type Recall = ReturnType<typeof createRecall>;
