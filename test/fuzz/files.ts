import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { FileError } from "../../daemon/files/file-error.ts";
import { parseSource } from "../../daemon/files/source.ts";
import { escapeVariables, withVariables } from "../../daemon/files/variables.ts";
import { runs } from "./runs.ts";
import { textFrom } from "./text.ts";

const VARIABLE_TOKENS = [
  "$",
  "{",
  "}",
  "${",
  "$${",
  ":-",
  "A",
  "${A}",
  "${B}",
  "${B:-b}",
  "${constructor}",
  "$&",
  ": ",
];
const YAML_TOKENS = [
  "a: ",
  "b:",
  "\n",
  "\n  ",
  "- ",
  "[",
  "]",
  "{",
  "}",
  ",",
  "&x ",
  "*x",
  "<<: ",
  "? ",
  "!t ",
  "|",
  '"',
  "'",
];
const MORE_TOKENS = ["\n---\n", "\n...\n", "%YAML 1.1", "#", "//", "/*", "*/", "01", "1e999", "null", "${A}", "${B}"];

const text = textFrom(VARIABLE_TOKENS, 6);
const EMPTY = parseSource("", "file.yaml");
const fill = (value: unknown, env: Record<string, string>) => withVariables({ ...EMPTY, value }, env);

test("escaped text reads back as itself, whatever is set", () => {
  const readsBack = (member: string, A: string) =>
    assert.deepEqual(fill(escapeVariables({ [member]: [member] }), { A }), { [member]: [member] });
  fc.assert(fc.property(text, text, readsBack), runs(200));
});

test("a variable's value arrives as it is, and is never read for more variables", () => {
  const arrives = (around: string, A: string) => {
    const escaped = String(escapeVariables(around));
    assert.equal(fill(`${escaped} \${A:-unset}${escaped}`, { A, B: "b" }), `${around} ${A || "unset"}${around}`);
  };
  fc.assert(fc.property(text, text, arrives), runs(200));
});

test("any file gives plain JSON, or a message with its name and line", () => {
  const file = textFrom([...YAML_TOKENS, ...MORE_TOKENS], 12);
  fc.assert(
    fc.property(file, fc.constantFrom("file.yaml", "file.json"), (content, name) => {
      try {
        const value = withVariables(parseSource(content, name), { A: "a" });
        assert.deepEqual(JSON.parse(JSON.stringify(value)), value);
      } catch (error) {
        if (!(error instanceof FileError)) throw error;
        assert.match(error.message, /^file\.\w+:\d+: ./s);
      }
    }),
    runs(150),
  );
});
