/** Values by key, in an agent's or a subject's own namespace, or in the one that a workspace shares. */

import Type, { type Static } from "typebox";
import { WritError } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import { type Owner, ownerPrefix, workspacePrefix } from "../../store/keys.ts";
import { readJson, type Store, type Write } from "../../store/store.ts";
import { checkKeyText } from "../../validation.ts";

export const MemoryKey = Type.String({ minLength: 1, maxLength: 512 });

export const MemoryEntry = Type.Object({
  key: Type.String(),
  value: Type.Unknown(),
  version: Type.Integer(),
  updatedAt: Type.String(),
});
export type MemoryEntry = Static<typeof MemoryEntry>;

export type Namespace = Owner | { workspaceId: string };

export function memoryPrefix(namespace: Namespace): string {
  return `${"agentId" in namespace ? ownerPrefix(namespace) : workspacePrefix(namespace.workspaceId)}memory/`;
}

export interface WriteOptions<Result> {
  /** The version that the key must have; 0 when it must not exist. */
  ifVersion?: number;
  /** Writes to put in the same batch. */
  alongside?: (result: Result) => Write[];
}

export function createMemory(store: Store) {
  const exclusive = createLocks();

  /** Stages the change, which the caller must flush before acknowledging it to anyone outside. */
  function change<Result>(
    namespace: Namespace,
    key: string,
    { ifVersion, alongside }: WriteOptions<Result>,
    next: (current: MemoryEntry | undefined) => { entry?: MemoryEntry; result: Result },
  ): Promise<Result> {
    checkKeyText("key", key);
    const storeKey = memoryPrefix(namespace) + key;
    return exclusive(storeKey, async () => {
      const current = await readJson<MemoryEntry>(store, storeKey);
      const version = current?.version ?? 0;
      if (ifVersion !== undefined && ifVersion !== version) {
        throw new WritError("version_mismatch", `The key is at version ${version}, not ${ifVersion}. Read it again.`);
      }
      const { entry, result } = next(current);
      store.stage([[storeKey, entry ? JSON.stringify(entry) : null], ...(alongside?.(result) ?? [])]);
      return result;
    });
  }

  return {
    set: (namespace: Namespace, key: string, value: unknown, options: WriteOptions<MemoryEntry>) =>
      change(namespace, key, options, (current) => {
        const entry = { key, value, version: (current?.version ?? 0) + 1, updatedAt: new Date().toISOString() };
        return { entry, result: entry };
      }),

    /** Says whether the key was there. */
    delete: (namespace: Namespace, key: string, options: WriteOptions<boolean>) =>
      change(namespace, key, options, (current) => ({ result: current !== undefined })),
  };
}
export type Memory = ReturnType<typeof createMemory>;
