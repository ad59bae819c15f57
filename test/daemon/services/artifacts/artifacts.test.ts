import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, watch } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { assertRefused, call, useDaemon } from "../../../support/daemon.ts";

const daemon = useDaemon({ limits: { artifactBytes: 300_000, agentStorageBytes: 700_000, shownOutputBytes: 2000 } });

const digest = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
const isStored = (content: string | Buffer) => existsSync(join(daemon.settings.data, "blobs", digest(content)));
const unique = () => randomBytes(12).toString("hex");
const BINARY = { "content-type": "application/octet-stream" };

async function setUp() {
  const api = await daemon.workspace();
  const agent = await api.agent();
  return { api, agent, files: `${agent.path}/artifacts` };
}

/** A PUT whose path is sent as written, and whose body the test writes piece by piece. */
async function rawUpload(api: { key(): Promise<{ secret: string }> }, path: string) {
  const { hostname, port } = new URL(daemon.url());
  const headers = { authorization: `Bearer ${(await api.key()).secret}` };
  const upload = request({ hostname, port, path, method: "PUT", headers, agent: false });
  const status = once(upload, "response").then(([reply]) => reply.resume().statusCode);
  return { upload, status };
}

test("each write is a version, and each version can be downloaded", async () => {
  const { api, agent, files } = await setUp();
  const bytes = randomBytes(200_000);
  const first = await api.put(`${files}/a/b.bin`, bytes, BINARY);
  assert.deepEqual([first.path, first.version, first.bytes, first.sha256], ["a/b.bin", 1, 200_000, digest(bytes)]);
  assert.equal((await api.put(`${files}/a/b.bin`, "", BINARY)).version, 2);
  assert.equal(await api.get(`${files}/a/b.bin`), "");
  assert.deepEqual(Buffer.from(await (await api.open(`${files}/a/b.bin?version=1`)).body.arrayBuffer()), bytes);
  const versions = await api.get(`${agent.path}/artifact-versions/a/b.bin`);
  assert.deepEqual(
    versions.data.map(({ version }: any) => version),
    [2, 1],
  );
  assert.deepEqual((await api.get(`${files}?prefix=a/`)).data, [versions.data[0]]);
  assertRefused(await api.send("GET", `${files}/a/b.bin?version=3`), 404, /version 3/);
  assertRefused(await api.send("PUT", `${files}/a/b.bin`, "x", { "if-match": '"1"' }), 412, /version 2/);
});

test("writes to one path at once get a version each", async () => {
  const { api, files } = await setUp();
  const written = await Promise.all(Array.from({ length: 9 }, (_, index) => api.put(`${files}/x`, String(index % 2))));
  assert.equal(
    written
      .map(({ version }) => version)
      .sort((left, right) => left - right)
      .join(""),
    "123456789",
  );
});

test("a page that an agent wrote is only ever a download", async () => {
  const { api, agent, files } = await setUp();
  const path = `é"'; x.html`;
  await agent.use("artifacts.write", { path, content: "<script>1</script>" });
  const { headers, text } = await api.send("GET", `${files}/${encodeURIComponent(path)}`);
  assert.equal(text, "<script>1</script>");
  assert.equal(
    headers["content-disposition"],
    `attachment; filename="_____x.html"; filename*=UTF-8''%C3%A9%22%27%3B%20x.html`,
  );
  assert.equal(headers["x-content-type-options"], "nosniff");
  assert.equal(headers["content-security-policy"], "default-src 'none'; sandbox");
});

test("the same bytes are stored once, until the last artifact that has them is deleted", async () => {
  const [one, other, content] = [await setUp(), await setUp(), unique()];
  const count = () => readdirSync(join(daemon.settings.data, "blobs")).length;
  const before = count();
  for (const { api, files } of [one, one, other]) await api.put(`${files}/same`, content, BINARY);
  assert.equal(count(), before + 1);
  await one.api.delete(`${one.files}/same`);
  assertRefused(await one.api.send("GET", `${one.files}/same?version=1`), 404);
  assertRefused(await one.api.send("DELETE", `${one.files}/same`), 404);
  assert.equal(await other.api.get(`${other.files}/same`), content);
  assert.deepEqual((await other.agent.use("artifacts.delete", { path: "same" })).output, {
    path: "same",
    deleted: true,
  });
  assert.equal(count(), before);
});

test("a path has one spelling, and cannot leave its owner", async () => {
  const { api, agent, files } = await setUp();
  for (const path of ["../x", "a/../../x", "/etc/x", "a//b", "a/./b", "a/", "a\\b", "a\u0000b", "a\tb", "\ud800"]) {
    const { status, output } = await agent.use("artifacts.write", { path, content: "x" });
    assert.deepEqual([path, status, output.startsWith("path")], [path, "error", true]);
  }
  for (const path of ["../x", "%2e%2e%2fx", "a%00b", ""]) {
    const { upload, status } = await rawUpload(api, `${files}/${path}`);
    upload.end("x");
    assert.equal(await status, 400, path);
  }
  assert.deepEqual((await api.get(files)).data, []);
});

test("agents, and the subjects of one agent, find nothing of each other's", async () => {
  const { api, agent, files } = await setUp();
  await agent.use("artifacts.write", { path: "bill.txt", content: "12" }, { thread: { subject: "a" } });
  const stranger = await api.agent();
  for (const [asker, thread] of [
    [agent, { subject: "a/" }],
    [agent, {}],
    [stranger, { subject: "a" }],
  ] as const) {
    assert.match((await asker.use("artifacts.read", { path: "bill.txt" }, { thread })).output, /no artifact/);
    assert.deepEqual((await asker.use("artifacts.list", {}, { thread })).output.artifacts, []);
    assert.equal((await asker.use("artifacts.delete", { path: "bill.txt" }, { thread })).output.deleted, false);
  }
  assert.equal(await api.get(`${files}/bill.txt?subject=a`), "12");
  assertRefused(await (await api.key({ agentId: agent.id })).send("GET", `${files}/bill.txt?subject=a`), 403);
  assertRefused(await (await api.key({ scopes: ["read"] })).send("PUT", `${files}/x`, "x"), 403);
});

test("reading page by page gives the whole text, with no page cut short", async () => {
  const { agent } = await setUp();
  const content = `\ufeff${'日本語 "quoted"\n\u0001😀'.repeat(250)}`;
  await agent.use("artifacts.write", { path: "long.txt", content });
  let read = "";
  for (let offset = 0; offset !== null; ) {
    const { output, artifact } = await agent.use("artifacts.read", { path: "long.txt", offset });
    assert.equal(artifact, undefined);
    read += output.content;
    offset = output.nextOffset;
  }
  assert.equal(read, content);
});

test("bytes that are not text go in and out as base64", async () => {
  const { agent } = await setUp();
  await agent.use("artifacts.write", { path: "raw", content: "/w\nD+", encoding: "base64" });
  assert.match((await agent.use("artifacts.read", { path: "raw" })).output, /not UTF-8.*base64/);
  assert.equal((await agent.use("artifacts.read", { path: "raw", encoding: "base64" })).output.content, "/wD+");
  const bad = await agent.use("artifacts.write", { path: "raw", content: "what?", encoding: "base64" });
  assert.match(bad.output, /not base64/);
});

test("the list comes in pages", async () => {
  const { api, agent, files } = await setUp();
  for (const path of ["a/1", "a/2", "a/3", "b"]) await api.put(`${files}/${path}`, "x");
  const list = async (input: object) => {
    const { artifacts, more } = (await agent.use("artifacts.list", { prefix: "a/", limit: 2, ...input })).output;
    return [artifacts.map(({ path }: any) => path), more];
  };
  assert.deepEqual(await list({}), [["a/1", "a/2"], true]);
  assert.deepEqual(await list({ after: "a/2" }), [["a/3"], false]);
});

test("an upload past the limit is refused, whether or not it gives its length", async () => {
  const { api, files } = await setUp();
  assertRefused(await api.send("PUT", `${files}/big`, Buffer.alloc(300_001)), 413, /limits.artifactBytes/);
  const { upload, status } = await rawUpload(api, `${files}/big`);
  upload.write(Buffer.alloc(300_001));
  assert.equal(await status, 413);
  upload.destroy();
  assert.deepEqual(readdirSync(join(daemon.settings.data, "incoming")), []);
  assertRefused(
    await api.send("PUT", `${files}/form`, "x", { "content-type": "multipart/form-data; boundary=b" }),
    400,
  );
});

test("memory and artifacts share one quota, which deleting and erasing give back", async () => {
  const { api, agent, files } = await setUp();
  const fill = () => api.send("PUT", `${files}/fill`, Buffer.alloc(250_000));
  await api.put(`${agent.path}/memory/big?subject=a`, { value: "x".repeat(250_000) });
  assert.equal((await fill()).status, 201);
  assertRefused(await fill(), 409, /limits.agentStorageBytes/);
  assertRefused(await api.send("PUT", `${agent.path}/memory/more`, { value: "x".repeat(250_000) }), 409);
  await api.delete(`${agent.path}/subjects/a`);
  assert.equal((await fill()).status, 201);
  await api.delete(`${files}/fill`);
  const statuses = await Promise.all([fill(), fill(), fill(), fill()]);
  assert.deepEqual(
    statuses.map(({ status }) => status).sort((left, right) => left - right),
    [201, 201, 409, 409],
  );
});

test("erasing a subject, an agent or a workspace frees its files", async () => {
  const { api, agent, files } = await setUp();
  const other = await api.agent();
  const contents = [unique(), unique(), unique(), unique()];
  const paths = [`${files}/x?subject=a`, `${files}/x?subject=ab`, `${files}/x`, `${other.path}/artifacts/x`];
  for (const [index, path] of paths.entries()) await api.put(path, contents[index]);
  await api.delete(`${agent.path}/subjects/a`);
  assert.deepEqual(contents.map(isStored), [false, true, true, true]);
  await api.delete(agent.path);
  assert.deepEqual(contents.map(isStored), [false, false, false, true]);
  await daemon.admin.delete(`/v1/workspaces/${api.id}`);
  assert.deepEqual(contents.map(isStored), [false, false, false, false]);
});

test("an upload that outlasts its agent is refused, and leaves no file", async (t) => {
  const { api, agent, files } = await setUp();
  const content = unique();
  const incoming = watch(join(daemon.settings.data, "incoming"));
  t.after(() => incoming.close());
  const { upload, status } = await rawUpload(api, `${files}/late`);
  upload.write(content);
  await once(incoming, "change");
  await api.delete(agent.path);
  upload.end();
  assert.equal(await status, 404);
  assert.equal(isStored(content), false);
});

test("an oversized result is an artifact of the thread's subject, and goes with the thread", async () => {
  const { api, agent, files } = await setUp();
  const value = unique().repeat(500);
  await api.put(`${agent.path}/memory/big?subject=a`, { value });
  const turn = await agent.run(call("memory.get", { key: "big" }), { thread: { subject: "a" } });
  const [{ output, artifact }] = await agent.results(turn);
  assert.ok(output.length <= 2000 && output.includes(artifact));
  const whole = await api.get(`${files}/${artifact}?subject=a`);
  assert.equal(JSON.parse(whole).value, value);
  assertRefused(await api.send("GET", `${files}/${artifact}`), 404);
  await api.delete(`${agent.path}/threads/${turn.threadId}`);
  assert.deepEqual([isStored(whole), (await api.get(`${files}?subject=a`)).data], [false, []]);
});

test("a result that there is no room for is cut short, and the turn goes on", async () => {
  const { api, agent } = await setUp();
  await api.put(`${agent.path}/memory/big`, { value: "x".repeat(400_000) });
  const turn = await agent.run(call("memory.get", { key: "big" }));
  assert.equal(turn.status, "completed");
  assert.match((await agent.results(turn))[0].output, /The rest is lost/);
});
