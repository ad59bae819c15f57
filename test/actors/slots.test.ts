import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { createSlots } from "../../actors/slots.ts";

function setUp(count: number) {
  const timers: (() => void)[] = [];
  const slots = createSlots(count, { now: Date.now, setTimeout: (timer) => timers.push(timer), clearTimeout() {} });
  const started: string[] = [];
  function post(agentId: string, turns: number) {
    for (let turn = 0; turn < turns; turn++) {
      if (slots.take(agentId)) started.push(agentId);
      else void slots.joinLine(agentId).granted.then(() => started.push(agentId));
    }
  }
  const nextRound = () => settle(timers.shift()!());
  return { slots, started, post, nextRound };
}

test("an agent that floods starts a few turns a round, and its neighbour's start at once", async () => {
  const { slots, started, post, nextRound } = setUp(10_000);
  post("flood", 100);
  post("quiet", 1);
  assert.deepEqual(started, [...Array(32).fill("flood"), "quiet"]);
  await nextRound();
  assert.equal(started.length, 33 + 3, "It is slower while the neighbour's turn runs");
  slots.give("quiet");
  await nextRound();
  assert.equal(started.length, 33 + 32 + 32);
});

test("agents take turns at the places that come free", async () => {
  const { slots, started, post } = setUp(1);
  post("a", 4);
  post("b", 2);
  for (let ended = 0; ended < 4; ended++) await settle(slots.give(started[ended]));
  assert.deepEqual(started, ["a", "a", "b", "a", "b"]);
});
