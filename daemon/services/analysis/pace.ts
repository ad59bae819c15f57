import { setImmediate } from "node:timers/promises";

const SLICE_MS = 1;

/** Long work awaits what this gives between its steps, so that the turns which share the main thread go on. */
export function createPacer(): () => Promise<void> | undefined {
  let sliceEnd = 0;
  async function giveWay(): Promise<void> {
    await setImmediate();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return () => (performance.now() < sliceEnd ? undefined : giveWay());
}
