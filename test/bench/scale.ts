/** A store with 100,000 agents and 1,000,000 past turns, all made through the API. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { load, report, withDaemon } from "./harness.ts";
import { folderMb, measureW, withModel, writAgent } from "./workload/workload.ts";

const [AGENTS, TURNS_EACH, BATCH] = [100_000, 10, 5000];

export default () =>
  withModel(async (baseUrl) => {
    const measure = async (daemon, name?: string) =>
      (await measureW((await writAgent(daemon, baseUrl, "builtin", name)).runTurn))[0];
    await withDaemon({}, async (daemon) => {
      const { poster } = await writAgent(daemon, baseUrl, "builtin");
      const { profileId } = await daemon.admin.agent();
      const made = await load({ count: AGENTS / BATCH }, (batch) => {
        const agents = Array.from({ length: BATCH }, (_, index) => ({ name: `a${batch * BATCH + index}`, profileId }));
        return daemon.admin.post("/v1/apply", { agents });
      });
      report("making the agents", made.elapsedMs / 1000, "s");
      const ran = await load({ count: AGENTS * TURNS_EACH, atOnce: 128 }, async (index) => {
        const { body } = await poster(`/v1/agents/a${Math.floor(index / TURNS_EACH)}/turns`, {
          input: "Hello",
          wait: true,
        });
        assert.equal(body.status, "completed");
      });
      report("running their turns, on builtin/script", ran.perSecond, "turns/s");
      report("peak memory meanwhile", daemon.usage().peakMemoryMb, "MB");
      await daemon.stop();
      report("ready after", await daemon.start(), "ms", { atMost: 2000 });
      await sleep(5000);
      report("memory when idle", daemon.usage().memoryMb, "MB", { atMost: 300 });
      report("on disk", folderMb(daemon.data), "MB");
      const full = await measure(daemon, "again");
      const empty = await withDaemon({}, measure);
      report("W-builtin on an empty store", empty.perSecond, "turns/s");
      report("W-builtin on this one", full.perSecond, "turns/s", { atLeast: 0.8 * empty.perSecond });
    });
  });
