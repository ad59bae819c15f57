import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, useDaemon } from "../../../support/daemon.ts";

const daemon = useDaemon({ limits: { agentStorageBytes: 10_000 } });

async function setUp() {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const found = async (query: string, more = "") =>
    (await api.get(`${agent.path}/memory-search?query=${encodeURIComponent(query)}${more}`)).data.map(
      ({ key }: any) => key,
    );
  return { api, agent, memory: `${agent.path}/memory`, found };
}

test("the routes and the tools reach the same keys", async () => {
  const { api, agent, memory } = await setUp();
  await api.put(`${memory}/notes/a b`, { value: { n: 1 } });
  await agent.use("memory.set", { key: "notes/c", value: null });
  await agent.use("memory.set", { key: "other", value: 3 });
  assert.deepEqual((await agent.use("memory.get", { key: "notes/a b" })).output, {
    key: "notes/a b",
    value: { n: 1 },
    version: 1,
  });
  const page = await api.get(`${memory}?prefix=notes/&limit=1`);
  const next = await api.get(`${memory}?prefix=notes/&cursor=${page.nextCursor}`);
  assert.deepEqual(
    [...page.data, ...next.data].map(({ value }) => value),
    [{ n: 1 }, null],
  );
  const listed = await agent.use("memory.list", { prefix: "notes/", after: "notes/a b" });
  assert.deepEqual(listed.output, { keys: ["notes/c"], more: false });
  await api.delete(`${memory}/other`);
  assertRefused(await api.send("GET", `${memory}/other`), 404);
  assertRefused(await api.send("PUT", `${memory}/a%00`, { value: 1 }), 400, /control characters/);
  assertRefused(await api.send("GET", `${memory}-search`), 400, /query/);
});

test("an agent's memory is its own, and the workspace's is shared within the workspace", async () => {
  const { api, agent } = await setUp();
  const [colleague, stranger] = [await api.agent(), (await setUp()).agent];
  await agent.use("memory.set", { key: "k", value: "private plan" });
  await agent.use("memory.set", { key: "k", value: "shared plan", scope: "workspace" });
  const seen = async (asker: typeof agent, scope: string) =>
    (await asker.use("memory.search", { query: "plan", scope })).output.results.map(({ value }: any) => value);
  assert.deepEqual(await seen(agent, "agent"), ["private plan"]);
  assert.deepEqual(await seen(colleague, "agent"), []);
  assert.deepEqual(await seen(colleague, "workspace"), ["shared plan"]);
  assert.deepEqual(await seen(stranger, "workspace"), []);
  assert.equal((await api.get("/v1/memory-search?query=plan")).data[0].value, "shared plan");
});

test("of writers that expect the same version, one wins", async () => {
  const { api, agent } = await setUp();
  const write = (value: number) => agent.use("memory.set", { key: "lock", value, scope: "workspace", ifVersion: 0 });
  const results = await Promise.all([1, 2, 3, 4, 5].map(write));
  assert.equal(results.filter(({ status }) => status === "ok").length, 1);
  assertRefused(await api.send("DELETE", "/v1/memory/lock", undefined, { "if-match": '"2"' }), 412, /version 1/);
  assert.equal((await api.put("/v1/memory/lock", { value: 0 }, { "if-match": '"1"' })).version, 2);
});

test("one customer's thread finds nothing of another's, and cannot write what another could read", async () => {
  const { api, agent, memory } = await setUp();
  const as = (subject: string | undefined, tool: string, input: object) =>
    agent.use(tool, input, { thread: { subject } });
  await api.put("/v1/memory/hours", { value: "9 to 5" });
  await as("a", "memory.set", { key: "card", value: "visa" });
  for (const other of ["b", "A", "a/", "a/memory", undefined]) {
    assert.equal((await as(other, "memory.get", { key: "card" })).output.value, null);
    assert.deepEqual((await as(other, "memory.list", {})).output.keys, []);
    assert.deepEqual((await as(other, "memory.search", { query: "visa" })).output.results, []);
  }
  assert.equal((await api.get(`${memory}/card?subject=a`)).value, "visa");
  assert.equal((await as("a", "memory.get", { key: "hours", scope: "workspace" })).output.value, "9 to 5");
  assert.equal((await as("a", "memory.set", { key: "hours", value: 0, scope: "workspace" })).status, "denied");
  assert.equal((await as("a", "memory.delete", { key: "hours", scope: "workspace" })).status, "denied");
});

test("a search follows writes, deletes and erasure at once", async () => {
  const { api, agent, memory, found } = await setUp();
  const put = (key: string, value: string) => api.put(`${memory}/${key}?subject=a`, { value });
  await put("pet", "a cat");
  assert.deepEqual(await found("cat", "&subject=a"), ["pet"]);
  await put("pet", "a dog");
  await put("toy", "a cat");
  assert.deepEqual(await found("cat", "&subject=a"), ["toy"]);
  await api.delete(`${memory}/toy?subject=a`);
  assert.deepEqual(await found("cat", "&subject=a"), []);
  await api.delete(`${agent.path}/subjects/a`);
  await put("walks", "with the dog, in the park, each morning");
  assert.deepEqual(await found("dog", "&subject=a&limit=1"), ["walks"]);
});

test("a full namespace refuses more, but lets a value shrink or go", async () => {
  const { api, memory } = await setUp();
  for (const base of [memory, "/v1/memory"]) {
    const put = (key: string, length: number) => api.send("PUT", `${base}/${key}`, { value: "x".repeat(length) });
    for (let again = 0; again < 2; again++) assert.equal((await put("a", 6000)).status, 200);
    assertRefused(await put("b", 6000), 409, /limits.agentStorageBytes/);
    await put("a", 10);
    assert.equal((await put("b", 6000)).status, 200);
    await api.delete(`${base}/b`);
    assert.equal((await put("c", 9000)).status, 200);
  }
});
