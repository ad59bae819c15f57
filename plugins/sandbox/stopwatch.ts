/** Times a thread's own running, which on a busy machine is far less than the time that passes. */

import { existsSync, openSync, readSync } from "node:fs";

/** Its first figure is the nanoseconds for which the calling thread has run. */
const SCHEDULER_STATISTICS = "/proc/thread-self/schedstat";
/** The kernel's count moves in ticks, so a span this short is taken from the wall clock, which is also cheaper. */
const TICK_MS = 10;

/** Node 20 has no CPU clock for a thread. Linux keeps one; elsewhere the whole process's is an upper bound. */
function openCpuClock(): () => number {
  if (!existsSync(SCHEDULER_STATISTICS)) {
    return () => {
      const { user, system } = process.cpuUsage();
      return (user + system) / 1000;
    };
  }
  const [file, line] = [openSync(SCHEDULER_STATISTICS, "r"), Buffer.alloc(64)];
  return () => Number.parseInt(line.toString("latin1", 0, readSync(file, line, 0, line.length, 0)), 10) / 1e6;
}

/** Starts timing, and gives the function that reads the milliseconds run since. */
export type Stopwatch = () => () => number;

/** It times the thread that made it. */
export function createStopwatch(): Stopwatch {
  const cpuMs = openCpuClock();
  let lately = { wallMs: -Infinity, cpuMs: 0 };
  return () => {
    const wallMs = performance.now();
    if (wallMs - lately.wallMs > TICK_MS) lately = { wallMs, cpuMs: cpuMs() };
    const before = lately.cpuMs;
    return () => {
      const passedMs = performance.now() - wallMs;
      return passedMs < TICK_MS ? passedMs : Math.min(passedMs, cpuMs() - before);
    };
  };
}
