import assert from "node:assert/strict";
import { test } from "node:test";
import type { Worker } from "node:worker_threads";
import { YOUNG_GENERATION_MB } from "../../../actors/pool.ts";
import { createWaits } from "../../../daemon/services/waits/waits.ts";
import { keys } from "../../../daemon/store/keys.ts";
import { assertRefused, call } from "../../support/daemon.ts";
import { eventOn, followThread } from "../../support/follow-thread.ts";
import { never, pay, startHeldServer } from "../../support/held-server.ts";
import { clearOfMidnight } from "../../support/midnight.ts";
import { followCallLines } from "../../support/mock-model.ts";
import { acrossRestart, mentionsOf } from "./restart.ts";
import { SLEEP, setUp, statuses } from "./world.ts";

const threads: Worker[] = [];
process.on("worker", (worker) => threads.push(worker));
/** The sandbox's threads keep Node's own limit. */
const killWorker = () =>
  threads.findLast((worker) => worker.resourceLimits?.maxYoungGenerationSizeMb === YOUNG_GENERATION_MB)!.terminate();

acrossRestart("across a restart", {
  async "a write that outlasts the drain is unknown and never runs again, and a read runs again"(context) {
    const { agent, bank } = await setUp(context);
    bank.holding = true;
    const turn = await agent.start(`${pay(1)}\n${call("bank.balance")}`);
    await bank.request(1);
    bank.holding = false;
    return {
      async after() {
        assert.match((await agent.settled(turn)).output, /^bank__pay: unknown.*\nbank__balance: .*done/);
        assert.equal((await agent.run(pay(1))).waits[0].kind, "approval");
        assert.deepEqual(bank.requests.map(({ url }) => url).sort(), ["/balance", "/balance", "/pay"]);
      },
    };
  },

  async "a write that ends during the drain keeps its result, and nothing new is admitted"(context) {
    const { api, agent, bank, mock } = await setUp(context);
    bank.holding = true;
    const turn = await agent.start(pay(1));
    const queued = await agent.start("Next", { threadId: turn.threadId });
    const request = await bank.request(0);
    return {
      async draining() {
        assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hi" }), 503, /stopping/);
        assertRefused(await api.send("GET", "/healthz"), 503);
        request.answer();
      },
      down: async () => assert.equal(mock.requests.length, 1),
      async after() {
        assert.equal((await agent.settled(queued)).output, "You said: Next");
        assert.deepEqual([statuses(await agent.results(turn)), bank.requests.length], [["ok"], 1]);
      },
    };
  },

  async "a thread that is deleted during the drain leaves nothing"(context) {
    const { api, agent } = await setUp(context);
    const { threadId } = await agent.run(SLEEP);
    return {
      draining: () => api.delete(`${agent.path}/threads/${threadId}`),
      down: async (level) => assert.deepEqual(await mentionsOf(level, threadId), []),
    };
  },

  async "of two parallel calls, one waiting and then approved twice, each runs once"(context) {
    const hooks = [{ on: "tool.before", do: "ask", where: [{ path: "input.body.amount", op: "gt", value: 1 }] }];
    const { agent, bank } = await setUp(context, undefined, { hooks });
    const turn = await agent.run(`${pay(1)}\n${pay(2)}`);
    return {
      async after() {
        const replies = await Promise.all([1, 2].map(() => agent.resolve(turn.waits[0], { decision: "approve" })));
        assert.deepEqual(statuses(replies).sort(), ["200", "409"]);
        assert.equal((await agent.settled(turn)).status, "completed");
        assert.deepEqual(
          bank.requests.map(({ text }) => text),
          ['{"amount":1}', '{"amount":2}'],
        );
      },
    };
  },

  async "an idempotency key gives its first turn"(context) {
    const { api, agent, mock } = await setUp(context);
    const post = () => api.post(`${agent.path}/turns`, { input: "Hi", wait: true }, { "idempotency-key": "once" });
    const first = await post();
    return { after: async () => assert.deepEqual([await post(), mock.requests.length], [first, 1]) };
  },

  async "a reservation whose usage was lost stays charged"(context) {
    const profile = { allow: [], budget: { maxTokens: 3000, hard: true } };
    const { api, agent, mock } = await setUp(context, never, profile, { maxOutputTokens: 2000 });
    const turn = await agent.start("Hi");
    await mock.request(0);
    return {
      async after() {
        assert.deepEqual([(await agent.settled(turn)).error.code, mock.requests.length], ["budget_exceeded", 1]);
        assert.equal((await api.get(`${agent.path}/usage`)).outputTokens, 2000);
      },
    };
  },

  async "what was spent in an earlier period counts towards the total alone"(context) {
    const { api, agent } = await setUp(context, undefined, { budget: { maxTurns: 1, period: "month" } });
    await agent.run("Hi");
    return {
      async down(level) {
        const prefix = `w/${api.id}/a/${agent.id}/tally/`;
        const [[key, tally]] = await level.iterator({ gt: prefix, limit: 1 }).all();
        await level.batch().del(key).put(`${prefix}2020-01-31`, tally).write();
      },
      async after() {
        await clearOfMidnight();
        assert.equal((await agent.run("Hi")).status, "completed");
        assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hi" }), 402, /used 1 this month/);
        const { turns, total, days } = await api.get(`${agent.path}/usage`);
        assert.deepEqual([turns, total.turns, days.length], [1, 2, 2]);
      },
    };
  },

  async "after a day, an unknown call holds up a repeat on its own thread alone"(context) {
    const { api, agent, bank } = await setUp(context);
    bank.holding = true;
    const turn = await agent.start(pay(1));
    (await bank.request(0)).drop();
    await agent.settled(turn);
    bank.holding = false;
    return {
      async down(level) {
        const [key] = await level.keys({ gt: `w/${api.id}/a/${agent.id}/doubt/`, limit: 1 }).all();
        await level.put(key, String(Date.now() - 86_400_001));
      },
      async after() {
        const repeats = [await agent.run(pay(1)), await agent.run(pay(1), { threadId: turn.threadId })];
        assert.deepEqual(statuses(repeats), ["completed", "waiting"]);
      },
    };
  },

  async "a suspended agent stays suspended"(context) {
    const { api, agent } = await setUp(context);
    await api.post(`${agent.path}/suspend`);
    return { after: async () => assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hi" }), 409) };
  },

  async "a stream resumes with no gap and no repeat"(context) {
    const { api, agent } = await setUp(context);
    const turn = await agent.run(call("wait.ask", { question: "?" }));
    const stream = await followThread(api, agent, turn.threadId);
    const seen = await stream.until("wait.opened");
    return {
      async after() {
        const resumed = await followThread(api, agent, turn.threadId, seen.at(-1).id);
        await agent.run("Yes", { threadId: turn.threadId });
        seen.push(...(await resumed.until("turn.completed").finally(resumed.close)));
        assert.deepEqual(
          seen.flatMap(({ hash }) => hash ?? []),
          (await agent.events(turn)).map(({ hash }) => hash),
        );
        assert.equal(await stream.next(), undefined);
      },
    };
  },

  async "a webhook that was not acknowledged is sent again"(context) {
    const receiver = await startHeldServer(context);
    const { agent } = await setUp(context, undefined, { hooks: [{ on: "turn.end", do: "notify", url: receiver.url }] });
    receiver.holding = true;
    await agent.run("Hi");
    const first = await receiver.request(0);
    receiver.holding = false;
    return {
      async after() {
        const { text, headers } = await receiver.request(1);
        assert.deepEqual([text, headers["webhook-id"]], [first.text, first.headers["webhook-id"]]);
      },
    };
  },

  async "a timer that fell due meanwhile fires once"(context) {
    const { api, agent } = await setUp(context);
    const turn = await agent.run(call("wait.sleep", { seconds: 1 }));
    return {
      async after() {
        await eventOn(api, turn, "turn.completed");
        assert.equal((await agent.events(turn, "wait.resolved")).length, 1);
      },
    };
  },
});

test("an answer is acknowledged although its worker died just after recording it, and a rival one is not", async () => {
  const stored = new Map<string, string>();
  const address = { workspaceId: "ws", agentId: "agent", threadId: "thr" };
  const store: any = { get: async (key: string) => stored.get(key), flush: async () => {} };
  const successor = { call: async () => ({ refused: "wait_closed", message: "It has closed." }) };
  const workers: any = { ask: (_agentId: string, command: any) => command(successor, true) };
  const [answer, author] = [
    { outcome: "approved", decision: "approve" },
    { by: "ops", caller: "operator" },
  ] as const;
  stored.set(`${keys.waits(address)}wait`, JSON.stringify({ resolution: { waitId: "wait", ...answer, ...author } }));
  const waits = createWaits({ store, workers });
  await waits.answer(address, "wait", { ...answer, reason: undefined }, author);
  await assert.rejects(waits.answer(address, "wait", answer, { ...author, caller: "key:other" }), /has closed/);
  await assert.rejects(waits.answer(address, "wait", { outcome: "denied", decision: "deny" }, author), /has closed/);
});

test("a turn that kills its worker at every resume fails alone", async (context) => {
  let deaths = 0;
  const { agent, bank } = await setUp(context, async (request: any) => {
    if (request.text === "Innocent" && deaths < 2) return never();
    if (request.text !== "Poison") return followCallLines(request);
    deaths++;
    await killWorker();
    return never();
  });
  bank.holding = true;
  const [paying, innocent] = [await agent.start(pay(1)), await agent.start("Innocent")];
  await bank.request(0);
  const poison = await agent.start("Poison");
  const behind = await agent.start("Behind", { threadId: poison.threadId });
  assert.equal((await agent.settled(poison)).error.code, "worker_crashed");
  assert.deepEqual(
    statuses(await Promise.all([paying, innocent, behind].map(agent.settled))),
    Array(3).fill("completed"),
  );
  assert.deepEqual([statuses(await agent.results(paying)), bank.requests.length], [["unknown"], 1]);
});
