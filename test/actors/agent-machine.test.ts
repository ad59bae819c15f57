import assert from "node:assert/strict";
import { test } from "node:test";
import { createActor, SimulatedClock, waitFor } from "xstate";
import { agentMachine } from "../../actors/agent-machine.ts";

for (const standing of ["active", "suspended", "held"] as const) {
  test(`an agent that is ${standing} stays so for as long as it is busy, and leaves once idle`, async () => {
    const clock = new SimulatedClock();
    const journal = { agent: async () => ({ tallies: [], doubts: [] }) };
    const ports = { clock, journal, admission: { standing: async () => standing } };
    const agent: any = { runtime: { ports }, threads: { ids: () => [] }, running: false, users: 1 };
    const actor = createActor(agentMachine, { input: agent, clock }).start();
    await waitFor(actor, (state) => state.matches("serving"));
    for (let minute = 0; minute < 3; minute++) {
      clock.increment(60_000);
      assert.ok(actor.getSnapshot().matches({ serving: { standing } }));
      assert.equal(agent.running, standing === "active");
    }
    agent.users = 0;
    clock.increment(60_000);
    assert.equal(actor.getSnapshot().status, "done");
  });
}
