/** 5,000 turns at once, on a model that streams for ten seconds. */

import { setTimeout as sleep } from "node:timers/promises";
import { load, percentile, report, timeMs, withDaemon } from "./harness.ts";
import { withModel, writAgent } from "./workload/workload.ts";

const TURNS = 5000;

export default () =>
  withModel((baseUrl) =>
    withDaemon({}, async (daemon) => {
      const { agent, post } = await writAgent(daemon, baseUrl, "slow");
      const turns: object[] = [];
      const readsMs: number[] = [];
      let [completed, finished] = [0, false];
      const reading = (async () => {
        for (; !finished; await sleep(10)) readsMs.push(await timeMs(() => daemon.admin.get(agent.path)));
      })();
      const began = performance.now();
      await load({ count: TURNS, atOnce: 64 }, async () => turns.push((await post()).body));
      report("posting them all", performance.now() - began, "ms");
      for (const turn of turns) if ((await agent.settled(turn)).status === "completed") completed++;
      finished = true;
      await reading;
      report("until the last has ended", performance.now() - began, "ms");
      report("turns that failed", TURNS - completed, "", { atMost: 0 });
      report("peak memory", daemon.usage().peakMemoryMb, "MB", { atMost: 1024 });
      report("an admin read meanwhile, p99", percentile(readsMs, 0.99), "ms", { atMost: 50 });
    }),
  );
