import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { enclosingSelectors, matchesSelector, overlap, parseSelector } from "../../policy/selector.ts";
import { runs } from "./runs.ts";
import { textFrom } from "./text.ts";

const one = fc.constantFrom;
const start = one("", "tool:", "tool:builtin:", "tool:workspace:", "tool:builtin:web.", "tool:workspace:web.");
const rest = textFrom(["*", ".", ":", "web", "webs", "Web", "-", "builtin:", "a".repeat(64)], 4);
const text = fc.tuple(start, rest).map((parts) => parts.join(""));
const selector = text.map(parseSelector).filter((parsed) => parsed !== undefined);

/** The grammar again, by splitting and with no shared pattern. It gives the parts that are not left open. */
function partsOf(written: string): string[] | undefined {
  if (written === "tool:*") return [];
  const scope = ["builtin", "workspace"].find((known) => written.startsWith(`tool:${known}:`));
  if (scope === undefined) return undefined;
  const [namespace, ...pieces] = written.slice(`tool:${scope}:`.length).split(".");
  if (namespace === "*" && pieces.length === 0) return [scope];
  if (namespace === "" || namespace.length > 64 || /[^a-z\d_-]/.test(namespace)) return undefined;
  const name = pieces.join(".");
  if (name === "*") return [scope, namespace];
  return name === "" || Array.from(name).length > 128 || /[\s*\p{Cc}]/u.test(name)
    ? undefined
    : [scope, namespace, name];
}

test("text is a selector only as the grammar says, with the parts that it spells", () => {
  const agrees = (written: string) => {
    const parsed = parseSelector(written);
    assert.deepEqual(parsed && [parsed.scope, parsed.namespace, parsed.name].filter(Boolean), partsOf(written));
  };
  fc.assert(fc.property(text, agrees), runs(400));
});

test("a selector covers another by whole parts, and never by the start of a name", () => {
  fc.assert(
    fc.property(selector, selector, (wide, narrow) => {
      const covers = partsOf(wide.text)!.every((part, index) => part === partsOf(narrow.text)![index]);
      assert.equal(matchesSelector(wide, narrow.text), covers);
      assert.equal(enclosingSelectors(narrow).includes(wide.text), covers);
      assert.equal(overlap(wide, narrow)?.text === narrow.text, covers);
    }),
    runs(150),
  );
});
