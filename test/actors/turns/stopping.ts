import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertRefused, call } from "../../support/daemon.ts";
import { eventOn } from "../../support/follow-thread.ts";
import { never, pay } from "../../support/held-server.ts";
import { followCallLines, inOrder } from "../../support/mock-model.ts";
import { SLEEP, setUp, statuses, times } from "./world.ts";

describe("cancel", () => {
  test("ends a queued turn, then the one that is asking the model, and lets the next run", async (context) => {
    const { agent, mock, cancel } = await setUp(context, inOrder(never, followCallLines));
    const asking = await agent.start("One");
    const { threadId } = asking;
    const [queued, last] = [await agent.start("Two", { threadId }), await agent.start("Three", { threadId })];
    const request = await mock.request(0);
    assert.equal((await cancel(queued)).status, "cancelled");
    assert.equal((await cancel(asking, { reason: "Too slow" })).status, "cancelled");
    await request.closed;
    assert.deepEqual((await agent.events(asking)).at(-1).data, {
      by: "operator",
      caller: "operator",
      reason: "Too slow",
    });
    assert.equal((await agent.settled(last)).output, "You said: Three");
    assert.doesNotMatch(JSON.stringify(mock.requests[1].messages), /Two/);
    assert.equal((await cancel(last)).status, "completed");
  });

  test("ends a turn that is pausing before a retry", async (context) => {
    const { api, agent, cancel } = await setUp(context, () => ({ status: 429, headers: { "retry-after": "59" } }));
    const turn = await agent.start("Hi");
    await eventOn(api, turn, "model.failed");
    assert.equal((await cancel(turn)).status, "cancelled");
  });

  test("closes every kind of wait, and runs nothing", async (context) => {
    const hooks = [{ on: "tool.before", tool: "tool:workspace:bank.pay", do: "ask" }];
    const { api, agent, bank, cancel } = await setUp(context, undefined, { hooks });
    const turn = await agent.run([pay(1), call("wait.ask", { question: "Why?" }), SLEEP].join("\n"));
    assert.deepEqual(
      turn.waits.map(({ kind }: any) => kind),
      ["approval", "result", "timer"],
    );
    assert.deepEqual((await cancel(turn)).waits, []);
    assert.deepEqual(statuses(await agent.results(turn)), ["cancelled", "cancelled", "cancelled"]);
    assertRefused(await agent.resolve(turn.waits[0], { decision: "approve" }), 409, /cancelled, by operator/);
    assert.deepEqual([(await api.get("/v1/waits")).data, bank.requests], [[], []]);
    assert.equal((await agent.run("Hi", { threadId: turn.threadId })).status, "completed");
  });

  test("does not wait for a place when the daemon is running all the turns that it may", async (context) => {
    const { api, agent, mock, cancel } = await setUp(context, never);
    const other = await api.agent();
    const parked = await other.run(SLEEP);
    const [running] = await times(24, () => agent.start("Hi"));
    await mock.request(23);
    const inLine = await other.start("Hi");
    assert.equal((await api.post(`${other.path}/turns/${parked.id}/cancel`)).status, "cancelled");
    assert.equal((await api.get(`${other.path}/turns/${inLine.id}`)).status, "queued");
    await api.post(`${other.path}/suspend`);
    await api.post(`${other.path}/resume`);
    const next = await other.start("Hi");
    await cancel(running);
    assert.deepEqual(statuses([await other.settled(inLine), await other.settled(next)]), ["cancelled", "completed"]);
    await api.post(`${agent.path}/suspend`);
  });

  test("and an approval that race leave one result, which says whether the call ran", async (context) => {
    const { agent, bank, cancel } = await setUp(context, undefined, { hooks: [{ on: "tool.before", do: "ask" }] });
    await times(10, async (amount) => {
      const turn = await agent.run(pay(amount));
      await Promise.all([agent.resolve(turn.waits[0], { decision: "approve" }), cancel(turn)]);
      const results = statuses(await agent.results(turn));
      const ran = bank.requests.some(({ text }) => JSON.parse(text).amount === amount);
      assert.match(results.join(), ran ? /^(ok|unknown)$/ : /^(cancelled|unknown)$/);
    });
  });
});

test("suspending cancels turns in every state, and admits none until the agent is resumed", async (context) => {
  const { api, agent, bank, mock } = await setUp(context, (request: any) =>
    request.text === "Hang" ? never() : followCallLines(request),
  );
  bank.holding = true;
  const parked = await agent.run(SLEEP);
  const [calling, asking] = [await agent.start(pay(1)), await agent.start("Hang")];
  const queued = await Promise.all([parked, calling, asking].map(({ threadId }) => agent.start(pay(2), { threadId })));
  await Promise.all([bank.request(0), mock.request(2)]);

  assert.equal((await api.post(`${agent.path}/suspend`)).status, "suspended");
  assert.deepEqual(statuses((await api.get(`${agent.path}/turns`)).data), Array(6).fill("cancelled"));
  for (const turn of queued) assert.deepEqual(await agent.events(turn, "turn.started"), []);
  assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hi" }), 409, /suspended/);
  assert.equal((await api.get(`${agent.path}/threads`)).data.length, 3);

  await api.post(`${agent.path}/resume`);
  for (const { threadId } of queued) assert.equal((await agent.run("Hi", { threadId })).status, "completed");
  assert.equal(bank.requests.length, 1);
});

test("a repeat of a call whose result is unknown waits for approval, on any of the agent's threads", async (context) => {
  const { api, agent, bank } = await setUp(context);
  bank.holding = true;
  const first = await agent.start(call("bank.pay", { body: { amount: 5, to: "A" } }));
  (await bank.request(0)).drop();
  await agent.settled(first);
  assert.deepEqual(statuses(await agent.results(first)), ["unknown"]);
  bank.holding = false;

  const repeat = call("bank.pay", { body: { to: "A", amount: 5 } });
  const [same, other] = [await agent.run(repeat, { threadId: first.threadId }), await agent.run(repeat)];
  for (const { waits } of [same, other]) assert.match(waits[0].message, /repeats a call whose result is unknown/);
  assert.equal(bank.requests.length, 1);
  await agent.resolve(same.waits[0], { decision: "approve" });
  assert.equal((await agent.settled(same)).status, "completed");
  assert.equal(bank.requests.length, 2);
  assert.equal((await agent.run(pay(6))).status, "completed");
  assert.equal((await (await api.agent()).run(repeat)).status, "completed");
});
