import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import type { Worker } from "node:worker_threads";
import { createStopwatch } from "../../../plugins/sandbox/stopwatch.ts";
import { assertFails, contextOf, heldRequests, MIB, openSandbox, outputOf, pluginOf } from "./harness.ts";

const WAIT = 'await fetch("https://api.example.com/");';
const brief = openSandbox({ cpuMs: 200 });
const patient = openSandbox({ memoryBytes: 8 * MIB });

test("code that spins is stopped, even inside a built-in or across many waits", async () => {
  const plugin = await pluginOf(brief, {
    loop: "for (;;) try { for (;;); } catch {}",
    native: "const list = new Array(2e5).fill(0); for (;;) list.indexOf(1)",
    jobs: "for (;;) await null",
    spread:
      "for (;;) { const end = Date.now() + 60; while (Date.now() < end); await new Promise((done) => setTimeout(done)) }",
    fine: "return 1",
  });
  for (const tool of ["loop", "native", "jobs", "spread"]) {
    const [, next] = await Promise.all([
      assertFails(plugin.call(tool, {}, contextOf()), "interrupted", /200 ms of CPU/),
      outputOf(plugin, "fine"),
    ]);
    assert.equal(next, 1);
  }
});

test("time for which a thread does not run is not counted", () => {
  const spentMs = createStopwatch()();
  const startedMs = performance.now();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  assert.ok(spentMs() < performance.now() - startedMs - 100);
});

test("an expression is not charged for loading JSONata, which takes longer than this limit", async () => {
  assert.equal(await openSandbox({ cpuMs: 25 }).checkExpression("1"), undefined);
});

test("top-level code that spins is refused", async () => {
  await assert.rejects(pluginOf(brief, { fine: "" }, "for (;;);"), /400 ms of CPU time/);
});

test("code that eats memory is stopped, whoever allocates it", async () => {
  const plugin = await pluginOf(patient, {
    buffers: "const all = []; for (;;) all.push(new Uint8Array(1e5))",
    objects: "let list = null; for (;;) list = { list }",
    headers: "const all = []; const value = 'x'.repeat(1e5); for (;;) all.push(new Headers({ value }))",
    fine: "return new Uint8Array(5e6).length",
  });
  for (const tool of ["buffers", "objects", "headers"]) {
    await assertFails(plugin.call(tool, {}, contextOf()), "interrupted", /8 MiB of memory/);
  }
  assert.equal(await outputOf(plugin, "fine"), 5e6);
  await assertFails(plugin.call("fine", { text: "x".repeat(5 * MIB) }, contextOf()), "error", /input is too large/);
  await assert.rejects(
    pluginOf(patient, { fine: "" }, "const all = []; for (;;) all.push(new Uint8Array(1e5))"),
    /of memory/,
  );
});

test("JSONata is held to the same limits", async () => {
  const doubling = "($double := function($text) { $double($uppercase($text & $text)) }; $double('x'))";
  assert.match(JSON.stringify(await patient.evaluate(doubling, {})), /8 MiB of memory/);
});

test("a call that waits too long is interrupted, and its request aborted", async (t) => {
  const plugin = await pluginOf(patient, { wait: WAIT });
  const { send, held, arrived } = heldRequests();
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const outcome = plugin.call("wait", {}, contextOf({ send }));
  await arrived(1);
  t.mock.timers.tick(60_000);
  await assertFails(outcome, "interrupted", /limit of 60000 ms/);
  assert.ok(held[0]!.signal.aborted);
});

test("a toolset that spins leaves others running, and a cancel tells begun calls from queued ones", async () => {
  const spinner = await pluginOf(patient, { spin: `${WAIT} for (;;);` });
  const other = await pluginOf(patient, { fine: "return 2" });
  const { send, held, arrived } = heldRequests();
  const cancel = new AbortController();
  const context = contextOf({ send, signal: cancel.signal });
  const spinning = spinner.call("spin", {}, context);
  await arrived(1);
  held[0]!.answer("");
  // The answer reaches the thread within two turns of the event loop, and from then on the thread is taken.
  for (let turn = 0; turn < 2; turn++) await new Promise(setImmediate);
  const queued = spinner.call("spin", {}, context);
  assert.deepEqual(await Promise.all([outputOf(other, "fine"), patient.evaluate("1 + 1", {})]), [2, { value: 2 }]);
  cancel.abort();
  await assertFails(spinning, "interrupted", /cancelled/);
  await assertFails(queued, "error", /cancelled/);
  await assertFails(spinner.call("spin", {}, context), "error", /cancelled/);
  assert.equal(held.length, 1);
});

test("a flood of waiting calls holds a bounded number of instances, and blocks no other toolset", async () => {
  const flooder = await pluginOf(patient, { wait: `return (${WAIT.slice(0, -1)}).json()` });
  const other = await pluginOf(patient, { fine: "return 3" });
  const { send, held, arrived } = heldRequests();
  const outputs = Array.from({ length: 40 }, () => outputOf(flooder, "wait", {}, contextOf({ send })));
  await arrived(20);
  for (let round = 0; round < 20; round++) assert.equal(await outputOf(other, "fine"), 3);
  assert.ok(held.length < 32, `${held.length} calls began`);
  for (let index = 0; index < 40; index++) {
    await arrived(index + 1);
    held[index]!.answer(String(index));
  }
  assert.deepEqual(await Promise.all(outputs), [...outputs.keys()]);
});

test("a full queue refuses at once, and keeps room for other toolsets", async () => {
  const [flooder, other] = await Promise.all([pluginOf(patient, { big: "" }), pluginOf(patient, { fine: "return 4" })]);
  const cancel = new AbortController();
  const input = { text: "x".repeat(3.9 * MIB) };
  const calls = Array.from({ length: 13 }, () =>
    flooder.call("big", input, contextOf({ signal: AbortSignal.any([cancel.signal]) })),
  );
  const bystander = outputOf(other, "fine", { text: "x".repeat(2 * MIB) });
  cancel.abort();
  await assertFails(calls[11]!, "error", /cancelled/);
  await assertFails(calls[12]!, "error", /Too many calls/);
  assert.equal(await bystander, 4);
});

test("a dead thread interrupts its calls and is replaced; closing does so for good", async () => {
  const sandbox = openSandbox();
  const started = once(process, "worker");
  const plugin = await pluginOf(sandbox, { wait: WAIT, fine: "return 5" });
  const [worker] = (await started) as Worker[];
  const { send, arrived } = heldRequests();
  const lost = plugin.call("wait", {}, contextOf({ send }));
  await arrived(1);
  await worker!.terminate();
  await assertFails(lost, "interrupted", /thread ended/);
  assert.equal(await outputOf(plugin, "fine"), 5);

  const waiting = plugin.call("wait", {}, contextOf({ send }));
  await arrived(2);
  const queued = plugin.call("fine", {}, contextOf());
  await sandbox.close();
  await assertFails(waiting, "interrupted", /closed/);
  await assertFails(queued, "error", /closed/);
  assert.deepEqual(await sandbox.evaluate("1", {}), { error: "The sandbox is closed." });
});
