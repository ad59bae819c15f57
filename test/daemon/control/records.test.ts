import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, useSharedDaemon } from "../../support/daemon.ts";

const daemon = useSharedDaemon();

test("a record is found by name or id, and its version rises only with a change", async () => {
  const api = await daemon.workspace();
  const reply = await api.send("POST", "/v1/identities", { name: "Zoë's team", attributes: { tier: 1 } });
  assert.equal(reply.status, 201);
  const { id, version, createdAt, updatedAt } = reply.body;
  assert.deepEqual([version, createdAt], [1, updatedAt]);
  assert.equal((await api.get(`/v1/identities/${encodeURIComponent("Zoë's team".normalize("NFD"))}`)).id, id);
  assert.equal((await api.patch(`/v1/identities/${id}`, { attributes: { tier: 1 } })).version, 1);
  const renamed = await api.patch(`/v1/identities/${id}`, { name: "ops" });
  assert.deepEqual([renamed.version, renamed.attributes], [2, { tier: 1 }]);
  assertRefused(await api.send("POST", "/v1/identities", { name: "ops" }), 409, /already exists/);
  assert.equal((await api.send("DELETE", "/v1/identities/ops")).status, 204);
  assertRefused(await api.send("GET", `/v1/identities/${id}`), 404);
});

test("of two edits from one version, one lands", async () => {
  const api = await daemon.workspace();
  const edit = (tier: number) =>
    api.send("PATCH", "/v1/identities/default", { attributes: { tier } }, { "if-match": '"1"' });
  const replies = await Promise.all([edit(1), edit(2)]);
  assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([200, 412]));
});

test("lists page to the end", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/apply", { identities: Array.from({ length: 24 }, (_, index) => ({ name: `person-${index}` })) });
  const names: string[] = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await api.get(`/v1/identities?limit=10&cursor=${cursor}`);
    names.push(...page.data.map(({ name }) => name));
    cursor = page.nextCursor;
  }
  assert.deepEqual([names.length, new Set(names).size], [25, 25]);
  assertRefused(await api.send("GET", "/v1/identities?limit=1001"), 400, /limit.*1000/);
});

test("what is in use cannot be deleted, and its users are named", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/identities", { name: "ops" });
  await api.post("/v1/connections", {
    name: "key",
    hosts: ["api.example.com"],
    auth: { type: "bearer", token: "secret-1" },
  });
  await api.post("/v1/models", {
    name: "big",
    api: "anthropic",
    baseUrl: "https://api.example.com/v1",
    model: "m",
    connection: "key",
  });
  await api.agent({ name: "support", identity: "ops", models: ["big"] });
  const users = {
    "profiles/support": /agent support/,
    "identities/ops": /agent support/,
    "models/big": /profile support/,
    "connections/key": /model big/,
  };
  for (const [path, user] of Object.entries(users)) assertRefused(await api.send("DELETE", `/v1/${path}`), 409, user);
  for (const path of ["agents/support", ...Object.keys(users)]) await api.delete(`/v1/${path}`);
});

test("agents share a profile, and never change identity", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/identities", { name: "ops" });
  const first = await api.agent();
  const second = await api.post("/v1/agents", { name: "second", profileId: first.profileId, identity: "ops" });
  assert.equal(second.identity, (await api.get("/v1/identities/ops")).id);
  assertRefused(await api.send("PATCH", "/v1/agents/second", { identity: "default" }), 400, /identity: never changes/);
  assertRefused(await api.send("POST", "/v1/agents", { name: "third", profileId: "nope" }), 400, /profileId.*"nope"/);
});

test("the change log says who changed what, and holds no secret", async () => {
  const api = await daemon.workspace();
  const key = await api.key({ name: "deploy" });
  await key.post("/v1/connections", {
    name: "crm",
    hosts: ["crm.example.com"],
    auth: { type: "bearer", token: "secret-1" },
  });
  await api.patch("/v1/connections/crm", { auth: { type: "bearer", token: "secret-2" } });
  await key.delete("/v1/connections/crm");
  const { body, text } = await api.send("GET", "/v1/audit");
  assert.deepEqual(
    body.data.slice(0, 3).map(({ by, action, name, version }) => [by, action, name, version]),
    [
      ["key:deploy", "delete", "crm", 2],
      ["operator", "update", "crm", 2],
      ["key:deploy", "create", "crm", 1],
    ],
  );
  for (const secret of ["secret-1", "secret-2", key.secret]) assert.ok(!text.includes(secret));
});

test("a file applies in any order, again with no change, and whole or not at all", async () => {
  const api = await daemon.workspace();
  const file = {
    agents: [{ name: "a", profileId: "p" }],
    profiles: [{ name: "p", models: ["builtin/script"], roleIds: ["r"] }],
    roles: [{ name: "r", allow: ["tool:builtin:web.*"] }],
  };
  const actions = async (body: object, query = "") =>
    (await api.post(`/v1/apply${query}`, body)).changes.map(({ action }) => action);
  const broken = { ...file, agents: [{ name: "a", profileId: "q" }] };
  assertRefused(await api.send("POST", "/v1/apply", broken), 400, /agents\[0\].*profileId/);
  assert.deepEqual(await actions(file, "?dryRun=true"), ["create", "create", "create"]);
  assertRefused(await api.send("GET", "/v1/roles/r"), 404);
  assert.deepEqual(await actions(file), ["create", "create", "create"]);
  assert.deepEqual(await actions(file), ["unchanged", "unchanged", "unchanged"]);
});

test("pruning removes only what the same file made, and never an agent", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/profiles", { name: "p", models: [] });
  const roles = [
    { name: "r", allow: [] },
    { name: "WebOnly", allow: [] },
  ];
  await api.post("/v1/apply", { managedBy: "git", roles, agents: [{ name: "a", profileId: "p" }] });
  await api.post("/v1/apply", { managedBy: "other", roles: [{ name: "s", allow: [] }] });
  const { changes } = await api.post("/v1/apply?prune=true", { managedBy: "git" });
  assert.deepEqual(changes, [{ kind: "roles", name: "r", action: "delete" }]);
  assertRefused(await api.send("POST", "/v1/apply?prune=true", {}), 400, /managedBy/);
});

test("a toolset keeps its name for as long as a role or a hook names it", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/roles", { name: "refunds", allow: ["tool:workspace:billing.refund", "tool:workspace:*"] });
  await api.post("/v1/toolsets", { name: "billing", kind: "client", tools: [{ name: "refund" }] });
  const hooks = [{ on: "tool.before", tool: "tool:workspace:billing.*", do: "ask" }];
  await api.post("/v1/profiles", { name: "guarded", models: [], hooks });
  assertRefused(await api.send("DELETE", "/v1/toolsets/billing"), 409, /profile guarded, role refunds/);
  await api.patch("/v1/roles/refunds", { allow: ["tool:workspace:*"] });
  assertRefused(await api.send("PATCH", "/v1/toolsets/billing", { name: "pay" }), 409, /used by profile guarded\./);
  await api.patch("/v1/profiles/guarded", { hooks: [] });
  await api.delete("/v1/toolsets/billing");
});
