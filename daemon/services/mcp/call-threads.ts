/** What the thread of an MCP call says of it. */

import type { ThreadAddress } from "../../../actors/ports.ts";
import type { FrozenTool } from "../../../policy/frozen-config.ts";
import { unlessMissing } from "../../errors.ts";
import { readEvents } from "../../store/journal.ts";
import { keys, seqKey } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import { isSettled } from "../turns/follow.ts";
import type { TurnAddress } from "../turns/history.ts";

/** On a call's own thread, the event after `turn.queued` and `turn.started` either records it or asks for approval. */
const DECISION_SEQ = 3;

export function callThreads({ store, follower }: Pick<Services, "store" | "follower">) {
  /** Waits for the call to be decided, and not for it to run. */
  async function asksApproval(turn: TurnAddress): Promise<boolean> {
    let unwatch = () => {};
    const key = keys.events(turn) + seqKey(DECISION_SEQ);
    const decided = new Promise((resolve) => (unwatch = store.watch(key, resolve)));
    const decision = async () => (await readEvents(store.durable, turn, DECISION_SEQ, DECISION_SEQ))[0];
    try {
      const onDecided = (giveUp: () => void) => void decided.then(giveUp);
      if (!(await decision())) await follower.follow(turn, isSettled, onDecided).catch(unlessMissing);
      return (await decision())?.type === "wait.opened";
    } finally {
      unwatch();
    }
  }

  /** A call that is safe to repeat, and that nobody was asked about, is better run afresh than answered late. */
  async function isWorthKeeping(turn: TurnAddress, effect: FrozenTool["effect"]): Promise<boolean> {
    if (effect === "write" || (await asksApproval(turn))) return true;
    return (await store.range({ prefix: keys.waits(turn), limit: 1, keysOnly: true })).length > 0;
  }

  async function turnOn(thread: ThreadAddress): Promise<TurnAddress | undefined> {
    const [first] = await store.range({ prefix: keys.turns(thread), limit: 1, keysOnly: true });
    return first && { ...thread, turnId: first[0] };
  }

  return { asksApproval, isWorthKeeping, turnOn };
}
