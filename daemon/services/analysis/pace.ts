import { setImmediate } from "node:timers/promises";

const SLICE_MS = 1;

/** Long work gives way whenever it is due to, so that the turns which share the main thread go on. */
export function createPacer() {
  let sliceEnd = 0;
  return {
    isDue: () => performance.now() >= sliceEnd,
    async giveWay(): Promise<void> {
      await setImmediate();
      sliceEnd = performance.now() + SLICE_MS;
    },
  };
}
