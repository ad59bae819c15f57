import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agentClient, assertRefused, call } from "../../support/daemon.ts";
import { pay } from "../../support/held-server.ts";
import { followCallLines, inOrder } from "../../support/mock-model.ts";
import { SLEEP, setUp, statuses, times } from "./world.ts";

const APIS = ["openai-chat", "openai-responses", "anthropic"];

describe("a thread stays usable", () => {
  for (const wire of APIS) {
    test(`after a cancel during slow tools, on ${wire}`, async (context) => {
      const { agent, bank, mock, cancel } = await setUp(context, undefined, {}, { api: wire });
      bank.holding = true;
      const turn = await agent.start(`${pay(5)}\n${call("bank.balance")}`);
      await bank.request(1);
      assert.equal((await cancel(turn)).status, "cancelled");
      await Promise.all(bank.requests.map(({ closed }) => closed));

      assert.equal((await agent.run("Hello", { threadId: turn.threadId })).output, "You said: Hello");
      const [paid, read] = mock.requests[1].messages.filter(({ role }) => role === "tool");
      assert.match(paid.text, /^unknown: .*may have happened/);
      assert.match(read.text, /^cancelled: /);
    });

    test(`after a stream is cut inside a call's arguments, on ${wire}`, async (context) => {
      const payment = (amount: number) => [{ name: "bank__pay", input: { body: { amount } } }];
      const script = inOrder({ calls: payment(1), fault: "cut" }, { calls: payment(2) }, "Paid");
      const { agent, bank } = await setUp(context, script, {}, { api: wire });
      const turn = await agent.run("Pay");
      assert.equal(turn.output, "Paid");
      assert.deepEqual(
        bank.requests.map(({ text }) => text),
        ['{"amount":2}'],
      );
      assert.doesNotMatch(JSON.stringify(await agent.events(turn)), /amount\\?":1/);
    });

    test(`when calls share an id, in one reply and in the next turn, on ${wire}`, async (context) => {
      const calls = [1, 2].map((amount) => ({ id: "same", name: "bank__pay", input: { body: { amount } } }));
      const script = ({ results }: any) => (results.length > 0 ? `${results.length} results` : { calls });
      const { agent, bank } = await setUp(context, script, {}, { api: wire });
      const first = await agent.run("Pay");
      const second = await agent.run("Again", { threadId: first.threadId });
      assert.deepEqual([first.output, second.output, bank.requests.length], ["2 results", "2 results", 4]);
    });
  }

  for (const wire of ["openai-responses", "anthropic"]) {
    test(`when the prompt or the model changes after signed reasoning, on ${wire}`, async (context) => {
      const { api, agent, mock } = await setUp(context, () => ({ text: "Yes", reasoning: "Hm" }), {}, { api: wire });
      const { threadId } = await agent.run("One");
      async function reasoningSent() {
        assert.equal((await agent.run("More", { threadId })).status, "completed");
        return mock.requests.at(-1)!.messages.filter(({ reasoning }) => reasoning).length;
      }
      assert.equal(await reasoningSent(), 1);
      await api.patch(`/v1/profiles/${agent.profileId}`, { systemPrompt: "Be brief." });
      assert.equal(await reasoningSent(), 0);
      await api.patch("/v1/models/mock", { model: "mock-2" });
      assert.equal(await reasoningSent(), 0);
    });
  }

  test("after a turn runs out of steps", async (context) => {
    const { agent, mock } = await setUp(context, () => ({ calls: [{ name: "memory__list" }] }), { maxSteps: 3 });
    const turn = await agent.run("Loop");
    assert.deepEqual([turn.error.code, mock.requests.length], ["max_steps", 3]);
    assert.deepEqual(statuses(await agent.results(turn)), ["ok", "ok", "ok"]);
    mock.script = followCallLines;
    assert.equal((await agent.run("Stop", { threadId: turn.threadId })).output, "You said: Stop");
  });

  test("after awkward input, an empty reply, broken arguments and a refusal", async (context) => {
    const script = inOrder(
      "",
      { calls: [{ name: "bank__pay", input: "{oops" }, { name: "no such/tool" }] },
      { status: 400 },
      "Fine",
    );
    const { agent, bank } = await setUp(context, script, {}, { api: "anthropic" });
    const { threadId } = await agent.run([
      { type: "text", text: " " },
      { type: "text", text: "half \ud83d \0" },
    ]);
    const failed = await agent.run("Two", { threadId });
    assert.equal(failed.error.code, "model_failed");
    assert.deepEqual(statuses(await agent.results(failed)).sort(), ["denied", "error"]);
    assert.equal((await agent.run("Three", { threadId })).output, "Fine");
    assert.equal(bank.requests.length, 0);
  });
});

describe("the queue", () => {
  test("runs 20 posts, two with one idempotency key, as 19 turns, one at a time", async (context) => {
    const { api, agent } = await setUp(context);
    const { id: threadId } = await api.post(`${agent.path}/threads`);
    const turns = await times(20, (index) =>
      api.post(
        `${agent.path}/turns`,
        { input: `No. ${index}`, threadId, wait: true },
        { "idempotency-key": `k${index % 19}` },
      ),
    );
    assert.deepEqual(turns[19], turns[0]);
    const { data } = await api.get(`${agent.path}/threads/${threadId}/events`);
    const ofType = (pattern: RegExp) =>
      data.filter(({ type }: any) => pattern.test(type)).map(({ turnId }: any) => turnId);
    assert.equal(ofType(/queued/).length, 19);
    assert.deepEqual(
      ofType(/started|completed/),
      ofType(/queued/).flatMap((id: string) => [id, id]),
    );
  });

  test("refuses with 429 past a thread's limit or an agent's, until there is room", async (context) => {
    const { api, agent, cancel } = await setUp(context);
    const post = ({ threadId }: any) => api.send("POST", `${agent.path}/turns`, { input: "Hi", threadId });
    const [first, second] = await times(2, () => agent.run(SLEEP));
    const replies = await times(21, () => post(first));
    assert.equal(replies.filter(({ status }) => status === 202).length, 20);
    assertRefused(await post(first), 429, /limits.queuedTurnsPerThread/);
    for (let count = 0; count < 10; count++) assert.equal((await post(second)).status, 202);
    const refused = await post(second);
    assertRefused(refused, 429, /limits.queuedTurnsPerAgent/);
    assert.equal(refused.headers["retry-after"], "1");
    await cancel(replies.find(({ status }) => status === 202)!.body);
    assert.equal((await post(second)).status, 202);
  });

  test("admits a turn under the configuration of its own time", async (context) => {
    const { api, agent } = await setUp(context);
    const running = await agent.run(`${SLEEP}\n${pay(1)}`);
    const queued = await agent.start(pay(2), { threadId: running.threadId });
    await api.patch(`/v1/roles/${agent.name}`, { allow: ["tool:builtin:wait.*"] });
    await api.post(`${agent.path}/turns/${running.id}/cancel`);
    await agent.settled(queued);
    assert.deepEqual(statuses(await agent.results(running)), ["ok", "cancelled"]);
    assert.deepEqual(statuses(await agent.results(queued)), ["denied"]);
  });
});

test("a key that is bound to an agent reaches only its own threads and idempotency keys", async (context) => {
  const { api, agent } = await setUp(context);
  const [mine, theirs] = await times(2, () => api.key({ agentId: agent.id }));
  const post = (key: typeof mine) =>
    key.post(`${agent.path}/turns`, { input: "Hi", wait: true }, { "idempotency-key": "k" });
  const [own, foreign] = [await post(mine), await post(theirs)];
  assert.notEqual(own.id, foreign.id);
  assert.equal((await agentClient(mine, agent).run("More", { threadId: own.threadId })).status, "completed");
  for (const path of [`turns/${foreign.id}`, `turns/${foreign.id}/receipt`, `threads/${foreign.threadId}/messages`]) {
    assertRefused(await mine.send("GET", `${agent.path}/${path}`), 404);
  }
  assertRefused(await mine.send("POST", `${agent.path}/turns`, { input: "Hi", threadId: foreign.threadId }), 404);
  assertRefused(await mine.send("POST", `${agent.path}/turns/${foreign.id}/cancel`), 404);
  assertRefused(await mine.send("DELETE", `${agent.path}/threads/${own.threadId}`), 403);
  assert.deepEqual(
    (await theirs.get(`${agent.path}/turns`)).data.map(({ id }: any) => id),
    [foreign.id],
  );
});
