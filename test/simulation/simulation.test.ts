import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";

const SITUATIONS = [
  "crash",
  "kill worker",
  "fill disk",
  "drain",
  "swept runs",
  "thread.compacted",
  "budget.reserved",
  ...["bank.pay", "memory.set", "artifacts.write", "feeds.publish"].map((tool) => `tool.returned ok ${tool}`),
  ...["images.generate", "sites.publish", "sites.unpublish"].map((tool) => `tool.returned ok ${tool}`),
  ...["create", "update", "delete"].map((action) => `tool.returned ok roles.${action}`),
  ...["thread ok", "subject ok", "agent ok", "thread unavailable", "agent unavailable"].map((how) => `delete ${how}`),
  ...["error", "denied", "cancelled", "unknown"].map((status) => `tool.returned ${status}`),
  ...["approval", "approval of a repeat", "result", "timer", "feed"].map((kind) => `wait.opened ${kind}`),
  ...["approved", "denied", "answered", "expired", "cancelled"].map((outcome) => `wait.resolved ${outcome}`),
  ...["budget_exceeded", "max_steps", "model_failed"].map((code) => `turn.failed ${code}`),
  ...["api", "feed", "schedule"].map((trigger) => `turn.queued ${trigger}`),
  "turn.cancelled",
  "turn.completed",
];

test("the guarantees hold for 200 seeds, and for one of them with a crash at each commit point in turn", async () => {
  // A simulation replaces the global clock, so it has a process of its own. A failure's message ends with its seed.
  const script = new URL("run.ts", import.meta.url).pathname;
  const args = [...process.execArgv, script, "--seeds", "200", "--sweeps", "1", "--fault", "crash"];
  const counts = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  assert.deepEqual(
    SITUATIONS.filter((situation) => !counts[situation]),
    [],
  );
});
