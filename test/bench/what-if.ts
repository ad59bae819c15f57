import { readFileSync } from "node:fs";
import { call } from "../support/daemon.ts";
import type { DaemonProcess } from "../support/daemon-process.ts";
import { recordCalls } from "../support/recorded-calls.ts";
import { load, median, percentile, report, timeMs, withDaemon } from "./harness.ts";

const CALLS = Number(process.env.CALLS ?? 1_000_000);
const AGENTS = 20;
const REFUND = "tool:workspace:billing.refund";

const input = {
  type: "object",
  properties: { order: { type: "string" }, customer: { type: "string" }, amount: { type: "number" } },
  required: ["order", "customer", "amount"],
};
const atMost = (value: number) => ({ path: "input.amount", op: "lte", value });
const ownCustomer = { path: "input.customer", op: "eq", valueFrom: "thread.subject" };
const roleWith = (cap: number) => ({ name: "refunds", allow: [{ tool: REFUND, where: [ownCustomer, atMost(cap)] }] });
const profileWith = (cap: number) => ({
  name: "support",
  models: ["builtin/script"],
  roleIds: ["refunds"],
  hooks: [{ on: "tool.before", tool: REFUND, unless: [atMost(cap)], do: "ask" }],
});

/** Every call differs from every other, and each change bears on all of them, so none can be skipped. */
async function seed(daemon: DaemonProcess) {
  const { admin } = daemon;
  await admin.post("/v1/apply", {
    toolsets: [{ name: "billing", kind: "client", tools: [{ name: "refund", input }] }],
    roles: [roleWith(900)],
    profiles: [profileWith(800)],
    agents: Array.from({ length: AGENTS }, (_, index) => ({ name: `support-${index}`, profileId: "support" })),
  });
  const [workspace, { data: agents }] = [await admin.get("/v1/workspaces/default"), await admin.get("/v1/agents")];
  await daemon.stop();
  await recordCalls(daemon.data, workspace.id, CALLS, (index) => {
    const [thread, amount] = [Math.floor(index / 10), (index * 7919) % 1000];
    return {
      agentId: agents[thread % AGENTS].id,
      subject: `customer-${thread}`,
      tool: REFUND,
      input: { order: `A${index}`, customer: `customer-${thread}`, amount },
      verdict: amount > 900 ? "deny" : amount > 800 ? "ask" : "allow",
    };
  });
  await daemon.start();
}

/** Resident memory less the store's mapped files, which the kernel takes back when it needs to. */
const ownMemoryMb = ({ pid }: DaemonProcess) =>
  Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;

export default () =>
  withDaemon({}, async (daemon) => {
    await seed(daemon);
    const agent = await daemon.admin.agent({ name: "bystander" });
    const turnMs = () => timeMs(() => agent.run(call("memory.get", { key: "a" })));
    report("Median turn beforehand", median((await load({ count: 100 }, turnMs)).latenciesMs), "ms");
    report("Memory beforehand", ownMemoryMb(daemon), "MB");

    const changes = { "a role": { roles: [roleWith(700)] }, "a hook": { profiles: [profileWith(600)] } };
    for (const [what, file] of Object.entries(changes)) {
      const { cpuMs } = daemon.usage();
      let outcome: any;
      const replayMs = timeMs(async () => (outcome = await daemon.admin.post("/v1/policy/what-if", { file })));
      const turnsMs: number[] = [];
      let [peakMb, ended] = [0, false];
      void replayMs.finally(() => (ended = true));
      while (!ended) {
        turnsMs.push(await turnMs());
        peakMb = Math.max(peakMb, ownMemoryMb(daemon));
      }
      const label = `What-if on ${what}`;
      const counts = `${outcome.examined.toLocaleString("en")} calls, ${outcome.flipped.toLocaleString("en")} flips`;
      report(`${label}, ${counts}`, (await replayMs) / 1000, "s", { atMost: 15 });
      report(`${label}, the daemon's CPU time, turns included`, (daemon.usage().cpuMs - cpuMs) / 1000, "s");
      report(`${label}, median of ${turnsMs.length} turns meanwhile`, median(turnsMs), "ms");
      report(`${label}, 99th percentile of those turns`, percentile(turnsMs, 0.99), "ms");
      report(`${label}, peak memory`, peakMb, "MB");
    }
    report("The latest 100 denials", await timeMs(() => daemon.admin.get("/v1/calls?verdict=deny")), "ms");
    report("A page of a search that matches nothing", await timeMs(() => daemon.admin.get("/v1/calls?tool=a.b")), "ms");
  });
