/** Keeps one object for each thread in use, and a bounded number of idle ones. */

import type { LRUCache } from "lru-cache";
import type { AgentAddress, Ports } from "./ports.ts";
import { type Books, Thread } from "./thread.ts";

/** Shared by all the agents in a worker. */
export type IdleThreads = LRUCache<string, Thread>;

export function createThreadCache(agent: AgentAddress, books: Books, ports: Ports, idle: IdleThreads) {
  const inUse = new Map<string, { thread: Promise<Thread | undefined>; users: number }>();

  async function load(threadId: string, fresh?: Thread["record"]): Promise<Thread | undefined> {
    const address = { threadId, ...agent };
    if (fresh) return new Thread(address, books, ports, { record: fresh, lastSeq: 0, queue: [], isNew: true });
    // An idle thread with other books belongs to another agent, or to an earlier life of this one.
    const cached = idle.get(threadId);
    if (cached?.books === books) {
      idle.delete(threadId);
      return cached;
    }
    const stored = await ports.journal.thread(address);
    const thread = stored && new Thread(address, books, ports, stored);
    await thread?.recover();
    return thread;
  }

  return {
    ids: () => [...inUse.keys()],

    /** Runs `work` with the thread, which is made from `fresh` if that is given. */
    async use<Result>(
      threadId: string,
      work: (thread: Thread | undefined) => Result | Promise<Result>,
      fresh?: Thread["record"],
    ): Promise<Result> {
      const entry = inUse.get(threadId) ?? { thread: load(threadId, fresh), users: 0 };
      inUse.set(threadId, entry);
      entry.users++;
      let thread: Thread | undefined;
      try {
        thread = await entry.thread;
        return await work(thread);
      } finally {
        if (--entry.users === 0) {
          inUse.delete(threadId);
          // Most threads have one turn, and a parked one may wait for months, so neither kind is kept.
          if (thread && !thread.isNew && !thread.closed && thread.active === undefined) idle.set(threadId, thread);
        }
      }
    },
  };
}
export type ThreadCache = ReturnType<typeof createThreadCache>;
