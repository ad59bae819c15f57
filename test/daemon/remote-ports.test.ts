import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setImmediate as nextTick } from "node:timers/promises";
import { MessageChannel } from "node:worker_threads";
import { openChannel } from "../../actors/channel.ts";
import { remotePorts } from "../../daemon/remote-ports.ts";

function setUp(context: TestContext) {
  const { port1, port2 } = new MessageChannel();
  context.after(() => port1.close());
  const heard: unknown[] = [];
  openChannel(port1, {
    stage: (writes) => heard.push(writes),
    delta: (_threadId, _turnId, text) => heard.push(text),
    flush() {},
    admit: () => ({ jws: "fresh" }),
  });
  return { ...remotePorts(openChannel<any>(port2, {})), heard };
}

test("a value that is replaced within a tick crosses once, and every deletion crosses", async (context) => {
  const { store, heard } = setUp(context);
  for (const value of ["1", "2", null, null, "3", "4"]) store.stage([["a", value]]);
  await store.flush();
  store.stage([["a", "5"]]);
  await store.flush();
  assert.deepEqual(heard, [
    ["a", "2", "a", null, "a", null, "a", "4"],
    ["a", "5"],
  ]);
});

test("no write goes ahead of a delta that came before it", async (context) => {
  const { store, delta, heard } = setUp(context);
  store.stage([["started", ""]]);
  delta("thread", "turn", "Hello", 0);
  store.stage([["responded", ""]]);
  await store.flush();
  assert.deepEqual(heard, [["started", ""], "Hello", ["responded", ""]]);
});

test("a snapshot that came with a post serves that turn alone, and only if it begins at once", async (context) => {
  const { offerSnapshot, ports } = setUp(context);
  const admit = (turnId: string) => ports.admission.admit({ turnId } as any);
  offerSnapshot("prompt", "offered");
  offerSnapshot("late", "stale");
  const atOnce = [admit("prompt"), admit("other")];
  await nextTick();
  assert.deepEqual(await Promise.all([...atOnce, admit("late")]), [
    { jws: "offered" },
    { jws: "fresh" },
    { jws: "fresh" },
  ]);
});
