import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { EACH, formatPath, parsePath, type Step, visitFields } from "../../policy/path.ts";
import { runs } from "./runs.ts";
import { textFrom } from "./text.ts";

const TOKENS = [
  ".",
  "[",
  "]",
  '["',
  '"]',
  '"',
  "\\",
  '\\"',
  "*",
  "[*]",
  "[0]",
  "01",
  "-1",
  ".a",
  "length",
  "constructor",
];
const key = textFrom(TOKENS, 3).filter((text) => !/\p{Cc}/u.test(text));
const steps = fc.array(fc.oneof(key, fc.nat(3), fc.constant<Step>(EACH)), { maxLength: 4 });

function reached(value: unknown, way: readonly Step[]): unknown[] {
  const found: unknown[] = [];
  visitFields(value, way, (field, _trail, isReached) => {
    if (isReached && field !== undefined) found.push(field);
    return false;
  });
  return found;
}

test("whatever parses as a path has one spelling, which parses the same", () => {
  const settles = (rest: string) => {
    const path = parsePath(`input${rest}`);
    if (path) assert.deepEqual(parsePath(path.text), path);
  };
  fc.assert(fc.property(textFrom(TOKENS, 6), settles), runs(400));
});

test("any field can be named, and its path reaches that field and nothing inherited", () => {
  fc.assert(
    fc.property(steps, key, (way, absent) => {
      assert.deepEqual(parsePath(formatPath("input", way))?.steps, way);
      const around = (leaf: unknown) =>
        way.reduceRight((inner, step) => {
          if (typeof step === "string") return { [step]: inner };
          return step === EACH ? [inner] : [...Array(step).fill("other"), inner];
        }, leaf);
      assert.deepEqual(reached(around("found"), way), ["found"]);
      for (const leaf of [{}, [], "text"]) assert.deepEqual(reached(around(leaf), [...way, absent]), []);
    }),
    runs(150),
  );
});
