/** How long a person waits for a command, from the start of its process to its exit. */

import { execFileSync } from "node:child_process";
import { WRIT_BIN } from "../support/daemon-process.ts";
import { load, median, report, withDaemon } from "./harness.ts";

const RUNS = 15;

export default function cli() {
  return withDaemon({}, async (daemon) => {
    await daemon.admin.agent({ name: "support" });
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
