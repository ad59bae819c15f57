import assert from "node:assert/strict";
import { test } from "node:test";
import { createHistory } from "../../../../daemon/services/turns/history.ts";
import { keys } from "../../../../daemon/store/keys.ts";

test("a turn that was read as queued is blocked only by one ahead of it, and never by its own wait", async () => {
  const address = { workspaceId: "w", agentId: "a", threadId: "t" };
  const stored = new Map<string, object>([
    [`${keys.threads(address)}t`, { activeTurnId: "parked" }],
    [`${keys.turns(address)}parked`, { status: "waiting", span: { queued: 5 }, waits: [{ id: "wait" }] }],
  ]);
  const history = createHistory({ durable: { get: async (key: string) => JSON.stringify(stored.get(key)) } } as any);
  const views = await Promise.all(
    [4, 5, 6].map((queued) => history.view(address, { status: "queued", span: { queued } } as any)),
  );
  assert.deepEqual(
    views.map(({ blockedBy }) => blockedBy),
    [undefined, undefined, ["wait"]],
  );
});
