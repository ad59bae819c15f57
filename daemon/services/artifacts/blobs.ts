/**
 * Bytes that are too large for the store: one immutable file for each digest, kept for as long as anything holds it.
 * A file is marked as loose, on disk, before it appears and whenever it loses a holder, so a crash leaves no orphan.
 */

import { createHash } from "node:crypto";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { newId } from "../../../actors/ids.ts";
import { sha256 as digestOf } from "../../../policy/canonical-json.ts";
import { syncFolder } from "../../folders.ts";
import { createLocks } from "../../locks.ts";
import { commit, pages, type Store, type Write } from "../../store/store.ts";

/** By digest and holder. The holder is hashed, since it may have a path in it, and erasure scrubs only its owner's keys. */
const HELD = "blob/held/";
/** By digest and a unique id: files that may have no holder. */
const LOOSE = "blob/loose/";

export interface Blob {
  sha256: string;
  bytes: number;
}

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The digest that a key of the store holds, if it is one that does. */
export const heldBy = (key: string) => (key.startsWith(HELD) ? key.slice(HELD.length).split("/")[0] : undefined);

const looseMark = (sha256: string): Write => [`${LOOSE}${sha256}/${newId("mark")}`, ""];

/** `holder` is the store key that refers to the blob. Stage these in the batch that writes or deletes that key. */
export const hold = (sha256: string, holder: string): Write => [
  `${HELD}${sha256}/${digestOf(holder, "base64url")}`,
  "",
];
export const letGo = (sha256: string, holder: string): Write[] => [[hold(sha256, holder)[0], null], looseMark(sha256)];

async function receive(path: string, chunks: Chunks): Promise<Blob> {
  const file = await open(path, "wx", 0o400);
  const hash = createHash("sha256");
  let bytes = 0;
  try {
    for await (const chunk of chunks) {
      hash.update(chunk);
      bytes += chunk.length;
      await file.appendFile(chunk);
    }
    await file.sync();
    return { sha256: hash.digest("hex"), bytes };
  } finally {
    await file.close();
  }
}

export const blobFolder = (data: string) => join(data, "blobs");

/** Gives nothing for a blob that has been freed. One that is freed later can still be read to its end. */
export const openBlob = (folder: string, sha256: string): Promise<FileHandle | undefined> =>
  open(join(folder, sha256)).catch((error: NodeJS.ErrnoException) =>
    error.code === "ENOENT" ? undefined : Promise.reject(error),
  );

export async function openBlobs(data: string, store: Store) {
  const [folder, incoming] = [blobFolder(data), join(data, "incoming")];
  await rm(incoming, { recursive: true, force: true });
  for (const path of [folder, incoming]) await mkdir(path, { recursive: true, mode: 0o700 });
  await syncFolder(data);

  const exclusive = createLocks();
  /** Blobs whose first holder may not have been staged yet. */
  const arriving = new Set<Blob>();
  let pauses = 0;

  /** Deletes the file unless something holds it. */
  const settle = (sha256: string) =>
    exclusive(sha256, async () => {
      if (pauses > 0 || [...arriving].some((blob) => blob.sha256 === sha256)) return;
      // The marks are read first, so that a holder which goes after the check leaves its own behind.
      const marks = await store.range({ prefix: `${LOOSE}${sha256}/`, keysOnly: true });
      const holders = await store.range({ prefix: `${HELD}${sha256}/`, keysOnly: true, limit: 1 });
      if (holders.length === 0) {
        if (pauses > 0) return;
        await rm(join(folder, sha256), { force: true });
        await syncFolder(folder);
      }
      store.stage(marks.map(([id]) => [`${LOOSE}${sha256}/${id}`, null]));
    });

  async function free(digests: Iterable<string>): Promise<void> {
    for (const sha256 of new Set(digests)) await settle(sha256);
  }

  async function freeLoose(): Promise<void> {
    for await (const page of pages(store, { prefix: LOOSE })) await free(page.map(([key]) => key.replace(/\/.*/, "")));
  }

  async function add(chunks: Chunks, added: Blob[]): Promise<Blob> {
    const path = join(incoming, newId("blob"));
    try {
      const blob = await receive(path, chunks);
      arriving.add(blob);
      added.push(blob);
      await exclusive(blob.sha256, async () => {
        await commit(store, [looseMark(blob.sha256)]);
        await rename(path, join(folder, blob.sha256));
        await syncFolder(folder);
      });
      return blob;
    } catch (error) {
      await rm(path, { force: true });
      throw error;
    }
  }

  await freeLoose();

  return {
    /** Each file in it is named by its digest, and is whole. */
    folder,
    /** Call this after staging `letGo`. */
    free,

    /** A blob is on disk once `add` resolves. It is deleted again unless `work` stages a `hold` on it. */
    async adding<Result>(work: (add: (chunks: Chunks) => Promise<Blob>) => Promise<Result>): Promise<Result> {
      const added: Blob[] = [];
      try {
        return await work((chunks) => add(chunks, added));
      } finally {
        for (const blob of added) arriving.delete(blob);
        await free(added.map(({ sha256 }) => sha256));
      }
    },

    /** No file is deleted meanwhile, so a copy of the store and then of the folder has every file that it names. */
    async keepingAll<Result>(work: () => Promise<Result>): Promise<Result> {
      pauses++;
      try {
        return await work();
      } finally {
        if (--pauses === 0) await freeLoose();
      }
    },
  };
}
export type Blobs = Awaited<ReturnType<typeof openBlobs>>;
