/** Frozen configurations, each stored once in its workspace under its digest. */

import { LRUCache } from "lru-cache";
import { type DigestedConfig, readConfig } from "../../policy/frozen-config.ts";
import { keys } from "./keys.ts";
import type { Reader } from "./store.ts";

const CACHE_BYTES = 64 * 2 ** 20;

export function createConfigs(reader: Reader) {
  const cache = new LRUCache<string, DigestedConfig>({ maxSize: CACHE_BYTES });
  const reading = new Map<string, Promise<DigestedConfig | undefined>>();

  async function read(workspaceId: string, sha256: string): Promise<DigestedConfig | undefined> {
    try {
      const text = await reader.get(keys.configs(workspaceId) + sha256);
      if (text === undefined) return undefined;
      const config = readConfig(text, sha256);
      // Parsed and compiled, a configuration takes a few times the room of its text.
      if (config) cache.set(sha256, config, { size: 4 * text.length + 20_000 });
      return config;
    } finally {
      reading.delete(sha256);
    }
  }

  return {
    /** Gives nothing if the stored text is missing or does not have this digest. */
    async find(workspaceId: string, sha256: string): Promise<DigestedConfig | undefined> {
      const cached = cache.get(sha256);
      if (cached) return cached;
      const pending = reading.get(sha256) ?? read(workspaceId, sha256);
      reading.set(sha256, pending);
      return pending;
    },
  };
}
export type Configs = ReturnType<typeof createConfigs>;
