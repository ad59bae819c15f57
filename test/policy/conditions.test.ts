import assert from "node:assert/strict";
import { test } from "node:test";
import { checkConditions, compileConditions } from "../../policy/conditions.ts";
import type { Condition } from "../../policy/index.ts";

type Row = [op: Condition["op"], value: unknown, holds: unknown[], fails: unknown[], undetermined: unknown[]];

const ROWS: Row[] = [
  ["eq", "eu", ["eu"], ["EU", ""], [undefined, null, 1, ["eu"], {}]],
  ["eq", 1, [1], [2], ["1", true, Number.NaN]],
  ["eq", null, [null], [], [undefined, 0, {}, []]],
  ["ne", "us", ["eu"], ["us"], [undefined, null, 1, ["eu"]]],
  ["in", ["eu", 1], ["eu", 1], ["1", 2], [undefined, true, null, ["eu"]]],
  ["not_in", ["us"], ["eu"], ["us"], [undefined, null, 1, ["us"]]],
  ["lt", 100, [99.9], [100], [undefined]],
  ["lte", 100, [100, -1], [100.01], [undefined, "50", null, true, [50], Number.NEGATIVE_INFINITY, Number.NaN]],
  ["gt", 0, [0.1], [0, -0], ["1"]],
  ["gte", 0, [0], [-1], [null, Number.POSITIVE_INFINITY]],
  ["starts_with", "ab", ["abc"], ["cab"], [undefined, ["abc"]]],
  ["ends_with", "@a.test", ["x@a.test"], ["x@a.test.b"], [1]],
  ["contains", "b", ["abc"], ["ac"], [["b"]]],
  ["matches", "a|b+", ["a", "bb"], ["ab", "xa", "a\n"], [undefined, 1]],
  ["matches", ".*DROP.*", ["a DROP b"], ["a\nb"], ["a\nDROP b"]],
  [
    "under",
    "/data/",
    ["/data", "/data/", "/data/a", "//data/./a/../b", "/../data/a", "/data/..a"],
    ["/data2", "/data/..", "/data/../etc", "/data/a/../../data2", "/", "/DATA"],
    ["data/a", "", "/data/a\0", "/etc/x\0/../../data", "~/data", `/data/${"a".repeat(5000)}`, 1],
  ],
  ["under", "/", ["/", "/etc"], [], ["etc"]],
  [
    "host",
    ["Example.com.", "*.cdn.test"],
    ["https://example.com", "HTTP://EXAMPLE.COM./a", "https://u:p@example.com:8443/", "https://a.b.cdn.test?x"],
    [
      "https://example.com@evil.test/",
      "https://example.com.evil.test/",
      "https://evil.test/example.com",
      "https://evil.test#@example.com",
      "https://www.example.com",
      "https://cdn.test",
      "https://xcdn.test",
      "https://exаmple.com",
    ],
    [
      "example.com",
      "ftp://example.com",
      "https:example.com",
      " https://example.com",
      "https://example.com\\@evil.test",
      "https://a@evil.test@example.com",
      "https://exam\tple.com",
      "https://.cdn.test",
      "https://example.com:99999",
      1,
    ],
  ],
  ["host", "bücher.test", ["https://xn--bcher-kva.test", "https://BÜCHER.test"], ["https://bucher.test"], []],
  ["host", ["a.test:443", "b.test:80"], ["https://a.test", "http://b.test"], ["http://a.test", "https://b.test"], []],
  ["host", ["127.0.0.1", "[::1]:81"], ["http://2130706433:5/", "http://[0::1]:81"], ["http://[::1]"], []],
  ["exists", true, [null, 0, "", []], [undefined], []],
  ["exists", false, [undefined], [null, false], []],
];

for (const [op, value, ...groups] of ROWS) {
  test(`${op} ${JSON.stringify(value)}`, () => {
    const check = compileConditions([{ path: "input.field", op, value }]);
    for (const [index, expected] of [true, false, undefined].entries()) {
      for (const field of groups[index]!) assert.equal(check({ field }), expected, JSON.stringify(field));
    }
  });
}

const present = (path: string) => compileConditions([{ path, op: "exists", value: true }]);

test("paths follow own properties only", () => {
  for (const key of ["__proto__", "constructor", "toString"]) assert.equal(present(`input.${key}`)({}), false);
  assert.equal(present("input.a")(Object.create({ a: 1 })), false);
  assert.equal(present("input.a")(JSON.parse('{"__proto__":{"a":1}}')), false);
  assert.equal(present("input.__proto__.a")(JSON.parse('{"__proto__":{"a":1}}')), true);
  assert.equal(present("input.a.length")({ a: [1] }), undefined);
  assert.equal(present("input.a.length")({ a: "text" }), undefined);
});

test("paths reach items by place, and keys with odd characters", () => {
  assert.equal(present('input["a.b"][1]["\\"q\\""]')({ "a.b": [0, { '"q"': 1 }] }), true);
  assert.equal(present("input.a[0]")({ a: { 0: 1 } }), undefined);
});

test("a grant needs every item of a list, and a guard is skipped only if every item plainly fails", () => {
  const where: Condition[] = [{ path: "input[*].amount", op: "gt", value: 5 }];
  const both = (...amounts: unknown[]) =>
    (["every", "some"] as const).map((lists) => compileConditions(where, lists)(amounts.map((amount) => ({ amount }))));
  assert.deepEqual(both(6, 7), [true, true]);
  assert.deepEqual(both(1, 7), [false, true]);
  assert.deepEqual(both(1, 2), [false, false]);
  assert.deepEqual(both(1, "7"), [false, undefined]);
  assert.deepEqual(both("7", 7), [undefined, true]);
  assert.deepEqual(both(), [undefined, undefined]);
});

test("a false condition outweighs an undetermined one, which outweighs a true one", () => {
  const check = compileConditions(["a", "b"].map((key) => ({ path: `input.${key}`, op: "eq", value: 1 })));
  assert.deepEqual(
    [{ a: 1, b: 1 }, { b: 1 }, { a: 1 }, { b: 2 }].map((input) => check(input)),
    [true, undefined, undefined, false],
  );
});

test("a valueFrom that is missing, null, blank or of the wrong type grants nothing", () => {
  const check = (op: Condition["op"], input: unknown, limit: unknown) =>
    compileConditions([{ path: "input", op, valueFrom: "thread.attributes.limit" }])(input, {
      thread: { attributes: { limit } },
    });
  assert.deepEqual([check("eq", "a", "a"), check("in", "a", ["a"]), check("lte", 2, 1)], [true, true, false]);
  assert.equal(check("ne", "a", undefined), undefined);
  assert.equal(check("eq", null, null), undefined);
  assert.equal(check("starts_with", "a", ""), undefined);
  assert.equal(check("lte", 1, "100"), undefined);
  assert.equal(check("matches", "(", "("), undefined);
});

test("a context that was left out is not taken for an absent field", () => {
  const check = compileConditions([{ path: "thread.subject", op: "exists", value: false }]);
  assert.deepEqual([check({}), check({}, { thread: {} })], [undefined, true]);
});

test("a pattern never backtracks, and gives up on more text than it can afford, whole or in pieces", () => {
  const matches = (path: string, value: string) => compileConditions([{ path, op: "matches", value }]);
  assert.equal(matches("input", "(a+)+b")("a".repeat(100_000)), false);
  assert.equal(matches("input", "(.*a){500}")("a".repeat(8 << 20)), undefined);
  assert.equal(matches("input[*]", "(.*a){500}")(Array(8192).fill("a".repeat(1024))), undefined);
});

const REFUSALS: [condition: object, at: string, message: RegExp][] = [
  [{ path: "region" }, ".path", /start it with "input\."/],
  [{ path: "inputs.region" }, ".path", /did you mean input\.region/],
  [{ path: "thread.subjet" }, ".path", /did you mean thread\.subject/],
  [{ path: "identity.attributes" }, ".path", /names no field/],
  [{ path: "input..a" }, ".path", /write a path such as/],
  [{ path: "input.items.*.a" }, ".path", /items\[\*\]/],
  [{ op: "notin" }, ".op", /did you mean not_in/],
  [{ op: "constructor" }, ".op", /use one of eq/],
  [{ values: [1] }, ".values", /not a field/],
  [{ value: undefined }, "", /needs a value/],
  [{ valueFrom: "agent.id" }, "", /keep one/],
  [{ value: undefined, valueFrom: "input.b" }, ".valueFrom", /cannot read input/],
  [{ value: undefined, valueFrom: "thread.attributes.a[*]" }, ".valueFrom", /one value/],
  [{ value: undefined, op: "lte", valueFrom: "thread.subject" }, ".valueFrom", /is a string/],
  [{ value: ["eu"] }, ".value", /use in/],
  [{ op: "ne", value: null }, ".value", /ne takes/],
  [{ op: "in", value: [] }, ".value", /1 to 1024/],
  [{ op: "in", value: Array(1025).fill(1) }, ".value", /1 to 1024/],
  [{ op: "not_in", value: [["a"]] }, ".value", /a list of/],
  [{ op: "lte", value: "100" }, ".value", /without quotes/],
  [{ op: "contains", value: "" }, ".value", /not empty/],
  [{ op: "matches", value: "(" }, ".value", /missing closing/],
  [{ op: "matches", value: "(?=a)" }, ".value", /no lookaround/],
  [{ op: "matches", value: "(abcdef){1000}" }, ".value", /too large/],
  [{ op: "matches", value: `(${"ab".repeat(500)}){1000}` }, ".value", /too large/],
  [{ op: "under", value: "data" }, ".value", /absolute/],
  [{ op: "exists", value: "true" }, ".value", /true or false/],
  [{ path: "thread.subject", value: 42 }, ".value", /could never hold/],
  ...["https://a.test", "a.test/x", "*", "a.*.test", ".a.test", "u@a.test", "a.test,b.test", "*.10.0.0.1", ""].map(
    (value): (typeof REFUSALS)[number] => [{ op: "host", value }, ".value", /no scheme or path/],
  ),
];

test("a condition that could never act is refused, with its place and the remedy", () => {
  for (const [change, at, message] of REFUSALS) {
    const conditions = [{ path: "input.a", op: "eq", value: "a", ...change } as const];
    const problems = checkConditions(conditions, "unless");
    assert.deepEqual(
      problems.map(({ path }) => path),
      [`unless[0]${at}`],
      JSON.stringify(change),
    );
    assert.match(problems[0]!.message, message);
    assert.throws(() => compileConditions(conditions), message);
  }
});
