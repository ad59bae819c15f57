import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { compactVerify, createLocalJWKSet } from "jose";
import { Level } from "level";
import { canonicalJson } from "../../../policy/canonical-json.ts";
import { assertRefused, call, useSharedDaemon } from "../../support/daemon.ts";
import { followCallLines } from "../../support/mock-model.ts";

const daemon = useSharedDaemon();

const SET = call("memory.set", { key: "a", value: 1 });

/** Holds the model's replies until it is opened. */
function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, script: (request) => opened.then(() => followCallLines(request)) };
}

test("a role or a profile edited during a turn reaches the next turn, and not that one", async (t) => {
  const api = await daemon.workspace();
  const { open, script } = gate();
  const mock = await api.model(t, script);
  const agent = await api.agent({
    name: "a",
    models: ["mock"],
    allow: ["tool:builtin:memory.set"],
    systemPrompt: "Old.",
  });
  const running = await agent.start(SET);
  await mock.request(0);
  const queued = await agent.start(SET, { threadId: running.threadId });
  await api.patch("/v1/roles/a", { allow: ["tool:builtin:memory.get"] });
  await api.patch("/v1/profiles/a", { systemPrompt: "New." });
  open();
  await agent.settled(queued);

  assert.equal((await agent.results(running))[0].status, "ok");
  assert.equal((await agent.results(queued))[0].status, "denied");
  assert.deepEqual(
    mock.requests.map(({ body }) => body.messages[0].content),
    ["Old.", "Old.", "New.", "New."],
  );
  for (const [turn, version] of [
    [running, 1],
    [queued, 2],
  ]) {
    const { config } = await api.get(`${agent.path}/turns/${turn.id}/snapshot`);
    assert.deepEqual([config.profile.version, config.roles[0].version], [version, version]);
  }
});

test("access that is granted during a turn does not reach it, even across a restart", async (t) => {
  const api = await daemon.workspace();
  const { open, script } = gate();
  const mock = await api.model(t, script);
  const agent = await api.agent({ name: "a", models: ["mock"], allow: [] });
  const turn = await agent.start(SET);
  await mock.request(0);
  await api.patch("/v1/roles/a", { allow: ["tool:*"] });
  await daemon.restart(open);
  assert.equal((await agent.settled(turn)).status, "completed");
  assert.equal((await agent.results(turn))[0].status, "denied");
});

test("a lowered budget stops new turns, and kills none", async (t) => {
  const api = await daemon.workspace();
  const { open, script } = gate();
  const mock = await api.model(t, script);
  const agent = await api.agent({ models: ["mock"] });
  const running = await agent.start(SET);
  await mock.request(0);
  await api.patch(agent.path, { budget: { maxTurns: 1 } });
  assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hello" }), 402);
  open();
  assert.equal((await agent.settled(running)).status, "completed");
});

test("one model is picked, by the first selector that matches", async (t) => {
  const api = await daemon.workspace();
  await api.model(t, undefined, { name: "acme/small", tags: ["fast"] });
  await api.model(t, undefined, { name: "other/large" });
  const picks = [
    [["tag:smart", "other/*", "tag:fast"], "other/large"],
    [["tag:fast", "other/large"], "acme/small"],
  ];
  for (const [models, name] of picks) {
    const agent = await api.agent({ models });
    const turn = await agent.run("Hello");
    assert.equal((await api.get(`${agent.path}/turns/${turn.id}/snapshot`)).config.model.name, name);
  }
  assert.equal((await (await api.agent({ models: ["tag:smart"] })).run("Hello")).error.code, "no_model");
});

test("a snapshot verifies in an outside JOSE library, freezes the access, and holds no secret", async (t) => {
  const api = await daemon.workspace();
  const mock = await api.model(t);
  await api.post("/v1/connections", { name: "key", hosts: [mock.host], auth: { type: "bearer", token: "secret-1" } });
  await api.patch("/v1/models/mock", { connection: "key" });
  await api.post("/v1/toolsets", {
    name: "app",
    kind: "client",
    tools: [{ name: "pick", description: "Pick", input: { type: "object" } }],
  });
  const where = [{ path: "input.key", op: "eq", value: "a" }];
  const agent = await api.agent({
    name: "a",
    models: ["mock"],
    allow: [{ tool: "tool:builtin:memory.set", where }, "tool:workspace:app.*"],
  });
  const turn = await agent.run(SET);

  const { jws, config } = await api.get(`${agent.path}/turns/${turn.id}/snapshot`);
  const { payload, protectedHeader } = await compactVerify(jws, createLocalJWKSet(await api.get("/v1/signing-keys")));
  const claims = JSON.parse(Buffer.from(payload).toString());
  assert.deepEqual([protectedHeader.alg, claims.turnId, claims.trigger], ["EdDSA", turn.id, "api"]);
  assert.equal(claims.configSha256, createHash("sha256").update(canonicalJson(config)).digest("hex"));
  assert.deepEqual(config.builtinTools, ["tool:builtin:memory.set"]);
  assert.deepEqual(
    config.toolsets.map(({ name }) => name),
    ["app"],
  );
  assert.deepEqual(config.conditionalGrants, [{ tool: "tool:builtin:memory.set", role: "a", where }]);
  assert.equal(mock.requests[0].headers.authorization, "Bearer secret-1");
  assert.ok(!JSON.stringify([config, claims, mock.requests[0].body]).includes("secret-1"));
});

test("a snapshot that is altered in the store runs nothing", async () => {
  const api = await daemon.workspace();
  const hooks = [{ on: "tool.before", do: "ask" }];
  const reencode = (jws: string) => {
    const [header, claims, signature] = jws.split(".");
    const forged = { ...JSON.parse(Buffer.from(claims, "base64url").toString()), agentName: "root" };
    return [header, Buffer.from(JSON.stringify(forged)).toString("base64url"), signature].join(".");
  };
  const alterations: Record<string, (value: string) => string> = {
    config: (value) => (value.includes('"builtinTools"') ? value.replace('"maxSteps":50', '"maxSteps":51') : value),
    claims: (value) => value.replace(/(?<="snapshot":")[^"]+/, reencode),
  };
  const cases = [];
  for (const [name, alter] of Object.entries(alterations)) {
    const agent = await api.agent({ name, hooks });
    cases.push({ agent, alter, turn: await agent.run(SET) });
  }
  await daemon.restart(async () => {
    const level = new Level(join(daemon.settings.data, "store"));
    for (const [key, value] of await level.iterator().all()) {
      const concerned = cases.find(
        ({ agent }) => key.includes(agent.id) || (key.includes("/config/") && value.includes(agent.profileId)),
      );
      if (concerned) await level.put(key, concerned.alter(value));
    }
    await level.close();
  });
  for (const { agent, turn } of cases) {
    await agent.resolve(turn.waits[0], { decision: "approve" });
    assert.equal((await agent.settled(turn)).error?.code, "snapshot_invalid");
    assertRefused(await api.send("GET", `${agent.path}/memory/a`), 404);
  }
});
