/** Every change to memory, artifacts and sites passes through here, one at a time for each agent, and is counted. */

import type { Control } from "../control/control.ts";
import { agents } from "../control/kinds/agents.ts";
import { ROOT, workspaces } from "../control/kinds/workspaces.ts";
import { notFound, WritError } from "../errors.ts";
import { createLocks } from "../locks.ts";
import type { Limits } from "../settings.ts";
import { agentPrefix, dueKey, type Owner, ownerPrefix, subjectId, workspacePrefix } from "../store/keys.ts";
import type { Store, Write } from "../store/store.ts";

/** An agent or a subject or, for the memory that agents share, a workspace. */
export type Namespace = Owner | { workspaceId: string };

export interface WriteOptions<Result> {
  /** The version that it must have; 0 when it must not exist. */
  ifVersion?: number;
  /** Writes to put in the same batch. */
  alongside?: (result: Result) => Write[];
}

const totalKey = (namespace: Namespace) =>
  `${"agentId" in namespace ? agentPrefix(namespace) : workspacePrefix(namespace.workspaceId)}stored`;
const isSubject = (namespace: Namespace): namespace is Required<Owner> =>
  "agentId" in namespace && namespace.subject !== undefined;
/** A subject's part of its agent's total. */
const shareKey = (owner: Owner) => `${ownerPrefix(owner)}stored`;

export interface Planned<Result> {
  writes: Write[];
  /** How much more will be stored. */
  bytes: number;
  result: Result;
}

export function createQuota({ store, control, limits }: { store: Store; control: Control; limits: Limits }) {
  const exclusive = createLocks();
  const count = async (key: string) => Number((await store.get(key)) ?? 0);

  /** What was written behind an erasure would stay for ever, with no way to reach it. */
  async function checkPresent(namespace: Namespace): Promise<void> {
    await control.records(ROOT).get(workspaces, namespace.workspaceId);
    if ("agentId" in namespace) await control.records(namespace.workspaceId).get(agents, namespace.agentId);
    if (isSubject(namespace) && (await store.get(dueKey(0, "eraseSubject", subjectId(namespace))))) {
      throw notFound("subject", namespace.subject);
    }
  }

  async function checkRoom(namespace: Namespace, bytes: number): Promise<void> {
    const used = await count(totalKey(namespace));
    if (bytes <= 0 || used + bytes <= limits.agentStorageBytes) return;
    const what = "agentId" in namespace ? "the agent's memory and artifacts" : "the workspace's memory";
    throw new WritError(
      "limit_reached",
      `${bytes} more bytes would take ${what} past ${limits.agentStorageBytes} (limits.agentStorageBytes). Delete something.`,
    );
  }

  /** The plan sees every change before it. Its writes are staged, and must be flushed before anyone outside is told. */
  const apply = <Result>(namespace: Namespace, plan: () => Promise<Planned<Result>>) =>
    exclusive(totalKey(namespace), async () => {
      const { writes, bytes, result } = await plan();
      await checkRoom(namespace, bytes);
      const counters = bytes === 0 ? [] : [totalKey(namespace), ...(isSubject(namespace) ? [shareKey(namespace)] : [])];
      for (const key of counters) writes.push([key, String((await count(key)) + bytes)]);
      store.stage(writes);
      return result;
    });

  return {
    checkPresent,
    checkRoom,

    change: <Result>(namespace: Namespace, plan: () => Promise<Planned<Result>>): Promise<Result> =>
      apply(namespace, () => checkPresent(namespace).then(plan)),

    /** The first step of an erasure: waits out the change that is under way, and gives back a subject's share. */
    close: (namespace: Namespace): Promise<void> =>
      apply(namespace, async () => ({
        writes: [],
        bytes: isSubject(namespace) ? -(await count(shareKey(namespace))) : 0,
        result: undefined,
      })),
  };
}
export type Quota = ReturnType<typeof createQuota>;
