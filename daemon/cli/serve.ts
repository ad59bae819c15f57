/** Runs the daemon in this process until a signal stops it. */

import { relative } from "node:path";
import { setFlagsFromString } from "node:v8";
import type { Logger } from "pino";
import { messageOf } from "../errors.ts";
import { loadSettings, type Origins } from "../files/config.ts";
import { FileError } from "../files/file-error.ts";
import { readSource } from "../files/source.ts";
import { usingWorkspaceFile } from "../files/workspace-file.ts";
import { createLog } from "../log.ts";
import { type Daemon, startDaemon } from "../main.ts";
import type { Cli } from "./cli.ts";
import { configFile } from "./endpoint.ts";

const STOP_SIGNALS: NodeJS.Signals[] = ["SIGTERM", "SIGINT"];

async function applyPath(cli: Cli, log: Logger, path: string, apply: Daemon["apply"]): Promise<void> {
  const source = await readSource(path, path.startsWith(`${cli.cwd}/`) ? relative(cli.cwd, path) : path);
  const { changes, warnings } = await usingWorkspaceFile(source, cli.env, apply).catch((error: unknown) => {
    throw error instanceof FileError ? new FileError(error.message.replaceAll("\n", "; ")) : error;
  });
  const changed = changes.filter(({ action }) => action !== "unchanged").length;
  log.info({ file: source.name, changed }, "A workspace file was applied");
  for (const { path, message } of warnings) log.warn({ file: source.placeOf(path) }, `${path}: ${message}`);
}

/** A second signal finds no listener, and so ends the process at once. */
function untilSignal(cli: Cli, signals: NodeJS.Signals[]) {
  let release = () => {};
  const stopped = new Promise<void>((resolve) => {
    const stops = signals.map((signal) => cli.onSignal(signal, resolve));
    release = () => stops.forEach((stop) => stop());
  });
  return { stopped: stopped.then(release), release };
}

export async function serve(cli: Cli, flags: Origins["flags"]): Promise<void> {
  // The workers already keep the cores busy, so sharing out each small collection only adds to its cost.
  setFlagsFromString("--no-parallel-scavenge");
  const settings = await loadSettings({ config: configFile(cli), cwd: cli.cwd, env: cli.env, flags });
  const log = createLog(settings.logLevel, (line) => cli.note(line.trimEnd()));
  // With nothing to apply, SIGHUP at a terminal means what it always has: that the window was closed.
  const endsWithTerminal = settings.apply === undefined && cli.host.stdout.isTTY;
  const { stopped, release } = untilSignal(cli, endsWithTerminal ? [...STOP_SIGNALS, "SIGHUP"] : STOP_SIGNALS);
  const starting = startDaemon(settings, {
    log,
    async prepare({ isNew, apply }) {
      for (const path of [isNew && settings.seed, settings.apply]) if (path) await applyPath(cli, log, path, apply);
    },
  });

  async function reload(): Promise<void> {
    if (settings.apply === undefined) return log.warn("SIGHUP does nothing, since the setting `apply` names no file");
    await applyPath(cli, log, settings.apply, (await starting).apply);
  }
  let reloads = Promise.resolve();
  const stopReloading = cli.onSignal("SIGHUP", () => {
    reloads = reloads.then(reload).catch((error: unknown) => log.error(`Nothing was applied: ${messageOf(error)}`));
  });

  try {
    const daemon = await starting;
    cli.print(`Writ is ready at ${daemon.url} (data in ${settings.data})`);
    await stopped;
    log.info("Stopping, once the running tool calls have finished");
    await daemon.close();
  } finally {
    release();
    stopReloading();
  }
}
