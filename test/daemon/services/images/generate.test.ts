import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import OpenAI from "openai";
import { call, useSharedDaemon } from "../../../support/daemon.ts";
import { uniquePng } from "../../../support/png.ts";

const daemon = useSharedDaemon();

const PNG = uniquePng();
const KEY = "sk-images-0123456789";
const REPLY: OpenAI.ImagesResponse = {
  created: 1,
  data: [{ b64_json: PNG.toString("base64") }],
  usage: {
    input_tokens: 10,
    output_tokens: 1000,
    total_tokens: 1010,
    input_tokens_details: { text_tokens: 10, image_tokens: 0 },
  },
};
const send = (reply: ServerResponse, body: unknown, status = 200) =>
  reply.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

async function setUp(t: TestContext, entry: object = {}) {
  const provider = { requests: [] as any[], answer: (reply: ServerResponse): unknown => send(reply, REPLY) };
  const server = createServer((request, reply) => {
    void json(request).then((body) => {
      provider.requests.push({ url: request.url, authorization: request.headers.authorization, body });
      provider.answer(reply);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const api = await daemon.workspace();
  await api.post("/v1/connections", { name: "openai", hosts: [host], auth: { type: "bearer", token: KEY } });
  const model = {
    name: "painter",
    api: "openai-images",
    baseUrl: `http://${host}/v1`,
    model: "gpt-image-1",
    connection: "openai",
    price: { input: 5, output: 40 },
    ...entry,
  };
  await api.post("/v1/models", model);
  return { api, provider, model };
}

const FLAT = { model: "dall-e-3", price: { input: 0, output: 0, image: 0.04 } };
const PAINT = call("images.generate", { prompt: "a fox" });

test("an image is asked for as the official client asks, saved as an artifact, and charged", async (t) => {
  const { api, provider, model } = await setUp(t, { options: { quality: "low" } });
  const agent = await api.agent();
  const turn = await agent.run(call("images.generate", { prompt: "a fox", size: "1024x1024" }));
  const [{ output }] = await agent.results(turn);
  assert.deepEqual([output.model, output.mediaType], ["painter", "image/png"]);
  const saved = await api.open(`${agent.path}/artifacts/${output.path}`);
  assert.deepEqual(Buffer.from(await saved.body.arrayBuffer()), PNG);
  assert.equal(turn.usage.usd, 0.04005);

  const client = new OpenAI({ baseURL: model.baseUrl, apiKey: KEY });
  await client.images.generate({ model: "gpt-image-1", prompt: "a fox", size: "1024x1024", quality: "low", n: 1 });
  assert.deepEqual(provider.requests[0], provider.requests[1]);
});

test("the profile picks the model, and the snapshot fixes it", async (t) => {
  const { api, provider, model } = await setUp(t);
  await api.post("/v1/models", { ...model, ...FLAT, name: "second" });
  const hooks = [{ on: "tool.before", do: "ask" }];
  const agent = await api.agent({ models: ["second", "builtin/script"], hooks });
  const turn = await agent.run(call("images.generate", { prompt: "a fox", path: "fox.png" }));
  await api.patch("/v1/models/second", { model: "another" });
  await agent.resolve(turn.waits[0], { decision: "approve" });
  assert.equal((await agent.settled(turn)).usage.usd, 0.04);
  assert.deepEqual(provider.requests[0].body, {
    model: "dall-e-3",
    prompt: "a fox",
    n: 1,
    response_format: "b64_json",
  });
  assert.equal((await api.get(`${agent.path}/artifacts`)).data[0].path, "fox.png");
});

test("twenty threads spend no more than a hard budget", async (t) => {
  const { api, provider } = await setUp(t, FLAT);
  const agent = await api.agent({ budget: { maxUsd: 0.1, hard: true } });
  const turns = await Promise.all(Array.from({ length: 20 }, () => agent.run(`${PAINT}\n${PAINT}`)));
  assert.equal(provider.requests.length, 2);
  assert.equal(
    turns.reduce((usd, { usage }) => usd + usage.usd, 0),
    0.08,
  );
  const results = (await Promise.all(turns.map(agent.results))).flat();
  assert.equal(results.filter(({ status, output }) => status === "error" && /hard maxUsd/.test(output)).length, 38);
});

test("a reservation is refunded down to what was used, and whole when the provider refuses", async (t) => {
  const { api, provider } = await setUp(t);
  const agent = await api.agent({ budget: { maxUsd: 1, hard: true } });
  assert.equal((await agent.run(`${PAINT}\n${PAINT}`)).usage.usd, 0.0801);
  provider.answer = (reply) => send(reply, { error: { message: `Not safe, ${KEY}`, code: "moderation_blocked" } }, 400);
  const refused = await agent.run(PAINT);
  assert.equal(refused.usage.usd, 0);
  assert.match(refused.output, /400: Not safe/);
  assert.ok(!refused.output.includes(KEY));
});

test("an answer that is lost or unusable is still charged", async (t) => {
  const { api, provider } = await setUp(t, FLAT);
  const answers = [
    ["unknown", (reply: ServerResponse) => reply.destroy()],
    ["error", (reply: ServerResponse) => send(reply, { data: [{ url: "https://example.com/fox.png" }] })],
    ["error", (reply: ServerResponse) => send(reply, null)],
  ] as const;
  for (const [status, answer] of answers) {
    provider.answer = answer;
    const agent = await api.agent();
    const turn = await agent.run(PAINT);
    assert.deepEqual([(await agent.results(turn))[0].status, turn.usage.usd], [status, 0.04]);
  }
});

test("a call that is cancelled while it waits for the budget never ran, and costs nothing", async (t) => {
  const { api, provider } = await setUp(t, FLAT);
  const agent = await api.agent({ budget: { maxUsd: 0.05, hard: true } });
  const asked = new Promise((resolve) => (provider.answer = resolve));
  const turn = await agent.start(`${PAINT}\n${PAINT}`);
  await asked;
  const { usage } = await api.post(`${agent.path}/turns/${turn.id}/cancel`);
  assert.deepEqual(
    (await agent.results(turn)).map(({ status }) => status),
    ["cancelled", "unknown"],
  );
  assert.deepEqual([usage.usd, provider.requests.length], [0.04, 1]);
});

test("nothing is sent for an image that could not be charged or saved", async (t) => {
  const { api, provider } = await setUp(t, { price: undefined });
  const outputOf = async (fields: object, input: object = {}) =>
    (await (await api.agent(fields)).use("images.generate", { prompt: "a fox", ...input })).output;
  assert.match(await outputOf({ budget: { maxUsd: 1 } }), /painter has no price/);
  assert.match(await outputOf({}, { path: "../fox.png" }), /must be relative/);
  await api.delete("/v1/models/painter");
  assert.match(await outputOf({}), /no image model/);
  assert.deepEqual(provider.requests, []);
});
