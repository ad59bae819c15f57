/** Workload W: a turn with three model calls and two tool calls, against a mock model with no latency. */

import assert from "node:assert/strict";
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { DaemonProcess } from "../../support/daemon-process.ts";
import { load, median } from "../harness.ts";
import { jsonPoster } from "./json-poster.ts";

export const PROMPT = "Note the order, and then check it.";

export const PLUGINS = {
  "orders.ts": `export default { tools: { note: {
    description: "Note an order", effect: "write",
    input: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    run: ({ order }) => ({ noted: order }),
  } } };`,
};

const TOOLS = {
  builtin: ["tool:builtin:memory.set", "tool:builtin:memory.get"],
  plugin: ["tool:workspace:orders.note"],
  slow: [],
};

/** Gives the work the mock's base URL. */
export async function withModel<Result>(work: (baseUrl: string) => Promise<Result>): Promise<Result> {
  const child = fork(new URL("./model-server.ts", import.meta.url));
  try {
    const [port] = await once(child, "message");
    return await work(`http://127.0.0.1:${port}/v1`);
  } finally {
    child.kill();
  }
}

/** Runs one turn, on a new thread unless one is given, checks it, and gives its thread's id. */
export type RunTurn = (threadId?: string) => Promise<string>;

/** Sets up an agent for the workload, and calls it over TCP with a key. */
export async function writAgent(daemon: DaemonProcess, baseUrl: string, kind: keyof typeof TOOLS, name: string = kind) {
  await daemon.admin.post("/v1/models", { name, api: "openai-chat", baseUrl, model: kind });
  const agent = await daemon.admin.agent({ name, models: [name], allow: TOOLS[kind] });
  const { key } = await daemon.admin.post("/v1/api-keys", { name });
  const poster = jsonPoster(daemon.url, { authorization: `Bearer ${key}` });
  const post = (fields: object = {}) => poster(`${agent.path}/turns`, { input: PROMPT, ...fields });
  const runTurn: RunTurn = async (threadId) => {
    const { body } = await post({ threadId, wait: true });
    if (body.status !== "completed") assert.fail(JSON.stringify(body));
    return body.threadId;
  };
  if (kind !== "slow") {
    const statuses = (await agent.results(await agent.run(PROMPT))).map(({ status }) => status);
    assert.deepEqual(statuses, ["ok", "ok"]);
  }
  return { agent, poster, post, runTurn };
}

export const AT_ONCE = 64;

const ROUNDS = 5;
/** Lets a system finish its compaction, so that the next does not pay for it. */
const SETTLE_MS = 2000;

/**
 * For each system, turns a second with 64 at once and the median latency alone. Each is the median of five rounds after
 * a warm-up. The systems take turns within a round, since a shared machine's speed drifts.
 */
export async function measureW(...systems: RunTurn[]) {
  const rounds = systems.map(() => ({ rates: [] as number[], latenciesMs: [] as number[] }));
  for (const runTurn of systems) await load({ seconds: 10, atOnce: AT_ONCE }, () => runTurn());
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, runTurn] of systems.entries()) {
      if (systems.length > 1) await sleep(SETTLE_MS);
      rounds[index].latenciesMs.push(median((await load({ seconds: 1 }, () => runTurn())).latenciesMs));
      rounds[index].rates.push((await load({ seconds: 5, atOnce: AT_ONCE }, () => runTurn())).perSecond);
    }
  }
  return rounds.map(({ rates, latenciesMs }) => ({ rates, perSecond: median(rates), aloneMs: median(latenciesMs) }));
}

/** Workload L: 200 turns on one thread. Gives the median latency of the last ten. */
export async function measureL(runTurn: RunTurn): Promise<number> {
  let threadId: string | undefined;
  const { latenciesMs } = await load({ count: 200 }, async () => (threadId = await runTurn(threadId)));
  return median(latenciesMs.slice(-10));
}

export function folderMb(folder: string): number {
  return Number.parseInt(execFileSync("du", ["-sk", folder], { encoding: "utf8" }), 10) / 1024;
}
