import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { compileConditions, parseCondition } from "../../policy/conditions.ts";
import { findContradiction, impliesAny } from "../../policy/implication.ts";
import { type Condition, checkDelegation, compileAccess, type RoleRules } from "../../policy/index.ts";
import * as any from "./arbitraries.ts";
import { catalog, FETCH, REFUND, refundWhere, SEARCH } from "./catalog.ts";
import { entryOf } from "./reference.ts";

const WEB = "tool:builtin:web.*";
const context = {
  agent: { id: "a1", name: "lead" },
  identity: { id: "i1", name: "team", attributes: { limit: 100 } },
  thread: { subject: "c1" },
  turn: { trigger: "api" },
};
const check = (held: RoleRules, after?: RoleRules, before?: RoleRules) =>
  checkDelegation({ before, after }, { roles: any.named([held]), context }, catalog);
const refused = (...change: Parameters<typeof check>) => check(...change).map(({ path }) => path);
const on = (op: Condition["op"], value: unknown, path = "input.a"): Condition => ({ path, op, value });
const grants = (held: Condition[], given: Condition[]) =>
  check({ allow: [refundWhere(...held)] }, { allow: [given.length > 0 ? refundWhere(...given) : REFUND] }).length === 0;

test("a stricter condition is covered by a looser one, and never the other way round", () => {
  const pairs = [
    [on("lte", 50), on("lte", 100)],
    [on("lt", 100), on("lte", 100)],
    [on("gt", 0), on("gte", 0)],
    [on("eq", "eu"), on("in", ["eu", "uk"])],
    [on("in", [1, 2]), on("lt", 3)],
    [on("not_in", ["us", "cn"]), on("ne", "us")],
    [on("lt", 5), on("ne", 7)],
    [on("starts_with", "ab"), on("starts_with", "a")],
    [on("ends_with", "abc"), on("contains", "b")],
    [on("eq", "A1"), on("matches", "A\\d+")],
    [on("under", "/data/a"), on("under", "/data")],
    [on("host", ["a.x.test", "*.b.x.test"]), on("host", "*.x.test")],
    [on("host", "x.test:443"), on("host", "x.test")],
    [on("eq", 1, "input.a.b"), on("exists", true)],
    [on("lte", 1, "input.a[*]"), on("lte", 2, 'input["a"][*]')],
  ];
  for (const [stricter, looser] of pairs) {
    assert.deepEqual([grants([looser!], [stricter!]), grants([stricter!], [looser!])], [true, false], looser!.op);
  }
});

test("the longest lists can be compared, but a proof that would take too long is a refusal", () => {
  const hosts = Array.from({ length: 1024 }, (_, index) => `*.h${index}.test`);
  assert.ok(grants([on("host", hosts)], [on("host", hosts.toReversed())]));
  assert.ok(!grants(Array(16).fill(on("in", hosts)), Array(16).fill(on("in", hosts))));
});

test("what only looks stricter is refused", () => {
  assert.ok(!grants([on("under", "/data")], [on("starts_with", "/data/")]));
  assert.ok(!grants([on("starts_with", "/data")], [on("under", "/data")]));
  assert.ok(!grants([on("under", "/data")], [on("under", "/data/../etc")]));
  assert.ok(!grants([on("host", "*.x.test")], [on("host", "x.test")]));
  assert.ok(!grants([on("host", "%2a.x.test")], [on("host", "*.x.test")]));
  assert.ok(!grants([on("ne", "us")], [on("not_in", ["us", 1])]));
  assert.ok(!grants([on("lte", 5, "input.a[*]")], [on("lte", 5, "input.a[0]")]));
});

test("a list may be covered by several entries, but not over the items of a list", () => {
  const split = (path: string) =>
    refused(
      { allow: ["eu", "uk"].map((region) => refundWhere(on("eq", region, path))) },
      { allow: [refundWhere(on("in", ["eu", "uk"], path))] },
    );
  assert.deepEqual([split("input.a"), split("input.a[*]")], [[], ["allow[0]"]]);
});

test("the writer's own values are filled in, and a grant that depends on the thread or turn covers nothing", () => {
  const limit: Condition = { path: "input.a", op: "lte", valueFrom: "identity.attributes.limit" };
  const subject: Condition = { path: "input.a", op: "eq", valueFrom: "thread.subject" };
  assert.deepEqual(
    [on("lte", 100), on("lte", 101), limit].map((given) => grants([limit], [given])),
    [true, false, false],
  );
  assert.deepEqual(
    ["lead", "other"].map((name) => grants([on("eq", name, "agent.name")], [])),
    [true, false],
  );
  assert.ok(!grants([subject], [subject]) && !grants([subject], [on("eq", "c1")]));
  assert.ok(!grants([on("eq", "api", "turn.trigger")], [on("eq", "api", "turn.trigger")]));
});

test("a wildcard needs a wildcard, and the writer's denies under it", () => {
  assert.deepEqual(refused({ allow: [FETCH, SEARCH] }, { allow: [FETCH, WEB] }), ["allow[1]"]);
  const held = { allow: ["tool:*"], deny: [FETCH] };
  assert.match(check(held, { allow: [WEB] })[0]!.message, /denied tool:builtin:web\.fetch, which the role must deny/);
  assert.deepEqual(refused(held, { allow: [WEB], deny: [FETCH] }), []);
  assert.deepEqual(refused({ ...held, deny: [WEB] }, { allow: ["tool:*"], deny: [FETCH, SEARCH] }), ["allow[0]"]);
});

test("lifting a deny, or deleting its role, grants the tool outright", () => {
  const offline = { allow: [], deny: [FETCH] };
  assert.deepEqual(refused({ allow: ["tool:*"], deny: [FETCH] }, { allow: [] }, offline), ["deny[0]"]);
  assert.deepEqual(refused({ allow: [{ tool: FETCH, where: [on("eq", 1)] }] }, undefined, offline), ["deny[0]"]);
  assert.deepEqual(refused({ allow: [FETCH] }, undefined, offline), []);
  assert.deepEqual(refused({ allow: [] }, { allow: [], deny: [WEB] }, offline), []);
  assert.deepEqual(refused({ allow: [FETCH, SEARCH] }, offline, { allow: [], deny: [WEB] }), ["deny[0]"]);
});

test("an update answers only for what it adds", () => {
  const capped = (limit: number) => ({ allow: [refundWhere(on("lte", limit))] });
  assert.deepEqual(refused({ allow: [] }, capped(50), capped(100)), []);
  assert.match(check(capped(100), capped(101), capped(100))[0]!.message, /only where input\.a lte 100/);
});

test("a role that could not be saved is refused", () => {
  assert.deepEqual(refused({ allow: ["tool:*"] }, { allow: [], deny: ["tool:*"] }), ["deny[0]"]);
});

test("every implication and contradiction that is proved holds for every value", () => {
  const inputs = [{}, ...[-1, 4, "", "eux", [], {}, ...any.VALUES].map((a) => ({ a }))];
  const pool = fc.sample(any.conditionOn(fc.constant("input.a")), any.runs(120)).slice(0, 400);
  const passing = pool.map((condition) => {
    const holds = compileConditions([condition]);
    return { condition, parsed: parseCondition(condition), passes: inputs.map((input) => holds(input) === true) };
  });
  let proofs = 0;
  const member = fc.constantFrom(...passing);
  const law = fc.property(member, member, member, (first, second, other) => {
    const premises = [first.parsed, second.parsed];
    const admitted = [...inputs.keys()].filter((index) => first.passes[index] && second.passes[index]);
    if (findContradiction(premises)) assert.deepEqual(admitted, []);
    for (const goal of admitted.length > 0 ? passing : []) {
      if (!impliesAny(premises, [[goal.parsed], [other.parsed]])) continue;
      proofs++;
      assert.ok(
        admitted.every((index) => goal.passes[index] || other.passes[index]),
        JSON.stringify(goal.condition),
      );
    }
  });
  fc.assert(law, any.runs(600));
  assert.ok(proofs > 1000);
});

test("whatever is accepted, no profile gains a call that the writer's access refuses", () => {
  let gains = 0;
  const maybe = fc.option(any.rules, { nil: undefined, freq: 3 });
  const law = fc.property(any.roles, any.context, maybe, any.rules, any.roles, (roles, own, before, fresh, beside) => {
    const writer = compileAccess(roles);
    const old = compileAccess([...beside, ...any.named([before])]);
    // Entries are tried one at a time, the writer's own among them, or few changes would be accepted.
    const entries = [...fresh.allow, ...roles.flatMap(({ allow }) => allow)];
    for (const after of [undefined, fresh, ...entries.map((entry) => ({ allow: [entry], deny: fresh.deny }))]) {
      if (checkDelegation({ before, after }, { roles, context: own }, any.catalog).length > 0) continue;
      const current = compileAccess([...beside, ...any.named([after])]);
      for (const [tool, input, holder] of any.CALLS) {
        if (!current.allows(tool, input, holder) || old.allows(tool, input, holder)) continue;
        gains++;
        assert.ok(
          writer.allows(tool, input, { ...own, thread: holder.thread }),
          JSON.stringify({ after, tool, input }),
        );
      }
    }
  });
  fc.assert(law, any.runs(300));
  assert.ok(gains > 1000);
});

test("a role that is plainly narrower than the writer's is accepted", () => {
  const condition = any.conditionOn(fc.constantFrom("input.a", "input.b[*].c"));
  const law = fc.property(any.rulesWith(any.entryWith(condition)), condition, any.denial, (held, extra, denied) => {
    const allow = held.allow.map(entryOf).flatMap(({ tool, where = [] }) => [
      { tool, where: [extra, ...where] },
      ...any.NAMED_TOOLS.filter((id) => id.startsWith(tool.replace("*", ""))).map((id) => ({
        tool: id,
        where: [...where, extra],
      })),
    ]);
    const writer = { roles: any.named([held]), context };
    for (const after of [held, { allow, deny: [...held.deny!, denied] }]) {
      assert.deepEqual(checkDelegation({ after }, writer, any.catalog), []);
    }
  });
  fc.assert(law, any.runs(200));
});
