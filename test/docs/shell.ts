/** A reader's terminal: one bash, in a folder of its own, whose `writ`, `curl` and `node` reach a test daemon. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { folderWith } from "../support/cli.ts";
import { EXAMPLE_PLUGINS, type TestDaemon } from "../support/daemon.ts";
import { WRIT_BIN } from "../support/daemon-process.ts";
import { ROOT } from "./pages.ts";

const pathOf = (program: string) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

/** Only these are on the PATH, so an example can start nothing else. */
const PROGRAMS = { node: process.execPath, curl: pathOf("curl"), sed: pathOf("sed") };

/** The daemon is already running. With any argument, `serve` would be another daemon, and so it fails. */
const PRELUDE = `
set -u -o pipefail
writ() { if [ "$1" = serve ]; then [ $# = 1 ]; else node "$WRIT_BIN" "$@"; fi; }
npx() { "$@"; }
`;

export function openShell(context: TestContext, daemon: TestDaemon, workspace: string) {
  const folder = folderWith(context, {
    "toolsets/billing.ts": readFileSync(join(EXAMPLE_PLUGINS, "billing.ts")),
    // Whatever address an example names, curl reaches the test daemon, and fails when that refuses.
    ".curlrc": `connect-to = "::${new URL(daemon.url()).host}"\nheader = "Writ-Workspace: ${workspace}"\nfail\nsilent\nshow-error\n`,
  });
  const links = {
    data: daemon.settings.data,
    config: join(ROOT, "config"),
    "node_modules/writd": ROOT,
    "node_modules/openai": join(ROOT, "node_modules/openai"),
    ...Object.fromEntries(Object.entries(PROGRAMS).map(([name, path]) => [`bin/${name}`, path])),
  };
  for (const name of ["bin", "node_modules"]) mkdirSync(join(folder, name));
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));

  const env = { PATH: join(folder, "bin"), HOME: folder, WRIT_BIN, WRIT_WORKSPACE: workspace };
  const bash = spawn(pathOf("bash"), ["--norc"], { cwd: folder, env, stdio: ["pipe", "pipe", "inherit"] });
  context.after(() => bash.stdin.end());
  const ended = once(bash, "close").then(() => Promise.reject(new Error(`The shell has ended:\n${printed}`)));
  ended.catch(() => {});
  let printed = "";
  bash.stdout.setEncoding("utf8").on("data", (text) => (printed += text));
  bash.stdin.write(PRELUDE);

  async function until(pattern: RegExp): Promise<RegExpExecArray> {
    while (!pattern.test(printed)) await Promise.race([once(bash.stdout, "data"), ended]);
    return pattern.exec(printed)!;
  }

  return {
    folder,
    /** Waits until the command that is running has printed this. */
    until,
    /** Gives stdout and stderr together, as a terminal shows them. */
    async run(command: string) {
      printed = "";
      bash.stdin.write(`{ ${command}\n} </dev/null 2>&1; echo "<exit $?>"\n`);
      const [, output, code] = await until(/^(.*)<exit (\d+)>\n$/s);
      return { output, code: Number(code) };
    },
  };
}
export type Shell = ReturnType<typeof openShell>;
