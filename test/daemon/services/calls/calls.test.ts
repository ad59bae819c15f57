import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { callRoutes } from "../../../../daemon/services/calls/routes.ts";
import { searchCalls } from "../../../../daemon/services/calls/search.ts";
import { callsPrefix } from "../../../../daemon/store/call-index.ts";
import { timeKey } from "../../../../daemon/store/keys.ts";
import { openLevelDisk } from "../../../../daemon/store/level-disk.ts";
import { folderWith, writFor } from "../../../support/cli.ts";
import { assertRefused, call, useSharedDaemon } from "../../../support/daemon.ts";
import { recordCalls } from "../../../support/recorded-calls.ts";

const daemon = useSharedDaemon();

const get = (key: string) => call("memory.get", { key });
const keyIs = (value: string) => [{ path: "input.key", op: "eq", value }];
const keysOf = (calls: any[]) => calls.map(({ input }) => input.key);

async function workspaceWithCalls() {
  const api = await daemon.workspace();
  const hooks = [
    { on: "tool.before", do: "block", where: keyIs("blocked") },
    { on: "tool.before", do: "ask", where: keyIs("asked") },
  ];
  const ann = await api.agent({ name: "ann", allow: ["tool:builtin:memory.get"], hooks });
  const bob = await api.agent({ name: "bob" });
  for (const line of [get("allowed"), get("blocked"), call("memory.delete", { key: "denied" })]) await ann.run(line);
  for (const decision of ["approve", "deny"]) {
    const turn = await ann.run(get("asked"));
    await ann.resolve(turn.waits[0], { decision });
    await ann.settled(turn);
  }
  const last = await bob.run(call("memory.set", { key: "large", value: "x".repeat(1000) }));
  return { api, bob, last, search: async (query = "") => (await api.get(`/v1/calls?${query}`)).data };
}

test("calls are found by agent, tool, verdict and time, newest first, in their own workspace alone", async () => {
  const { api, bob, last, search } = await workspaceWithCalls();
  const all = await search();
  assert.deepEqual(
    all.map(({ verdict, approved }: any) => [verdict, approved]),
    [
      ["allow", undefined],
      ["ask", false],
      ["ask", true],
      ["deny", undefined],
      ["block", undefined],
      ["allow", undefined],
    ],
  );
  const [{ seq, at, data }] = await bob.events(last, "tool.called");
  const { callId, tool, input, decision } = data;
  const ids = { agentId: bob.id, agentName: "bob", threadId: last.threadId, turnId: last.id, callId, seq };
  assert.deepEqual(all[0], { at, ...ids, tool, input, verdict: "allow", reason: decision.reason });

  assert.deepEqual(keysOf(await search("agent=bob")), ["large"]);
  assert.deepEqual(keysOf(await search("verdict=deny,block")), ["denied", "blocked"]);
  assert.deepEqual(keysOf(await search("tool=memory.get&verdict=allow&agent=ann")), ["allowed"]);
  assert.deepEqual(await search("tool=memory.*"), all);
  assert.deepEqual(await search("tool=tool:workspace:*"), []);
  const within = all.filter(({ at }: any) => at >= all[4].at && at < all[1].at);
  assert.deepEqual(await search(`since=${all[4].at}&until=${all[1].at}`), within);
  assert.deepEqual((await (await daemon.workspace()).get("/v1/calls")).data, []);

  const exported = await api.send("GET", "/v1/calls/export");
  assert.equal(exported.text, all.map((each: any) => `${JSON.stringify(each)}\n`).join(""));

  const writ = writFor(daemon, api);
  assert.equal((await writ("calls", "--jsonl")).stdout, exported.text);
  assert.deepEqual((await writ("calls", "--json", "--since", "1h", "-n", "2")).json(), all.slice(0, 2));
  const { stdout } = await writ("calls", "--verdict", "deny");
  assert.match(
    stdout,
    /^TIME .*\n\S+Z +ann +memory.delete +deny +{"key":"denied"} +There is no tool named memory.delete\n$/,
  );
});

test("a filter that cannot be read, and a key that may not read, are refused", async () => {
  const api = await daemon.workspace();
  assertRefused(await api.send("GET", "/v1/calls?verdict=denied"), 400, /must be allow, ask, block, deny/);
  assertRefused(await api.send("GET", "/v1/calls?since=yesterday"), 400, /since: must be a time/);
  assertRefused(await api.send("GET", "/v1/calls/export?tool=*x"), 400, /tool: must be like/);
  assertRefused(await api.send("GET", "/v1/calls?agent=nobody"), 404);
  for (const fields of [{ scopes: ["turns", "configure"] }, { agentId: (await api.agent()).id }]) {
    const key = await api.key(fields);
    for (const path of ["/v1/calls", "/v1/calls/export"]) assertRefused(await key.send("GET", path), 403);
  }
});

test("pages have no gap and no repeat across verdicts, and erasing leaves nothing in the index", async () => {
  const api = await daemon.workspace();
  const [busy, gone, kept] = [await api.agent(), await api.agent(), await api.agent()];
  const { id: threadId } = await api.post(`${kept.path}/threads`, { subject: "carol" });
  await kept.run(get("of a subject"), { threadId });
  const ofThread = await kept.run(get("of a thread"));
  await gone.run(get("of an agent"));
  await kept.run(get("stays"));
  const verdictOf = (index: number) => (index % 700 === 0 ? "block" : index % 2 === 0 ? "deny" : "allow");
  await daemon.restart(() =>
    recordCalls(daemon.settings.data, api.id, 2500, (index) => ({
      agentId: busy.id,
      tool: "tool:builtin:memory.get",
      input: { key: index },
      verdict: verdictOf(index),
    })),
  );
  const found = (await writFor(daemon, api)("calls", "--agent", busy.name, "-n", "9999", "--json")).json();
  assert.deepEqual(
    keysOf(found),
    Array.from({ length: 2500 }, (_, index) => 2499 - index),
  );
  const { data, nextCursor } = await api.get("/v1/calls?verdict=block&limit=3");
  const rest = await api.get(`/v1/calls?verdict=block&limit=3&cursor=${nextCursor}`);
  assert.deepEqual([keysOf(data), keysOf(rest.data), rest.nextCursor], [[2100, 1400, 700], [0], null]);

  for (const path of [
    `${kept.path}/subjects/carol`,
    `${kept.path}/threads/${ofThread.threadId}`,
    gone.path,
    busy.path,
  ]) {
    await api.delete(path);
  }
  await daemon.restart(async () => {
    const disk = await openLevelDisk(join(daemon.settings.data, "store"));
    const entries = await disk.range({ prefix: callsPrefix(api.id) }).finally(() => disk.close());
    assert.equal(entries.length, 1);
  });
  assert.deepEqual(keysOf((await api.get("/v1/calls")).data), ["stays"]);
});

test("a search that matches nothing stops, and says where to go on, however long the history", async () => {
  let read = 0;
  const range = async ({ limit }: any) =>
    Array.from({ length: limit }, () => [`${timeKey(2 ** 40 - read++)}/agent/thread/1`, " {}\ntool:builtin:web.fetch"]);
  const [search] = callRoutes({ store: { durable: { range } } } as any);
  const query = { tool: "billing.*", verdict: "allow" };
  const { data, nextCursor }: any = await search.handle({ caller: { workspaceId: "endless" }, query } as any);
  assert.deepEqual([data, typeof nextCursor, read], [[], "string", 50_000]);
});

test("a quiet agent's calls are found without reading everyone else's", async (context) => {
  const data = folderWith(context);
  const isQuiet = (index: number) => index % 2000 < 10;
  const verdictOf = (index: number) => (index % 2 === 0 ? "allow" : "deny");
  await recordCalls(data, "w", 8010, (index) => ({
    agentId: isQuiet(index) ? "quiet" : "busy",
    tool: "tool:builtin:memory.get",
    input: { key: index },
    verdict: verdictOf(index),
  }));
  const disk = await openLevelDisk(join(data, "store"));
  async function search(filter: object) {
    const stretches = [];
    for await (const stretch of searchCalls(disk, { workspaceId: "w", agentId: "quiet", ...filter }))
      stretches.push(stretch);
    const calls = stretches.flatMap(({ calls }) => calls);
    return { calls, keys: calls.map(({ input }) => JSON.parse(input).key), stretches };
  }
  const expected = Array.from({ length: 8010 }, (_, index) => 8009 - index).filter(isQuiet);
  const all = await search({});
  const since = new Date(Number(all.calls.at(-5)!.position.split("/")[0]));
  const some = await search({ verdicts: ["allow"], since });
  await disk.close();
  assert.deepEqual(all.keys, expected);
  assert.ok(all.stretches.reduce((sum, { scanned }) => sum + scanned, 0) < 4000);
  assert.deepEqual(
    some.keys,
    expected.filter((index) => verdictOf(index) === "allow" && index >= 4),
  );
});
