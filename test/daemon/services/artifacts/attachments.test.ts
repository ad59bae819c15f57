import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { assertRefused, call, useSharedDaemon } from "../../../support/daemon.ts";
import { uniquePng } from "../../../support/png.ts";

const daemon = useSharedDaemon();

const isStored = (png: Buffer) => existsSync(join(daemon.settings.data, "blobs", hash("sha256", png)));
const dataUrl = (png: Buffer) => `data:image/png;base64,${png.toString("base64")}`;
const asking = (data: string) => [
  { type: "text", text: "What is this?" },
  { type: "image", mediaType: "image/jpeg", data },
];

async function setUp(t: TestContext, entry: object = {}) {
  const api = await daemon.workspace();
  const mock = await api.model(t, undefined, entry);
  const shown = () => mock.requests.at(-1)!.messages.flatMap(({ images }) => images);
  return { api, agent: await api.agent({ models: ["mock"] }), shown, png: uniquePng() };
}

for (const api of ["openai-chat", "openai-responses", "anthropic"]) {
  test(`an image in the input reaches ${api} in its true type, and stays out of the journal`, async (t) => {
    const { agent, shown, png } = await setUp(t, { api });
    const turn = await agent.run(asking(png.toString("base64").replace(/.{76}/g, "$&\r\n")));
    assert.deepEqual(shown(), [dataUrl(png)]);
    const [queued] = await agent.events(turn);
    assert.deepEqual(queued.data.input[1], { type: "image", mediaType: "image/png", sha256: hash("sha256", png) });
  });
}

test("an image belongs to its thread, and goes with the last thread that has it", async (t) => {
  const { api, agent, png } = await setUp(t);
  const [one, other, without] = await Promise.all(
    [asking(dataUrl(png)), asking(dataUrl(png)), "hi"].map((input) => agent.run(input)),
  );
  const pathIn = ({ threadId }: any) => `${agent.path}/threads/${threadId}/images/${hash("sha256", png)}`;
  assertRefused(await api.send("GET", pathIn(without)), 404);
  const bound = await api.key({ agentId: agent.id });
  assertRefused(await bound.send("GET", pathIn(one)), 404);
  await api.delete(`/v1/api-keys/${bound.keyId}`);
  await api.delete(`${agent.path}/threads/${one.threadId}`);
  assert.deepEqual(Buffer.from(await (await api.open(pathIn(other))).body.arrayBuffer()), png);
  await api.delete(agent.path);
  assert.equal(isStored(png), false);
});

test("a turn that is refused leaves no image behind", async (t) => {
  const { api, agent, png } = await setUp(t);
  const post = (data: string, threadId?: string) =>
    api.send("POST", `${agent.path}/turns`, { input: asking(data), threadId });
  assertRefused(await post("https://example.com/a.png"), 400, /input\[1\].data.*fetches no image/);
  assertRefused(await post(btoa("<svg/>")), 400, /not a PNG/);
  assertRefused(await post("not base64!"), 400, /not base64/);
  assertRefused(await post(dataUrl(png), "thr_missing"), 404);
  assert.equal(isStored(png), false);
});

test("a model can look at an artifact, and still sees it once the artifact is deleted", async (t) => {
  const { api, agent, shown, png } = await setUp(t);
  await api.put(`${agent.path}/artifacts/a.png`, png);
  const { threadId } = await agent.run(call("artifacts.read", { path: "a.png" }));
  await api.delete(`${agent.path}/artifacts/a.png`);
  assert.equal((await agent.run("And now?", { threadId })).status, "completed");
  assert.deepEqual(shown(), [dataUrl(png)]);
  await api.delete(`${agent.path}/threads/${threadId}`);
  assert.equal(isStored(png), false);
});

test("a tool's image reaches the model", async (t) => {
  const { api, agent, shown, png } = await setUp(t);
  const server = createServer((_request, reply) => reply.writeHead(200, { "content-type": "image/png" }).end(png));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const spec = { openapi: "3.1.0", paths: { "/chart": { get: { operationId: "chart" } } } };
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await api.post("/v1/toolsets", { name: "sales", kind: "openapi", spec, baseUrl });
  await agent.run(call("sales.chart"));
  assert.deepEqual(shown(), [dataUrl(png)]);
});

test("a model with a small window is given pages that it is shown whole", async (t) => {
  const { api, agent } = await setUp(t, { contextTokens: 8000 });
  await api.put(`${agent.path}/artifacts/long.txt`, "word ".repeat(20_000));
  const { output, artifact } = await agent.use("artifacts.read", { path: "long.txt" });
  assert.deepEqual([artifact, output.nextOffset], [undefined, output.content.length]);
});
