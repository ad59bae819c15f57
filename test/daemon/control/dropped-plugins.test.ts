import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { useDaemon } from "../../support/daemon.ts";

const daemon = useDaemon({ limits: { pluginCpuMs: 300 } });

const source = (body: string) =>
  `export default {\n  tools: { go: { description: "Go", input: { type: "object" }, effect: "read",\n    run(input, ctx) { ${body} } } },\n};\n`;

/** Changes the folder, and waits until the daemon has taken the change in. */
async function drop(name: string, text: string | undefined) {
  const path = join(daemon.settings.toolsets, `${name}.ts`);
  const noticed = daemon.logged(({ plugin }) => plugin === name);
  if (text === undefined) rmSync(path);
  else writeFileSync(path, text);
  await noticed;
}

test("a dropped plugin becomes a toolset, reloads, and outlives a broken edit", async () => {
  const agent = await daemon.admin.agent();
  await drop("hello", source("return [1, ctx.agent.name];"));
  const first = await agent.use("hello.go");
  assert.deepEqual(first.output, [1, agent.name]);

  await drop("hello", source("return 2;"));
  const second = await agent.use("hello.go");
  assert.equal(second.output, 2);
  assert.notEqual(second.version, first.version);

  await drop("hello", source("return = ;"));
  const { error } = await daemon.admin.get("/v1/toolsets/hello");
  assert.deepEqual([error.file, error.line], ["hello.ts", 3]);
  assert.equal((await agent.use("hello.go")).output, 2);

  await drop("hello", undefined);
  assert.equal((await agent.use("hello.go")).status, "denied");
});

test("a removed plugin's toolset stays while a role names it", async () => {
  await drop("named", source("return 1;"));
  await daemon.admin.post("/v1/roles", { name: "naming", allow: ["tool:workspace:named.go"] });
  await drop("named", undefined);
  // Changes take turns, so the folder's own has landed once this one has.
  await daemon.admin.post("/v1/identities", { name: "later" });
  const { status, toolCount } = await daemon.admin.get("/v1/toolsets/named");
  assert.deepEqual([status, toolCount], ["error", 0]);
});

test("another workspace has a plugin only once it registers it", async () => {
  await drop("shared", source("return ctx.config;"));
  const api = await daemon.workspace();
  const agent = await api.agent();
  assert.equal((await agent.use("shared.go")).status, "denied");
  await api.post("/v1/toolsets", { name: "ours", kind: "plugin", plugin: "shared", config: { tier: 2 } });
  assert.deepEqual((await agent.use("ours.go")).output, { tier: 2 });
});

test("a plugin that spins fails its own call, and the turn goes on", async () => {
  await drop("spin", source("for (;;) {}"));
  const agent = await daemon.admin.agent();
  const turn = await agent.run("call spin.go\ncall memory.list");
  const results = Object.fromEntries((await agent.results(turn)).map((result) => [result.tool, result]));
  assert.equal(turn.status, "completed");
  assert.equal(results["tool:builtin:memory.list"].status, "ok");
  assert.match(results["tool:workspace:spin.go"].output, /CPU/);
});
