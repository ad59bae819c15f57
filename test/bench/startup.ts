/** How long a person waits, from the start of a process: for the daemon to be ready, and for a command to exit. */

import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { WRIT_BIN } from "../support/daemon-process.ts";
import { load, median, report, withDaemon } from "./harness.ts";

const STARTS = 7;
const RUNS = 15;

const example = (path: string) => new URL(`../../config/${path}`, import.meta.url).pathname;
const QUICKSTART = {
  settings: { seed: example("quickstart.yaml") },
  plugins: { "billing.ts": readFileSync(example("toolsets/billing.ts"), "utf8") },
};

export default function startup() {
  return withDaemon(QUICKSTART, async (daemon) => {
    const [firstMs, againMs]: number[][] = [[], []];
    for (let start = 0; start < STARTS; start++) {
      await daemon.stop();
      againMs.push(await daemon.start());
      await daemon.stop();
      rmSync(daemon.data, { recursive: true });
      firstMs.push(await daemon.start());
    }
    report("The quickstart is ready, on a new data folder", median(firstMs), "ms", { atMost: 1000 });
    report("The quickstart is ready, on a restart", median(againMs), "ms", { atMost: 1000 });

    const medianMs = async (args: string[]) => {
      const run = async () => execFileSync(process.execPath, args, { cwd: daemon.folder, stdio: "ignore" });
      return median((await load({ count: RUNS }, run)).latenciesMs);
    };
    report("Node alone", await medianMs(["-e", "0"]), "ms");
    for (const line of ["--help", "get agents --data data", "run support Hello --data data", "status"]) {
      report(`writ ${line}`, await medianMs([WRIT_BIN, ...line.split(" ")]), "ms", { atMost: 200 });
    }
  });
}
