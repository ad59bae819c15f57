/** The control plane's store: cached reads, and one transaction at a time in each workspace. */

import { LRUCache } from "lru-cache";
import type { Caller } from "../caller.ts";
import { notFound } from "../errors.ts";
import { createLocks } from "../locks.ts";
import { commit, type Store } from "../store/store.ts";
import type { Facilities } from "./kind.ts";
import { KINDS } from "./kinds/index.ts";
import { ROOT, workspaces } from "./kinds/workspaces.ts";
import { type Records, recordsOf, type Source } from "./records.ts";
import { type RecordChange, Transaction } from "./transaction.ts";

const CACHE_BYTES = 96 * 2 ** 20;
/** Each holds on to its catalog of tools. */
const CACHED_WORKSPACES = 256;

/** Runs once a change is on disk, and before its caller is answered. */
export type ChangeListener = (change: RecordChange) => Promise<void> | void;

const touchesConfigs = ({ kind, before }: RecordChange) =>
  !kind.outsideConfigs && (before !== undefined || !kind.usedByReference);

function createCachedSource(store: Store, revision: Source["revision"]) {
  const cache = new LRUCache<string, { value: unknown }>({ maxSize: CACHE_BYTES });
  let commits = 0;
  const source: Source = {
    async json(key) {
      const cached = cache.get(key);
      if (cached) return cached.value;
      const commitsBefore = commits;
      const text = await store.durable.get(key);
      if (text === undefined) return undefined;
      const value: unknown = JSON.parse(text);
      if (commits === commitsBefore) cache.set(key, { value }, { size: 3 * text.length + 400 });
      return value;
    },
    entries: (prefix, limit) => store.durable.range({ prefix, limit }),
    revision,
  };
  function forget(keys: Iterable<string>): void {
    commits++;
    for (const key of keys) cache.delete(key);
  }
  return { source, forget };
}

export function createControl(store: Store, facilities: Facilities) {
  const generations = new Map<string, number>();
  const generation = (workspaceId: string) => generations.get(workspaceId) ?? 0;
  const { source, forget } = createCachedSource(store, generation);
  const world = { store, committed: source, facilities, kinds: KINDS };
  const exclusive = createLocks();
  const views = new LRUCache<string, Records>({ max: CACHED_WORKSPACES });
  const listeners: ChangeListener[] = [];

  function records(workspaceId: string): Records {
    const view = views.get(workspaceId) ?? recordsOf(workspaceId, source, facilities);
    views.set(workspaceId, view);
    return view;
  }

  const outdate = (workspaceId: string) => void generations.set(workspaceId, generation(workspaceId) + 1);

  async function open<Result>(caller: Caller, work: (transaction: Transaction) => Promise<Result>) {
    const { workspaceId } = caller;
    if (workspaceId !== ROOT && !(await records(ROOT).find(workspaces, workspaceId))) {
      throw notFound("workspace", workspaceId);
    }
    const transaction = new Transaction(caller, world);
    return { result: await work(transaction), draft: transaction.draft };
  }

  return {
    records,
    source,

    /** Rises whenever a configuration that was frozen in this workspace may no longer be current. */
    generation,
    outdate,

    /** Runs `read` with no change landing meanwhile, so that it sees the records as of one moment. */
    consistently: <Result>(workspaceId: string, read: (records: Records) => Promise<Result>) =>
      exclusive(workspaceId, () => read(records(workspaceId))),

    async transact<Result>(caller: Caller, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
      const { result, draft } = await exclusive(caller.workspaceId, async () => {
        const { result, draft } = await open(caller, work);
        await commit(store, [...draft.writes]);
        forget(draft.writes.keys());
        if (draft.changes.some(touchesConfigs)) outdate(caller.workspaceId);
        return { result, draft };
      });
      await Promise.all(draft.changes.flatMap((change) => listeners.map(async (listener) => listener(change))));
      return result;
    },

    /** Runs a transaction and throws its writes away. */
    rehearse: <Result>(caller: Caller, work: (transaction: Transaction) => Promise<Result>) =>
      exclusive(caller.workspaceId, async () => (await open(caller, work)).result),

    /** Calls back after each write to this key, once reads give the new value. Gives the function that stops it. */
    watch: (key: string, listener: () => void) => store.watch(key, () => setImmediate(listener)),

    onChange: (listener: ChangeListener) => void listeners.push(listener),
  };
}
export type Control = ReturnType<typeof createControl>;
