import { createContext, Script } from "node:vm";

/** QuickJS's own interrupt should come first, since it can tell which line was running. */
const GRACE_MS = 25;
/** The time-out runs on the wall clock and cannot be put back, so it allows for a thread that gets a third of a core. */
const SLOWDOWN = 3;

/** Runs `work`, and answers false if it had to be cut short. */
export type Watchdog = (limitMs: number, work: () => void) => boolean;

/**
 * QuickJS checks its interrupt only between instructions, and misses a long `sort` or `JSON.parse`. A script's time-out
 * stops WebAssembly wherever it is. The context isolates nothing and runs no guest code: it is only that timer.
 */
export function createWatchdog(): Watchdog {
  const slot = { work: () => {} };
  const context = createContext(slot);
  const script = new Script("work()");
  return (limitMs, work) => {
    slot.work = work;
    try {
      script.runInContext(context, { timeout: Math.ceil(limitMs * SLOWDOWN) + GRACE_MS });
      return true;
    } catch (error) {
      if (Reflect.get(Object(error), "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
      throw error;
    }
  };
}
