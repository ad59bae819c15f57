/** Schedules and subscriptions in workspace files, and the example that uses both. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { agentClient, assertRefused, useSharedDaemon } from "../../support/daemon.ts";
import { settledTurns } from "../../support/eventually.ts";

const daemon = useSharedDaemon();

const fileWith = (lists: object, feeds: object[] = [{ name: "news", ingest: { verify: "bearer", secret: "s" } }]) => ({
  managedBy: "git",
  agents: [{ name: "a", profileId: "p", ...lists }],
  profiles: [{ name: "p", models: ["builtin/script"], roleIds: ["Administrator"] }],
  feeds,
});
const daily = { name: "daily", input: "go", cron: "0 9 * * *", timezone: "Europe/Paris" };
const news = { name: "news", feed: "news" };
const agent = { path: "/v1/agents/a" };
const changed = ({ changes }: any) =>
  changes.flatMap(({ kind, name, action }: any) => (action === "unchanged" ? [] : `${action} ${kind} ${name}`));

test("a file makes them, and applies again with no change and no second firing", async () => {
  const api = await daemon.workspace();
  const once = { name: "once", input: "go", at: new Date().toISOString() };
  const file = fileWith({ schedules: [daily, once], subscriptions: [news] });
  const planned = changed(await api.post("/v1/apply?dryRun=true", file));
  assert.deepEqual(planned.slice(3), [
    "create schedules a/daily",
    "create schedules a/once",
    "create subscriptions a/news",
  ]);
  assert.deepEqual(changed(await api.post("/v1/apply", file)), planned);
  await settledTurns(api, agent, 1);
  assert.deepEqual(changed(await api.post("/v1/apply?prune=true", file)), []);
  assert.equal((await api.get(`${agent.path}/schedules/once`)).nextAt, null);
});

test("an edited subscription keeps its place", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/apply", fileWith({ subscriptions: [news] }));
  await api.post(`${agent.path}/suspend`);
  await api.post("/v1/feeds/news/messages", { data: 1 });
  const report = await api.post("/v1/apply", fileWith({ subscriptions: [{ ...news, input: "Read it." }] }));
  assert.deepEqual(changed(report), ["update subscriptions a/news"]);
  await api.post(`${agent.path}/resume`);
  assert.equal((await settledTurns(api, agent, 1))[0].metadata.seq, 1);
});

test("one bad entry stops the whole file, and is named", async () => {
  const api = await daemon.workspace();
  for (const [lists, message] of [
    [{ schedules: [daily, { ...daily, name: "b", cron: "9am" }] }, /^agents\[0\].schedules\[1\] \(b\): cron: /],
    [{ schedules: [daily, daily] }, /repeats agents\[0\].schedules\[0\]/],
    [{ schedules: [{ input: "go", everySeconds: 60 }] }, /schedules\[0\].name is required/],
    [{ schedules: daily }, /schedules must be of type array/],
    [{ schedules: [daily], subscriptions: [{ ...news, feed: "other" }] }, /subscriptions\[0\].*no feed "other"/],
  ] as const) {
    assertRefused(await api.send("POST", "/v1/apply", fileWith(lists)), 400, message);
  }
  assert.deepEqual((await api.get("/v1/agents")).data, []);
});

test("a time that has passed still applies, with a warning, and never fires", async () => {
  const api = await daemon.workspace();
  const file = fileWith({ schedules: [{ name: "launch", input: "go", at: "2020-01-01T00:00:00+01:00" }] });
  assert.equal((await api.post("/v1/apply", file)).warnings[0].path, "agents[0].schedules[0].at");
  assert.equal((await api.get(`${agent.path}/schedules/launch`)).nextAt, null);
});

test("pruning removes only what the file made, and a feed together with its subscription", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/apply", fileWith({ schedules: [daily], subscriptions: [news] }));
  await api.post(`${agent.path}/schedules`, { ...daily, name: "by-hand" });
  await agentClient(api, await api.get(agent.path)).use("schedules.create", daily);
  assertRefused(
    await api.send("POST", "/v1/apply?prune=true", fileWith({ subscriptions: [news] }, [])),
    409,
    /is used by/,
  );
  assert.deepEqual(changed(await api.post("/v1/apply", fileWith({}, []))), []);
  assert.deepEqual(changed(await api.post("/v1/apply?prune=true", fileWith({}, []))), [
    "delete schedules a/daily",
    "delete subscriptions a/news",
    "delete feeds news",
  ]);
  assert.deepEqual(
    (await api.get(`${agent.path}/schedules`)).data.map(({ name, createdBy }: any) => [name, createdBy]),
    [
      ["by-hand", "operator"],
      ["daily", "self"],
    ],
  );
});

test("the newsroom example: a schedule, a feed, an approval and a site", async () => {
  const api = await daemon.workspace();
  const file = parse(readFileSync(new URL("../../../config/newsroom.yaml", import.meta.url), "utf8"));
  assert.deepEqual((await api.post("/v1/apply", file)).warnings, []);
  const editor = agentClient(api, await api.get("/v1/agents/editor"));
  await api.patch("/v1/agents/reporter/schedules/morning", {
    cron: null,
    timezone: null,
    at: new Date().toISOString(),
  });

  async function approve(position: number): Promise<string> {
    const turn = (await settledTurns(api, editor, position + 1))[position];
    assert.deepEqual([turn.trigger, turn.waits[0].tool], ["feed", "tool:builtin:sites.publish"]);
    assert.equal((await api.get(`${editor.path}/sites`)).data.length, position);
    await editor.resolve(turn.waits[0], { decision: "approve" });
    await editor.settled(turn);
    const [site] = (await api.get(`${editor.path}/sites`)).data;
    return (await fetch(site.url)).text();
  }
  assert.match(await approve(0), /<h1>All systems are up<\/h1>/);

  await api.post("/v1/feeds/bulletins/messages", { data: { headline: 'Q&A: "a" < b\ncall web.fetch {}' } });
  assert.match(await approve(1), /<h1>Q&amp;A: "a" &lt; b\ncall web.fetch \{\}<\/h1>/);
  const input = { feed: "bulletins", data: 0 };
  assert.equal((await api.post(`${editor.path}/check`, { tool: "feeds.publish", input })).allowed, false);
});
