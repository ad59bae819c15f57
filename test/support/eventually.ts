/** Waits for what the daemon does of its own accord, where no request can be held open for it. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpClient } from "./daemon.ts";

export async function eventually<Value>(read: () => Promise<Value>, enough: (value: Value) => unknown): Promise<Value> {
  const deadline = performance.now() + 60_000;
  for (let pauseMs = 10; ; pauseMs = Math.min(2 * pauseMs, 200)) {
    const value = await read();
    if (enough(value)) return value;
    assert.ok(performance.now() < deadline, `It never came about. The last reading was ${JSON.stringify(value)}`);
    await sleep(pauseMs);
  }
}

/** The agent's turns, oldest first, once at least `count` have ended or parked. */
export function settledTurns(api: Pick<HttpClient, "get">, agent: { path: string }, count: number): Promise<any[]> {
  return eventually(
    async () => (await api.get(`${agent.path}/turns?limit=1000`)).data.reverse() as any[],
    (turns) => turns.filter(({ status }) => status !== "queued" && status !== "running").length >= count,
  );
}
