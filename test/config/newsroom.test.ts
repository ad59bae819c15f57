import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { agentClient, useDaemon } from "../support/daemon.ts";
import { settledTurns } from "../support/eventually.ts";

const daemon = useDaemon();

test("the newsroom example: a schedule, a feed, an approval and a site", async () => {
  const api = await daemon.workspace();
  const file = parse(readFileSync(new URL("../../config/newsroom.yaml", import.meta.url), "utf8"));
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
