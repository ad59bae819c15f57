/** The due-time index: deadlines, schedules and retries are keys, and one timer stands for all of them. */

import { keys, timeKey } from "./keys.ts";
import type { Store } from "./store.ts";

const MAX_IN_FLIGHT = 256;
/** The wall clock can be reset, or the machine suspended, without a timer's noticing. */
const MAX_SLEEP_MS = 1000;
const RETRY_MS = 5000;

export interface DueEntry<Value> {
  key: string;
  id: string;
  atMs: number;
  value: Value;
}

/** Must delete or move the entry's key, in the batch of whatever it does. After a crash or a throw it is run again. */
export type DueHandler<Value = never> = (entry: DueEntry<Value>) => Promise<void>;

export function startDueIndex(store: Store, handlers: Record<string, DueHandler>, report: (error: unknown) => void) {
  const inFlight = new Set<string>();
  /** Every entry up to this key has been started. Scanning from here passes over the remains of deleted ones. */
  let cursor = "";
  /** The earliest key written behind the cursor, or during a scan. */
  let rewindTo: string | undefined;
  let nextMs = 0;
  let scanning = false;
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;

  function arm(): void {
    clearTimeout(timer);
    if (stopped || scanning || inFlight.size > MAX_IN_FLIGHT / 2 || nextMs === Infinity) return;
    timer = setTimeout(() => (Date.now() >= nextMs ? void scan() : arm()), Math.min(nextMs - Date.now(), MAX_SLEEP_MS));
  }

  /** Makes sure that a scan will pass over this key once it is due. */
  function expect(key: string): void {
    const atMs = Number.parseInt(key, 10);
    if (key <= cursor || scanning) rewindTo = rewindTo === undefined || key < rewindTo ? key : rewindTo;
    if (atMs >= nextMs) return;
    nextMs = atMs;
    arm();
  }

  async function run(key: string, value: string): Promise<void> {
    const [time = "", kind = "", ...id] = key.split("/");
    inFlight.add(key);
    try {
      // The scan may have read the entry just before something else dealt with it.
      if ((await store.get(keys.due + key)) !== value) return;
      await handlers[kind]?.({
        key: keys.due + key,
        id: id.join("/"),
        atMs: Number(time),
        value: JSON.parse(value) as never,
      });
    } catch (error) {
      if (stopped) return;
      report(error);
      setTimeout(expect, RETRY_MS, key).unref();
    } finally {
      inFlight.delete(key);
      arm();
    }
  }

  async function scan(): Promise<void> {
    if (rewindTo !== undefined && rewindTo <= cursor) cursor = rewindTo.slice(0, -1);
    [scanning, nextMs, rewindTo] = [true, Infinity, undefined];
    try {
      const limit = MAX_IN_FLIGHT - inFlight.size;
      const entries = await store.range({ prefix: keys.due, after: cursor, limit });
      const future = timeKey(Date.now() + 1);
      for (const [key, value] of entries) {
        if (stopped || key >= future) {
          nextMs = Math.min(nextMs, Number.parseInt(key, 10));
          return;
        }
        cursor = key;
        if (!inFlight.has(key)) void run(key, value);
      }
      if (entries.length === limit) nextMs = 0;
    } catch (error) {
      if (!stopped) report(error);
    } finally {
      scanning = false;
      arm();
    }
  }

  store.observe(keys.due, (key, value) => value === null || expect(key));
  arm();

  return {
    /** Starts nothing more. Whatever is cut short still has its entry, and runs again after a restart. */
    stop(): void {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
