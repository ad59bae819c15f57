import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { conditionOn, input, runs, VALUES } from "../../../policy/arbitraries.ts";
import { folderWith, runWrit, writFor } from "../../../support/cli.ts";
import { assertRefused, call, useSharedDaemon } from "../../../support/daemon.ts";

const daemon = useSharedDaemon();

const SET = "tool:builtin:memory.set";
const FORGET = "tool:builtin:memory.delete";
const set = (value: unknown) => call("memory.set", { key: "k", value });
const atMost = (value: number) => [{ path: "input.value", op: "lte", value }];
const roleOf = (name: string, ...allow: unknown[]) => ({ roles: [{ name, allow }] });
const profileOf = (name: string, ...hooks: object[]) => ({
  profiles: [{ name, models: ["builtin/script"], roleIds: [name], hooks }],
});
const flipsOf = ({ flips }: any) => flips.map(({ from, to, calls }: any) => `${from} ${to} ${calls}`);

test("what-if gives the access that moves and the calls that flip, and changes nothing", async (context) => {
  const api = await daemon.workspace();
  const hooks = [{ on: "tool.before", do: "block", tool: SET, where: [{ path: "input.value", op: "eq", value: 1 }] }];
  const agent = await api.agent({ name: "a", allow: [{ tool: SET, where: atMost(100) }], hooks });
  await api.agent({ name: "bystander" });
  const turn = await agent.run(
    [set(1), set(5), set(60), set(70), set(200), call("memory.delete", { key: "k" })].join("\n"),
  );
  const file = { ...roleOf("a", { tool: SET, where: atMost(50) }, FORGET), ...profileOf("a") };
  const audit = await api.get("/v1/audit");

  const report = await api.post("/v1/policy/what-if", { file });
  assert.deepEqual([report.examined, report.flipped], [6, 4]);
  assert.deepEqual(flipsOf(report).sort(), ["allow deny 2", "block allow 1", "deny allow 1"]);
  const [{ agents, examples }] = report.flips;
  assert.deepEqual([agents, examples[0].turnId, examples[0].input.value], [["a"], turn.id, 70]);
  assert.equal(examples[0].why, "input.value is 70, but role a needs it to be at most 50");

  const cwd = folderWith(context, { "next.json": JSON.stringify(file) });
  const writ = writFor(daemon, api, { cwd });
  assert.deepEqual((await writ("policy", "what-if", "-f", "next.json", "--json")).json(), report);
  const { stdout } = await writ("policy", "what-if", "-f", "next.json");
  assert.deepEqual(stdout.split("\n").slice(0, 10), [
    "a:",
    "  gains    memory.delete",
    "  narrows  memory.set",
    "    from   where input.value lte 100",
    "    to     where input.value lte 50",
    "  drops    hook: block on memory.set where input.value eq 1",
    "",
    "4 of 6 recorded calls would get another verdict.",
    "",
    "allow -> deny  memory.set  2 calls by a",
  ]);
  const streamed = await api.send("POST", "/v1/policy/what-if", { file }, { accept: "application/x-ndjson" });
  assert.deepEqual(Object.keys(JSON.parse(streamed.text.split("\n")[0])), ["progress"]);
  assert.equal((await api.post("/v1/policy/what-if", { file, until: "2020-01-01T00:00:00Z" })).examined, 0);
  assert.deepEqual(await api.get("/v1/audit"), audit);
});

test("what-if sees each call's thread, trigger and identity, and its input as it was before any rewrite", async () => {
  const api = await daemon.workspace();
  const double = { on: "tool.before", do: "rewrite", tool: SET, expr: '{"key": "k", "value": input.value * 2}' };
  await api.post("/v1/identities", { name: "clerk", attributes: { cap: 100 } });
  const withinCap = { path: "input.value", op: "lte", valueFrom: "identity.attributes.cap" };
  const agent = await api.agent({
    name: "a",
    identity: "clerk",
    allow: [{ tool: SET, where: [withinCap] }],
    hooks: [double],
  });
  const thread = await api.post(`${agent.path}/threads`, { subject: "carol" });
  await agent.run(set(10), { threadId: thread.id });
  await agent.run(set(20));
  await agent.run(call("memory.set", { key: "k", value: 30, padding: "x".repeat(300) }));
  const whatIf = (file: object) => api.post("/v1/policy/what-if", { file });
  const only = (path: string, value: string) => roleOf("a", { tool: SET, where: [{ path, op: "eq", value }] });

  assert.deepEqual(flipsOf(await whatIf(roleOf("a", { tool: SET, where: atMost(40) }))), ["allow deny 1"]);
  assert.deepEqual(flipsOf(await whatIf(only("thread.subject", "carol"))), ["allow deny 2"]);
  assert.deepEqual(flipsOf(await whatIf(only("turn.trigger", "api"))), []);
  assert.deepEqual(flipsOf(await whatIf(only("turn.trigger", "feed"))), ["allow deny 3"]);
  const ask = { on: "tool.before", do: "ask", when: "input.value > 25" };
  assert.deepEqual(flipsOf(await whatIf(profileOf("a", double, ask))), ["allow ask 2"]);
  const lowered = await whatIf({ identities: [{ name: "clerk", attributes: { cap: 20 } }] });
  assert.deepEqual([flipsOf(lowered), lowered.access[0].attributes], [["allow deny 2"], ["cap"]]);
});

test("the flips that what-if foretells are those that check finds once the file is applied", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent({ name: "a" });
  const calls = fc.sample(input, { seed: 3, numRuns: 12 }).map((value) => ({ tool: SET, input: { key: "k", value } }));
  await agent.run(calls.map(({ input }) => set(input.value)).join("\n"));
  const where = fc.array(conditionOn(fc.constantFrom("input.value.a", "input.value.b")), {
    minLength: 1,
    maxLength: 1,
  });
  const hook = fc.record({ on: fc.constant("tool.before"), do: fc.constantFrom("ask", "block"), where });
  const entry = fc.oneof(fc.constant(SET), fc.record({ tool: fc.constant(SET), where }));
  const policy = fc.tuple(fc.array(entry, { maxLength: 2 }), fc.array(hook, { maxLength: 2 }));
  const verdicts = () => Promise.all(calls.map(async (each) => (await api.post(`${agent.path}/check`, each)).verdict));
  let before = await verdicts();
  for (const [allow, hooks] of fc.sample(policy, runs(15))) {
    const file = { ...roleOf("a", ...allow), ...profileOf("a", ...hooks) };
    const { flips } = await api.post("/v1/policy/what-if", { file });
    await api.post("/v1/apply", file);
    const after = await verdicts();
    assert.deepEqual(
      flips.flatMap(({ from, to, calls }: any) => Array(calls).fill(`${from} ${to}`)).sort(),
      before.flatMap((from, index) => (from === after[index] ? [] : `${from} ${after[index]}`)).sort(),
    );
    before = after;
  }
});

test("a toolset that leaves a tool out takes it from the agents that a wildcard gave it to", async () => {
  const api = await daemon.workspace();
  const toolset = { name: "desk", kind: "client", tools: [{ name: "open" }, { name: "close" }] };
  await api.post("/v1/toolsets", toolset);
  await api.agent({ name: "a", allow: ["tool:workspace:*"] });
  await api.post("/v1/agents", { name: "b", profileId: "a" });
  const { access } = await api.post("/v1/policy/what-if", { file: { toolsets: [{ ...toolset, exclude: ["close"] }] } });
  assert.deepEqual(
    access.map(({ agents, gained, lost }: any) => [agents, gained, lost]),
    [[["a", "b"], [], [{ tool: "tool:workspace:desk.close", access: "allowed" }]]],
  );
});

test("a dry run of deleting a role that holds a deny says who gains what", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/roles", { name: "no-forgetting", allow: [], deny: [FORGET] });
  await api.agent({ name: "held", roleIds: ["held", "no-forgetting"] });
  await api.agent({ name: "narrow", allow: [SET], roleIds: ["narrow", "no-forgetting"] });
  const { access } = await api.delete("/v1/roles/no-forgetting?dryRun=true");
  assert.deepEqual(
    access.map(({ agents, gained }: any) => [agents, gained]),
    [[["held"], [{ tool: FORGET, access: "allowed" }]]],
  );
  assert.equal((await api.send("DELETE", "/v1/roles/no-forgetting")).status, 204);
});

test("lint and test judge the workspace as it stands, or as a file would leave it", async () => {
  const api = await daemon.workspace();
  await api.agent({ name: "a", allow: [{ tool: SET, where: atMost(5) }] });
  const codes = async (body: object) => (await api.post("/v1/policy/lint", body)).findings.map(({ code }: any) => code);
  assert.deepEqual(await codes({}), ["no-floor", "unused-role", "unused-role"]);
  assert.deepEqual(await codes({ file: roleOf("a", SET) }), []);
  const suite = { agent: "a", tests: [{ tool: "memory.set", input: { key: "k", value: 9 }, expect: "deny" }] };
  assert.equal((await api.post("/v1/policy/test", suite)).passed, 1);
  assert.equal((await api.post("/v1/policy/test", { ...suite, file: roleOf("a", SET) })).failed, 1);
});

test("seeing calls takes the scope read, and trying out a file the scope configure", async () => {
  const api = await daemon.workspace();
  const [reader, editor] = [await api.key({ scopes: ["read"] }), await api.key({ scopes: ["configure"] })];
  for (const key of [reader, editor]) assertRefused(await key.send("POST", "/v1/policy/what-if", { file: {} }), 403);
  assertRefused(await editor.send("GET", `${(await api.agent()).path}/suggested-role`), 403);
  assertRefused(await reader.send("POST", "/v1/policy/lint", { file: {} }), 403);
  assert.equal((await reader.send("POST", "/v1/policy/lint")).status, 200);
});

test("a suggestion draws on no refused call, and keeps the limits that its calls were made under", async () => {
  const api = await daemon.workspace();
  const hooks = [{ on: "tool.before", do: "ask", tool: FORGET }];
  const agent = await api.agent({
    name: "a",
    allow: [{ tool: SET, where: atMost(100) }, FORGET, "tool:builtin:web.*"],
    hooks,
  });
  assert.match((await writFor(daemon, api)("policy", "suggest", "a")).stderr, /nothing to draw from/);
  await agent.run([set(5), set(500), call("memory.get", { key: "k" })].join("\n"));
  const turn = await agent.run(call("memory.delete", { key: "k" }));
  await agent.resolve(turn.waits[0], { decision: "deny" });
  await agent.settled(turn);
  const role = { name: "a-suggested", allow: [{ tool: SET, where: atMost(100) }] };
  assert.deepEqual(await api.get(`${agent.path}/suggested-role`), { role, calls: 1, wider: [] });

  await api.patch("/v1/roles/a", { allow: [] });
  assert.deepEqual((await api.get(`${agent.path}/suggested-role`)).wider, [SET]);
});

test("a suggested role, printed as YAML and applied, allows every call that it was drawn from", async () => {
  const api = await daemon.workspace();
  const env = { WRIT_DATA: daemon.settings.data, WRIT_WORKSPACE: api.name, SECRET: "leaked" };
  const awkward = ["$".concat("{SECRET}"), "no", "1e3", "010", "<<", "a#b", "\u202eabc", "\u009b", "", "é"];
  const value = fc.oneof(input, fc.record({ a: fc.constantFrom<unknown>(...awkward, ...VALUES) }));
  const limit = conditionOn(fc.constantFrom("input.value.a", "input.value.b"));
  const grants = fc.array(fc.record({ tool: fc.constant(SET), where: fc.tuple(limit) }), { maxLength: 2 });
  const repeated = fc.array(value, { minLength: 1, maxLength: 3 }).map((values) => [...values, ...values, ...values]);
  const property = fc.asyncProperty(repeated, grants, async (values, grants) => {
    const agent = await api.agent({
      allow: [...grants, { tool: SET, where: [{ path: "input.key", op: "eq", value: "k" }] }],
    });
    await agent.run(values.map(set).join("\n"));
    const { stdout } = await runWrit(["policy", "suggest", agent.name, "--name", "suggested"], { env });
    const applied = await runWrit(["apply", "-f", "-"], { env, stdin: stdout });
    assert.equal(applied.code, 0, applied.stderr);
    await api.patch(`/v1/profiles/${agent.name}`, { roleIds: ["suggested"] });
    const results = await agent.results(await agent.run(values.map(set).join("\n")));
    assert.deepEqual(
      results.map(({ status }) => status),
      values.map(() => "ok"),
    );
    await api.delete(`/v1/roles/${agent.name}`);
  });
  const examples = [[Array(3).fill(Object.fromEntries(awkward.map((text, index) => [`f${index}`, text]))), []]] as any;
  await fc.assert(property, { ...runs(10), examples });
});

test("profiles with the same rules change together, and one that the file leaves alone is not named", async () => {
  const api = await daemon.workspace();
  const profile = (name: string, role: string) => ({ name, models: [], roleIds: [role] });
  const names = ["a", "b", "c"];
  await api.post("/v1/apply", {
    ...roleOf("r", SET),
    profiles: names.map((name) => profile(name, "r")),
    agents: names.map((name) => ({ name, profileId: name })),
  });
  const file = { ...roleOf("wide", SET, FORGET), profiles: [profile("a", "wide"), profile("c", "wide")] };
  const { access } = await api.post("/v1/apply?dryRun=true", file);
  assert.deepEqual(
    access.map(({ agents, gained }: any) => [agents, gained]),
    [[["a", "c"], [{ tool: FORGET, access: "allowed" }]]],
  );
});
