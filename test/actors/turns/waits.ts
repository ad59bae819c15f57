import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agentClient, assertRefused, call } from "../../support/daemon.ts";
import { eventOn } from "../../support/follow-thread.ts";
import { pay } from "../../support/held-server.ts";
import { uniquePng } from "../../support/png.ts";
import { ASK, daemon, statuses, withHooks } from "./world.ts";

const APPROVE = { decision: "approve" };

test("filtered pages are full, and an agent-bound key's cursors name only its own work", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const key = await api.key({ agentId: agent.name });
  const [sleep, ask] = [call("wait.sleep", { seconds: 600 }), call("wait.ask", { question: "?" })];
  const own: any[] = [];
  for (const input of [sleep, ask, sleep, ask]) {
    const body = { input, wait: true, thread: { subject: "customer" } };
    await api.post(`${agent.path}/turns`, body);
    own.push(await key.post(`${agent.path}/turns`, body));
    await api.post(`${agent.path}/turns`, body);
  }
  async function walk(query: string) {
    const ids: string[] = [];
    for (let cursor: string | null = ""; cursor !== null; ) {
      const { data, nextCursor } = await key.get(`${agent.path}/${query}limit=1&cursor=${cursor}`);
      assert.equal(data.length, 1, query);
      ids.push(data[0].id);
      cursor = nextCursor;
      if (cursor !== null) assert.equal(Buffer.from(cursor, "base64url").toString(), data[0].id);
    }
    return ids;
  }
  const [turns, threads] = [own.map(({ id }) => id).reverse(), own.map(({ threadId }) => threadId).reverse()];
  const waits = own.map(({ waits }) => waits[0].id);
  assert.deepEqual([await walk("turns?"), await walk("threads?subject=customer&")], [turns, threads]);
  assert.deepEqual([await walk("waits?"), await walk("waits?kind=result&")], [waits, [waits[1], waits[3]]]);
  assertRefused(await key.send("GET", `${agent.path}/turns?cursor=null`), 400, /nextCursor/);
  await api.delete(`${agent.path}/threads/${own[0].threadId}`);
  assert.deepEqual([await walk("turns?"), await walk("waits?")], [turns.slice(0, 3), waits.slice(1)]);
});

describe("an approval", () => {
  test("applies to its own call, and the model is asked once all have results", async (context) => {
    const { agent, mock, bank, paid } = await withHooks(context, ASK);
    const turn = await agent.run([pay(1), pay(2), pay(3)].join("\n"));
    const [first, second, third] = [1, 2, 3].map((amount) =>
      turn.waits.find(({ input }: any) => input.body.amount === amount),
    );
    await agent.resolve(third, APPROVE);
    await bank.request(0);
    await agent.resolve(second, { decision: "deny", reason: "Too round", by: "finance" });
    assert.deepEqual((await agent.settled(turn)).waits, [first]);
    assert.equal(mock.requests.length, 1);

    await agent.resolve(first, APPROVE);
    assert.equal((await agent.settled(turn)).status, "completed");
    assert.deepEqual([paid(), mock.requests.length], [[3, 1], 2]);
    assert.deepEqual(
      mock.requests[1].results.map(({ text }) => text.replace(/.*done.*/, "done")),
      ["done", "denied: finance refused it: Too round", "done"],
    );
  });

  test("takes the first of many answers, and records who gave it", async (context) => {
    const { api, agent, paid } = await withHooks(context, ASK);
    const turn = await agent.run(pay(1));
    const [wait] = turn.waits;
    assert.equal(Math.round((Date.parse(wait.expiresAt) - Date.parse(wait.createdAt)) / 60_000), 7 * 24 * 60);
    const approver = agentClient(await api.key({ name: "desk", scopes: ["approve"] }), agent);
    const replies = await Promise.all(["a", "b", "c"].map((by) => approver.resolve(wait, { ...APPROVE, by })));
    assert.deepEqual(statuses(replies).sort(), ["200", "409", "409"]);
    await agent.settled(turn);
    const answers = (await agent.events(turn, "wait.resolved")).map(({ data }) => [data.by, data.caller]);
    assert.deepEqual(answers, [[replies.find(({ status }) => status === 200)!.body.resolution.by, "key:desk"]]);
    assert.deepEqual(paid(), [1]);
  });

  test("that has expired is a denial, and a late answer leaves a newer one open", async (context) => {
    const small = [{ path: "input.body.amount", op: "lt", value: 2 }];
    const { api, agent, paid } = await withHooks(context, { ...ASK, where: small, timeoutSeconds: 0.05 }, ASK);
    const old = await agent.start(pay(1));
    await eventOn(api, old, "turn.completed");
    assert.deepEqual(
      (await agent.results(old)).map(({ status, output }) => [status, output]),
      [["denied", "Nobody approved it in time"]],
    );
    const newer = await agent.run(pay(5), { threadId: old.threadId });
    const [{ data }] = await agent.events(old, "wait.opened");
    assertRefused(await agent.resolve({ id: data.waitId }, APPROVE), 409, /expired/);
    assert.deepEqual([(await api.get("/v1/waits")).data, paid()], [newer.waits, []]);
  });

  test("runs the input that was shown, under the roles that the turn froze", async (context) => {
    const stamp = { on: "tool.before", do: "rewrite", expr: '{"body": {"amount": $random()}}' };
    const { api, agent, paid } = await withHooks(context, stamp, ASK);
    const turn = await agent.run(pay(1));
    await api.patch(`/v1/roles/${agent.name}`, { allow: [] });
    await agent.resolve(turn.waits[0], APPROVE);
    await agent.settled(turn);
    assert.deepEqual(paid(), [turn.waits[0].input.body.amount]);
  });

  test("needs the scope approve, and no key that is bound to an agent has it", async (context) => {
    const { api, agent } = await withHooks(context, ASK);
    const bound = await api.key({ agentId: agent.id, scopes: ["turns", "approve"] });
    const [wait] = (await agentClient(bound, agent).run(pay(1))).waits;
    for (const key of [bound, await api.key({ scopes: ["turns"] }), await api.key({ scopes: ["read", "configure"] })]) {
      assertRefused(await agentClient(key, agent).resolve(wait, APPROVE), 403);
    }
    assertRefused(await bound.send("GET", "/v1/waits"), 403);
    assertRefused(await agent.resolve(wait, { result: true }), 400, /approve/);
    assertRefused(await (await api.agent()).resolve(wait, APPROVE), 404);
    const elsewhere = await daemon.workspace();
    assertRefused(await elsewhere.send("GET", `/v1/waits/${wait.id}`), 404);
    assert.deepEqual((await api.get("/v1/waits")).data, [wait]);
  });
});

describe("a result wait", () => {
  const tools = { pick: {}, send: { timeoutSeconds: 0.05 }, peek: { effect: "read", timeoutSeconds: 0.05 } };
  async function withApp(context: any, ...hooks: object[]) {
    const world = await withHooks(context, ...hooks);
    await world.api.post("/v1/toolsets", { name: "app", kind: "client", tools });
    return world;
  }

  test("hands a client toolset's call to the application, after any approval", async (context) => {
    const hide = { on: "tool.after", do: "rewrite", expr: "output.colour" };
    const { agent } = await withApp(context, { on: "tool.before", do: "ask" }, hide);
    const turn = await agent.run(call("app.pick", { from: 2 }));
    await agent.resolve(turn.waits[0], APPROVE);
    const [wait] = (await agent.settled(turn)).waits;
    assert.deepEqual(
      [wait.kind, wait.tool, wait.input, wait.expiresAt],
      ["result", "tool:workspace:app.pick", { from: 2 }, null],
    );
    assertRefused(await agent.resolve(wait, APPROVE), 400, /takes a result/);
    await agent.resolve(wait, { result: { colour: "red", pin: 1 } });
    assert.equal((await agent.settled(turn)).output, "app__pick: red");
  });

  test("takes any JSON value, and only from the bound key that made the thread", async (context) => {
    const { api, agent } = await withApp(context);
    const [ownKey, otherKey] = [await api.key({ agentId: agent.id }), await api.key({ agentId: agent.id })];
    const [own, other] = [agentClient(ownKey, agent), agentClient(otherKey, agent)];
    for (const result of [null, false, 0, ""]) {
      const turn = await own.run(call("app.pick"));
      assert.deepEqual((await otherKey.get(`${agent.path}/waits`)).data, []);
      assertRefused(await other.resolve(turn.waits[0], { result }), 404);
      await own.resolve(turn.waits[0], { result });
      assert.equal((await own.settled(turn)).status, "completed");
      assert.equal((await own.results(turn))[0].output, result);
    }
  });

  test("that passes its deadline leaves a write unknown, and anything else failed", async (context) => {
    const { api, agent } = await withApp(context);
    const turn = await agent.start(
      [call("app.send"), call("app.peek"), call("wait.ask", { question: "?", timeoutSeconds: 0 })].join("\n"),
    );
    const { data } = await eventOn(api, turn, "turn.completed");
    assert.match(
      data.output,
      /^app__send: unknown: No answer.*\napp__peek: error: No answer.*\nwait__ask: error: No answer/,
    );
  });

  test("from wait.ask takes the thread's next message as its answer, once", async (context) => {
    const { api, agent } = await withHooks(context);
    const turn = await agent.run(call("wait.ask", { question: "Which order?" }));
    assert.equal(turn.waits[0].message, "Which order?");
    const body = { input: "A1", threadId: turn.threadId, wait: true };
    const answer = () => api.post(`${agent.path}/turns`, body, { "idempotency-key": "reply" });
    for (const { id, output } of [await answer(), await answer()])
      assert.deepEqual([id, output], [turn.id, "wait__ask: A1"]);
    assert.equal((await api.get(`${agent.path}/turns`)).data.length, 1);
  });
});

test("an image in the answer to a question reaches the model", async (context) => {
  const { agent, mock } = await withHooks(context);
  const { threadId } = await agent.run(call("wait.ask", { question: "What do you see?" }));
  const data = uniquePng().toString("base64");
  await agent.run([{ type: "image", data }], { threadId });
  assert.ok(JSON.stringify(mock.requests.at(-1)!.body).includes(data));
});

test("wait.sleep wakes by the clock, and by nothing else", async (context) => {
  const { api, agent } = await withHooks(context);
  const short = await agent.start(call("wait.sleep", { seconds: 0.05 }));
  const { at } = await eventOn(api, short, "turn.completed");
  assert.ok((await agent.results(short))[0].output.wokeAt <= at);
  const long = await agent.run(call("wait.sleep", { seconds: 86_400 * 90 }));
  assertRefused(await agent.resolve(long.waits[0], { result: 1 }), 409, /closes by itself/);
});

test("a message behind any other wait queues, and shows what blocks it", async (context) => {
  const { agent } = await withHooks(context, ASK);
  const { threadId, waits } = await agent.run(pay(1));
  const queued = await agent.run("approve", { threadId });
  assert.deepEqual([queued.status, queued.blockedBy], ["queued", [waits[0].id]]);
  await agent.resolve(waits[0], APPROVE);
  assert.equal((await agent.settled(queued)).output, "You said: approve");
});

test("the inbox lists the open waits of every agent, oldest first, by page and by kind", async (context) => {
  const { api, agent } = await withHooks(context, ASK);
  const waits = [];
  for (const [who, line] of [
    [agent, pay(1)],
    [await api.agent(), call("wait.ask", { question: "?" })],
    [agent, pay(2)],
  ] as const) {
    waits.push(...(await who.run(line)).waits);
  }
  const page = await api.get("/v1/waits?limit=2");
  assert.deepEqual([...page.data, ...(await api.get(`/v1/waits?cursor=${page.nextCursor}`)).data], waits);
  assert.deepEqual((await api.get("/v1/waits?kind=result")).data, [waits[1]]);
  await agent.resolve(waits[0], APPROVE);
  assert.deepEqual((await api.get(`${agent.path}/waits`)).data, [waits[2]]);
});
