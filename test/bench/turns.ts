import { report, withDaemon } from "./harness.ts";
import { folderMb, measureL, measureW, PLUGINS, withModel, writAgent } from "./workload/workload.ts";

export default () =>
  withModel(async (baseUrl) => {
    for (const kind of ["builtin", "plugin"] as const) {
      await withDaemon({ plugins: PLUGINS }, async (daemon) => {
        const { perSecond, aloneMs } = await measureW((await writAgent(daemon, baseUrl, kind)).runTurn);
        report(`W-${kind}, 64 at once`, perSecond, "turns/s", kind === "builtin" ? { atLeast: 1500 } : undefined);
        report(`W-${kind}, median latency alone`, aloneMs, "ms");
      });
    }
    await withDaemon({}, async (daemon) => {
      report("L, turn 200", await measureL((await writAgent(daemon, baseUrl, "builtin")).runTurn), "ms");
      // LevelDB compresses its log into a table when it next opens.
      await daemon.stop();
      report("L, on disk as written", folderMb(daemon.data), "MB");
      await daemon.start();
      report("L, on disk after a restart", folderMb(daemon.data), "MB", { atMost: 1 });
    });
  });
