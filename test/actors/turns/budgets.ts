import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertRefused, call } from "../../support/daemon.ts";
import { clearOfMidnight } from "../../support/midnight.ts";
import { inOrder } from "../../support/mock-model.ts";
import { SLEEP, setUp, statuses, times } from "./world.ts";

describe("a budget", () => {
  const PRICE = { price: { input: 1000, output: 2000 } };
  const post = ({ api, agent }: any) => api.send("POST", `${agent.path}/turns`, { input: "Hi" });

  for (const budget of [{ maxTurns: 2 }, { maxTokens: 30, period: "day" }, { maxUsd: 0.04, period: "month" }]) {
    test(`of ${JSON.stringify(budget)} admits two turns, then answers 402 until it is raised`, async (context) => {
      await clearOfMidnight();
      const world = await setUp(context, undefined, { budget }, PRICE);
      const { api, agent } = world;
      const spent = { inputTokens: 10, outputTokens: 5, cachedInputTokens: 0, usd: 0.02 };
      for (const input of ["One", "Two"]) assert.deepEqual((await agent.run(input)).usage, spent);
      assertRefused(await post(world), 402, new RegExp(Object.keys(budget)[0]));
      const { turns, tokens, usd, period, total, days } = await api.get(`${agent.path}/usage`);
      assert.deepEqual([turns, tokens, usd, period], [2, 30, 0.04, budget.period ?? "total"]);
      assert.deepEqual(days, [{ date: days[0].date, ...total }]);
      await api.patch(agent.path, { budget: { maxTurns: 3 } });
      assert.equal((await agent.run("Three")).status, "completed");
    });
  }

  test("of turns holds when 20 start at once", async (context) => {
    const { api, agent } = await setUp(context, undefined, { budget: { maxTurns: 3 } });
    const replies = await times(20, () => api.send("POST", `${agent.path}/turns`, { input: "Hi", wait: true }));
    const refused = replies.filter(({ body }) => body.error?.code === "budget_exceeded");
    assert.deepEqual([refused.length, (await api.get(`${agent.path}/usage`)).turns], [17, 3]);
  });

  test("that is lowered fails the queued turn, and lets the running one finish", async (context) => {
    const { api, agent } = await setUp(context, undefined, { budget: { maxTurns: 10 } });
    const running = await agent.run(call("wait.ask", { question: "Go on?" }));
    await api.patch(agent.path, { budget: { maxTurns: 1 } });
    assert.equal((await agent.run("Yes", { threadId: running.threadId })).status, "completed");

    await api.patch(agent.path, { budget: { maxTurns: 10 } });
    const parked = await agent.run(SLEEP);
    const queued = await agent.start("Hi", { threadId: parked.threadId });
    await api.patch(agent.path, { budget: { maxTurns: 2 } });
    await api.post(`${agent.path}/turns/${parked.id}/cancel`);
    assert.equal((await agent.settled(queued)).error.code, "budget_exceeded");
  });

  const HARD = { allow: [], budget: { maxUsd: 5, hard: true } };
  const CAPPED = { ...PRICE, maxOutputTokens: 2000 };

  test("that is hard, with room for one call, pays for one of 20 threads", async (context) => {
    const usage = { inputTokens: 10, outputTokens: 1990 };
    const { api, agent, mock } = await setUp(context, () => ({ text: "Dear", usage }), HARD, CAPPED);
    const turns = await times(20, () => agent.run("Hi"));
    assert.equal(turns.filter(({ error }) => error?.code === "budget_exceeded").length, 19);
    assert.deepEqual(
      mock.requests.map(({ maxOutputTokens }) => maxOutputTokens),
      [2000],
    );
    assert.equal((await api.get(`${agent.path}/usage`)).usd, 3.99);
  });

  test("that is hard lets turns wait for each other's refunds", async (context) => {
    const { api, agent } = await setUp(context, undefined, HARD, CAPPED);
    assert.deepEqual(statuses(await times(10, () => agent.run("Hi"))), Array(10).fill("completed"));
    assert.equal((await api.get(`${agent.path}/usage`)).usd, 0.2);
  });

  test("that is hard stops a turn that loops", async (context) => {
    const script = () => ({ calls: [{ name: "none" }], usage: { inputTokens: 10, outputTokens: 100 } });
    const { api, agent, mock } = await setUp(context, script, HARD, CAPPED);
    assert.equal((await agent.run("Hi")).error.code, "budget_exceeded");
    assert.ok(mock.requests.length > 1);
    assert.ok((await api.get(`${agent.path}/usage`)).usd <= 5);
  });

  test("that is hard refunds a refused request, and keeps the reservation when the usage is hidden", async (context) => {
    const refusal = { status: 503, headers: { "retry-after": "0" } };
    const script = inOrder(refusal, { text: "H", fault: "cut" }, { text: "Hi", usage: null });
    const { api, agent } = await setUp(context, script, { allow: [], budget: { maxUsd: 10, hard: true } }, CAPPED);
    const reservations = await agent.events(await agent.run("Hi"), "budget.reserved");
    assert.equal(reservations.length, 3);
    assert.equal((await api.get(`${agent.path}/usage`)).usd, 2 * reservations[0].data.usage.usd);
  });

  test("in dollars refuses a model with no price, or passes over it", async (context) => {
    const { api, agent, mock } = await setUp(context, undefined, {
      budget: { maxUsd: 1 },
      models: ["mock", "tag:paid"],
    });
    assert.deepEqual([(await agent.run("Hi")).error.code, mock.requests], ["model_unpriced", []]);
    await api.model(context, undefined, { name: "paid", tags: ["paid"], ...PRICE });
    assert.equal((await agent.run("Hi")).usage.usd, 0.02);
  });
});
