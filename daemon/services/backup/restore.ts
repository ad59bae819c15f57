/** Unpacks a backup into a draft beside its final place, and moves it there only once all of it has been checked. */

import { existsSync } from "node:fs";
import { type FileHandle, mkdir, mkdtemp, readdir, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { isGrantKey } from "../../console/sessions.ts";
import { WritError } from "../../errors.ts";
import { type Folders, keysFolder, storeFolder, syncFolder } from "../../folders.ts";
import { KEY_FILE, openKeyring } from "../../keyring.ts";
import { groupCommit } from "../../store/group-commit.ts";
import { FORMAT, openLevelDisk } from "../../store/level-disk.ts";
import { commit, type Entry, type Store } from "../../store/store.ts";
import { blobFolder } from "../artifacts/blobs.ts";
import { type About, damaged, isIntact, openArchive, type Part, UnusableBackup } from "./archive.ts";
import { type HeldAgent, holdUnfinished } from "./hold.ts";

export interface Restored {
  createdAt: string;
  held: HeldAgent[];
  /** The digests of artifact files that were already missing or corrupt when the backup was taken. */
  lostFiles: string[];
}

const DRAFT_PREFIX = "writ-restoring-";
/** Each waits for the disk, and those that wait together share a sync. */
const PARTS_AT_ONCE = 16;

/** Registers how to take a step back, should a later one fail. */
type OnFailure = (undo: () => Promise<unknown>) => void;

const writeNew = (path: string, content: Part["body"], mode: number) =>
  writeFile(path, content, { flag: "wx", mode, flush: true });

const discard = (folder: string) => rm(folder, { recursive: true, force: true });

/** A console session may have been ended since the backup, and unlike a key it cannot be listed and revoked again. */
async function entriesIn(body: Part["body"]): Promise<Entry[]> {
  return ((await json(Readable.from(body))) as Entry[]).filter(([key]) => !isGrantKey(key));
}

async function unpack(parts: AsyncIterable<Part>, draft: string, store: Store): Promise<Restored> {
  let about: About | undefined;
  const lostFiles: string[] = [];
  const batch: Part[] = [];
  async function place(part: Part): Promise<void> {
    const { kind, name = "", body } = part;
    if (kind === "entries") await commit(store, await entriesIn(body));
    else if (await isIntact(part)) await writeNew(join(blobFolder(draft), name), body, 0o400);
    else lostFiles.push(name);
  }
  async function placeBatch(): Promise<void> {
    const placing = batch.splice(0).map(place);
    // The draft is removed after a failure, so nothing may still be writing to it.
    await Promise.allSettled(placing);
    await Promise.all(placing);
  }
  for await (const part of parts) {
    const { kind, body } = part;
    if (kind === "about") about = (await json(Readable.from(body))) as About;
    if (about === undefined) throw damaged();
    if (about.storeFormat !== FORMAT) {
      throw new UnusableBackup(`was made by Writ ${about.version}, whose store this version cannot read. Upgrade Writ`);
    }
    if (kind === "keys") await writeNew(join(draft, KEY_FILE), body, 0o600);
    else if (kind !== "about" && batch.push(part) === PARTS_AT_ONCE) await placeBatch();
  }
  await placeBatch();
  if (about === undefined) throw damaged();
  await openKeyring(draft, store).catch(() => Promise.reject(new UnusableBackup("lacks the keys of its own store")));
  return { createdAt: about.createdAt, held: await holdUnfinished(store), lostFiles: lostFiles.sort() };
}

async function makeFolder(folder: string, onFailure: OnFailure): Promise<void> {
  if (existsSync(folder)) return;
  await makeFolder(dirname(folder), onFailure);
  await mkdir(folder, { mode: 0o700 });
  onFailure(() => rmdir(folder));
  await syncFolder(dirname(folder));
}

/** Keys that are kept apart from the data may have outlived it, and may have been rotated since. */
async function covers(path: string, backedUp: Buffer): Promise<boolean> {
  const wanted: { secretbox: string; publicKeys: string[] } = JSON.parse(String(backedUp));
  const present = await readFile(path, "utf8");
  return [wanted.secretbox, ...wanted.publicKeys].every((key) => present.includes(JSON.stringify(key)));
}

async function placeKeys(draft: string, folder: string, onFailure: OnFailure): Promise<void> {
  const [path, keys] = [join(folder, KEY_FILE), await readFile(join(draft, KEY_FILE))];
  if (existsSync(path)) {
    if (await covers(path, keys)) return;
    throw new WritError("conflict", `${path} holds other keys than the backup's. Move it, or choose another keysDir.`);
  }
  await makeFolder(folder, onFailure);
  await writeNew(path, [keys], 0o600);
  onFailure(() => rm(path));
  await syncFolder(folder);
}

async function restoreSteps(file: FileHandle, folders: Folders, signal: AbortSignal, onFailure: OnFailure) {
  const { data } = folders;
  if (existsSync(storeFolder(data)) || existsSync(blobFolder(data))) {
    throw new WritError("conflict", `${data} already holds data. Move it aside, or choose another folder with --data.`);
  }
  const parts = await openArchive(file, signal);
  await makeFolder(data, onFailure);
  const draft = await mkdtemp(join(data, DRAFT_PREFIX));
  onFailure(() => discard(draft));
  for (const folder of [blobFolder(draft), storeFolder(draft)]) await mkdir(folder, { mode: 0o700 });
  const store = groupCommit(await openLevelDisk(storeFolder(draft)));
  const restored = await unpack(parts, draft, store).finally(() => store.close());
  signal.throwIfAborted();

  await placeKeys(draft, keysFolder(folders), onFailure);
  // The store goes last: once it is there, a daemon can start on it.
  for (const folderIn of [blobFolder, storeFolder]) {
    await syncFolder(folderIn(draft));
    await rename(folderIn(draft), folderIn(data));
    onFailure(() => rename(folderIn(data), folderIn(draft)));
    await syncFolder(data);
  }
  // A restore that was killed has left its draft too, with the keys in it.
  for (const name of await readdir(data)) if (name.startsWith(DRAFT_PREFIX)) await discard(join(data, name));
  return restored;
}

/** Overwrites nothing, and leaves nothing behind if it fails. */
export async function restore(file: FileHandle, folders: Folders, signal: AbortSignal): Promise<Restored> {
  const undos: Parameters<OnFailure>[0][] = [];
  try {
    return await restoreSteps(file, folders, signal, (undo) => undos.unshift(undo));
  } catch (error) {
    for (const undo of undos) await undo().catch(() => {});
    throw error;
  }
}
