/** Values by key, in an agent's or a subject's own namespace, or in the one that a workspace shares. */

import Type, { type Static } from "typebox";
import { ownerPrefix, workspacePrefix } from "../../store/keys.ts";
import type { Store, Write } from "../../store/store.ts";
import { checkKeyText, checkVersion } from "../../validation.ts";
import { type Namespace, type Quota, type WriteOptions } from "../quota.ts";
import { createSearch } from "./search.ts";

export const MemoryKey = Type.String({ minLength: 1, maxLength: 512 });

export const MemoryEntry = Type.Object({
  key: Type.String(),
  value: Type.Unknown(),
  version: Type.Integer(),
  updatedAt: Type.String(),
});
export type MemoryEntry = Static<typeof MemoryEntry>;

export const MemoryHit = Type.Object({ ...MemoryEntry.properties, score: Type.Number() });
type MemoryHit = Static<typeof MemoryHit>;

export const SearchFields = {
  query: Type.String({ minLength: 1, maxLength: 1024, description: "Words to look for in keys and values" }),
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 100, default: 10 })),
};

/** The hits end early once their values are this large. */
const MAX_HITS_BYTES = 16 * 2 ** 20;

export function memoryPrefix(namespace: Namespace): string {
  return `${"agentId" in namespace ? ownerPrefix(namespace) : workspacePrefix(namespace.workspaceId)}memory/`;
}

export function createMemory({ store, quota }: { store: Store; quota: Quota }) {
  const search = createSearch(store);

  /** Stages the change, which the caller must flush before acknowledging it to anyone outside. */
  async function change<Result>(
    namespace: Namespace,
    key: string,
    { ifVersion, alongside }: WriteOptions<Result>,
    next: (version: number) => { entry?: MemoryEntry; result: Result },
  ): Promise<Result> {
    checkKeyText("key", key);
    const storeKey = memoryPrefix(namespace) + key;
    const changed = await quota.change(namespace, async () => {
      const before = await store.get(storeKey);
      const version: number = before === undefined ? 0 : JSON.parse(before).version;
      checkVersion("The key", version, ifVersion);
      const { entry, result } = next(version);
      const after = entry ? JSON.stringify(entry) : null;
      const writes: Write[] = [[storeKey, after], ...(alongside?.(result) ?? [])];
      return {
        writes,
        bytes: Buffer.byteLength(after ?? "") - Buffer.byteLength(before ?? ""),
        result: { entry, result },
      };
    });
    search.update(memoryPrefix(namespace), key, changed.entry);
    return changed.result;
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

    /** The best first. It sees staged writes. */
    async search(namespace: Namespace, query: string, limit = 10): Promise<MemoryHit[]> {
      const prefix = memoryPrefix(namespace);
      const hits: MemoryHit[] = [];
      let bytes = 0;
      for (const { key, score } of await search.find(prefix, query, limit, () => quota.checkPresent(namespace))) {
        const entry = await store.get(prefix + key);
        if (entry !== undefined) hits.push({ ...JSON.parse(entry), score: Number(score.toPrecision(4)) });
        if ((bytes += entry?.length ?? 0) > MAX_HITS_BYTES) break;
      }
      return hits;
    },

    forgetIndexes: search.forget,
  };
}
export type Memory = ReturnType<typeof createMemory>;
