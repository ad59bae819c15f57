import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { assertRefused, type HttpClient, useSharedDaemon } from "../../support/daemon.ts";

const daemon = useSharedDaemon();
const DROPPED = { code: "UND_ERR_SOCKET" };

const listening = async (client: HttpClient) => ({
  cut: assert.rejects((await client.open("/v1/events")).body.text(), DROPPED),
});

test("a key that expires cuts off every request that it has open", async (context) => {
  const api = await daemon.workspace();
  const mock = await api.model(context, () => ({ text: ["Once", " upon"], fault: "stall" }));
  const agent = await api.agent({ models: ["mock"] });
  const key = await api.key({ expiresAt: "2120-01-01T00:00:00Z" });
  const chat = { model: agent.name, messages: [{ role: "user", content: "Hi" }] };
  const held = [
    key.send("POST", "/openai/v1/chat/completions", chat),
    key.send("POST", "/openai/v1/chat/completions", { ...chat, stream: true }),
    key.send("POST", `${agent.path}/turns`, { input: "Hi", wait: true }),
  ].map((reply) => assert.rejects(reply, DROPPED));
  const thread = await api.post(`${agent.path}/threads`, {});
  const stream = await key.open(`${agent.path}/threads/${thread.id}/events`, { accept: "text/event-stream" });
  const [{ cut }] = await Promise.all([listening(key), mock.request(2)]);
  await api.patch(`/v1/api-keys/${key.keyId}`, { expiresAt: new Date(Date.now() + 200).toISOString() });
  await Promise.all([...held, cut, stream.body.text()]);
  await api.post(`${agent.path}/suspend`);
});

test("a body that is still arriving when its key is deleted changes nothing", async () => {
  const api = await daemon.workspace();
  const key = await api.key();
  const headers = { authorization: `Bearer ${key.secret}`, "content-type": "application/json", expect: "100-continue" };
  const upload = request(`${daemon.url()}/v1/identities`, { method: "POST", headers });
  const cut = once(upload, "error");
  await once(upload, "continue");
  upload.write('{"name":"late"');
  await key.delete(`/v1/api-keys/${key.keyId}`);
  await cut;
  assertRefused(await api.send("GET", "/v1/identities/late"), 404);
});

test("a key that is deleted while its body is arriving makes no key", async () => {
  const api = await daemon.workspace();
  const key = await api.key();
  const headers = { authorization: `Bearer ${key.secret}`, "content-type": "application/json", expect: "100-continue" };
  const upload = request(`${daemon.url()}/v1/api-keys`, { method: "POST", headers });
  await once(upload, "continue");
  await key.get("/v1/api-keys");
  await api.delete(`/v1/api-keys/${key.keyId}`);
  const [reply] = await once(upload.end('{"name":"late"}'), "response");
  assert.equal(reply.resume().statusCode, 401);
  assert.deepEqual((await api.get("/v1/api-keys")).data, []);
});

test("a request that is pipelined behind another is judged by its key as of its turn", async (context) => {
  const api = await daemon.workspace();
  const mock = await api.model(context, () => ({ text: ["Once"], fault: "stall" }));
  const agent = await api.agent({ models: ["mock"] });
  const [kept, deleted] = [await api.key(), await api.key()];
  const post = (path: string, { secret }: { secret: string }, body: string, connection: string) =>
    `POST ${path} HTTP/1.1\r\nhost: writ\r\nauthorization: Bearer ${secret}\r\nconnection: ${connection}\r\n` +
    `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
  const socket = connect(Number(new URL(daemon.url()).port), "127.0.0.1");
  socket.write(
    post(`${agent.path}/turns`, kept, '{"input":"Hi","wait":true}', "keep-alive") +
      post("/v1/identities", deleted, '{"name":"late"}', "close"),
  );
  await mock.request(0);
  await api.delete(`/v1/api-keys/${deleted.keyId}`);
  await api.post(`${agent.path}/suspend`);
  assert.deepEqual((await text(socket)).match(/(?<=HTTP\/1\.1 )\d+/g), ["200", "401"]);
  assertRefused(await api.send("GET", "/v1/identities/late"), 404);
});

test("signing out of the console, or deleting the workspace, cuts off a stream", async () => {
  const api = await daemon.workspace();
  const link = (await api.post("/v1/console/links", {})).path.split("/").at(-1);
  const session = daemon.withKey((await daemon.withKey(link).post("/v1/console/sessions")).token);
  const [ofSession, ofKey] = [await listening(session), await listening(await api.key())];
  await session.delete("/v1/console/session");
  await ofSession.cut;
  await daemon.admin.delete(`/v1/workspaces/${api.id}`);
  await ofKey.cut;
});
