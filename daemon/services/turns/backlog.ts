/** Counts queued turns, so that a post past a limit is refused before it costs anything, and a flood is slowed. */

import { WritError } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import type { Limits } from "../../settings.ts";
import { addressIn, keys } from "../../store/keys.ts";
import { pages, type Store } from "../../store/store.ts";

/**
 * Past this many queued turns, an agent's posts go to its worker a few at a time. Taking a post costs a good part of
 * what running it does, and so would crowd out other agents' turns while gaining this one nothing.
 */
const LONG_QUEUE = 256;
const LANES = 4;

export async function openBacklog(store: Store, limits: Limits) {
  const byAgent = new Map<string, number>();
  const sizeOf = (agentId: string) => byAgent.get(agentId) ?? 0;
  const inLane = createLocks();
  let total = 0;
  let posts = 0;

  function count(agentId: string, change: 1 | -1): void {
    const queued = sizeOf(agentId) + change;
    total += change;
    if (queued === 0) byAgent.delete(agentId);
    else byAgent.set(agentId, queued);
  }

  for await (const page of pages(store, { prefix: keys.queue, keysOnly: true })) {
    for (const [key] of page) count(addressIn(key).agentId, 1);
  }
  store.observe(keys.queue, (key, value) => count(addressIn(key).agentId, value === null ? -1 : 1));

  return {
    size: () => total,
    sizeOf,

    /** A post that is on its way to a worker holds a place too. */
    async holdingPlace<Result>(agentId: string, post: () => Promise<Result>): Promise<Result> {
      const agentIsFull = sizeOf(agentId) >= limits.queuedTurnsPerAgent;
      if (agentIsFull || total >= limits.queuedTurns) {
        const [whose, limit] = agentIsFull
          ? (["agent", "queuedTurnsPerAgent"] as const)
          : (["daemon", "queuedTurns"] as const);
        throw new WritError(
          "queue_full",
          `The ${whose} already has ${limits[limit]} turns queued (limits.${limit}). Try later.`,
        );
      }
      count(agentId, 1);
      try {
        return await (sizeOf(agentId) > LONG_QUEUE ? inLane(`${agentId}/${posts++ % LANES}`, post) : post());
      } finally {
        count(agentId, -1);
      }
    },
  };
}
export type Backlog = Awaited<ReturnType<typeof openBacklog>>;
