import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { watchPlugins } from "../../../plugins/loader/folder.ts";
import type { Sandbox } from "../../../plugins/sandbox/sandbox.ts";
import { contextOf, heldRequests, openSandbox, outputOf, writeFiles } from "../sandbox/harness.ts";

const shared = openSandbox();
const returning = (value: string | number, before = "") =>
  `${before}\nexport default { tools: { get: { run: async () => ${value} } } };`;

async function watch(folder: string, sandbox: Sandbox = shared) {
  const changes = new EventEmitter();
  const plugins = await watchPlugins({ folder, sandbox, onChange: (name) => changes.emit(name) });
  after(() => plugins.close());
  return {
    ...plugins,
    value: (name: string) => outputOf(plugins.get(name)!.plugin!, "get"),
    async changed(name: string, change: () => unknown) {
      change();
      await once(changes, name);
    },
  };
}

describe("a watched folder", { concurrency: true }, () => {
  test("may be made later, and asks nothing of the sandbox until it holds a plugin", async () => {
    const folder = join(writeFiles({}), "later");
    let runs = 0;
    const plugins = await watch(folder, { ...shared, run: (order) => (runs++, shared.run(order)) });
    assert.deepEqual([plugins.names(), runs], [[], 0]);
    await plugins.changed("one", () => writeFiles({ "one.js": returning(1) }, folder));
    assert.equal(await plugins.value("one"), 1);
    await plugins.changed("one", () => rmSync(folder, { recursive: true }));
    assert.deepEqual([plugins.names(), plugins.get("one"), runs], [[], undefined, 2]);
  });

  test("keeps the last good version through a broken edit, until an atomic save mends it", async () => {
    const folder = writeFiles({ "one.ts": returning(1) });
    const plugins = await watch(folder);
    await plugins.changed("one", () => writeFiles({ "one.ts": returning("(") }, folder));
    assert.deepEqual([plugins.get("one")!.problem!.line, await plugins.value("one")], [2, 1]);
    writeFiles({ ".one.ts.tmp": returning(2) }, folder);
    await plugins.changed("one", () => renameSync(join(folder, ".one.ts.tmp"), join(folder, "one.ts")));
    assert.deepEqual([plugins.get("one")!.problem, await plugins.value("one")], [undefined, 2]);
  });

  test("lets a call finish on the version that it began on", async () => {
    const waiting = (value: number) => returning(`(await fetch("https://example.com"), ${value})`);
    const folder = writeFiles({ "one.ts": waiting(1) });
    const plugins = await watch(folder);
    const { send, held, arrived } = heldRequests();
    const output = outputOf(plugins.get("one")!.plugin!, "get", {}, contextOf({ send }));
    await arrived(1);
    await plugins.changed("one", () => writeFiles({ "one.ts": returning(2) }, folder));
    held[0]!.answer("");
    assert.deepEqual([await output, await plugins.value("one")], [1, 2]);
  });

  test("follows every file that a plugin imports, even one that was missing", async () => {
    const index = returning("a + b", 'import a from "./lib/a.ts"; import b from "b";');
    const folder = writeFiles({ "sum/index.ts": index, "sum/lib/other.ts": "" });
    const plugins = await watch(folder);
    assert.match(plugins.get("sum")!.problem!.message, /"\.\/lib\/a\.ts" was not found/);
    await plugins.changed("sum", () => writeFiles({ "sum/lib/a.ts": "export default 1" }, folder));
    await plugins.changed("sum", () => writeFiles({ "sum/node_modules/b/index.js": "module.exports = 2" }, folder));
    assert.equal(await plugins.value("sum"), 3);
    await plugins.changed("sum", () => writeFiles({ "sum/node_modules/b/index.js": "module.exports = 5" }, folder));
    assert.equal(await plugins.value("sum"), 6);
  });

  test("sees a link swapped as Kubernetes swaps it", async () => {
    const folder = writeFiles({ "..v1/one.ts": returning(1), "..v2/one.ts": returning(2) });
    for (const [target, link] of [
      ["..v1", "..data"],
      ["..v2", "..next"],
      ["..data/one.ts", "one.ts"],
    ] as const) {
      symlinkSync(target, join(folder, link));
    }
    const plugins = await watch(folder);
    await plugins.changed("one", () => renameSync(join(folder, "..next"), join(folder, "..data")));
    assert.deepEqual([plugins.names(), await plugins.value("one")], [["one"], 2]);
  });

  test("ignores what is no plugin, and explains a bad or doubled name", async () => {
    const ignored = [
      ".hidden.ts",
      "one.ts~",
      "#one.ts#",
      "one.ts.bak",
      "types.d.ts",
      "README.md",
      "node_modules/index.js",
      "notes/a.ts",
    ];
    const names = [...ignored, "one.ts", "one.js", "My Tools.ts", "loud.TS"];
    const folder = writeFiles(Object.fromEntries(names.map((name) => [name, returning(1)])));
    const plugins = await watch(folder);
    assert.deepEqual(plugins.names(), ["My Tools", "loud", "one"]);
    assert.equal(await plugins.value("loud"), 1);
    assert.match(plugins.get("My Tools")!.problem!.message, /cannot be a toolset's name/);
    assert.match(plugins.get("one")!.problem!.message, /one\.js and one\.ts each claim/);
    await plugins.changed("one", () => rmSync(join(folder, "one.js")));
    assert.equal(await plugins.value("one"), 1);
  });
});
