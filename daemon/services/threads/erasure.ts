/**
 * Deletes threads, subjects, agents and workspaces with all that they own. Each is first made unreachable, in the batch
 * that notes the work in the due index, so a crash halfway leaves an erasure that finishes by itself.
 */

import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread } from "../../../actors/records.ts";
import { createLocks } from "../../locks.ts";
import { threadWrites } from "../../store/journal.ts";
import { keys, type Owner, ownerPrefix, subjectId } from "../../store/keys.ts";
import { clear, commit, pages, readJson, type Write } from "../../store/store.ts";
import type { Workers } from "../../workers.ts";
import { createChore } from "./chore.ts";
import { type ClearingNeeds, clearAgent, clearThread, clearWorkspace, DELETED, scrubAgent } from "./clearing.ts";

/**
 * Lets a service remove what it keeps outside the prefix that is about to be cleared, such as files, indexes or caches.
 * Each may be run more than once.
 */
export interface Eraser {
  thread?(address: ThreadAddress): Promise<void>;
  subject?(owner: Owner): Promise<void>;
  agent?(address: AgentAddress): Promise<void>;
  workspace?(workspaceId: string): Promise<void>;
}

export function createErasure(needs: ClearingNeeds & { workers: Workers }) {
  const { store, control, workers, erasers } = needs;
  const exclusive = createLocks();

  const threadChore = createChore<ThreadAddress>(
    { store, kind: "eraseThread", idOf: ({ threadId }) => threadId },
    (address) => clearThread(needs, address),
  );

  /** With `lastSeq`, it leaves alone a thread that has moved on from that event. */
  const eraseThread = (address: ThreadAddress, lastSeq?: number) =>
    exclusive(address.threadId, async () => {
      const thread = await readJson<StoredThread>(store, keys.threads(address) + address.threadId);
      if (thread) {
        const erasure = [
          ...threadWrites(address, thread).map(([key]): Write => [key, null]),
          threadChore.note(address),
        ];
        await workers.ask(address.agentId, (worker) => worker.call("close", address, DELETED, erasure, lastSeq));
      }
      await threadChore.run(address);
    });

  async function eraseThreadsOf(owner: Owner): Promise<void> {
    const { workspaceId, agentId } = owner;
    for await (const page of pages(store, { prefix: keys.subjectThreads(owner) })) {
      await Promise.all(page.map(([threadId]) => eraseThread({ workspaceId, agentId, threadId })));
    }
  }

  const subjectChore = createChore<Owner>({ store, kind: "eraseSubject", idOf: subjectId }, async (owner) => {
    await eraseThreadsOf(owner);
    for (const eraser of erasers) await eraser.subject?.(owner);
    // The subject's schedules may have started more before they went.
    await eraseThreadsOf(owner);
    await clear(store, ownerPrefix(owner));
    await scrubAgent(store, owner);
  });

  const agentChore = createChore<AgentAddress>(
    { store, kind: "eraseAgent", idOf: ({ agentId }) => agentId },
    (address) => clearAgent(needs, address).then(() => scrubAgent(store, address)),
  );

  const workspaceChore = createChore<{ workspaceId: string }>(
    { store, kind: "eraseWorkspace", idOf: ({ workspaceId }) => workspaceId },
    ({ workspaceId }) => clearWorkspace(needs, workspaceId),
  );

  control.onChange(async ({ workspaceId, kind, before, after }) => {
    if (after || !before) return;
    if (kind.plural === "agents") await agentChore.run({ workspaceId, agentId: before.id });
    if (kind.plural === "workspaces") await workspaceChore.run({ workspaceId: before.id });
  });

  return {
    thread: eraseThread,

    async subject(owner: Owner): Promise<void> {
      await commit(store, [subjectChore.note(owner)]);
      await subjectChore.run(owner);
      // The note of the work named the subject too.
      await store.scrub(keys.due);
    },

    handlers: {
      eraseThread: threadChore.due,
      eraseSubject: subjectChore.due,
      eraseAgent: agentChore.due,
      eraseWorkspace: workspaceChore.due,
    },
  };
}
