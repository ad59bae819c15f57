/** Saves a daemon's backup in a file, and restores one. */

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { counted, sizeText } from "../amounts.ts";
import { ApiError, ConnectionError } from "../client/index.ts";
import { nodeTransport } from "../client/node-transport.ts";
import { messageOf } from "../errors.ts";
import { unreadable } from "../files/text.ts";
import { syncFolder } from "../folders.ts";
import { isIntact, openArchive, UnusableBackup } from "../services/backup/archive.ts";
import type { Cli } from "./cli.ts";
import { configFile, findEndpoint } from "./endpoint.ts";
import { Failure } from "./failure.ts";

/** Ctrl-C lets the work clear up after itself. */
async function interruptible<Result>(cli: Cli, name: string, work: (signal: AbortSignal) => Promise<Result>) {
  const controller = new AbortController();
  const stops = (["SIGINT", "SIGTERM"] as const).map((signal) => cli.onSignal(signal, () => controller.abort()));
  try {
    return await work(controller.signal);
  } catch (error) {
    if (controller.signal.aborted) throw new Failure("Interrupted. Nothing was written.");
    throw error instanceof UnusableBackup ? new Failure(`${name} ${error.message}.`) : error;
  } finally {
    for (const stop of stops) stop();
  }
}

async function* download(socketPath: string, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  try {
    const request = { method: "POST", path: "/v1/backup", headers: {}, signal };
    const { status, body } = await nodeTransport({ socketPath })(request);
    if (status !== 200) throw new ApiError(status, Reflect.get(Object(await json(body)), "error"));
    yield* body;
  } catch (cause) {
    throw cause instanceof ApiError ? cause : new ConnectionError(messageOf(cause), { cause });
  }
}

/** Reads the file back, so that what is checked is what a restore will be given. */
async function receive(cli: Cli, chunks: AsyncIterable<Uint8Array>, draft: FileHandle, signal: AbortSignal) {
  return cli.progress("Backing up", async (relabel) => {
    let bytes = 0;
    for await (const chunk of chunks) {
      await draft.appendFile(chunk);
      relabel(`Backing up: ${sizeText((bytes += chunk.length))}`);
    }
    await draft.sync();
    relabel("Checking the backup");
    const lostFiles: string[] = [];
    for await (const part of await openArchive(draft, signal)) {
      if (part.kind === "blob" && !(await isIntact(part))) lostFiles.push(part.name ?? "");
    }
    return { bytes, lostFiles };
  });
}

function warnOfLoss(cli: Cli, lostFiles: string[]): void {
  for (const name of lostFiles) {
    cli.note(`writ: The artifact file blobs/${name} was missing or corrupt in the daemon's data folder.`, "red");
    cli.exitCode = 1;
  }
}

export async function backUp(cli: Cli, file: string): Promise<void> {
  const endpoint = (cli.endpoint = await findEndpoint(cli));
  if (!("socketPath" in endpoint)) throw new Failure("Only the admin socket gives a backup. Use --data, not a URL.");
  if (file === "-") throw new Failure("A backup is read back and checked, so it needs a file. Give it a name.");
  const path = resolve(cli.cwd, file);
  const checkFree = () => {
    if (existsSync(path)) throw new Failure(`${file} already exists. Choose another name, or move it.`);
  };
  checkFree();
  if (!existsSync(dirname(path))) throw new Failure(`There is no folder ${dirname(file)}.`);
  const saved = await interruptible(cli, "What the daemon sent", async (signal) => {
    const draftPath = `${path}.${randomUUID().slice(0, 8)}.part`;
    const draft = await open(draftPath, "wx+", 0o600);
    try {
      const received = await receive(cli, download(endpoint.socketPath, signal), draft, signal);
      // A backup takes long enough for another to have been given the same name.
      checkFree();
      await rename(draftPath, path);
      await syncFolder(dirname(path));
      return received;
    } finally {
      await Promise.all([draft.close(), rm(draftPath, { force: true })]);
    }
  });
  cli.show({ file, ...saved }, () => cli.print(`Saved ${file} (${sizeText(saved.bytes)}). It holds the keys.`));
  warnOfLoss(cli, saved.lostFiles);
}

export async function restoreFrom(cli: Cli, name: string): Promise<void> {
  if (cli.options.url !== undefined) throw new Failure("A restore writes a folder on this machine. Use --data.");
  const { restore } = await import("../services/backup/restore.ts");
  const { loadSettings } = await import("../files/config.ts");
  const { cwd, env, options } = cli;
  const { data, keysDir } = await loadSettings({ config: configFile(cli), cwd, env, flags: { data: options.data } });
  const file = await open(resolve(cli.cwd, name)).catch(unreadable(name));
  const restored = await interruptible(cli, name, (signal) =>
    cli.progress("Checking and unpacking", () => restore(file, { data, keysDir }, signal)),
  ).finally(() => file.close());

  const { createdAt, held, lostFiles } = restored;
  cli.show({ data, ...restored }, () => {
    cli.print(`Restored the backup of ${createdAt} to ${data}.`);
    if (held.length === 0) return cli.print("No agent had unfinished work.");
    cli.print(`\n${counted(held.length, "agent")} had unfinished work, which may have run since:`);
    cli.table(
      ["workspace", "agent", "status", "unfinished"],
      held.map(({ workspace, agent, status, unfinished }) => [workspace, agent, status, unfinished.join(", ")]),
    );
    cli.print("\nStart the daemon, cancel what must not run again, and then: writ resume AGENT");
  });
  warnOfLoss(cli, lostFiles);
}
