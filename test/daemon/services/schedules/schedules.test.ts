import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertRefused, call, useDaemon } from "../../../support/daemon.ts";
import { eventually, settledTurns } from "../../../support/eventually.ts";

const daemon = useDaemon({ limits: { ownSchedules: 2, ownScheduleSeconds: 2 } });
const now = () => new Date().toISOString();

describe("schedules", { concurrency: true }, () => {
  test("a one-off starts a turn on a new thread, and says so", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const made = await api.post(`${agent.path}/schedules`, { name: "once", input: call("memory.list"), at: now() });
    const [turn] = await settledTurns(api, agent, 1);
    assert.deepEqual([turn.trigger, turn.status], ["schedule", "completed"]);
    assert.match(turn.output, /memory.list: ok/);
    assert.deepEqual(turn.metadata, { scheduleId: made.id, dueAt: made.at, missed: 0 });
    const { nextAt, fired, lastTurnId } = await api.get(`${agent.path}/schedules/once`);
    assert.deepEqual([nextAt, fired, lastTurnId], [null, 1, turn.id]);
  });

  test("it does not pile up behind its own unfinished turn, and goes with its thread", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const { id: threadId } = await api.post(`${agent.path}/threads`);
    const input = call("wait.ask", { question: "?" });
    const { id } = await api.post(`${agent.path}/schedules`, { input, everySeconds: 1, threadId });
    const read = () => api.get(`${agent.path}/schedules/${id}`);
    await eventually(read, ({ skipped }) => skipped > 0);
    const [turn, ...others] = await settledTurns(api, agent, 1);
    assert.deepEqual([turn.threadId, others], [threadId, []]);
    await agent.resolve(turn.waits[0], { result: "yes" });
    await eventually(read, ({ fired }) => fired === 2);
    await api.delete(`${agent.path}/threads/${threadId}`);
    assert.deepEqual((await api.get(`${agent.path}/schedules`)).data, []);
  });

  test("one that is due waits for a spent budget to be raised", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent({ budget: { maxTurns: 1 } });
    await agent.run("spend it");
    await api.post(`${agent.path}/schedules`, { name: "late", input: "go", at: now() });
    await eventually(
      () => api.get(`${agent.path}/schedules/late`),
      ({ waitingOn }) => waitingOn === "budget_exceeded",
    );
    await api.patch(agent.path, { budget: { maxTurns: 5 } });
    assert.equal((await settledTurns(api, agent, 2))[1].status, "completed");
  });

  test("a timing that could never fire as meant is refused, with the reason", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    for (const [body, message] of [
      [{}, /exactly one of/],
      [{ cron: "* * * * *", everySeconds: 5 }, /exactly one of/],
      [{ cron: "61 * * * *" }, /^cron: .*five fields/],
      [{ cron: "" }, /^cron: /],
      [{ cron: "2030-01-01T00:00:00" }, /use at/],
      [{ cron: "0 0 30 2 *" }, /never comes/],
      [{ cron: "0 9 * * *", timezone: "Mars/Olympus" }, /not a time zone/],
      [{ everySeconds: 60, timezone: "UTC" }, /only to cron/],
      [{ everySeconds: 0 }, /everySeconds/],
      [{ at: "2099-01-01T09:00:00" }, /with its offset/],
      [{ at: "2020-01-01T09:00:00Z" }, /has passed/],
      [{ everySeconds: 60, input: " " }, /input is empty/],
      [{ everySeconds: 60, threadId: "thr_none" }, /no thread/],
    ] as const) {
      assertRefused(await api.send("POST", `${agent.path}/schedules`, { input: "go", ...body }), 400, message);
    }
    assert.deepEqual((await api.get(`${agent.path}/schedules`)).data, []);
  });

  test("names are unique, versions are honoured, and changing one takes the configure scope", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const [path, body] = [`${agent.path}/schedules`, { name: "daily", input: "go", cron: " @daily " }];
    assert.equal((await api.post(path, body)).cron, "@daily");
    assertRefused(await api.send("POST", path, body), 409);
    assertRefused(await api.send("PATCH", `${path}/daily`, { input: "b" }, { "if-match": "7" }), 412);
    assert.equal((await api.patch(`${path}/daily`, { input: "b" })).version, 2);
    assertRefused(await (await api.key({ scopes: ["turns"] })).send("POST", path, body), 403);
    for (const at of ["2099-01-31T09:00:00+01:00", "2099-01-31T09:00:00+0100", "2099-01-31 08:00Z"]) {
      assert.equal((await api.patch(`${path}/daily`, { cron: null, at })).nextAt, "2099-01-31T08:00:00.000Z");
    }
    await api.delete(`${path}/daily`);
    assertRefused(await api.send("GET", `${path}/daily`), 404);
  });

  test("each change by the API or a file is logged, with nothing of a subject", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent({ name: "a" });
    const body = { name: "daily", input: "go", cron: "@yearly" };
    const file = (...schedules: object[]) => ({ managedBy: "m", agents: [{ name: "a", profileId: "a", schedules }] });
    for (let time = 0; time < 2; time++) await api.post("/v1/apply", file(body));
    await api.patch(`${agent.path}/schedules/daily`, { input: "stop" });
    await api.post("/v1/apply?prune=true", file());
    const { id: threadId } = await api.post(`${agent.path}/threads`, { subject: "private" });
    const { id } = await api.post(`${agent.path}/schedules`, { ...body, input: "private", threadId });
    await api.delete(`${agent.path}/schedules/${id}`);
    const log = (await api.get("/v1/audit")).data.filter(({ kind }: any) => kind === "schedules").reverse();
    assert.deepEqual(
      log.map(({ action, name, after }: any) => [action, name, after?.input]),
      [
        ["create", "a/daily", "go"],
        ["update", "a/daily", "stop"],
        ["delete", "a/daily", undefined],
        ["create", `a/${id}`, undefined],
        ["delete", `a/${id}`, undefined],
      ],
    );
    assert.doesNotMatch(JSON.stringify(log), /private/);
  });

  test("an agent's own schedule fires as self, for its subject alone", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const [one, two] = ["one", "two"].map((subject) => ({ thread: { subject, attributes: { plan: "free" } } }));
    const { output } = await agent.use("schedules.create", { name: "n", input: "go", everySeconds: 3600 }, one);
    for (const elsewhere of [two, {}]) {
      assert.deepEqual((await agent.use("schedules.list", {}, elsewhere)).output.schedules, []);
      assert.match((await agent.use("schedules.delete", { id: output.id }, elsewhere)).output, /There is no schedule/);
    }
    assert.equal((await agent.use("schedules.list", {}, one)).output.schedules[0].id, output.id);

    await agent.use("schedules.create", { name: "n", input: "go", inSeconds: 2 }, two);
    const turn = (await settledTurns(api, agent, 8)).find(({ trigger }) => trigger === "self");
    const { subject, attributes } = await api.get(`${agent.path}/threads/${turn.threadId}`);
    assert.deepEqual({ subject, attributes }, two.thread);
    await api.delete(`${agent.path}/subjects/one`);
    assert.deepEqual((await api.get(`${agent.path}/schedules`)).data, []);
  });

  test("an agent's own schedules are limited in pace and number, and it cannot remove the operator's", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    for (const timing of [{ everySeconds: 1 }, { inSeconds: 1 }, { at: now() }, { cron: "0,1 0 0 * * *" }]) {
      assert.match((await agent.use("schedules.create", { input: "go", ...timing })).output, /ownScheduleSeconds/);
    }
    const askedMs = Date.now();
    const { output: soon } = await agent.use("schedules.create", { input: "go", cron: "*/2 * * * * *" });
    await agent.use("schedules.delete", { id: soon.id });
    assert.ok(Date.parse(soon.nextAt) >= askedMs + 2000);
    const yearly = { input: "go", cron: "@yearly" };
    const operators = await api.post(`${agent.path}/schedules`, yearly);
    assert.equal((await agent.use("schedules.delete", { id: operators.id })).status, "denied");
    const turn = await agent.run(
      ["a", "b", "c"].map((name) => call("schedules.create", { name, ...yearly })).join("\n"),
    );
    const results = await agent.results(turn);
    assert.deepEqual(results.map(({ status }) => String(status)).sort(), ["error", "ok", "ok"]);
    await agent.use("schedules.delete", { id: results.find(({ status }) => status === "ok").output.id });
    assert.equal((await agent.use("schedules.create", yearly)).status, "ok");
  });
});

test("a schedule that fell due while its agent was suspended fires once on resuming, across a restart", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  await api.post(`${agent.path}/suspend`);
  await api.post(`${agent.path}/schedules`, { name: "late", input: "go", at: now() });
  const stalled = () =>
    eventually(
      () => api.get(`${agent.path}/schedules/late`),
      ({ waitingOn }) => waitingOn === "suspended",
    );
  await stalled();
  await daemon.restart();
  assert.equal((await stalled()).fired, 0);
  await api.post(`${agent.path}/resume`);
  assert.deepEqual(
    (await settledTurns(api, agent, 1)).map(({ status }) => status),
    ["completed"],
  );
});
