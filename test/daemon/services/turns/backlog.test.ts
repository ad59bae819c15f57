import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { openBacklog } from "../../../../daemon/services/turns/backlog.ts";

test("an agent with a long queue has its posts taken a few at a time, and its neighbour does not", async () => {
  const store = { range: async () => [], observe() {} };
  const backlog = await openBacklog(store as any, { queuedTurnsPerAgent: 1000, queuedTurns: 2000 } as any);
  const underWay: (() => void)[] = [];
  const post = (agentId: string) =>
    backlog.holdingPlace(agentId, () => new Promise<void>((finish) => underWay.push(finish)));
  const posts = Array.from({ length: 1000 }, () => post("flood"));
  assert.equal(underWay.length, 256 + 4);
  await assert.rejects(post("flood"), { code: "queue_full" });
  posts.push(post("quiet"));
  assert.equal(underWay.length, 256 + 4 + 1);

  while (underWay.length > 0) await settle(underWay.splice(0).forEach((finish) => finish()));
  await Promise.all(posts);
  assert.equal(backlog.size(), 0);
});
