import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as later } from "node:timers/promises";
import { createHost } from "../../actors/host.ts";
import type { Change } from "../../actors/ports.ts";
import { Thread } from "../../actors/thread.ts";
import { DAEMON } from "../../actors/turn.ts";
import { signingKeyIn } from "../../daemon/ed25519.ts";
import { signSnapshot } from "../../policy/snapshot.ts";
import { keySetNamed } from "../support/receipts.ts";

const ADDRESS = { workspaceId: "ws", agentId: "agent", threadId: "thread" };
const WHY = { ...DAEMON, reason: "Stop" };

/** A host whose journal holds a turn that has begun, and which takes a moment to take up again. */
function hostOfBegunTurn(standing: string) {
  const changes: Change[] = [];
  const events = () => changes.flatMap((change) => change.events);
  const key = signingKeyIn(keySetNamed("key"));
  const ports: any = {
    journal: {
      commit: (_address, change) => changes.push(change),
      agent: async () => ({ tallies: [], doubts: [] }),
      thread: async () => ({ record: thread.record, lastSeq: thread.lastSeq, queue: [] }),
      turn: async () => changes.at(-1)!.turn,
      events: async (_address, firstSeq, lastSeq) => events().slice(firstSeq - 1, lastSeq),
      config: () => later(),
    },
    admission: { standing: async () => standing },
    clock: { now: Date.now, setTimeout() {}, clearTimeout() {} },
    keys: { check: () => true, signingKey: () => key },
  };
  const record = { id: ADDRESS.threadId, agentId: ADDRESS.agentId, createdAt: "" };
  const thread = new Thread(ADDRESS, { ledger: new Map(), doubts: new Map() }, ports, {
    record,
    lastSeq: 0,
    queue: [],
  });
  const snapshot = signSnapshot({ configSha256: "gone" } as any, key);
  thread.append(thread.enqueue("turn", { trigger: "api", input: [] }), [
    { type: "turn.started", data: { snapshot, queuedSeq: 1 } },
  ]);
  return { host: createHost(ports, { runningTurns: 1 } as any, []), lastEvent: () => events().at(-1)!.type };
}

for (const standing of ["active", "suspended", "held"]) {
  test(`halting a thread of an agent that is ${standing} waits for its turn to end`, async () => {
    const { host, lastEvent } = hostOfBegunTurn(standing);
    await host.halt(ADDRESS, WHY);
    assert.equal(lastEvent(), "turn.cancelled");
  });
}

test("halting a thread that is being deleted waits for its turn to end", async () => {
  const { host, lastEvent } = hostOfBegunTurn("active");
  const closing = host.close(ADDRESS, WHY, []);
  await host.halt(ADDRESS, WHY);
  assert.equal(lastEvent(), "turn.cancelled");
  await closing;
});
