import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import {
  type Condition,
  checkRole,
  compileAccess,
  createSuggester,
  diffAccess,
  lintPolicy,
  type Role,
} from "../../policy/index.ts";
import * as any from "./arbitraries.ts";
import { catalog, FETCH, REFUND, refundWhere, SEARCH } from "./catalog.ts";

const on = (field: string, op: Condition["op"], value: unknown): Condition => ({ path: `input.${field}`, op, value });

describe("lint", () => {
  const lint = (...roles: Role[]) =>
    lintPolicy({ roles, profiles: [{ name: "support", roleIds: roles.map(({ name }) => name) }], catalog });
  const codes = (...where: Condition[]) => lint({ name: "R", allow: [refundWhere(...where)] }).map(({ code }) => code);

  test("a sound role has no findings", () => {
    assert.deepEqual(codes(on("region", "in", ["eu", "uk"]), on("amount", "gte", 5), on("amount", "lte", 5)), []);
  });

  test("finds paths, types and values that the tool's schema rules out", () => {
    assert.deepEqual(codes(on("regoin", "eq", "eu")), ["unknown-path"]);
    assert.deepEqual(codes(on("amount", "eq", "5")), ["wrong-type"]);
    assert.deepEqual(codes(on("items", "contains", "a")), ["wrong-type"]);
    assert.deepEqual(codes(on("region", "eq", "EU")), ["never-holds"]);
  });

  test("finds conditions that can never hold together", () => {
    const pairs = [
      [on("extra.a", "gt", 5), on("extra.a", "lte", 5)],
      [on("extra.a", "eq", "eu"), on("extra.a", "eq", "uk")],
      [on("extra.a", "gt", 5), on("extra.a", "contains", "a")],
      [on("extra.a", "under", "/a"), on("extra.a", "under", "/b")],
      [on("extra.a", "host", "a.test"), on("extra.a", "host", "*.a.test")],
      [on("extra", "exists", false), on("extra.a", "eq", 1)],
      [on("extra.a", "not_in", [true, false])],
      [{ path: "turn.trigger", op: "eq", value: "cron" } as const],
    ];
    for (const where of pairs) assert.deepEqual(codes(...where), ["never-holds"], JSON.stringify(where));
  });

  test("finds a cap with no floor, unless the schema has one", () => {
    assert.deepEqual([codes(on("amount", "lte", 100)), codes(on("count", "lte", 100))], [["no-floor"], []]);
  });

  test("finds what another role on the same profile makes idle", () => {
    const narrow = { name: "Narrow", allow: [refundWhere(on("region", "eq", "eu")), FETCH] };
    const findings = lint(narrow, { name: "Wide", allow: ["tool:workspace:*"], deny: [FETCH] });
    assert.deepEqual(
      findings.map(({ code, role, profile, path }) => [code, role, profile, path]),
      [
        ["idle-condition", "Narrow", "support", "allow[0].where"],
        ["idle-allow", "Narrow", "support", "allow[1]"],
      ],
    );
    assert.match(findings[0]!.message, /allow\[0\] of role Wide/);
    assert.deepEqual(lint(narrow, { ...narrow, name: "Same" }), []);
  });

  test("finds unknown tools, and invalid, unknown and unused roles", () => {
    const roles = [
      { id: "r1", name: "Typos", allow: ["tool:workspace:crm.*", "tool:builtin:web.get"] },
      { name: "Spare", allow: [], deny: ["tool:*"] },
    ];
    const findings = lintPolicy({ roles, profiles: [{ name: "support", roleIds: ["r1", "Gone"] }], catalog });
    assert.deepEqual(
      findings.map(({ severity, code }) => `${severity} ${code}`),
      ["warning unknown-tool", "error unknown-builtin", "error invalid", "error unknown-role", "info unused-role"],
    );
  });
});

describe("diffAccess", () => {
  const access = (allow: Role["allow"], deny: Role["deny"] = []) => compileAccess([{ name: "R", allow, deny }]);
  const regions = (...listed: string[]) => refundWhere(on("region", "in", listed));

  test("lists the tools gained and lost, with their conditions", () => {
    const before = access([FETCH, SEARCH], [FETCH]);
    assert.deepEqual(diffAccess(before, access([FETCH, regions("eu")]), catalog.keys()), {
      gained: [
        { tool: FETCH, access: "allowed" },
        { tool: REFUND, access: "conditional", where: [regions("eu").where] },
      ],
      lost: [{ tool: SEARCH, access: "allowed" }],
      changed: [],
    });
  });

  test("says which way conditions moved, and takes a rewording for no change", () => {
    const direction = (...allow: Role["allow"]) =>
      diffAccess(access([regions("eu", "uk")]), access(allow), [REFUND]).changed[0]?.direction;
    assert.deepEqual(
      [
        direction(REFUND),
        direction(regions("eu")),
        direction(regions("eu", "us")),
        direction(regions("uk"), regions("eu")),
      ],
      ["wider", "narrower", "different", undefined],
    );
  });

  test("accounts for every call whose verdict flips", () => {
    const law = fc.property(any.roles, any.roles, (old, current) => {
      const [before, after] = [compileAccess(old), compileAccess(current)];
      const { gained, lost, changed } = diffAccess(before, after, any.TOOLS);
      for (const call of any.CALLS) {
        const allowed = after.allows(...call);
        if (allowed === before.allows(...call)) continue;
        const moved = changed.filter(({ direction }) => direction !== (allowed ? "narrower" : "wider"));
        assert.ok([...(allowed ? gained : lost), ...moved].some(({ tool }) => tool === call[0]));
      }
    });
    fc.assert(law, any.runs(100));
  });
});

describe("suggest", () => {
  type Call = readonly [tool: string, input: unknown, context?: { thread?: { subject?: string } }];
  const times = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, i) => make(i));

  /** Whatever else a test asks, the role must be valid as JSON and allow every call. */
  function suggest(calls: readonly Call[]) {
    const suggester = createSuggester();
    for (const call of calls) suggester.add(...call);
    const rules = JSON.parse(JSON.stringify(suggester.role()));
    assert.deepEqual(checkRole(rules, new Map(calls.map(([tool]) => [tool, { input: {} }]))).problems, []);
    const { allows } = compileAccess([{ name: "Suggested", ...rules }]);
    assert.equal(
      calls.find((call) => !allows(...call)),
      undefined,
    );
    return rules.allow;
  }

  test("draws conditions from what recurs, and none from ids, free text or optional fields", () => {
    const calls = times(30, (index): Call => {
      const input = {
        order: `A${index}`,
        invoiceId: 1000 + index,
        note: `thank you ${index % 2}`,
        region: index % 2 ? "eu" : "uk",
        items: [{ amount: 5 + index }],
        file: `/data/reports/${index}.csv`,
        url: `https://${index % 2 ? "a" : "b"}.test/${index}`,
        customer: `c${index}`,
        ...(index < 20 && { dryRun: true }),
      };
      return [REFUND, input, { thread: { subject: `c${index}` } }];
    });
    assert.deepEqual(suggest(calls), [
      refundWhere(
        { path: "input.customer", op: "eq", valueFrom: "thread.subject" },
        on("file", "under", "/data/reports"),
        on("url", "host", ["a.test", "b.test"]),
        on("items[*].amount", "lte", 34),
        on("items[*].amount", "gte", 5),
        on("region", "in", ["eu", "uk"]),
      ),
    ]);
  });

  test("one call supports no condition, and a name that is no id no entry", () => {
    assert.deepEqual(suggest([[REFUND, { region: "eu", amount: 5 }]]), [REFUND]);
    const suggester = createSuggester();
    suggester.add("tool:*", {});
    assert.deepEqual(suggester.role(), { allow: [] });
  });

  test("past 32 tools, the smallest namespace that is enough becomes a wildcard with the shared conditions", () => {
    const tools = [...times(30, (index) => `big.t${index}`), ...times(3, (index) => `small.t${index}`)];
    const allow = suggest(
      tools.flatMap((tool) => times(3, (): Call => [`tool:workspace:${tool}`, { region: "eu", tool }])),
    );
    assert.equal(allow.length, 31);
    assert.deepEqual(allow.at(-1), { tool: "tool:workspace:small.*", where: [on("region", "eq", "eu")] });
  });

  test("keeps within the limits however many tools and fields there are", () => {
    assert.deepEqual(suggest([[FETCH, {}], ...times(3000, (index): Call => [`tool:workspace:n${index}.t`, {}])]), [
      FETCH,
      "tool:workspace:*",
    ]);
    const wide = Object.fromEntries(times(200, (index) => [`field ${index}`, index]));
    assert.equal(suggest(times(3, () => [REFUND, wide]))[0].where.length, 16);
  });

  test("the role is valid and allows every call that it was drawn from", () => {
    const text = fc.oneof(
      fc.webUrl({ size: "small" }),
      fc.constantFrom("http://*.a.test", "http://a,b.test", "/a/b", "/a/../c", "/a/b\0"),
    );
    const input = fc.oneof(
      any.input,
      fc.jsonValue({ maxDepth: 2 }),
      fc.dictionary(fc.constantFrom("a", "a.b", "", '"', "\n", "__proto__"), text, { maxKeys: 3 }),
    );
    const call = fc.tuple(fc.constantFrom(FETCH, REFUND), input, fc.constantFrom(...any.CONTEXTS));
    // Repeats make values recur, so that conditions are drawn.
    const law = fc.property(fc.array(call, { maxLength: 4 }), (calls) => void suggest([...calls, ...calls, ...calls]));
    fc.assert(law, any.runs(300));
  });
});
