/** Twenty minutes of mixed load, with a line for every two. `SOAK_MINUTES` changes the length. */

import { readdirSync } from "node:fs";
import { call } from "../support/daemon.ts";
import { load, median, percentile, report, withDaemon } from "./harness.ts";
import { PLUGINS, withModel, writAgent } from "./workload/workload.ts";

const MINUTES = Number(process.env.SOAK_MINUTES ?? 20);
const PERIODS = 10;

export default () =>
  withModel((baseUrl) =>
    withDaemon({ plugins: PLUGINS }, async (daemon) => {
      const [builtin, plugin] = [
        await writAgent(daemon, baseUrl, "builtin"),
        await writAgent(daemon, baseUrl, "plugin"),
      ];
      const { admin } = daemon;
      const careful = await admin.agent({
        hooks: [{ on: "tool.before", tool: "tool:workspace:*", do: "ask", when: "input.order != ''" }],
      });
      const jobs: ((index: number) => Promise<unknown>)[] = [
        () => builtin.runTurn(),
        () => plugin.runTurn(),
        async () => builtin.runTurn(await builtin.runTurn()),
        async () => {
          const turn = await careful.run(call("orders.note", { order: "A1" }));
          await careful.resolve(turn.waits[0], { decision: "approve" });
          await careful.settled(turn);
          await admin.get(`${careful.path}/turns/${turn.id}/receipt`);
        },
        async () => {
          const turn = await careful.run(call("wait.sleep", { seconds: 60 }));
          await admin.post(`${careful.path}/turns/${turn.id}/cancel`);
        },
        () => careful.run(call("wait.sleep", { seconds: 1 })),
        (index) => careful.run(call("artifacts.write", { path: `notes/${index % 1000}.txt`, content: String(index) })),
        () => admin.get(`${builtin.agent.path}/turns?limit=10`),
      ];
      for (let period = 1; period <= PERIODS; period++) {
        const { latenciesMs, perSecond } = await load({ seconds: (60 * MINUTES) / PERIODS, atOnce: 16 }, (index) =>
          jobs[index % jobs.length](index),
        );
        const handles = readdirSync(`/proc/${daemon.pid}/fd`).length;
        const latency = `median ${median(latenciesMs).toFixed(1)} ms, p99 ${percentile(latenciesMs, 0.99).toFixed(0)} ms`;
        const { memoryMb, ownMemoryMb } = daemon.usage();
        const unit = `MB, and ${(memoryMb - ownMemoryMb).toFixed(0)} of mapped files`;
        report(`${perSecond.toFixed(0)} jobs/s, ${latency}, ${handles} handles`, ownMemoryMb, unit);
      }
    }),
  );
