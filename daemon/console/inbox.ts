/** The open waits that a person can answer. They may lie behind any number of timers in the store's own inbox. */

import type { ThreadAddress } from "../../actors/ports.ts";
import { createPacer } from "../services/analysis/pace.ts";
import type { StoredWait } from "../store/journal.ts";
import { addressIn, keys } from "../store/keys.ts";
import { pages, readJson, type Store } from "../store/store.ts";
import type { Projection } from "./projections.ts";

const WAIT_KEY = /^a\/\w+\/t\/\w+\/wait\/(\w+)$/;

export function inboxOf(store: Store, workspaceId: string) {
  /** By id, oldest first. */
  const open = new Map<string, ThreadAddress>();

  function set(id: string, wait: StoredWait | undefined): void {
    if (wait === undefined || wait.resolution) open.delete(id);
    else if (wait.kind === "approval" || wait.kind === "result") {
      open.set(id, { workspaceId, agentId: wait.agentId, threadId: wait.threadId });
    }
  }

  return {
    async load() {
      const pacer = createPacer();
      for await (const page of pages(store, { prefix: keys.inbox(workspaceId) })) {
        for (const [id, address] of page) {
          if (pacer.isDue()) await pacer.giveWay();
          set(id, await readJson<StoredWait>(store.durable, keys.waits(addressIn(address)) + id));
        }
      }
    },
    concerns: (key) => WAIT_KEY.test(key),
    apply: (key, value) => set(WAIT_KEY.exec(key)?.[1] ?? "", value === null ? undefined : JSON.parse(value)),
    read: (): ReadonlyMap<string, ThreadAddress> => open,
  } satisfies Projection<unknown>;
}
