import assert from "node:assert/strict";
import { test } from "node:test";
import { Value } from "typebox/value";
import { type Condition, checkRole, compileAccess, type Role } from "../../policy/index.ts";
import { RoleRules } from "../../policy/schemas.ts";
import { NAMESPACE_PATTERN, parseSelector, TOOL_NAME_PATTERN } from "../../policy/selector.ts";
import { catalog, FETCH, REFUND, refundWhere } from "./catalog.ts";

const inEurope: Condition = { path: "input.region", op: "eq", value: "eu" };
const refunds: Role = { id: "r1", name: "Refunds", allow: [refundWhere(inEurope)] };
const explainWhere = (condition: Condition, input: unknown) =>
  compileAccess([{ name: "R", allow: [refundWhere(condition)] }]).explain(REFUND, input, { thread: { subject: "c1" } });

test("wildcards match whole segments, and ids match exactly", () => {
  const { allows } = compileAccess([
    { name: "R", allow: ["tool:workspace:web.*", "tool:workspace:git.repos/get-a.b"] },
  ]);
  const allowed = (name: string) => allows(`tool:workspace:${name}`, {});
  assert.ok(["web.a", "web.A.b/c", "git.repos/get-a.b"].every(allowed));
  assert.deepEqual(
    ["webhook.send", "Web.a", "git.repos/get-a.B", "git.repos/get-a-b", "git.repos/get-a"].filter(allowed),
    [],
  );
  assert.equal(allows("tool:builtin:web.a", {}), false);
});

test("what is no tool's id is never allowed", () => {
  const { allows } = compileAccess([{ name: "All", allow: ["tool:*"], deny: [FETCH] }]);
  for (const tool of [
    "tool:*",
    "tool:builtin:web.*",
    `${FETCH} `,
    `${FETCH}\n`,
    "tool:x:a.b",
    "__proto__",
    undefined,
  ]) {
    assert.equal(allows(tool as string, {}), false);
  }
});

test("the patterns for schemas accept exactly the parts of an id", () => {
  for (const part of ["a", "a-b_1", "A", "a/b", "a b", "a*", "", "a".repeat(65), "a".repeat(129)]) {
    assert.equal(new RegExp(NAMESPACE_PATTERN, "u").test(part), !!parseSelector(`tool:workspace:${part}.a`));
    assert.equal(new RegExp(TOOL_NAME_PATTERN, "u").test(part), !!parseSelector(`tool:workspace:a.${part}`));
  }
});

test("decisions stay right after more tools were asked about than the table keeps", () => {
  const { allows } = compileAccess([{ name: "R", allow: ["tool:builtin:*"], deny: [FETCH] }]);
  for (let index = 0; index < 17_000; index++) assert.ok(allows(`tool:builtin:web.t${index}`, {}));
  assert.equal(allows(FETCH, {}), false);
});

test("a refusal names the condition that failed and the value found", () => {
  assert.deepEqual(compileAccess([refunds]).explain(REFUND, { region: "us" }), {
    allowed: false,
    reason: 'input.region is "us", but role Refunds needs it to equal "eu"',
    failed: [{ role: "Refunds", entry: 0, path: "input.region", op: "eq", value: "eu", found: "us" }],
  });
});

test("a reason says what to put right", () => {
  const capped: Condition = { path: "input.items[*].amount", op: "lte", value: 5 };
  const reasons = [
    explainWhere(inEurope, {}),
    explainWhere(capped, { items: [{ amount: 1 }, { amount: "2" }] }),
    explainWhere(capped, { items: [] }),
    explainWhere({ path: "input.customer", op: "eq", valueFrom: "thread.subject" }, { customer: "c2" }),
    explainWhere({ path: "input.force", op: "exists", value: false }, { force: {} }),
    explainWhere({ path: "input", op: "matches", value: "a{999}" }, "a".repeat(100_000)),
  ].map(({ reason }) => reason);
  assert.deepEqual(reasons, [
    'input.region is missing, but role R needs it to equal "eu"',
    'input.items[1].amount is "2" (a string, not a number), but role R needs it to be at most 5',
    "input.items is [], but role R needs input.items[*].amount to be at most 5",
    'input.customer is "c2", but role R needs it to equal thread.subject, which is "c1"',
    "input.force is an object, but role R needs it to be absent",
    'input is too long to check, and role R needs input to match the pattern "a{999}"',
  ]);
});

test("a decision stays small and on one line, whatever the input", () => {
  for (const region of ["\u001b[2J\n\u009b\u202e".repeat(100_000), Array(100_000).fill({ a: 1 })]) {
    const decision = explainWhere(inEurope, { region });
    assert.ok(JSON.stringify(decision).length < 1500);
    assert.doesNotMatch(decision.reason, /[\p{Cc}\p{Cf}]/u);
  }
});

test("a decision names the role and entry that settled it", () => {
  const { explain } = compileAccess([
    refunds,
    { name: "Wide", allow: [FETCH, "tool:*"], deny: ["tool:builtin:web.*"] },
  ]);
  assert.deepEqual(explain(REFUND, {}), { allowed: true, reason: "role Wide allows tool:*", role: "Wide", entry: 1 });
  assert.deepEqual(explain(FETCH, {}), {
    allowed: false,
    reason: "role Wide denies tool:builtin:web.*",
    role: "Wide",
    entry: 0,
  });
});

test("reach lists a tool's grants, or its denies", () => {
  const { reach } = compileAccess([refunds, { name: "Offline", allow: [FETCH], deny: [FETCH] }]);
  const grant = { role: "Refunds", roleId: "r1", entry: 0, selector: REFUND, where: [inEurope] };
  assert.deepEqual(reach(REFUND), { access: "conditional", grants: [grant] });
  assert.deepEqual(reach(FETCH), { access: "denied", grants: [{ role: "Offline", entry: 0, selector: FETCH }] });
  assert.deepEqual(reach("tool:builtin:memory.get"), { access: "none", grants: [] });
});

test("editing a role does not reach access that was compiled from it", () => {
  const regions = ["eu"];
  const access = compileAccess([{ name: "R", allow: [refundWhere({ path: "input", op: "in", value: regions })] }]);
  regions.push("us");
  assert.match(access.explain(REFUND, "us").reason, /one of \["eu"\]/);
});

const REFUSALS: [rules: any, path: string, message: RegExp][] = [
  [{ deny: ["tool:*"] }, "deny[0]", /tool:builtin:\*/],
  [{ deny: [{ tool: REFUND }] }, "deny[0].tool", /toolset's exclude/],
  [{ deny: [{ tool: FETCH, where: [inEurope] }] }, "deny[0].where", /block hook/],
  [{ allow: [refundWhere()] }, "allow[0].where", /leave it out/],
  [{ allow: ["web.fetch"] }, "allow[0]", /did you mean tool:builtin:web\.fetch/],
  [{ allow: ["tool:builtin:web.f*"] }, "allow[0]", /not a selector/],
  [{ allow: [FETCH, refundWhere({ ...inEurope, op: "lte" })] }, "allow[1].where[0].value", /finite number/],
];
const MALFORMED: typeof REFUSALS = [
  [{ allow: undefined }, "allow", /give a list/],
  [{ deny: FETCH }, "deny", /give a list/],
  [{ denies: [FETCH] }, "denies", /put rules in allow or deny/],
  [{ Deny: FETCH }, "Deny", /put rules in allow or deny/],
  [{ allow: [{ tool: REFUND, when: [inEurope] }] }, "allow[0].when", /the fields are tool, where/],
  [{ allow: [{ tool: REFUND, where: null }] }, "allow[0].where", /a list of conditions/],
  [{ allow: [null] }, "allow[0]", /not a selector/],
  [{ allow: Array(33).fill(FETCH) }, "allow", /the limit is 32/],
  [{ allow: [refundWhere(...Array(17).fill(inEurope))] }, "allow[0].where", /the limit is 16/],
];

test("a rule that could never act is refused at save and at compilation, with the remedy", () => {
  for (const row of [...REFUSALS, ...MALFORMED]) {
    const [change, path, message] = row;
    const rules = { allow: [], ...change };
    const { problems } = checkRole(rules, catalog);
    assert.deepEqual(
      problems.map((problem) => problem.path),
      [path],
    );
    assert.match(problems[0]!.message, message);
    assert.throws(() => compileAccess([{ name: "Bad", ...rules }]), message);
    assert.equal(Value.Check(RoleRules, rules), REFUSALS.includes(row), `the schema, at ${path}`);
  }
});

test("a stored role compiles as it is", () => {
  const stored = {
    ...refunds,
    version: 2,
    createdAt: "2027-01-01",
    warnings: [],
    managedBy: undefined,
    by: "tool-team",
  };
  assert.ok(compileAccess([stored]).allows(REFUND, { region: "eu" }));
});

test("an unknown built-in is refused, and an unknown toolset is a warning", () => {
  const rules = { allow: ["tool:workspace:biling.*", "tool:builtin:billing.refund"], deny: ["tool:builtin:web.fecth"] };
  const { problems, warnings } = checkRole(rules, catalog);
  const hints = (found: typeof problems) => found.map(({ path, message }) => [path, /mean (.*)\?/.exec(message)?.[1]]);
  assert.deepEqual(hints(problems), [
    ["allow[1]", REFUND],
    ["deny[0]", FETCH],
  ]);
  assert.deepEqual(hints(warnings), [["allow[0]", "tool:workspace:billing.*"]]);
});

test("paths are checked against the tool's schema, through its references", () => {
  const warningsFor = (path: string) =>
    checkRole({ allow: [refundWhere({ path, op: "exists", value: true })] }, catalog).warnings;
  for (const path of [
    "input.items[*].parts[0].amount",
    "input.extra.any.thing",
    "input.payee.iban",
    "thread.subject",
  ]) {
    assert.deepEqual(warningsFor(path), []);
  }
  for (const path of ["input.items.amount", "input.items[*].price", "input.payee.bic", "input.constructor"]) {
    assert.equal(warningsFor(path)[0]?.path, "allow[0].where[0].path", path);
  }
  assert.match(warningsFor("input.regoin")[0]!.message, /did you mean region/);
});

test("conditions that a wider allow makes idle are a warning", () => {
  const idle = (...allow: Role["allow"]) => checkRole({ allow }, catalog).warnings.map(({ path }) => path);
  assert.deepEqual(idle(refundWhere(inEurope), "tool:workspace:billing.*"), ["allow[0].where"]);
  assert.deepEqual(idle(refundWhere(inEurope), refundWhere(inEurope)), ["allow[1].where"]);
  assert.deepEqual(idle(refundWhere(inEurope), refundWhere({ ...inEurope, value: "uk" })), []);
});
