/** Turns a disk into a store: one synced batch is in flight while the next one gathers. */

import { WritError } from "../errors.ts";
import type { Range, Reader, Store } from "./store.ts";

/** How long a write that nobody is waiting for may gather company. */
const LINGER_MS = 5;

export interface Disk extends Reader {
  /** Writes all or none, and resolves once the data would survive a power cut. */
  write(writes: ReadonlyMap<string, string | null>): Promise<void>;
  scrub(prefix: string): Promise<void>;
  close(): Promise<void>;
}

interface Batch {
  /** A key that is written several times in one batch reaches the disk once. */
  writes: Map<string, string | null>;
  wanted: boolean;
  landed: Promise<void>;
  settle(error?: Error): void;
}

function newBatch(): Batch {
  let settle: Batch["settle"] = () => {};
  const landed = new Promise<void>((resolve, reject) => {
    settle = (error) => (error ? reject(error) : resolve());
  });
  landed.catch(() => {});
  return { writes: new Map(), wanted: false, landed, settle };
}

function writesUnder({ writes }: Batch, { prefix }: Range): boolean {
  for (const key of writes.keys()) if (key.startsWith(prefix)) return true;
  return false;
}

function createWatchers() {
  const watchers = new Map<string, Set<(value: string | null) => void>>();
  const watch: Store["watch"] = (key, listener) => {
    const listeners = watchers.get(key) ?? new Set();
    watchers.set(key, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) watchers.delete(key);
    };
  };
  function notify(writes: Batch["writes"]): void {
    if (watchers.size === 0) return;
    for (const [key, value] of writes) {
      const listeners = watchers.get(key);
      if (listeners) for (const listener of Array.from(listeners)) listener(value);
    }
  }
  return { watch, notify };
}

export function groupCommit(disk: Disk): Store {
  const { watch, notify } = createWatchers();
  const observers: { prefix: string; listeners: Parameters<Store["observe"]>[1][] }[] = [];
  let gathering = newBatch();
  let flying: Batch | undefined;
  let timer: NodeJS.Timeout | undefined;
  let broken: WritError | undefined;
  let reportFailure: (cause: WritError) => void = () => {};

  async function takeOff(): Promise<void> {
    if (flying || broken || gathering.writes.size === 0) return;
    clearTimeout(timer);
    timer = undefined;
    const batch = gathering;
    [flying, gathering] = [batch, newBatch()];
    try {
      await disk.write(batch.writes);
    } catch (cause) {
      // What follows a lost batch may depend on it, so nothing more is ever written.
      broken = new WritError(
        "unavailable",
        `The store cannot be written to (${String(cause)}). Free some space or mend the disk, then restart the daemon.`,
      );
      for (const lost of [batch, gathering]) lost.settle(broken);
      [flying, gathering] = [undefined, newBatch()];
      return reportFailure(broken);
    }
    flying = undefined;
    if (gathering.wanted) void takeOff();
    batch.settle();
    notify(batch.writes);
  }

  function flush(): Promise<void> {
    if (broken) return Promise.reject(broken);
    if (gathering.writes.size === 0) return flying?.landed ?? Promise.resolve();
    if (!gathering.wanted && !flying) queueMicrotask(() => void takeOff());
    gathering.wanted = true;
    return gathering.landed;
  }

  const hurry = () => void flush().catch(() => {});

  return {
    durable: disk,
    watch,
    flush,
    hurry,
    failure: new Promise((resolve) => (reportFailure = resolve)),
    observe(prefix, listener) {
      const known = observers.find((group) => group.prefix === prefix);
      if (known) known.listeners.push(listener);
      else observers.push({ prefix, listeners: [listener] });
    },
    scrub: (prefix) => flush().then(() => disk.scrub(prefix)),

    stage(writes) {
      if (broken) return;
      for (const [key, value] of writes) {
        gathering.writes.set(key, value);
        for (const { prefix, listeners } of observers) {
          if (!key.startsWith(prefix)) continue;
          const rest = key.slice(prefix.length);
          for (const listener of listeners) listener(rest, value);
        }
      }
      if (!gathering.wanted && gathering.writes.size > 0) timer ??= setTimeout(hurry, LINGER_MS);
    },

    // Once writes have been lost, a reader who counts on seeing them would be given half a story.
    get(key) {
      if (broken) return Promise.reject(broken);
      const staged = gathering.writes.has(key) ? gathering.writes.get(key) : flying?.writes.get(key);
      return staged === undefined ? disk.get(key) : Promise.resolve(staged ?? undefined);
    },

    async range(range) {
      if (broken || writesUnder(gathering, range)) await flush();
      else if (flying && writesUnder(flying, range)) await flying.landed;
      return disk.range(range);
    },

    async close() {
      await flush().catch(() => {});
      broken ??= new WritError("unavailable", "The daemon is stopping.");
      clearTimeout(timer);
      await disk.close();
    },
  };
}
