/** The `writ` command in this process, with streams, signals and an environment of its own. */

import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import type { TestDaemon } from "./daemon.ts";
import { loadCli } from "./product.ts";

const { runCli } = await loadCli();

export interface CliOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** All of stdin. `runWrit` closes it after this; `startWrit` leaves it open. */
  stdin?: string;
}

/** For a command that keeps running. */
export function startWrit(args: string[], { env = {}, cwd = import.meta.dirname, stdin = "" }: CliOptions = {}) {
  const streams = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() };
  const host = Object.assign(new EventEmitter(), streams, { env, cwd: () => cwd });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    host[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
      host.emit("printed");
    });
  }
  host.stdin.write(stdin);
  const done = runCli(args, host).then(async (code) => {
    await Promise.all([host.stdout, host.stderr].map((stream) => once(stream.end(), "end")));
    return { code, ...seen, json: (): any => JSON.parse(seen.stdout) };
  });
  return {
    done,
    stdin: host.stdin,
    signal: (name: NodeJS.Signals) => host.emit(name),
    /** Waits until stdout or stderr matches. */
    async printed(pattern: RegExp): Promise<RegExpExecArray> {
      for (
        let ended = false;
        ;
        ended = await Promise.race([once(host, "printed").then(() => false), done.then(() => true)])
      ) {
        const match = pattern.exec(seen.stdout) ?? pattern.exec(seen.stderr);
        if (match) return match;
        if (ended) throw new Error(`The command ended without printing ${pattern}:\n${seen.stdout}${seen.stderr}`);
      }
    },
  };
}

/** Gives `{ code, stdout, stderr, json() }`. */
export function runWrit(args: string[], options: CliOptions = {}) {
  const running = startWrit(args, options);
  running.stdin.end();
  return running.done;
}

/** `writ(...args)` as the operator of a test daemon, in the given workspace or the default one. */
export function writFor(daemon: TestDaemon, workspace?: { name: string }, options: CliOptions = {}) {
  const env = { WRIT_DATA: daemon.settings.data, WRIT_WORKSPACE: workspace?.name, ...options.env };
  return Object.assign((...args: string[]) => runWrit(args, { ...options, env }), {
    start: (...args: string[]) => startWrit(args, { ...options, env }),
  });
}

/** A folder that lasts as long as the test. */
export function folderWith(
  context: { after(close: () => unknown): void },
  files: Record<string, string | Buffer> = {},
) {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  context.after(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
