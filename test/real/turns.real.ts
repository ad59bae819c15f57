/** Whole turns on a real model server. They check the protocol and not the model's sense, so the smallest will do. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { useDaemon } from "../support/daemon.ts";
import { startUpstream } from "../support/upstream.ts";

const {
  WRIT_REAL_URL: baseUrl,
  WRIT_REAL_MODEL: model = "default",
  WRIT_REAL_KEY: token,
  WRIT_REAL_APIS: apiList = "openai-chat,openai-responses,anthropic",
} = process.env;

if (!baseUrl) {
  console.error("Set WRIT_REAL_URL to a model server's address, such as http://127.0.0.1:8080/v1. See docs/models.md.");
  process.exit(1);
}

const APIS = apiList.split(",").map((api) => api.trim());
const ASK = "Use your tool to look up the weather in Oslo, and then tell me.";
const city = { name: "city", in: "query", required: true, schema: { type: "string", enum: ["Oslo", "Lima"] } };
const SPEC = {
  openapi: "3.1.0",
  paths: { "/": { get: { operationId: "now", summary: "The weather", parameters: [city] } } },
};

const daemon = useDaemon();

async function setUp(context: any, api: string, profile: object = {}) {
  const workspace = await daemon.workspace();
  const weather = await startUpstream(context, () => ({ body: { sky: "clear" } }));
  await workspace.post("/v1/apply", {
    connections: token ? [{ name: "key", hosts: [new URL(baseUrl!).host], auth: { type: "bearer", token } }] : [],
    models: [{ name: "real", api, baseUrl, model, connection: token ? "key" : undefined, maxOutputTokens: 1024 }],
    toolsets: [{ name: "weather", kind: "openapi", spec: SPEC, baseUrl: weather.url }],
  });
  const agent = await workspace.agent({
    models: ["real"],
    allow: ["tool:workspace:weather.*"],
    maxSteps: 8,
    ...profile,
  });
  async function complete(input: string, threadId?: string) {
    const turn = await agent.run(input, { threadId });
    assert.equal(turn.status, "completed", JSON.stringify(turn.error));
    assert.notEqual(turn.output, "");
    return turn;
  }
  return { workspace, weather, agent, complete };
}

for (const api of APIS) {
  describe(api, () => {
    test("a call runs, the model answers, and the server counts the tokens", async (t) => {
      const { weather, agent, complete } = await setUp(t, api);
      const turn = await complete(ASK);
      assert.deepEqual((await agent.results(turn))[0].output, { status: 200, body: { sky: "clear" } });
      assert.match(weather.requests[0]!.url.search, /^\?city=(Oslo|Lima)$/);
      for (const { data } of await agent.events(turn, "model.responded")) {
        assert.ok(!data.estimated && data.usage.inputTokens > 0 && data.usage.outputTokens > 0, JSON.stringify(data));
      }
    });

    test("a blocked call does not run, and the server accepts its result", async (t) => {
      const hooks = [{ on: "tool.before", do: "block", message: "Not today. Tell the user, and do not try again" }];
      const { weather, agent, complete } = await setUp(t, api, { hooks });
      assert.equal((await agent.results(await complete(ASK)))[0].status, "denied");
      assert.deepEqual(weather.requests, []);
    });

    test("a thread goes on after it is summarised", async (t) => {
      const { workspace, agent, complete } = await setUp(t, api, { allow: [] });
      const { threadId } = await complete(`Say hello. ${"Ignore this. ".repeat(300)}`);
      await workspace.patch("/v1/models/real", { contextTokens: 1100 });
      assert.ok((await agent.events(await complete("Say hello again.", threadId), "thread.compacted")).length > 0);
    });
  });
}

test("one thread, with its calls, moves from each API to the next", async (t) => {
  const { workspace, agent, complete } = await setUp(t, APIS[0]!);
  const first = await complete(ASK);
  assert.equal((await agent.results(first))[0].status, "ok");
  for (const api of APIS.toReversed()) {
    await workspace.patch("/v1/models/real", { api });
    await complete(ASK, first.threadId);
  }
});
