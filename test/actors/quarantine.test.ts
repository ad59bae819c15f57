import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { createQuarantine } from "../../actors/quarantine.ts";

/** Each thread starts afresh with each worker, and takes this many seconds to finish or, if it is `killer`, to kill. */
async function convictedAmong(seconds: Record<string, number>): Promise<string[]> {
  let [nowMs, timers] = [0, [] as { atMs: number; fire(): void }[]];
  const pause = (delayMs: number) =>
    new Promise<undefined>((fire) => timers.push({ atMs: nowMs + delayMs, fire: () => fire(undefined) }));
  const quarantine = createQuarantine(pause);
  const unfinished = new Map(
    Object.keys(seconds).map((threadId) => [threadId, { workspaceId: "w", agentId: "a", threadId }]),
  );
  for (let deaths = 1; deaths < 30; deaths++) {
    const { cleared, guilty } = quarantine.rule([...unfinished.values()]);
    if (guilty.length > 0) return guilty.map(({ threadId }) => threadId);
    let alive = true;
    async function run({ threadId }: { threadId: string }) {
      await pause(seconds[threadId] * 1000);
      if (threadId !== "killer") return void unfinished.delete(threadId);
      [alive, timers] = [false, []];
      await new Promise(() => {});
    }
    void Promise.all([...cleared.map(run), quarantine.holdTrials(run)]);
    for (; alive; await tick()) {
      const next = timers.sort((left, right) => left.atMs - right.atMs).shift()!;
      nowMs = next.atMs;
      next.fire();
    }
  }
  return [];
}

test("the turn that kills its worker is the one convicted, however slow it or the others are", async () => {
  for (const killer of [1, 45, 500]) {
    for (const other of [2, 100, 2000]) {
      const others = { a: other, b: other + 1, c: 5 };
      assert.deepEqual(await convictedAmong({ killer, ...others }), ["killer"], `${killer} s, before ${other} s`);
      assert.deepEqual(await convictedAmong({ ...others, killer }), ["killer"], `${killer} s, after ${other} s`);
    }
  }
});
