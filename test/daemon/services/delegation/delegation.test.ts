import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import fc from "fast-check";
import { Level } from "level";
import { compileAccess } from "../../../../policy/index.ts";
import { CALLS, conditionOn, entryWith, rulesWith, runs } from "../../../policy/arbitraries.ts";
import { call, useSharedDaemon } from "../../../support/daemon.ts";

const daemon = useSharedDaemon();

const ROLES = "tool:builtin:roles.*";
const REFUND = "tool:workspace:billing.refund";
const FORGET = "tool:builtin:memory.delete";
const capped = (value: number) => ({ tool: REFUND, where: [{ path: "input.amount", op: "lte", value }] });

function assertDenied({ status, output }: any, reason: RegExp) {
  assert.equal(status, "denied", JSON.stringify(output));
  assert.match(output, reason);
}

test("an agent creates, lists, narrows and deletes a role, and the change log names it and its turn", async () => {
  const api = await daemon.workspace();
  const boss = await api.agent({ name: "boss", allow: [ROLES, capped(100)] });
  const turn = await boss.run(call("roles.create", { name: "junior", allow: [capped(50)] }));
  const [entry] = (await api.get("/v1/audit")).data;
  assert.deepEqual(
    [entry.action, entry.name, entry.by, entry.agentId, entry.turnId],
    ["create", "junior", "agent:boss", boss.id, turn.id],
  );

  const { roles } = (await boss.use("roles.list")).output;
  const held = Object.fromEntries(roles.map(({ name, held }: any) => [name, held]));
  assert.deepEqual(held, { Administrator: false, WebOnly: false, boss: true, junior: false });

  assert.equal((await boss.use("roles.update", { roleId: "junior", allow: [capped(10)] })).output.version, 2);
  assert.deepEqual((await api.get("/v1/roles/junior")).allow, [capped(10)]);
  assert.equal((await boss.use("roles.delete", { roleId: entry.recordId })).output.deleted, true);
  assert.equal((await api.send("GET", "/v1/roles/junior")).status, 404);
});

test("an agent cannot widen its own role, strip a deny from it, or get round the deny by deleting it", async () => {
  const api = await daemon.workspace();
  const allow = [ROLES, "tool:builtin:memory.*", capped(100)];
  const agent = await api.agent({ name: "own", allow, deny: [FORGET] });
  const before = await api.get("/v1/audit");
  assertDenied(await agent.use("roles.update", { roleId: "own", allow: [...allow, capped(101)] }), /allow\[3\]/);
  assertDenied(await agent.use("roles.update", { roleId: "own", allow: ["tool:*"] }), /cannot grant tool:\*/);
  assertDenied(await agent.use("roles.update", { roleId: "own", deny: [] }), /keep the deny/);
  assertDenied(await agent.use("roles.delete", { roleId: "own" }), /keep the deny/);
  assertDenied(await agent.use("roles.create", { name: "other", allow: [FORGET] }), /denied it yourself/);
  assert.deepEqual(await api.get("/v1/audit"), before);
});

test("renaming a role takes the right to write all of it, since files pick roles by name", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/roles", { name: "no-forgetting", allow: [], deny: [FORGET] });
  await api.post("/v1/roles", { name: "small", allow: [capped(5)] });
  const agent = await api.agent({ allow: [ROLES, capped(100)] });
  assertDenied(await agent.use("roles.update", { roleId: "Administrator", name: "reader" }), /cannot grant/);
  assertDenied(await agent.use("roles.update", { roleId: "no-forgetting", name: "old" }), /keep the deny/);
  assert.equal((await agent.use("roles.update", { roleId: "small", name: "tiny" })).output.name, "tiny");
});

test("a write must fit both the access that its turn froze and the access that stands when it commits", async () => {
  const api = await daemon.workspace();
  const hooks = [{ on: "tool.before", do: "ask" }];
  const agent = await api.agent({ name: "slow", allow: [ROLES, capped(100)], hooks });
  async function grantAfter(ownCap: number, cap: number) {
    const turn = await agent.run(call("roles.create", { name: `upto-${cap}`, allow: [capped(cap)] }));
    await api.patch("/v1/roles/slow", { allow: [ROLES, capped(ownCap)] });
    await agent.resolve(turn.waits[0], { decision: "approve" });
    return (await agent.results(await agent.settled(turn)))[0];
  }
  assertDenied(await grantAfter(10, 50), /lte 10,/);
  assertDenied(await grantAfter(100, 50), /lte 10,/);
  assert.equal((await grantAfter(60, 50)).status, "ok");
});

test("a malformed role, a taken name and a missing role are errors that say so", async () => {
  const agent = await (await daemon.workspace()).agent();
  const errors = [
    [await agent.use("roles.create", { name: "a", allow: [], deny: ["tool:*"] }), /deny\[0\]/],
    [await agent.use("roles.create", { name: "WebOnly", allow: [] }), /already exists/],
    [await agent.use("roles.delete", { roleId: "nobody" }), /no role "nobody"/],
  ] as const;
  for (const [{ status, output }, reason] of errors) {
    assert.equal(status, "error");
    assert.match(output, reason);
  }
});

test("warnings tell nothing of a toolset that the agent cannot find", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/toolsets", { name: "billing", kind: "client", tools: [{ name: "refund" }, { name: "secret" }] });
  await api.post("/v1/roles", { name: "other", allow: ["tool:workspace:billing.secrt"] });
  const agent = await api.agent({ allow: [ROLES, REFUND] });
  const { output } = await agent.use("roles.update", { roleId: "other", deny: [FORGET] });
  assert.equal(output.warnings.length, 1);
  assert.doesNotMatch(JSON.stringify(output), /secret/);
});

test("a write that landed just before a crash is not made again, and gives its first result", async (context) => {
  const api = await daemon.workspace();
  const agent = await api.agent({ allow: [ROLES] });
  const { batch } = Level.prototype as any;
  const power = new AbortController();
  // Every batch after the one that holds the role is lost, as it would be if the power went at that moment.
  const failing = context.mock.method(Level.prototype, "batch", function (this: unknown) {
    const real = batch.call(this);
    let holdsRole = false;
    return {
      put(key: string, value: string) {
        holdsRole ||= key.includes("/record/roles/");
        real.put(key, value);
      },
      del: (key: string) => real.del(key),
      async write(options: object) {
        await (power.signal.aborted ? real.close() : real.write(options));
        if (holdsRole) power.abort();
      },
    };
  });
  const [turn] = await Promise.all([
    agent.start(call("roles.create", { name: "once", allow: [] })),
    once(power.signal, "abort"),
  ]);
  await daemon.restart(() => failing.mock.restore());
  const [result] = await agent.results(await agent.settled(turn));
  assert.deepEqual([result.status, result.output.id], ["ok", (await api.get("/v1/roles/once")).id]);
  assert.equal((await api.get("/v1/audit")).data.filter(({ name }: any) => name === "once").length, 1);
});

test("whatever an agent writes to its own role or another's, nobody gains a call that it could not make", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/roles", { name: "delegator", allow: [ROLES] });
  const agent = await api.agent({ name: "own", roleIds: ["own", "delegator"] });
  const rules = rulesWith(entryWith(conditionOn(fc.constantFrom("input.a", "input.b"))));
  const outcomes = new Set<string>();
  const property = fc.asyncProperty(rules, rules, rules, fc.boolean(), async (own, other, written, isOwn) => {
    await api.post("/v1/apply", {
      roles: [
        { name: "own", ...own },
        { name: "other", ...other },
      ],
    });
    const { status } = await agent.use("roles.update", { roleId: isOwn ? "own" : "other", ...written });
    outcomes.add(status);
    const stored = (await api.get("/v1/roles")).data.filter(({ name }: any) => name === "own" || name === "other");
    const writer = compileAccess([{ name: "own", ...own }]);
    for (const held of [["own"], ["other"], ["own", "other"]]) {
      const before = compileAccess(held.map((name) => ({ name, ...(name === "own" ? own : other) })));
      const after = compileAccess(
        stored.flatMap(({ name, allow, deny }: any) => (held.includes(name) ? { name, allow, deny } : [])),
      );
      assert.deepEqual(
        CALLS.filter((each) => after.allows(...each) && !before.allows(...each) && !writer.allows(...each)),
        [],
      );
    }
  });
  await fc.assert(property, runs(30));
  assert.deepEqual([...outcomes].sort(), ["denied", "ok"]);
});
