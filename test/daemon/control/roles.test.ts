import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, EXAMPLE_PLUGINS, useDaemon } from "../../support/daemon.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const REFUND = "tool:workspace:billing.refund";
const inEurope = { tool: REFUND, where: [{ path: "input.region", op: "eq", value: "eu" }] };
const refund = (region: string) => ({ order: "A1", region, amount: 20 });

async function withBilling() {
  const api = await daemon.workspace();
  await api.post("/v1/toolsets", { name: "billing", kind: "plugin", plugin: "billing" });
  return api;
}

test("a new workspace has two ordinary roles, an identity and a model", async () => {
  const api = await daemon.workspace();
  const { data } = await api.get("/v1/roles");
  assert.deepEqual(Object.fromEntries(data.map(({ name, allow }) => [name, allow])), {
    Administrator: ["tool:*"],
    WebOnly: ["tool:builtin:web.*"],
  });
  assert.equal((await api.patch("/v1/roles/WebOnly", { allow: ["tool:builtin:web.fetch"] })).version, 2);
  await api.delete("/v1/roles/Administrator");
  assert.equal((await api.get("/v1/identities/default")).name, "default");
  assert.equal((await api.get("/v1/models/builtin/script")).name, "builtin/script");
});

test("with no roles an agent has no tools, and registering a toolset grants none", async (t) => {
  const api = await withBilling();
  const mock = await api.model(t);
  const agent = await api.agent({ roleIds: [], models: ["mock"] });
  assert.deepEqual((await api.get(`${agent.path}/effective-permissions`)).tools, []);
  assert.equal((await agent.use("billing.refund", refund("eu"))).status, "denied");
  assert.equal(mock.requests[0].body.tools, undefined);
});

test("a tool that cannot be found is refused in the words of one that does not exist", async () => {
  const agent = await (await withBilling()).agent({ allow: ["tool:builtin:memory.get"] });
  const hidden = await agent.use("billing.refund", refund("eu"));
  const absent = await agent.use("billing.rebate", refund("eu"));
  assert.equal(hidden.status, absent.status);
  assert.equal(hidden.output.replaceAll("refund", "rebate"), absent.output);
});

test("a condition lets one call through, and names itself when it stops another", async () => {
  const agent = await (await withBilling()).agent({ allow: [inEurope] });
  assert.equal((await agent.use("billing.refund", refund("eu"))).status, "ok");
  const turn = await agent.run(`call billing.refund ${JSON.stringify(refund("us"))}`);
  const [{ data: called }] = await agent.events(turn, "tool.called");
  const [result] = await agent.results(turn);
  assert.deepEqual([turn.status, called.decision.allowed, result.status], ["completed", false, "denied"]);
  assert.match(result.output, /input\.region is "us".*"eu"/);
});

test("access is what any role allows, less what any role denies", async (t) => {
  const api = await withBilling();
  const mock = await api.model(t);
  await api.post("/v1/roles", { name: "memory", allow: ["tool:builtin:memory.get", "tool:builtin:memory.delete"] });
  await api.post("/v1/roles", { name: "careful", allow: [inEurope], deny: ["tool:builtin:memory.delete"] });
  const agent = await api.agent({ roleIds: ["memory", "careful"], models: ["mock"] });

  const permissions = await api.get(`${agent.path}/effective-permissions`);
  assert.deepEqual(
    permissions.tools.map(({ tool, access, grants }) => [tool, access, grants[0].role]),
    [
      ["tool:builtin:memory.get", "allowed", "memory"],
      [REFUND, "conditional", "careful"],
    ],
  );
  assert.deepEqual(
    permissions.denied.map(({ tool }) => tool),
    ["tool:builtin:memory.delete"],
  );
  assert.equal((await agent.use("memory.delete", { key: "a" })).status, "denied");
  assert.deepEqual(
    mock.requests[0].body.tools.map((tool) => tool.function.name),
    ["memory__get", "billing__refund"],
  );
});

test("a condition narrows only its own entry", async () => {
  const api = await withBilling();
  await api.post("/v1/roles", { name: "narrow", allow: [inEurope] });
  await api.post("/v1/roles", { name: "wide", allow: ["tool:workspace:billing.*"] });
  const agent = await api.agent({ roleIds: ["narrow", "wide"] });
  assert.equal((await agent.use("billing.refund", refund("us"))).status, "ok");
});

test("conditions read the identity and the thread", async () => {
  const api = await withBilling();
  await api.post("/v1/identities", { name: "emea", attributes: { region: "eu" } });
  const where = [
    { path: "input.region", op: "eq", valueFrom: "identity.attributes.region" },
    { path: "input.order", op: "eq", valueFrom: "thread.attributes.order" },
  ];
  const agent = await api.agent({ allow: [{ tool: REFUND, where }], identity: "emea" });
  const on = async (order?: string) => ({
    threadId: (await api.post(`${agent.path}/threads`, { attributes: { order } })).id,
  });
  assert.equal((await agent.use("billing.refund", refund("eu"), await on("A1"))).status, "ok");
  assert.equal((await agent.use("billing.refund", refund("us"), await on("A1"))).status, "denied");
  assert.equal((await agent.use("billing.refund", refund("eu"), await on("A2"))).status, "denied");
  assert.equal((await agent.use("billing.refund", refund("eu"), await on())).status, "denied");
});

test("check gives the answer that a turn would, and runs nothing", async () => {
  const api = await withBilling();
  const agent = await api.agent({ allow: [inEurope, "tool:builtin:memory.set"] });
  const check = (tool: string, input: object) => api.post(`${agent.path}/check`, { tool, input });
  assert.equal((await check("memory.set", { key: "a", value: 1 })).verdict, "allow");
  assert.equal((await check(REFUND, refund("eu"))).allowed, true);
  const refused = await check("billing.refund", refund("us"));
  assert.deepEqual([refused.allowed, refused.verdict], [false, "deny"]);
  assert.match(refused.reason, /input\.region/);
  assertRefused(await api.send("GET", `${agent.path}/memory/a`), 404);
  assert.deepEqual((await api.get(`${agent.path}/turns`)).data, []);
});

test("a rule that could never act is refused, and a suspect one is saved with a warning", async () => {
  const api = await withBilling();
  const fetch = "tool:builtin:web.fetch";
  const refusals: [object, RegExp][] = [
    [{}, /allow/],
    [{ allow: [], deny: ["tool:*"] }, /deny\[0\]/],
    [{ allow: [], deny: ["tool:workspace:billing.*"] }, /deny\[0\].*exclude/s],
    [{ allow: [], deny: [{ tool: fetch, where: inEurope.where }] }, /deny\[0\]/],
    [{ allow: [{ tool: fetch, where: [] }] }, /allow\[0\]\.where/],
    [{ allow: ["tool:builtin:web.post"] }, /allow\[0\]/],
    [{ allow: [], denny: [fetch] }, /denny/],
    [{ allow: [{ tool: fetch, were: inEurope.where }] }, /were/],
    [{ allow: [{ tool: fetch, where: null }] }, /where/],
  ];
  for (const [body, message] of refusals)
    assertRefused(await api.send("POST", "/v1/roles", { name: "r", ...body }), 400, message);
  assertRefused(await api.send("GET", "/v1/roles/r"), 404);
  const { warnings } = await api.post("/v1/roles", { name: "r", allow: ["tool:workspace:crm.*"] });
  assert.match(warnings[0].message, /crm/);
});

test("64 roles a workspace, 32 entries a list and 8 roles a profile", async () => {
  const api = await daemon.workspace();
  const entries = (count: number) => Array.from({ length: count }, () => "tool:builtin:web.fetch");
  assertRefused(await api.send("POST", "/v1/roles", { name: "r", allow: entries(33) }), 400, /allow.*32/);
  assertRefused(await api.send("POST", "/v1/roles", { name: "r", allow: [], deny: entries(33) }), 400, /deny.*32/);
  const names = Array.from({ length: 70 }, (_, index) => `role-${index}`);
  const replies = await Promise.all(
    names.map((name) => api.send("POST", "/v1/roles", { name, allow: entries(32), deny: entries(32) })),
  );
  const made = replies.filter(({ status }) => status === 201).map(({ body }) => body.id);
  assert.equal(made.length, 62);
  assertRefused(replies.find(({ status }) => status !== 201)!, 409, /64/);
  assertRefused(
    await api.send("POST", "/v1/profiles", { name: "p", models: [], roleIds: made.slice(0, 9) }),
    400,
    /roleIds.*8/,
  );
  await api.post("/v1/profiles", { name: "p", models: [], roleIds: made.slice(0, 8) });
});

test("deleting a role drops it from its profiles, and raises their versions", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent({ name: "support", roleIds: ["support", "WebOnly"] });
  await api.delete("/v1/roles/support");
  const { roleIds, version } = await api.get("/v1/profiles/support");
  assert.deepEqual([roleIds, version], [[(await api.get("/v1/roles/WebOnly")).id], 2]);
  assert.equal((await agent.use("memory.get", { key: "a" })).status, "denied");
});
