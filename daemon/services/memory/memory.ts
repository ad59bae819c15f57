/** Values by key, in an agent's or a subject's own namespace, or in the one that a workspace shares. */

import Type, { type Static } from "typebox";
import { ownerPrefix, workspacePrefix } from "../../store/keys.ts";
import type { Store, Write } from "../../store/store.ts";
import { checkKeyText } from "../../validation.ts";
import { checkVersion, type Namespace, type Quota, type WriteOptions } from "../artifacts/quota.ts";

export const MemoryKey = Type.String({ minLength: 1, maxLength: 512 });

export const MemoryEntry = Type.Object({
  key: Type.String(),
  value: Type.Unknown(),
  version: Type.Integer(),
  updatedAt: Type.String(),
});
export type MemoryEntry = Static<typeof MemoryEntry>;

export function memoryPrefix(namespace: Namespace): string {
  return `${"agentId" in namespace ? ownerPrefix(namespace) : workspacePrefix(namespace.workspaceId)}memory/`;
}

export function createMemory({ store, quota }: { store: Store; quota: Quota }) {
  /** Stages the change, which the caller must flush before acknowledging it to anyone outside. */
  function change<Result>(
    namespace: Namespace,
    key: string,
    { ifVersion, alongside }: WriteOptions<Result>,
    next: (version: number) => { entry?: MemoryEntry; result: Result },
  ): Promise<Result> {
    checkKeyText("key", key);
    const storeKey = memoryPrefix(namespace) + key;
    return quota.change(namespace, async () => {
      const before = await store.get(storeKey);
      const version: number = before === undefined ? 0 : JSON.parse(before).version;
      checkVersion("key", version, ifVersion);
      const { entry, result } = next(version);
      const after = entry ? JSON.stringify(entry) : null;
      const writes: Write[] = [[storeKey, after], ...(alongside?.(result) ?? [])];
      return { writes, bytes: Buffer.byteLength(after ?? "") - Buffer.byteLength(before ?? ""), result };
    });
  }

  return {
    set: (namespace: Namespace, key: string, value: unknown, options: WriteOptions<MemoryEntry>) =>
      change(namespace, key, options, (version) => {
        const entry = { key, value, version: version + 1, updatedAt: new Date().toISOString() };
        return { entry, result: entry };
      }),

    /** Says whether the key was there. */
    delete: (namespace: Namespace, key: string, options: WriteOptions<boolean>) =>
      change(namespace, key, options, (version) => ({ result: version > 0 })),
  };
}
export type Memory = ReturnType<typeof createMemory>;
