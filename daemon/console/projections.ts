/** Views of a workspace that are too costly to work out for each request. One that nobody opens costs nothing. */

import { LRUCache } from "lru-cache";
import type { Store } from "../store/store.ts";

const MAX_WORKSPACES = 64;

export interface Projection<View> {
  load(): Promise<void>;
  /** Keys come without the workspace's prefix. */
  concerns(key: string): boolean;
  /** It may be given a value that `load` has already seen. */
  apply(key: string, value: string | null): void;
  read(): View;
}

interface Entry<View> {
  projection: Projection<View>;
  loaded: Promise<void>;
  /** The writes that came while it was loading, which the load may or may not have seen. */
  missed?: Map<string, string | null>;
}

export function createProjections<View>(store: Store, create: (store: Store, workspaceId: string) => Projection<View>) {
  const entries = new LRUCache<string, Entry<View>>({ max: MAX_WORKSPACES });

  store.observe("w/", (path, value) => {
    if (entries.size === 0) return;
    const slash = path.indexOf("/");
    const [entry, key] = [entries.peek(path.slice(0, slash)), path.slice(slash + 1)];
    if (!entry?.projection.concerns(key)) return;
    if (entry.missed) entry.missed.set(key, value);
    else entry.projection.apply(key, value);
  });

  function open(workspaceId: string): Entry<View> {
    const projection = create(store, workspaceId);
    async function load(): Promise<void> {
      await store.flush();
      await projection.load();
      for (const [key, value] of entry.missed ?? []) projection.apply(key, value);
      entry.missed = undefined;
    }
    const entry: Entry<View> = { projection, missed: new Map(), loaded: load() };
    entries.set(workspaceId, entry);
    entry.loaded.catch(() => entries.delete(workspaceId));
    return entry;
  }

  /** The view is ahead of the disk, so flush before anything taken from it leaves the daemon. */
  return async (workspaceId: string): Promise<View> => {
    const { projection, loaded } = entries.get(workspaceId) ?? open(workspaceId);
    await loaded;
    return projection.read();
  };
}
