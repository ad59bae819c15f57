/**
 * Follows a subscription's turns until they are admitted. A spent budget or a suspension ends a queued turn before the
 * agent has seen its message, and that message is then owed another.
 */

import { SUSPENSION } from "../../../actors/agent-machine.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread, StoredTurn } from "../../../actors/records.ts";
import { readEvents } from "../../store/journal.ts";
import { addressIn, keys } from "../../store/keys.ts";
import { readJson, type Store } from "../../store/store.ts";
import type { Listener } from "./dispatcher.ts";
import type { Cursor, Subscription, Wake } from "./subscription.ts";

/** How many of a subscription's turns may be queued on busy threads, while it goes on to others. */
const MAX_QUEUED = 100;

export function createPendingWakes(store: Store, rouse: (listener: Listener) => void) {
  /** By thread, then by id: the subscriptions to rouse when a turn leaves its queue. */
  const watching = new Map<string, Map<string, Listener>>();
  store.observe(keys.queue, (key, value) => {
    if (value !== null || watching.size === 0) return;
    const { threadId } = addressIn(key);
    watching.get(threadId)?.forEach((listener) => rouse(listener));
    watching.delete(threadId);
  });

  async function wasRefused(thread: ThreadAddress, { status, error, span }: StoredTurn): Promise<boolean> {
    if (status !== "cancelled" && error?.code !== "budget_exceeded") return false;
    const { first = span.queued, last = span.queued } = span;
    const [[opening], [ending]] = [
      await readEvents(store, thread, first, first),
      await readEvents(store, thread, last, last),
    ];
    if (opening?.type === "turn.started") return false;
    return ending?.type !== "turn.cancelled" || ending.data.reason === SUSPENSION.reason;
  }

  async function fateOf(listener: Listener, { threadId, turnId }: NonNullable<Wake["turn"]>) {
    const thread = { workspaceId: listener.workspaceId, agentId: listener.agentId, threadId };
    const read = () => readJson<StoredTurn>(store, keys.turns(thread) + turnId);
    let turn = await read();
    if (turn?.status === "queued") {
      watching.set(threadId, (watching.get(threadId) ?? new Map()).set(listener.id, listener));
      // It may have left the queue before the watch began.
      turn = await read();
    }
    if (turn?.status !== "queued") return turn && (await wasRefused(thread, turn)) ? "refused" : "delivered";
    const record = await readJson<StoredThread>(store, keys.threads(thread) + threadId);
    return record?.activeTurnId === undefined ? "next" : "behind";
  }

  /**
   * Brings `cursor.pending` up to date, and says whether another turn may be queued. One is queued at a time, which
   * keeps their order; but a thread that a key picked holds up only the messages with that key.
   */
  return async function review(listener: Listener, { threadKey }: Subscription, cursor: Cursor): Promise<boolean> {
    const pending: Wake[] = [];
    let blocked = false;
    for (const wake of cursor.pending) {
      const fate = wake.turn ? await fateOf(listener, wake.turn) : "refused";
      if (fate === "delivered") cursor.delivered++;
      else pending.push(fate === "refused" ? { ...wake, turn: undefined } : wake);
      blocked ||= fate === "next" || (fate === "behind" && threadKey === undefined);
    }
    cursor.pending = pending;
    return !blocked && pending.filter(({ turn }) => turn).length < MAX_QUEUED;
  };
}
