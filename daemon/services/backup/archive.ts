/**
 * A backup's bytes: a line that names the format, then parts, then the SHA-256 of all that came before. A part is a
 * head of fixed length, which gives its kind, its name and the size of its body, and then that body.
 */

import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Chunks } from "../artifacts/blobs.ts";

const MAGIC = "writ backup 1\n";
const HEAD = /^(about|entries|blob|keys) +([\da-f]{64})? *(\d{15})\n$/;
const HEAD_BYTES = 88;
const DIGEST_BYTES = 32;
const CHUNK_BYTES = 2 ** 20;

export interface Part {
  /** `about` comes first, `entries` are pages of the store, and a `blob` is named by its digest. */
  kind: "about" | "entries" | "blob" | "keys";
  name?: string;
  bytes: number;
  body: Chunks;
}

/** Its message follows the file's name. */
export class UnusableBackup extends Error {}

export const damaged = () => new UnusableBackup("is cut short or has been altered");

export function textPart(kind: Part["kind"], text: string): Part {
  const body = Buffer.from(text);
  return { kind, bytes: body.length, body: [body] };
}

export async function* archiveOf(parts: AsyncIterable<Part>): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  const hashed = (chunk: Uint8Array) => {
    hash.update(chunk);
    return chunk;
  };
  yield hashed(Buffer.from(MAGIC));
  for await (const { kind, name = "", bytes, body } of parts) {
    yield hashed(Buffer.from(`${kind.padEnd(8)}${name.padEnd(64)}${String(bytes).padStart(15, "0")}\n`));
    for await (const chunk of body) yield hashed(chunk);
  }
  yield hash.digest();
}

/** It can be read more than once, and stops early at the file's end. */
export function sliceOf(file: FileHandle, start: number, bytes: number, signal?: AbortSignal) {
  return {
    async *[Symbol.asyncIterator]() {
      for (let read = 0; read < bytes; ) {
        signal?.throwIfAborted();
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, bytes - read));
        const { bytesRead } = await file.read(chunk, 0, chunk.length, start + read);
        if (bytesRead === 0) return;
        read += bytesRead;
        yield chunk.subarray(0, bytesRead);
      }
    },
  };
}

async function digestOf(chunks: Chunks): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

/** Gives the parts only once every byte of the file has been checked. */
export async function openArchive(file: FileHandle, signal?: AbortSignal): Promise<AsyncIterable<Part>> {
  const slice = (start: number, bytes: number) => sliceOf(file, start, bytes, signal);
  const read = (start: number, bytes: number) => buffer(slice(start, bytes));
  const stats = await file.stat();
  const magic = stats.isFile() ? String(await read(0, MAGIC.length)) : "";
  if (magic !== MAGIC) {
    const isNewer = /^writ backup (?!1$)\d/.test(magic);
    throw new UnusableBackup(isNewer ? "was made by a newer version. Upgrade Writ" : "is not a backup of Writ");
  }
  const end = stats.size - DIGEST_BYTES;
  if (end < 0 || (await digestOf(slice(0, end))) !== (await read(end, DIGEST_BYTES)).toString("hex")) throw damaged();

  return {
    async *[Symbol.asyncIterator]() {
      for (let start = MAGIC.length + HEAD_BYTES; start - HEAD_BYTES < end; start += HEAD_BYTES) {
        const [, kind, name, size] = HEAD.exec(String(await read(start - HEAD_BYTES, HEAD_BYTES))) ?? [];
        const bytes = Number(size);
        if (!(start + bytes <= end)) throw damaged();
        yield { kind: kind as Part["kind"], name, bytes, body: slice(start, bytes) };
        start += bytes;
      }
    },
  };
}

export interface About {
  createdAt: string;
  version: string;
  storeFormat: string;
}

export const isIntact = async ({ name, body }: Part) => (await digestOf(body)) === name;
