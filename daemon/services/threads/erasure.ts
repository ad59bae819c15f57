/**
 * Deletes threads, subjects, agents and workspaces with all that they own. Each is first made unreachable, in the batch
 * that notes the work in the due index, so a crash halfway leaves an erasure that finishes by itself.
 */

import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread } from "../../../actors/records.ts";
import { DAEMON } from "../../../actors/turn.ts";
import type { Control } from "../../control/control.ts";
import { agents } from "../../control/kinds/agents.ts";
import { apiKeys } from "../../control/kinds/api-keys.ts";
import { createLocks } from "../../locks.ts";
import { callsPrefix } from "../../store/call-index.ts";
import { threadWrites } from "../../store/journal.ts";
import {
  agentPrefix,
  dueKey,
  keys,
  type Owner,
  ownerPrefix,
  subjectId,
  threadPrefix,
  workspacePrefix,
} from "../../store/keys.ts";
import { clear, commit, pages, readJson, type Store, type Write } from "../../store/store.ts";
import { turnsPrefix } from "../../store/turn-index.ts";
import type { Workers } from "../../workers.ts";
import type { Standings } from "./standing.ts";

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

interface Needs {
  store: Store;
  control: Control;
  workers: Workers;
  standing: Standings;
  erasers: Eraser[];
}

const DELETED = { ...DAEMON, reason: "It was deleted" };

/** The part of a key after the agent's prefix, when it is one of `keys.links`. */
const LINK = /^t\/[^/]+\/link\/(.+)$/s;

export function createErasure({ store, control, workers, standing, erasers }: Needs) {
  const exclusive = createLocks();

  /** Whoever asked for the deletion and the due index may both get here. The second finds nothing to do. */
  const chore = <Value>(kind: string, idOf: (value: Value) => string, work: (value: Value) => Promise<void>) => {
    const keyOf = (value: Value) => dueKey(0, kind, idOf(value));
    const run = (value: Value) =>
      exclusive(keyOf(value), async () => {
        if ((await store.get(keyOf(value))) === undefined) return;
        await work(value);
        await commit(store, [[keyOf(value), null]]);
      });
    return {
      run,
      note: (value: Value): Write => [keyOf(value), JSON.stringify(value)],
      due: ({ value }: { value: Value }) => run(value),
    };
  };

  const threadChore = chore<ThreadAddress>(
    "eraseThread",
    ({ threadId }) => threadId,
    async (address) => {
      for (const eraser of erasers) await eraser.thread?.(address);
      const pointers = [
        [keys.turns(address), keys.turnThreads(address)],
        [keys.turns(address), turnsPrefix(address.workspaceId)],
        [keys.waits(address), keys.waitThreads(address)],
        [keys.links(address), ""],
      ] as const;
      for (const [prefix, outside] of pointers) {
        for await (const page of pages(store, { prefix, keysOnly: true }))
          store.stage(page.map(([id]) => [outside + id, null]));
      }
      await clear(store, threadPrefix(address));
    },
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

  /** A deleted value stays in LevelDB's files until they are rewritten. The index of calls repeats some of an agent's. */
  async function scrubAgent(agent: AgentAddress): Promise<void> {
    await store.scrub(agentPrefix(agent));
    await store.scrub(callsPrefix(agent.workspaceId));
  }

  async function eraseThreadsOf(owner: Owner): Promise<void> {
    const { workspaceId, agentId } = owner;
    for await (const page of pages(store, { prefix: keys.subjectThreads(owner) })) {
      await Promise.all(page.map(([threadId]) => eraseThread({ workspaceId, agentId, threadId })));
    }
  }

  const subjectChore = chore<Owner>("eraseSubject", subjectId, async (owner) => {
    await eraseThreadsOf(owner);
    for (const eraser of erasers) await eraser.subject?.(owner);
    // The subject's schedules may have started more before they went.
    await eraseThreadsOf(owner);
    await clear(store, ownerPrefix(owner));
    await scrubAgent(owner);
  });

  async function clearAgent(address: AgentAddress): Promise<void> {
    await standing.cancelAll(address, DELETED);
    for (const eraser of erasers) await eraser.agent?.(address);
    for await (const page of pages(store, { prefix: keys.turnThreads(address), keysOnly: true })) {
      await commit(
        store,
        page.map(([turnId]) => [turnsPrefix(address.workspaceId) + turnId, null]),
      );
    }
    const prefix = agentPrefix(address);
    for await (const page of pages(store, { prefix, keysOnly: true })) {
      const linked = page.flatMap(([key]) => LINK.exec(key)?.[1] ?? []);
      await commit(
        store,
        [...linked, ...page.map(([key]) => prefix + key)].map((key) => [key, null]),
      );
    }
  }

  const agentChore = chore<AgentAddress>(
    "eraseAgent",
    ({ agentId }) => agentId,
    async (address) => {
      await clearAgent(address);
      await scrubAgent(address);
    },
  );

  const workspaceChore = chore<{ workspaceId: string }>(
    "eraseWorkspace",
    ({ workspaceId }) => workspaceId,
    async ({ workspaceId }) => {
      const records = control.records(workspaceId);
      await commit(
        store,
        (await records.all(apiKeys)).map(({ hidden }) => [hidden.index, null]),
      );
      for (const { id } of await records.all(agents)) await clearAgent({ workspaceId, agentId: id });
      for (const eraser of erasers) await eraser.workspace?.(workspaceId);
      await clear(store, workspacePrefix(workspaceId));
      await store.scrub(workspacePrefix(workspaceId));
    },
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
export type Erasure = ReturnType<typeof createErasure>;
