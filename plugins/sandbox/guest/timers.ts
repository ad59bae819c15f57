import { requireCall } from "./host.ts";

interface Timer {
  dueAt: number;
  everyMs?: number;
  run(): void;
}

type Callback = (...values: unknown[]) => void;

const timers = new Map<number, Timer>();
const { now } = Date;
let lastId = 0;

function scheduler(name: string, repeats: boolean) {
  return (callback: Callback, delay?: number, ...values: unknown[]): number => {
    requireCall(name);
    if (typeof callback !== "function") throw new TypeError(`${name} takes a function.`);
    const delayMs = Math.max(Number(delay) || 0, 0);
    const everyMs = repeats ? delayMs : undefined;
    timers.set(++lastId, { dueAt: now() + delayMs, everyMs, run: () => callback(...values) });
    return lastId;
  };
}

export const setTimeout = scheduler("setTimeout", false);
export const setInterval = scheduler("setInterval", true);

export function clearTimeout(id: number): void {
  timers.delete(id);
}

function earliest(): [number, Timer] | undefined {
  let first: [number, Timer] | undefined;
  for (const entry of timers) if (!first || entry[1].dueAt < first[1].dueAt) first = entry;
  return first;
}

export function timerDelayMs(): number | undefined {
  const first = earliest();
  return first && Math.max(first[1].dueAt - now(), 0);
}

/** Runs one timer only, so that the promises it settles run before the next. */
export function runDueTimer(): void {
  const [id = 0, timer] = earliest() ?? [];
  if (!timer || timer.dueAt > now()) return;
  if (timer.everyMs === undefined) timers.delete(id);
  else timer.dueAt = now() + timer.everyMs;
  timer.run();
}
