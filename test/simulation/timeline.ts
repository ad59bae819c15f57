/** A seeded source of chance, and a clock on which time passes only from one callback to the next. */

import { setImmediate as microtasksDone } from "node:timers/promises";

const EPOCH_MS = Date.UTC(2030, 0, 15, 12);

export function createRandom(seed: number) {
  let state = seed;
  /** A Weyl sequence through MurmurHash3's finaliser, so that neighbouring seeds share nothing. */
  function next(): number {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }
  const below = (bound: number) => Math.floor(next() * bound);
  return {
    below,
    chance: (probability: number) => next() < probability,
    pick: <Item>(items: readonly Item[]): Item => items[below(items.length)],
    /** Mostly short and now and then long, which is what reorders things. */
    latency: (usualMs: number) => next() * usualMs * (next() < 0.1 ? 20 : 1),
  };
}
export type Random = ReturnType<typeof createRandom>;

interface Timer {
  atMs: number;
  callback(): void;
  /** A daemon's timers die with it. */
  owner: "daemon" | "world";
  unref(): Timer;
}

function fire({ callback }: Timer, uncaught: (error: unknown) => void): void {
  try {
    callback();
  } catch (error) {
    uncaught(error);
  }
}

export function createTimeline() {
  /** The next to fire is last. */
  let timers: Timer[] = [];
  let nowMs = EPOCH_MS;
  const failures: unknown[] = [];

  function after(delayMs: number, callback: () => void, owner: Timer["owner"] = "daemon"): Timer {
    const timer: Timer = { atMs: nowMs + Math.max(0, delayMs), callback, owner, unref: () => timer };
    timers.splice(timers.findLastIndex(({ atMs }) => atMs > timer.atMs) + 1, 0, timer);
    return timer;
  }

  function cancel(timer: Timer): void {
    const place = timers.lastIndexOf(timer);
    if (place !== -1) timers.splice(place, 1);
  }

  const now = () => Math.floor(nowMs);

  return {
    now,
    after,
    cancel,
    sleep: (delayMs: number, owner?: Timer["owner"]) => new Promise<void>((wake) => after(delayMs, wake, owner)),
    dropDaemonTimers: () => void (timers = timers.filter(({ owner }) => owner === "world")),

    /** Stands in for the global clock until `work` settles, or an error that nothing caught is not `excused`. */
    async run<Result>(work: () => Promise<Result>, excused = (_error: unknown) => false): Promise<Result> {
      const uncaught = (error: unknown) => excused(error) || failures.push(error);
      process.on("unhandledRejection", uncaught);
      const real = { Date, setTimeout, clearTimeout, setImmediate };
      Object.assign(globalThis, {
        Date: dateOn(now),
        setTimeout: (callback: any, delayMs = 0, ...rest: unknown[]) =>
          after(Math.max(1, delayMs), () => callback(...rest)),
        setImmediate: (callback: () => void) => after(0, callback),
        clearTimeout: cancel,
      });
      try {
        let settled = false;
        const result = work().finally(() => (settled = true));
        result.catch(() => {});
        for (;;) {
          await microtasksDone();
          if (failures.length > 0) throw failures[0];
          if (settled) return await result;
          const timer = timers.pop();
          if (timer === undefined) throw new Error("Everything is waiting, and nothing is due");
          nowMs = timer.atMs;
          fire(timer, uncaught);
        }
      } finally {
        Object.assign(globalThis, real);
        process.off("unhandledRejection", uncaught);
      }
    },
  };
}
export type Timeline = ReturnType<typeof createTimeline>;

let currentMs = Date.now;

class SimulatedDate extends Date {
  constructor(...parts: any[]) {
    super(...((parts.length === 0 ? [currentMs()] : parts) as [number]));
  }
  static override now = () => currentMs();
}

function dateOn(now: () => number) {
  currentMs = now;
  return SimulatedDate;
}
