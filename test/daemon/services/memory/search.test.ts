import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { createSearch } from "../../../../daemon/services/memory/search.ts";
import { TextIndex } from "../../../../daemon/services/memory/text-index.ts";
import type { Entry, Range } from "../../../../daemon/store/store.ts";
import { runs } from "../../../fuzz/runs.ts";

/** A search over these values, two to a page. `meanwhile` runs after a page is read and before it is given. */
function searchOver(values: Record<string, unknown>, maxBytes?: number, meanwhile = () => {}) {
  const reader = {
    reads: 0,
    get: async () => undefined,
    async range({ after = "" }: Range) {
      const keys = Object.keys(values)
        .sort()
        .filter((key) => key > after);
      const page = keys.slice(0, 2).map((key): Entry => [key, JSON.stringify({ key, value: values[key] })]);
      reader.reads++;
      meanwhile();
      return page;
    },
  };
  const search = createSearch(reader, maxBytes);
  const find = async (query: string, limit = 10) =>
    (await search.find("p/", query, limit, async () => {})).map(({ key }) => key);
  return { ...search, reader, find };
}

test("a rare word counts for more than a common one, and more of the words for more than fewer", async () => {
  const { find } = searchOver({ a: "the order", b: "the late refund", c: "the refund", d: "the order", e: "none" });
  assert.deepEqual(await find("the late refund"), ["b", "c", "a", "d"]);
  assert.deepEqual(await find("the late refund", 2), ["b", "c"]);
  assert.deepEqual(await find("?!"), []);
});

test("text is found in any script, whatever its case, accents or ending", async () => {
  const cases: [query: string, value: unknown][] = [
    ["CAFE", "un cafe\u0301 noir"],
    ["strasse", "Die Straße"],
    ["istanbul", "İstanbul'da"],
    ["москва", "Город Москва"],
    ["οδος", "ΟΔΌΣ"],
    ["كتاب", "هذا كِتَاب"],
    ["किताब", "यह किताब है"],
    ["北京", "我住在北京市"],
    ["猫", "黒い猫が好きです"],
    ["コーヒー", "毎朝ｺｰﾋｰを飲む"],
    ["iphone", "新しいiPhoneケース"],
    ["서울", "저는 서울에서 삽니다"],
    ["กาแฟ", "ฉันชอบกาแฟมาก"],
    ["refund", "Refunded twice"],
    ["policies", "one policy"],
    ["colour", { favouriteColour: "red" }],
    ["4711", { orders: [{ number: 4711 }] }],
  ];
  const values = Object.fromEntries(cases.map(([, value], index) => [`k${index}`, value]));
  // The second has no room for an index.
  for (const { find } of [searchOver(values), searchOver(values, 1000)])
    for (const [index, [query]] of cases.entries()) assert.deepEqual(await find(query), [`k${index}`], query);
});

test("a write during the first search is not taken back by it", async () => {
  const values: Record<string, string> = { a: "cat", b: "cat" };
  const search = searchOver(values, undefined, () => {
    if (search.reader.reads > 1) return;
    search.update("p/", "a", { key: "a", value: "dog" });
    search.update("p/", "b", undefined);
  });
  assert.deepEqual([await search.find("cat"), await search.find("dog")], [[], ["a"]]);
});

test("a namespace that outgrows the bound is still searched whole, and is indexed again once it fits", async () => {
  const values = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`k${index}`, `word${index}`]));
  const { find, reader } = searchOver(values, 4000);
  const readsFor = async (key: string) => {
    reader.reads = 0;
    assert.deepEqual(await find(values[key]), [key]);
    return reader.reads;
  };
  await readsFor("k9");
  assert.ok((await readsFor("k0")) > 0);
  for (const key of Object.keys(values).slice(1)) delete values[key];
  await readsFor("k0");
  await readsFor("k0");
  assert.equal(await readsFor("k0"), 0);
});

test("an index that has seen any writes and deletes ranks as a new one does", () => {
  const text = fc
    .array(fc.constantFrom("red", "green", "blue", "東京"), { maxLength: 30 })
    .map((words) => words.join(" "));
  const changes = fc.array(fc.tuple(fc.constantFrom("a", "b", "c", "d", "e", "f"), fc.option(text)), {
    maxLength: 60,
    size: "max",
  });
  fc.assert(
    fc.property(changes, text, (changes, query) => {
      const [worn, fresh, last] = [new TextIndex(), new TextIndex(), new Map<string, string>()];
      for (const [key, value] of changes) {
        last.delete(key);
        if (value === null) worn.delete(key);
        else worn.set(key, last.set(key, value).get(key)!);
      }
      for (const [key, value] of last) fresh.set(key, value);
      assert.deepEqual(worn.search(query, 4), fresh.search(query, 4));
    }),
    runs(100),
  );
});

test("rewriting a key does not grow the index", () => {
  const index = new TextIndex();
  for (let round = 0; round < 1000; round++) index.set("key", `word${round}`);
  assert.ok(index.bytes < 1000, String(index.bytes));
});
