/** What benchmarks share. Each is a file in this folder whose default export takes its measures and calls `report`. */

import { type DaemonProcess, daemonProcess } from "../support/daemon-process.ts";

type Target = { atMost: number } | { atLeast: number };

export function report(measure: string, value: number, unit: string, target?: Target): void {
  const shown = (figure: number) => figure.toLocaleString("en", { maximumSignificantDigits: 3 });
  const bound =
    target && ("atMost" in target ? `at most ${shown(target.atMost)}` : `at least ${shown(target.atLeast)}`);
  const met = target && ("atMost" in target ? value <= target.atMost : value >= target.atLeast);
  const verdict = target ? `${met ? "meets" : "MISSES"} ${bound}` : "";
  console.log(`  ${measure.padEnd(64)} ${shown(value).padStart(9)} ${unit.padEnd(8)} ${verdict}`.trimEnd());
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((left, right) => left - right)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values: number[]) => percentile(values, 0.5);

export async function timeMs(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Does the work `count` times, or for `seconds`, with `atOnce` in flight. */
export async function load(
  { count = Infinity, seconds = Infinity, atOnce = 1 },
  work: (index: number) => Promise<unknown>,
) {
  const latenciesMs: number[] = [];
  const began = performance.now();
  let next = 0;
  async function loop() {
    while (next < count && performance.now() - began < seconds * 1000)
      latenciesMs.push(await timeMs(() => work(next++)));
  }
  await Promise.all(Array.from({ length: atOnce }, loop));
  const elapsedMs = performance.now() - began;
  return { latenciesMs, elapsedMs, perSecond: (1000 * latenciesMs.length) / elapsedMs };
}

/** Runs the work against a daemon in its own process, on default settings unless others are given. */
export async function withDaemon<Result>(
  options: Parameters<typeof daemonProcess>[0],
  work: (daemon: DaemonProcess) => Promise<Result>,
): Promise<Result> {
  const daemon = daemonProcess(options);
  try {
    await daemon.start();
    return await work(daemon);
  } finally {
    await daemon.close();
  }
}
