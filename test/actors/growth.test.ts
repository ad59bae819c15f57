import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { call, useDaemon } from "../support/daemon.ts";
import { inOrder } from "../support/mock-model.ts";
import { serveOnLoopback } from "../support/plain-link.ts";
import { apiToolset, startUpstream } from "../support/upstream.ts";

const daemon = useDaemon();

function diskBytes(): number {
  const files = readdirSync(daemon.settings.data, { recursive: true, withFileTypes: true });
  return files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
}

test("2,000 turns on a thread take twice the disk of 1,000", async () => {
  const workspace = await daemon.workspace();
  const agent = await workspace.agent({ allow: [] });
  const { threadId } = await agent.run("Hello");
  const sizes = [diskBytes()];
  for (let turns = 100; turns <= 2000; turns += 100) {
    await Promise.all(Array.from({ length: 99 }, () => agent.start("Hello", { threadId })));
    assert.equal((await agent.run("Hello", { threadId })).status, "completed");
    if (turns % 1000 === 0) sizes.push(diskBytes());
  }
  const [empty, once, twice] = sizes as [number, number, number];
  assert.ok(Math.abs((twice - empty) / (once - empty) - 2) < 0.1, sizes.join());
});

test("a tool that returns 500 MB is read only up to the cap, and the thread goes on", async (t) => {
  let megabytes = 0;
  function* flood() {
    const megabyte = Buffer.alloc(1e6, "x");
    while (++megabytes <= 500) yield megabyte;
  }
  const api = await serveOnLoopback(
    (_request, response) => void pipeline(Readable.from(flood()), response).catch(() => {}),
  );
  t.after(api.close);
  const workspace = await daemon.workspace();
  await workspace.post("/v1/toolsets", apiToolset(api.url));
  await workspace.model(t);
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:workspace:api.*"] });

  const turn = await agent.run(call("api.get"));
  assert.match((await agent.results(turn))[0].output, /16777216 bytes/);
  assert.ok(megabytes < 64, `${megabytes} MB were sent`);
  assert.equal((await agent.run("Next", { threadId: turn.threadId })).output, "You said: Next");
});

test("50 large results in one step fit the window together, and each can be read whole", async (t) => {
  const body = `${"x".repeat(200_000)}the end`;
  const api = await startUpstream(t, () => ({ body, headers: { "content-type": "text/plain" } }));
  const workspace = await daemon.workspace();
  await workspace.post("/v1/toolsets", apiToolset(api.url));
  const calls = Array(50).fill({ name: "api__get" });
  const mock = await workspace.model(t, inOrder({ calls }, "Done."), { contextTokens: 32_000 });
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:workspace:api.*"] });

  const turn = await agent.run("Go");
  assert.equal((await agent.run("Next", { threadId: turn.threadId })).output, "Done.");
  assert.equal(mock.requests[1]!.results.length, 50);
  assert.ok(mock.requests.every((request) => JSON.stringify(request.body).length < 4 * 32_000));
  const paths = new Set((await agent.results(turn)).map(({ artifact }) => artifact));
  assert.equal(paths.size, 50);
  assert.ok((await workspace.send("GET", `${agent.path}/artifacts/${[...paths][49]}`)).text.includes(body));
});
