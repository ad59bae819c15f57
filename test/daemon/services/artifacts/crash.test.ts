import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { type Blobs, hold, letGo, openBlobs } from "../../../../daemon/services/artifacts/blobs.ts";
import { groupCommit } from "../../../../daemon/store/group-commit.ts";
import { openLevelDisk } from "../../../../daemon/store/level-disk.ts";
import { commit } from "../../../../daemon/store/store.ts";
import { call } from "../../../support/daemon.ts";
import { daemonProcess } from "../../../support/daemon-process.ts";
import { eventually } from "../../../support/eventually.ts";

async function setUp(t: TestContext) {
  const data = mkdtempSync(join(tmpdir(), "writ-"));
  const store = groupCommit(await openLevelDisk(join(data, "store")));
  t.after(() => store.close().then(() => rmSync(data, { recursive: true })));
  const keep = (blobs: Blobs, text: string) =>
    blobs.adding(async (add) => {
      const { sha256 } = await add([Buffer.from(text)]);
      await commit(store, [hold(sha256, text)]);
      return sha256;
    });
  const files = () => ["blobs", "incoming"].flatMap((folder) => readdirSync(join(data, folder)));
  return { store, keep, files, open: () => openBlobs(data, store) };
}

test("a start removes what a crash left: a file with no holder yet, one with none left, and half an upload", async (t) => {
  const { store, keep, files, open } = await setUp(t);
  const blobs = await open();
  const kept = await keep(blobs, "kept");
  await commit(store, letGo(await keep(blobs, "deleted"), "deleted"));
  const crash = new AbortController();
  const untilCrash = (reached: (value?: unknown) => void) =>
    new Promise((_resolve, reject) => reached(crash.signal.addEventListener("abort", reject)));
  async function* half(reached: () => void) {
    yield Buffer.from("half");
    await untilCrash(reached);
  }
  const cutShort: Promise<unknown>[] = [];
  await new Promise((reached) =>
    cutShort.push(blobs.adding((add) => add([Buffer.from("new")]).then(() => untilCrash(reached)))),
  );
  await new Promise<void>((reached) => cutShort.push(blobs.adding((add) => add(half(reached)))));
  assert.equal(files().length, 4);
  await open();
  const left = files();
  crash.abort();
  await Promise.allSettled(cutShort);
  assert.deepEqual(left, [kept]);
});

test("bytes that arrive while their last holder goes are kept", async (t) => {
  const { store, keep, files, open } = await setUp(t);
  const blobs = await open();
  const sha256 = await keep(blobs, "same");
  await blobs.adding(async (add) => {
    await add([Buffer.from("same")]);
    store.stage(letGo(sha256, "same"));
    await blobs.free([sha256]);
    store.stage([hold(sha256, "another")]);
  });
  assert.deepEqual(files(), [sha256]);
});

test("nothing is freed during a backup, and all of it afterwards", async (t) => {
  const { store, keep, files, open } = await setUp(t);
  const blobs = await open();
  const sha256 = await keep(blobs, "old");
  await blobs.keepingAll(async () => {
    store.stage(letGo(sha256, "old"));
    await blobs.free([sha256]);
    assert.deepEqual(files(), [sha256]);
  });
  assert.deepEqual(files(), []);
});

test("a write that is killed between its effect and its result happens once", async (t) => {
  const daemon = daemonProcess({ settings: { workers: 1 } });
  t.after(daemon.close);
  await daemon.start();
  // This hook holds the result back until it runs out of time.
  const hooks = [{ on: "tool.after", do: "rewrite", expr: "($spin := function($n) { $spin($n) }; $spin(0))" }];
  const agent = await daemon.admin.agent({ hooks });
  const turn = await agent.start(call("artifacts.write", { path: "a.txt", content: "once" }));
  const versions = async () => (await daemon.admin.get(`${agent.path}/artifact-versions/a.txt`)).data.length;
  await eventually(versions, (count) => count > 0);
  await daemon.stop("SIGKILL");
  await daemon.start();
  await agent.settled(turn);
  assert.deepEqual([(await agent.results(turn))[0].status, await versions()], ["ok", 1]);
  assert.equal(await daemon.admin.get(`${agent.path}/artifacts/a.txt`), "once");
});
