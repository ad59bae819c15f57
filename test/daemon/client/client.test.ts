import assert from "node:assert/strict";
import { test } from "node:test";
import { build } from "esbuild";
import {
  ConnectionError,
  connect,
  createClient,
  fetchTransport,
  type Transport,
} from "../../../daemon/client/index.ts";
import { useSharedDaemon } from "../../support/daemon.ts";

const daemon = useSharedDaemon();

test("lists run through their pages, names stay inside their paths, and refusals carry their codes", async () => {
  const workspace = await daemon.workspace();
  const client = createClient(fetchTransport(daemon.url()), { apiKey: (await workspace.key()).secret });
  const name = "Zoë? #1 100%";
  const { version } = await client.roles.create({ name, allow: [] });
  const names: string[] = [];
  for await (const role of client.roles.each({ limit: 1 })) names.push(role.name);
  assert.deepEqual(names, ["Administrator", "WebOnly", name]);
  await client.roles.update(name, { allow: ["tool:*"] }, version);
  await assert.rejects(client.roles.delete(name, version), { status: 412, code: "version_mismatch" });
  await client.roles.delete(name);
  await assert.rejects(client.roles.get(name), { status: 404, code: "not_found" });
});

test("the workspace's turns come newest first, across agents and pages", async () => {
  const workspace = await daemon.workspace();
  const client = connect({ socketPath: `${daemon.settings.data}/admin.sock`, workspace: workspace.name });
  const agents = [await workspace.agent(), await workspace.agent(), await workspace.agent()];
  const started: string[] = [];
  for (const index of [0, 1, 2, 2, 0, 1, 0]) started.unshift((await agents[index].run("Hello")).id);
  const listed: string[] = [];
  for await (const { id } of client.turns.each({ limit: 2 })) listed.push(id);
  assert.deepEqual(listed, started);
  const confined = await workspace.key({ agentId: agents[0].id });
  for (const path of ["/v1/turns", `/v1/turns/${started[0]}`, "/v1/events", "/v1/export"]) {
    assert.equal((await confined.send("GET", path)).status, 403);
  }
});

test("the workspace's stream sends nothing more to a key that was deleted", async () => {
  const workspace = await daemon.workspace();
  const [agent, key] = [await workspace.agent(), await workspace.key()];
  const { body } = await key.open("/v1/events");
  let received = "";
  const closed = new Promise((resolve) =>
    body
      .on("data", (chunk) => (received += chunk))
      .on("error", resolve)
      .on("end", resolve),
  );
  await workspace.delete(`/v1/api-keys/${key.keyId}`);
  await agent.run("Hello");
  await closed;
  assert.doesNotMatch(received, /data:/);
});

test("a thread's stream has no gap and no repeat, though it is cut in the middle of an event", async () => {
  const workspace = await daemon.workspace();
  const agent = await workspace.agent();
  const { threadId } = await agent.run("Größe");
  const resumedFrom: string[] = [];
  const cutOnce: Transport = async (request) => {
    const { status, body } = await fetchTransport(daemon.url())(request);
    const isFirst = resumedFrom.push(request.headers["last-event-id"]) === 1;
    async function* byteByByte() {
      let text = "";
      for await (const chunk of body) {
        for (const byte of chunk) {
          text += String.fromCharCode(byte);
          if (isFirst && /id: 3\n.*\ndata: {$/.test(text.slice(-50))) throw new Error("The connection dropped");
          yield Uint8Array.of(byte);
        }
      }
    }
    return { status, body: byteByByte() };
  };
  const client = createClient(cutOnce, { apiKey: (await workspace.key()).secret });
  const events = [];
  for await (const event of client.agent(agent.name).threads.follow(threadId)) {
    events.push(event);
    if (event.type === "turn.completed") break;
  }
  assert.deepEqual(events, (await workspace.get(`${agent.path}/threads/${threadId}/events`)).data);
  assert.deepEqual(resumedFrom, ["0", "2"]);
});

test("a page from a proxy is not taken for the daemon's reply", async () => {
  for (const status of [200, 302, 502]) {
    const client = createClient(async () => ({ status, body: new Blob(["<html>"]).stream() }));
    await assert.rejects(
      client.health(),
      (error) => error instanceof ConnectionError && error.message.includes(`${status}`),
    );
  }
});

test("the client bundles for a browser, with none of the daemon's code", async () => {
  const entryPoints = ["client", "transport"].map((name) => `daemon/client/${name}.ts`);
  const absWorkingDir = new URL("../../..", import.meta.url).pathname;
  const { metafile } = await build({
    entryPoints,
    absWorkingDir,
    bundle: true,
    write: false,
    outdir: "out",
    metafile: true,
  });
  assert.deepEqual(
    Object.keys(metafile.inputs).filter((file) => !/daemon\/client\/|eventsource-parser/.test(file)),
    [],
  );
});
