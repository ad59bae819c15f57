import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { verifyReceiptWith } from "../../../../actors/receipt/verify.ts";
import { nodeTransport } from "../../../../daemon/client/node-transport.ts";
import { folderWith, runWrit, startWrit, writFor } from "../../../support/cli.ts";
import { assertRefused, call, startTestDaemon, useDaemon } from "../../../support/daemon.ts";
import { eventually, settledTurns } from "../../../support/eventually.ts";
import { addBank, pay, startHeldServer } from "../../../support/held-server.ts";
import { quickCheck } from "../../../support/receipts.ts";

const daemon = useDaemon();
const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest();

async function backUp(context: TestContext) {
  const cwd = folderWith(context);
  const saved = await writFor(daemon, undefined, { cwd })("backup", "saved");
  const restore = (file = "saved", env = {}) =>
    runWrit(["restore", file, "--data", "new/data", "--json"], { cwd, env });
  return { cwd, saved, file: join(cwd, "saved"), data: join(cwd, "new/data"), restore };
}

test("a backup taken under load restores to a daemon whose receipts verify, and whose work waits to be resumed", async (context) => {
  const api = daemon.admin;
  const [bank, receiver] = [await addBank(context, api), await startHeldServer(context)];
  const notify = [{ on: "turn.end", do: "notify", url: receiver.url }];
  const busy = await api.agent({ name: "busy" });
  const idle = await api.agent({ name: "idle" });
  const asker = await api.agent({ name: "asker", hooks: [{ on: "tool.before", do: "ask" }] });
  const timed = await api.agent({ name: "timed" });
  const reader = await api.agent({ name: "reader" });
  const sender = await api.agent({ name: "sender", hooks: notify });
  const revoked = await api.agent({ name: "revoked", hooks: notify });
  const picture = randomBytes(2.5 * 2 ** 20);
  await api.put(`${idle.path}/artifacts/picture.bin`, picture, { "content-type": "application/octet-stream" });
  await idle.run("Hello");
  await api.post("/v1/signing-keys/rotate");
  const { key } = await api.post("/v1/api-keys", { name: "app" });
  const link = (await api.post("/v1/console/links", {})).path.split("/").at(-1);
  const { token: session } = await daemon.withKey(link).post("/v1/console/sessions");
  const parked = await asker.run(pay(5));
  await api.post(`${timed.path}/schedules`, { input: "Tick", everySeconds: 1 });
  await api.post("/v1/feeds", { name: "news" });
  await api.post(`${reader.path}/subscriptions`, { feed: "news" });
  receiver.holding = true;
  await Promise.all([sender.run("Hello"), revoked.run("Hello"), receiver.request(1)]);
  await api.post(`${revoked.path}/suspend`);

  const acknowledged: string[] = [];
  let loading = true;
  const write = () => call("artifacts.write", { path: `${acknowledged.length}.txt`, content: `${Math.random()}` });
  await busy.run(call("wait.ask", { question: "Still there?" }));
  const load = Array.from({ length: 4 }, async () => {
    while (loading) acknowledged.push((await busy.run(write())).id);
  });
  const before = await eventually(
    async () => [...acknowledged],
    (ids) => ids.length >= 12,
  );
  const { cwd, saved, file, data, restore } = await backUp(context).finally(() => (loading = false));
  await Promise.all(load);
  for (const { id } of [busy, asker, timed, reader, sender, revoked, idle]) await api.delete(`/v1/agents/${id}`);
  receiver.holding = false;
  for (const request of receiver.requests) request.answer();
  assert.equal(saved.code, 0, saved.stderr);
  assert.deepEqual([readdirSync(cwd), statSync(file).mode & 0o777], [["saved"], 0o600]);

  const killedDraft = join(data, "writ-restoring-killed");
  mkdirSync(killedDraft, { recursive: true });
  writeFileSync(join(killedDraft, "keyring.json"), "{}");
  const { held } = (await restore()).json();
  const stopped = held.map(({ agent, status, unfinished }: any) => `${agent} ${status} ${unfinished.at(-1)}`);
  assert.deepEqual(stopped, [
    "busy held waits",
    "asker held waits",
    "timed held schedules",
    "reader held subscriptions",
    "sender held webhooks",
    "revoked suspended webhooks",
  ]);
  assert.deepEqual(readdirSync(data), ["blobs", "keys", "store"]);
  assert.equal(statSync(join(data, "keys/keyring.json")).mode & 0o777, 0o600);

  const sent = receiver.requests.length;
  const twin = await startTestDaemon({ data });
  try {
    assertRefused(await twin.withKey(session).send("GET", "/v1/roles"), 401, /session has ended/);
    const again = twin.withKey(key);
    const turnsOf = async (agent: any): Promise<any[]> => (await again.get(`${agent.path}/turns?limit=1000`)).data;
    const ticks = (await turnsOf(timed)).length;
    const bytes = await (await again.open(`${idle.path}/artifacts/picture.bin`)).body.bytes();
    assert.ok(picture.equals(bytes));
    await again.post("/v1/feeds/news/messages", { data: 1 });
    await again.post(`${asker.path}/waits/${parked.waits[0].id}/resolve`, { decision: "approve" });
    await eventually(
      () => again.get(`${timed.path}/schedules`),
      ({ data: [schedule] }) => schedule.waitingOn === "held" || schedule.skipped > 0,
    );
    assert.equal((await again.post(`${idle.path}/turns`, { input: "Hello", wait: true })).status, "completed");
    assert.deepEqual([bank.requests.length, receiver.requests.length], [0, sent]);
    assert.deepEqual([(await turnsOf(timed)).length, (await turnsOf(reader)).length], [ticks, 0]);

    const queued = writFor(twin).start("run", "timed", "Hello");
    await queued.printed(/timed is held after a restore.*writ resume timed/);

    for (const { agent } of held) await again.post(`/v1/agents/${agent}/resume`);
    assert.equal((await queued.done).code, 0);
    await Promise.all([
      receiver.request(sent + 1),
      settledTurns(again, reader, 1),
      settledTurns(again, timed, ticks + 2),
    ]);
    assert.equal((await again.get(`${asker.path}/turns/${parked.id}?wait=true`)).status, "completed");
    assert.equal(bank.requests.length, 1);
    const [question] = (await again.get(`${busy.path}/waits`)).data;
    await again.post(`${busy.path}/waits/${question.id}/resolve`, { result: "Yes" });

    const check = quickCheck(await again.get("/v1/signing-keys"));
    const turns = [...(await turnsOf(busy)), ...(await turnsOf(idle)), parked];
    assert.ok(before.every((id) => turns.some((turn) => turn.id === id)));
    for (const { agentId, id } of turns) {
      await again.get(`/v1/agents/${agentId}/turns/${id}?wait=true`);
      const proof: any = verifyReceiptWith(await again.get(`/v1/agents/${agentId}/turns/${id}/receipt`), check);
      assert.equal(proof.status, "completed", proof.problem);
    }
    for (const { path } of (await again.get(`${busy.path}/artifacts`)).data) {
      assert.match((await again.send("GET", `${busy.path}/artifacts/${path}`)).text, /^0\.\d+/);
    }
  } finally {
    await twin.close();
  }
});

test("a backup is the store as of the moment it began, whatever is written or deleted while it is read", async (context) => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const files = [randomBytes(4 * 2 ** 20), randomBytes(4 * 2 ** 20)];
  for (const [name, bytes] of files.entries()) await api.put(`${agent.path}/artifacts/${name}`, bytes);
  const socketPath = join(daemon.settings.data, "admin.sock");
  const { body } = await nodeTransport({ socketPath })({ method: "POST", path: "/v1/backup", headers: {} });
  for (const name of files.keys()) await api.delete(`${agent.path}/artifacts/${name}`);
  await agent.run("A latecomer");

  const cwd = folderWith(context, { saved: await buffer(body) });
  assert.ok(!readFileSync(join(cwd, "saved")).includes("A latecomer"));
  assert.equal((await runWrit(["restore", "saved"], { cwd })).code, 0);
  assert.deepEqual(readdirSync(join(cwd, "data/blobs")), files.map((bytes) => sha256(bytes).toString("hex")).sort());
});

test("a file that is cut short, altered, foreign or newer is refused, and leaves nothing behind", async (context) => {
  const { cwd, file, restore } = await backUp(context);
  assert.equal((await restore("absent")).stderr, "writ: absent: there is no such file.\n");
  const good = readFileSync(file);
  const edited = (from: string | RegExp, to: string) => {
    const content = Buffer.from(good.subarray(0, -32).toString("latin1").replace(from, to), "latin1");
    return Buffer.concat([content, sha256(content)]);
  };
  const flipped = (at: number) => Buffer.from(good).fill(good.at(at)! ^ 1, at, at + 1);
  const cases: [Buffer | string, RegExp][] = [
    ...[20, good.length >> 1, good.length - 1].flatMap((at): [Buffer, RegExp][] => [
      [good.subarray(0, at), /^writ: bad is cut short or has been altered/],
      [flipped(at), /altered/],
    ]),
    [Buffer.concat([good, Buffer.from("\n")]), /altered/],
    ["", /not a backup of Writ/],
    ["roles: []\n", /not a backup of Writ/],
    [edited("writ backup 1", "writ backup 2"), /newer version/],
    [edited('"storeFormat":"writ 1"', '"storeFormat":"writ 2"'), /Upgrade Writ/],
    [edited(/"secretbox": "..../, '"secretbox": "else'), /lacks the keys/],
  ];
  for (const [content, reason] of cases) {
    writeFileSync(join(cwd, "bad"), content);
    const { code, stderr } = await restore("bad");
    assert.match(stderr, reason);
    assert.deepEqual([code, readdirSync(cwd)], [1, ["bad", "saved"]]);
  }
});

test("neither command overwrites a file, data or keys", async (context) => {
  const { cwd, file, data, restore } = await backUp(context);
  const good = readFileSync(file);
  assert.match((await writFor(daemon, undefined, { cwd })("backup", "saved")).stderr, /already exists/);
  assert.ok(good.equals(readFileSync(file)));
  const onto = await runWrit(["restore", file, "--data", daemon.settings.data]);
  assert.match(onto.stderr, /already holds data/);

  const others = folderWith(context, { "keyring.json": "{}" });
  assert.match((await restore("saved", { WRIT_KEYS_DIR: others })).stderr, /holds other keys/);
  assert.deepEqual([readFileSync(join(others, "keyring.json"), "utf8"), existsSync(data)], ["{}", false]);

  await daemon.admin.post("/v1/signing-keys/rotate");
  const survivors = join(daemon.settings.data, "keys");
  const rotated = readFileSync(join(survivors, "keyring.json"));
  assert.equal((await restore("saved", { WRIT_KEYS_DIR: survivors })).code, 0);
  assert.ok(rotated.equals(readFileSync(join(survivors, "keyring.json"))));
});

test("a file that takes the name while a backup runs is kept", async (context) => {
  const { cwd, file } = await backUp(context);
  const server = createServer((_, response) => {
    writeFileSync(join(cwd, "taken"), "Another");
    response.end(readFileSync(file));
  }).listen(join(cwd, "admin.sock"));
  const { stderr } = await runWrit(["backup", "taken", "--data", cwd], { cwd }).finally(() => server.close());
  assert.match(stderr, /taken already exists/);
  assert.equal(readFileSync(join(cwd, "taken"), "utf8"), "Another");
});

test("a backup that is interrupted, or finds no daemon, leaves no file", async (context) => {
  const cwd = folderWith(context);
  assert.match((await runWrit(["backup", "saved"], { cwd })).stderr, /No daemon is running/);
  for (const interrupt of [true, false]) {
    const data = folderWith(context);
    const server = createServer().listen(join(data, "admin.sock"));
    const running = startWrit(["backup", "saved", "--data", data], { cwd });
    const [, response] = await once(server, "request");
    response.write("writ backup 1\n", () => (interrupt ? running.signal("SIGINT") : response.destroy()));
    assert.equal((await running.done).code, 1);
    server.close();
  }
  assert.deepEqual(readdirSync(cwd), []);
});

test("readers that leave, midway or before their turn, hold up no later backup or erasure", async (context) => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  await api.put(`${agent.path}/artifacts/large`, randomBytes(4 * 2 ** 20));
  const leaving = new AbortController();
  const transport = nodeTransport({ socketPath: join(daemon.settings.data, "admin.sock") });
  const ask = () => transport({ method: "POST", path: "/v1/backup", headers: {}, signal: leaving.signal });
  await ask();
  const second = assert.rejects(ask());
  await agent.run("Turns go on meanwhile");
  leaving.abort();
  await second;
  await api.delete(agent.path);
  assert.equal((await backUp(context)).saved.code, 0);
});

test("only the admin socket gives a backup", async () => {
  const app = await (await daemon.workspace()).key();
  assertRefused(await app.send("POST", "/v1/backup"), 403, /admin socket/);
  const remote = await runWrit(["backup", "saved", "--url", daemon.url()], { env: { WRIT_API_KEY: app.secret } });
  assert.match(remote.stderr, /Only the admin socket/);
});

test("artifact files that have rotted or gone are reported, and the rest is saved", async (context) => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const [rotten, gone] = ["rotten", "gone"].map((text) => sha256(Buffer.from(text)).toString("hex"));
  for (const text of ["rotten", "gone", "sound"]) await api.put(`${agent.path}/artifacts/${text}`, text);
  const blobs = join(daemon.settings.data, "blobs");
  chmodSync(join(blobs, rotten), 0o600);
  writeFileSync(join(blobs, rotten), "rotted");
  rmSync(join(blobs, gone));
  const { saved, data, restore } = await backUp(context);
  assert.ok(saved.code === 1 && saved.stderr.includes(rotten) && saved.stderr.includes(gone), saved.stderr);
  assert.deepEqual((await restore()).json().lostFiles, [rotten, gone].sort());
  assert.deepEqual(readdirSync(join(data, "blobs")), [sha256(Buffer.from("sound")).toString("hex")]);
});
