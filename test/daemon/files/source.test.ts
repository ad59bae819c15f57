import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { safeText } from "../../../daemon/cli/safe-text.ts";
import { toYaml } from "../../../daemon/cli/to-yaml.ts";
import { parseSource } from "../../../daemon/files/source.ts";
import { decodeText } from "../../../daemon/files/text.ts";
import { escapeVariables, withVariables } from "../../../daemon/files/variables.ts";
import { mayBeRounded } from "../../../policy/json-limits.ts";

const read = (content: string | Buffer, name = "w.yaml") => parseSource(decodeText(Buffer.from(content), name), name);

const CLEAN = "roles:\n  - name: Größe\n    allow: [a]\n  - name: 客服\n    allow: [a]\n";
const VALUE = {
  roles: [
    { name: "Größe", allow: ["a"] },
    { name: "客服", allow: ["a"] },
  ],
};

const SAVED_AS: Record<string, [content: string | Buffer, name?: string]> = {
  "a byte order mark": [`\ufeff${CLEAN}`],
  CRLF: [CLEAN.replaceAll("\n", "\r\n")],
  CR: [CLEAN.replaceAll("\n", "\r")],
  "UTF-16": [Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  "big-endian UTF-16": [Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
  "comments and empty documents": [`---\n# one\n---\n${CLEAN.replace("[a]", "[a] # two")}---\n`],
  "several documents": [CLEAN.replace("  - name: 客服", "---\nroles:\n---\nroles:\n  - name: 客服")],
  "anchors and merges": [
    "x-base: &base { allow: [a] }\nroles:\n  - { <<: *base, name: Größe }\n  - { name: 客服, <<: *base }",
  ],
  "JSON with tabs and $schema": [JSON.stringify({ $schema: "s.json", ...VALUE }, null, "\t"), "w.json"],
  "JSON with comments": [
    `// one\n${JSON.stringify(VALUE).replace("[", "[ /* two\n */ ").replace(/}$/, ",}")}`,
    "w.json",
  ],
};

for (const [form, [content, name]] of Object.entries(SAVED_AS)) {
  test(`a file with ${form} reads as a clean one`, () => assert.deepEqual(read(content, name).value, VALUE));
}

test("what only looks like a comment or a boolean stays text", () => {
  assert.deepEqual(read('{"url": "http://a/*b*/"}', "w.json").value, { url: "http://a/*b*/" });
  assert.deepEqual(read("url: http://a", "w.json").value, { url: "http://a" });
  assert.deepEqual(read("%YAML 1.1\n---\non: no\nat: 2030-01-31T09:00:00Z").value, {
    on: "no",
    at: "2030-01-31T09:00:00Z",
  });
});

const REFUSED: [content: string | Buffer, message: RegExp][] = [
  [Buffer.from("a: 1\nb: Größe", "latin1"), /^w.yaml:2: this is not UTF-8/],
  ["a: 1\nb: 2\na: 3", /^w.yaml:3: this key is given twice/],
  ['1: a\n"1": b', /^w.yaml:2: this key is given twice/],
  ["a:\n\t- b", /^w.yaml:2: Tabs are not allowed/],
  ["a: 1\nb:\u00a0c\nd: 2", /^w.yaml:2: .*no-break/],
  ["a: 1\nvalue: eu\u00a0", /^w.yaml:2: .*invisible character/],
  ["value: “eu”", /^w.yaml:1: curly quotes/],
  ["zip: 01234", /^w.yaml:1: .*leading zero/],
  ["id: 12345678901234567890", /^w.yaml:1: .*too many digits/],
  ["max: .inf", /^w.yaml:1: .*not a finite number/],
  ["a: 1\nhosts: [*.example.com]", /^w.yaml:2: no anchor.*quotes/],
  ["a: &a\n  - *a", /^w.yaml:2: \*a is used inside its own anchor/],
  ["a: {{ template }}", /^w.yaml:1: a key must be plain text/],
  ["a: 1\nauth: { token: ${KEY} }", /^w.yaml:2: .*a variable needs quotes/],
  ["token: !secret hunter2", /^w.yaml:1: Unresolved tag$/],
  ["```yaml\na: 1\n```", /^w.yaml:1: .*Markdown fence/],
  ["managedBy: a\n---\nmanagedBy: b", /^w.yaml:3: managedBy has another value/],
  ["a: 1\n---\n- b", /^w.yaml:3: each document must be a mapping/],
];

test("what is ambiguous or broken is refused with its file, line and cause", () => {
  for (const [content, message] of REFUSED) assert.throws(() => read(content), { message });
});

test("an anchor may be used by thousands of entries, and may not multiply itself", () => {
  const { list } = read(`x-a: &a [1]\nlist:\n${"  - *a\n".repeat(2000)}`).value as any;
  assert.equal(list.length, 2000);
  assert.notEqual(list[0], list[1]);
  const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n},`.repeat(10)}]`);
  assert.throws(() => read(["l0: &l0 x", ...levels].join("\n")), /w.yaml:1: Excessive alias count/);
});

test("a path leads to its line, through documents and aliases, or as near as the file goes", () => {
  const { placeOf } = read(
    "roles:\n  - name: a\n---\nagents: []\n---\nx-a: &a\n  - one\n  - two\nroles:\n  - name: b\n    allow: *a",
  );
  assert.equal(placeOf("roles[0].name"), "w.yaml:2");
  assert.equal(placeOf("roles[1].allow"), "w.yaml:11");
  assert.equal(placeOf("roles[1].allow[1]"), "w.yaml:8");
  assert.equal(placeOf("roles[1].deny"), "w.yaml:10");
  assert.equal(placeOf("agents"), "w.yaml:4");
  assert.equal(read("- a\n---\n- b\n- c").placeOf("[2]"), "w.yaml:4");
});

test("a variable's value is only ever text", () => {
  const source = read('# ${UNSET}\na: ${A}\nb: ["x${B:-y}z", "$${A}", "${ \\"k\\": v }"]');
  const value = '1\nroles: [] $& ${B} "';
  assert.deepEqual(withVariables(source, { A: value }), { a: value, b: ["xyz", "${A}", '${ "k": v }'] });
  assert.throws(() => withVariables(source, { A: "" }), {
    message: /^w.yaml:2: a: the variable A is empty or not set/,
  });
});

test("any value that is written for a terminal reads back the same", () => {
  const pieces = [
    "$",
    "{",
    "}",
    "A",
    ":-",
    "\n",
    "\r",
    " ",
    "\u00a0",
    "“",
    "”",
    "\u001b",
    "\u009b",
    "\u202e",
    "<<",
    "01",
    "#",
  ];
  const text = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 });
  const value = fc.oneof(
    text,
    fc.array(text),
    fc.dictionary(text, text),
    fc.double({ noNaN: true, noDefaultInfinity: true }).filter((number) => !mayBeRounded(number)),
  );
  const readsBack = (member: unknown) => {
    const file = JSON.parse(JSON.stringify({ member }));
    assert.deepEqual(withVariables(read(safeText(toYaml(escapeVariables(file)))), {}), file);
  };
  fc.assert(fc.property(value, readsBack), { seed: 1, numRuns: 300 });
});
