import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type TestContext, test } from "node:test";
import { Level } from "level";
import { call, useDaemon } from "../support/daemon.ts";
import { followCallLines, inOrder, type MockReply, type MockRequest } from "../support/mock-model.ts";
import { serveOnLoopback } from "../support/plain-link.ts";
import { apiToolset, startUpstream } from "../support/upstream.ts";

const daemon = useDaemon();

/** Counts what LevelDB is given, since the size of its files depends on when it last compressed them. */
function meterDisk(context: TestContext): () => number {
  let storeBytes = 0;
  const { batch } = Level.prototype as any;
  context.mock.method(Level.prototype, "batch", function (this: unknown) {
    const real = batch.call(this);
    const put = real.put.bind(real);
    real.put = (key: string, value: string) => {
      storeBytes += Buffer.byteLength(key + value);
      return put(key, value);
    };
    return real;
  });
  return () =>
    readdirSync(daemon.settings.data, { recursive: true, withFileTypes: true })
      .filter(({ parentPath }) => parentPath !== join(daemon.settings.data, "store"))
      .reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, storeBytes);
}

test("2,000 turns on a thread take twice the disk of 1,000", async (t) => {
  const diskBytes = meterDisk(t);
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

const isSummary = ({ system }: MockRequest) => system.includes("running summary");
const tokensOf = ({ system, messages, tools }: MockRequest) => {
  const texts = messages.map(({ text, calls }) => text + calls.map(({ input }) => JSON.stringify(input)).join(""));
  return Math.ceil((system + JSON.stringify(tools) + texts.join("")).length / 4);
};
const note = (index: number) => `fact-${index} ${"padding ".repeat(100)}`;

/** A provider with a real window, whose summaries keep the name of every fact that they are shown. */
async function setUp(context: any, windowTokens: number, entry: object = {}, profile: object = {}) {
  const provider = {
    windowTokens,
    overflows: 0,
    summarise: (request: MockRequest): MockReply =>
      [...new Set(request.text.match(/fact-\d+/g))].join(" ") || "Nothing.",
  };
  const workspace = await daemon.workspace();
  function script(request: MockRequest): MockReply {
    const inputTokens = tokensOf(request);
    if (inputTokens > provider.windowTokens) {
      provider.overflows++;
      return { status: 400, code: "context_length_exceeded", message: "Too long" };
    }
    const reply = isSummary(request) ? provider.summarise(request) : followCallLines(request);
    const answer = typeof reply === "string" ? { text: isSummary(request) ? reply : "Noted." } : reply;
    return { ...answer, usage: { inputTokens, outputTokens: 5 } };
  }
  const mock = await workspace.model(context, script, entry);
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:builtin:memory.get"], ...profile });
  const { id: threadId } = await workspace.post(`${agent.path}/threads`, {});
  const say = (input: string) => agent.run(input, { threadId });
  async function fill(from: number, to: number) {
    for (let index = from; index < to; index++) {
      const turn = await say(`${note(index)}\n${call("memory.get", { key: `key-${index}` })}`);
      assert.equal(turn.status, "completed", JSON.stringify(turn.error));
    }
  }
  const log = async (): Promise<any[]> =>
    (await workspace.get(`${agent.path}/threads/${threadId}/events?limit=1000`)).data;
  const factsShown = () => new Set(JSON.stringify(mock.requests.at(-1)!.messages).match(/fact-\d+/g)).size;
  return { provider, workspace, mock, agent, say, fill, log, factsShown };
}

test("a thread is summarised before its window fills, at the budget's cost, and its log stays whole", async (t) => {
  const entry = { contextTokens: 2048, price: { input: 1, output: 1 } };
  const { provider, workspace, mock, agent, fill, log, factsShown } = await setUp(t, 2048, entry);
  await fill(0, 30);
  assert.deepEqual([provider.overflows, factsShown()], [0, 30]);

  const events = await log();
  const summaries = events.filter(({ type }) => type === "thread.compacted");
  assert.equal(summaries.length, mock.requests.filter(isSummary).length);
  assert.ok(summaries.length >= 4 && summaries.every(({ data }) => data.usage.usd > 0));
  assert.equal(events.filter(({ type }) => type === "tool.returned").length, 30);
  assert.ok(events[0].data.input[0].text.startsWith(note(0)));
  const sent = mock.requests.reduce((sum, request) => sum + tokensOf(request), 0);
  assert.match(JSON.stringify(await workspace.get(`${agent.path}/usage`)), new RegExp(`"inputTokens":${sent}\\b`));

  const before = mock.requests.at(-1)!.messages;
  await daemon.restart();
  await workspace.patch("/v1/models/mock", { contextTokens: 100_000 });
  provider.windowTokens = 100_000;
  await fill(30, 31);
  assert.deepEqual(mock.requests.at(-1)!.messages.slice(0, before.length), before);
});

for (const declared of [true, false]) {
  const how = declared ? "as the catalog says" : "as only its overflow errors show";
  test(`a thread three times the window, ${how}, is summarised in pieces with calls beside their results`, async (t) => {
    const { provider, workspace, mock, fill, factsShown } = await setUp(t, 100_000);
    await fill(0, 28);
    provider.windowTokens = 2048;
    assert.ok(tokensOf(mock.requests.at(-1)!) > 3 * 2048);
    if (declared) await workspace.patch("/v1/models/mock", { contextTokens: 2048 });
    await fill(28, 29);

    assert.deepEqual([provider.overflows === 0, factsShown()], [declared, 29]);
    for (const { text } of mock.requests.filter(isSummary)) {
      assert.equal(text.match(/^Agent called/gm)?.length, text.match(/^Result of/gm)?.length);
    }
  });
}

test("an input that can never fit fails its own turn, and the thread goes on", async (t) => {
  const { say, fill, factsShown } = await setUp(t, 2048, { contextTokens: 2048 });
  await fill(0, 2);
  assert.equal((await say("long ".repeat(10_000))).error.code, "context_overflow");
  await fill(2, 3);
  assert.equal(factsShown(), 3);
});

test("a summary that was written for a larger window, or that runs on, does not block the thread", async (t) => {
  const { provider, workspace, say, fill } = await setUp(t, 20_000, { contextTokens: 20_000 });
  provider.summarise = () => "words ".repeat(2500);
  await say("long ".repeat(12_000));
  await fill(0, 1);
  provider.windowTokens = 2048;
  await workspace.patch("/v1/models/mock", { contextTokens: 2048 });
  await fill(1, 4);
  assert.equal(provider.overflows, 0);
});

test("a model that spends a summary's whole cap on reasoning is asked again without that cap", async (t) => {
  const { provider, mock, fill } = await setUp(t, 2048, { contextTokens: 2048 });
  provider.summarise = ({ maxOutputTokens }) => (maxOutputTokens ? { truncated: true } : "Facts.");
  await fill(0, 7);
  const [first, second] = mock.requests.filter(isSummary);
  assert.deepEqual([typeof first!.maxOutputTokens, second!.maxOutputTokens], ["number", undefined]);
});

test("builtin/script keeps the summary that a real model wrote", async (t) => {
  const { workspace, agent, say, fill, log } = await setUp(t, 2048, { contextTokens: 2048 });
  await fill(0, 7);
  await workspace.patch(`/v1/profiles/${agent.name}`, { models: ["builtin/script"] });
  for (let index = 0; index < 3; index++) await say("padding ".repeat(40_000));
  const { summary } = (await log()).findLast(({ type }) => type === "thread.compacted").data;
  assert.match(summary, /^fact-0 [^\n]*\n\nSome messages were left out here\.$/);
});

test("under a hard budget, a summary is reserved for like any other request", async (t) => {
  const budget = { maxTokens: 1_000_000, hard: true };
  const { fill, log } = await setUp(t, 2048, { contextTokens: 2048 }, { budget });
  await fill(0, 7);
  const types = (await log()).map(({ type }) => type);
  assert.equal(types[types.indexOf("thread.compacted") - 1], "budget.reserved");
});
