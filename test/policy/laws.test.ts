import assert from "node:assert/strict";
import { test } from "node:test";
import { isAuthorized } from "@cedar-policy/cedar-wasm/nodejs";
import fc from "fast-check";
import { type Condition, compileAccess, type Role } from "../../policy/index.ts";
import { CALLS, denial, entry, entryWith, named, roles, rulesWith, runs, TOOLS } from "./arbitraries.ts";
import { entryOf, referenceAllows, selects } from "./reference.ts";

function verdicts(selected: Role[]): boolean[] {
  const { allows } = compileAccess(selected);
  return CALLS.map((call) => allows(...call));
}

function assertWithin(inner: boolean[], outer: boolean[]) {
  assert.equal(
    CALLS.find((_, index) => inner[index] && !outer[index]),
    undefined,
  );
}

test("the engine agrees with the naive reference", () => {
  const agrees = (selected: Role[]) =>
    assert.deepEqual(
      verdicts(selected),
      CALLS.map((call) => referenceAllows(selected, ...call)),
    );
  fc.assert(fc.property(roles, agrees), runs(150));
});

test("no roles, no access", () => {
  assert.ok(!verdicts([]).includes(true));
});

test("a deny beats every allow, and grants nothing", () => {
  const law = fc.property(roles, denial, (selected, denied) => {
    const expected = verdicts(selected).map((allowed, index) => allowed && !selects(denied, CALLS[index]![0]));
    assert.deepEqual(verdicts([...selected, { name: "Denier", allow: [], deny: [denied] }]), expected);
  });
  fc.assert(law, runs(100));
});

test("order and repeats change nothing", () => {
  const law = fc.property(roles, (selected) => {
    const reversed = selected.toReversed().map((role) => ({ ...role, allow: role.allow.toReversed() }));
    assert.deepEqual(verdicts(reversed), verdicts(selected));
    assert.deepEqual(verdicts([...selected, ...reversed]), verdicts(selected));
  });
  fc.assert(law, runs(100));
});

test("adding an allow removes nothing", () => {
  const law = fc.property(roles, entry, (selected, added) => {
    assertWithin(verdicts(selected), verdicts([...selected, { name: "Added", allow: [added] }]));
  });
  fc.assert(law, runs(100));
});

test("what is listed is what can be called, and every decision says why in plain JSON", () => {
  const law = fc.property(roles, (selected) => {
    const { allows, explain, reach } = compileAccess(selected);
    const listed = new Map(TOOLS.map((tool) => [tool, reach(tool).access]));
    for (const call of CALLS.filter((_, index) => index % 7 === 0)) {
      const decision = explain(...call);
      assert.equal(decision.allowed, allows(...call));
      assert.deepEqual(JSON.parse(JSON.stringify(decision)), decision);
      const access = listed.get(call[0]);
      if (access !== "conditional") assert.equal(decision.allowed, access === "allowed");
      else if (!decision.allowed) assert.ok(decision.failed!.length > 0 && decision.reason !== "");
    }
  });
  fc.assert(law, runs(80));
});

// Cedar has no floats or nulls, and its `!=` holds across types, so `ne` and `not_in` stay on a field of one type.
const one = fc.constantFrom;
const word = one("eu", "uk", "eu-west");
const number = one(0, 1, 2);
const words = fc.array(word, { minLength: 1, maxLength: 2 });
const anyField = one("input.text", "input.number", "input.mixed");
const sharedCondition: fc.Arbitrary<Condition> = fc.oneof(
  fc.record({ path: anyField, op: one("eq"), value: fc.oneof(word, number) }),
  fc.record({ path: anyField, op: one("in"), value: words }),
  fc.record({ path: one("input.text"), op: one("ne"), value: word }),
  fc.record({ path: one("input.text"), op: one("not_in"), value: words }),
  fc.record({ path: anyField, op: one("lt", "lte", "gt", "gte"), value: number }),
  fc.record({ path: anyField, op: one("starts_with", "ends_with", "contains"), value: one("e", "u", "eu") }),
  fc.record({ path: anyField, op: one("exists"), value: fc.boolean() }),
);

function cedarCondition({ path, op, value }: Condition): string {
  const key = path.replace("input.", "");
  const [field, literal] = [`context.${key}`, JSON.stringify(value)];
  const part = literal.slice(1, -1);
  const expressions: Partial<Record<Condition["op"], string>> = {
    eq: `${field} == ${literal}`,
    ne: `${field} != ${literal}`,
    in: `${literal}.contains(${field})`,
    not_in: `!${literal}.contains(${field})`,
    lt: `${field} < ${literal}`,
    lte: `${field} <= ${literal}`,
    gt: `${field} > ${literal}`,
    gte: `${field} >= ${literal}`,
    starts_with: `${field} like "${part}*"`,
    ends_with: `${field} like "*${part}"`,
    contains: `${field} like "*${part}*"`,
    exists: `(context has ${key}) == ${literal}`,
  };
  return `when { ${expressions[op]} }`;
}

function cedarPolicies(selected: Role[]): string {
  const statements = (effect: string, entries: Role["allow"] = []) =>
    entries.map(entryOf).map(({ tool, where = [] }) => {
      const conditions = where.map(cedarCondition).join(" ");
      return `${effect}(principal, action, resource) when { context.tool like "${tool}" } ${conditions};`;
    });
  return selected
    .flatMap((role) => [...statements("permit", role.allow), ...statements("forbid", role.deny)])
    .join("\n");
}

test("the engine agrees with Cedar on the operators that both have", () => {
  const input = fc.record({ text: word, number, mixed: fc.oneof(word, number, fc.boolean()) }, { requiredKeys: [] });
  const selections = fc.array(rulesWith(entryWith(sharedCondition)), { minLength: 1, maxLength: 2 }).map(named);
  const entity = { type: "Any", id: "any" };
  const seen = new Set();
  const law = fc.property(selections, one(...TOOLS), input, (selected, tool, fields) => {
    const answer = isAuthorized({
      principal: entity,
      action: { type: "Action", id: "call" },
      resource: entity,
      context: { ...fields, tool },
      policies: { staticPolicies: cedarPolicies(selected) },
      entities: [],
    });
    assert.ok(answer.type === "success", JSON.stringify(answer));
    seen.add(answer.response.decision);
    assert.equal(compileAccess(selected).allows(tool, fields), answer.response.decision === "allow");
  });
  fc.assert(law, runs(300));
  assert.equal(seen.size, 2);
});
