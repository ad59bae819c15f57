import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, call } from "../support/daemon.ts";
import { audit } from "./audit.ts";
import { startLoad } from "./load.ts";
import { openStage } from "./stage.ts";
import { runStorm } from "./storm.ts";

const DISK_FULL = /store cannot be written to .*File too large.*Free some space/;

test("killing the daemon and its workers under load loses nothing, repeats nothing and breaks no thread", async () => {
  const { faults } = await runStorm(2);
  assert.deepEqual(Object.values(faults).flat(), []);
});

test("on a full disk, requests and health say why, nothing runs unrecorded, and a restart has all that was acknowledged", async (context) => {
  const stage = await openStage(1);
  context.after(stage.close);
  const { daemon } = stage;
  // No file may pass 400 KiB, which needs no privilege, and fails a write halfway just as a full disk does.
  await daemon.start((command) => ["sh", "-c", 'ulimit -f 800 && exec "$@"', "sh", ...command]);
  await stage.furnish();
  const load = startLoad(daemon.admin);
  assert.match((await load.nextRefusal()).message, DISK_FULL);

  const teller = "/v1/agents/teller-1";
  const attempts: Parameters<typeof daemon.admin.send>[] = [
    ["GET", "/healthz"],
    ["POST", `${teller}/turns`, { input: call("bank.pay", { query: { ref: "late", amount: 1 } }), wait: true }],
    ["POST", `${teller}/threads`, {}],
    ["POST", `${teller}/suspend`],
    ["PUT", `${teller}/memory/late`, { value: 1 }],
    ["PUT", `${teller}/artifacts/late`, "late"],
    ["POST", `${teller}/schedules`, { everySeconds: 60, input: "late" }],
    ["POST", "/v1/feeds/news/messages", { data: "late" }],
    ["POST", "/v1/roles", { name: "late", allow: [] }],
  ];
  for (const attempt of attempts) assertRefused(await daemon.admin.send(...attempt), 503, DISK_FULL);
  assert.ok((await daemon.admin.get(`${teller}/turns`)).data, "What is on disk can still be read");
  assert.equal(await daemon.stop(), 0);

  await daemon.start();
  load.restarted();
  const { faults } = await audit(stage, await load.stop());
  assert.deepEqual(Object.values(faults).flat(), []);
  assert.equal(stage.bank.payments.has("late"), false);
});
