import { setTimeout as sleep } from "node:timers/promises";
import { report, withDaemon } from "./harness.ts";
import { folderMb, measureL, measureW, PLUGINS, withModel, writAgent } from "./workload/workload.ts";

export default () =>
  withModel(async (baseUrl) => {
    for (const kind of ["builtin", "plugin"] as const) {
      await withDaemon({ plugins: PLUGINS }, async (daemon) => {
        const [{ perSecond, aloneMs }] = await measureW((await writAgent(daemon, baseUrl, kind)).runTurn);
        report(`W-${kind}, 64 at once`, perSecond, "turns/s", kind === "builtin" ? { atLeast: 1500 } : undefined);
        report(`W-${kind}, median latency alone`, aloneMs, "ms");
      });
    }
    await withDaemon({}, async (daemon) => {
      report("L, turn 200", await measureL((await writAgent(daemon, baseUrl, "builtin")).runTurn), "ms");
      report("L, on disk at once, in LevelDB's log", folderMb(daemon.data), "MB");
      await sleep(2000);
      report("L, on disk two seconds later", folderMb(daemon.data), "MB", { atMost: 1 });
    });
  });
