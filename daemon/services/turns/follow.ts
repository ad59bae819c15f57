/** Waits for a turn to reach some state on disk. */

import type { Turn } from "../../../actors/records.ts";
import { hasEnded } from "../../../actors/turn-status.ts";
import { notFound } from "../../errors.ts";
import { addressKey, keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { History, TurnAddress } from "./history.ts";

/** It has ended, or nothing will move it until someone answers a wait. */
export const isSettled = (turn: Turn) => hasEnded(turn) || turn.status === "waiting" || turn.blockedBy !== undefined;

/** Calls back when the one who is waiting has gone. */
export type OnGone = (giveUp: () => void) => void;

export function createFollower(store: Store, history: History) {
  const following = new Set<() => void>();
  let released = false;

  /** Calls back once the daemon can do no more, which may be at once. Gives the function that stops it. */
  function onRelease(giveUp: () => void): () => void {
    following.add(giveUp);
    if (released) giveUp();
    return () => void following.delete(giveUp);
  }

  /** Gives the turn once it satisfies `enough`, or as it stands once nobody can wait any longer. */
  async function follow(address: TurnAddress, enough: (turn: Turn) => boolean, onGone?: OnGone): Promise<Turn> {
    const key = keys.turns(address) + address.turnId;
    let [impatient, changed] = [false, false];
    let latest: string | null | undefined;
    let wake = () => {};
    const notice = () => {
      changed = true;
      wake();
    };
    const giveUp = () => {
      impatient = true;
      notice();
    };
    const unwatchTurn = store.watch(key, (value) => {
      latest = value;
      notice();
    });
    // Parking takes a thread out of the index of work, which is how a turn that is queued behind it finds out.
    const unwatchThread = store.watch(keys.work + addressKey(address), notice);
    const unwatchRelease = onRelease(giveUp);
    onGone?.(giveUp);
    try {
      for (;;) {
        changed = false;
        if (impatient) await store.flush();
        const text = latest === undefined ? await store.durable.get(key) : latest;
        if (text === null || (text === undefined && impatient)) throw notFound("turn", address.turnId);
        const turn = text === undefined ? undefined : await history.view(address, JSON.parse(text));
        if (turn && (impatient || enough(turn))) return turn;
        if (!changed) await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      unwatchRelease();
      unwatchTurn();
      unwatchThread();
    }
  }

  return {
    follow,
    onRelease,
    /** Answers everyone who is waiting, now and from now on, because the daemon can do no more. */
    release(): void {
      released = true;
      for (const giveUp of following) giveUp();
    },
  };
}
export type Follower = ReturnType<typeof createFollower>;
