/** Storage as the rest of Writ sees it: ordered reads and atomic batches. */

import type { WritError } from "../errors.ts";

/** A null value deletes the key. */
export type Write = readonly [key: string, value: string | null];

export type Entry = [key: string, value: string];

export interface Range {
  prefix: string;
  /** Bounds on the part of the key that follows the prefix. Both are exclusive. */
  after?: string;
  before?: string;
  limit?: number;
  /** Stops early, after the entry that passes this size. */
  maxBytes?: number;
  reverse?: boolean;
  /** Leaves the values empty. */
  keysOnly?: boolean;
}

export interface Reader {
  get(key: string): Promise<string | undefined>;
  /** The keys come back without the prefix. */
  range(range: Range): Promise<Entry[]>;
}

/** Its reads see every staged write, so they suit whatever will itself be written after. */
export interface Writer extends Reader {
  /** Stages writes that land all or none, after everything staged before, and soon. */
  stage(writes: readonly Write[]): void;
  /** Resolves once everything staged so far is on disk. Rejects for ever after a write has failed. */
  flush(): Promise<void>;
  /** Starts a flush, for a caller that will not wait for it. */
  hurry(): void;
}

export interface Store extends Writer {
  /** Sees only what is on disk, and so is the view for anything that leaves the daemon. */
  durable: Reader;
  /** Calls back each time that a write to this key reaches the disk. Gives the function that stops it. */
  watch(key: string, listener: (value: string | null) => void): () => void;
  /** Calls back as each write under this prefix is staged, with the rest of its key. */
  observe(prefix: string, listener: (key: string, value: string | null) => void): void;
  /** Resolves, with the cause, if a write ever fails. */
  failure: Promise<WritError>;
  /** Rewrites the files that hold this prefix, so that deleted values leave the disk. */
  scrub(prefix: string): Promise<void>;
  close(): Promise<void>;
}

export async function readJson<Value>(reader: Reader, key: string): Promise<Value | undefined> {
  const text = await reader.get(key);
  return text === undefined ? undefined : JSON.parse(text);
}

export async function readValues<Value>(reader: Reader, range: Range): Promise<Value[]> {
  return (await reader.range(range)).map(([, value]) => JSON.parse(value));
}

const PAGE_ENTRIES = 1000;
const PAGE_BYTES = 8 * 2 ** 20;

/** Walks a range of any size, a bounded page at a time. */
export async function* pages(reader: Reader, range: Range): AsyncGenerator<Entry[]> {
  let rest = { limit: PAGE_ENTRIES, maxBytes: PAGE_BYTES, ...range };
  for (;;) {
    const page = await reader.range(rest);
    const last = page.at(-1);
    if (last === undefined) return;
    yield page;
    rest = { ...rest, [range.reverse ? "before" : "after"]: last[0] };
  }
}

export async function commit(writer: Writer, writes: readonly Write[]): Promise<void> {
  writer.stage(writes);
  await writer.flush();
}

export async function clear(writer: Writer, prefix: string): Promise<void> {
  for await (const page of pages(writer, { prefix, keysOnly: true })) {
    await commit(
      writer,
      page.map(([key]) => [prefix + key, null]),
    );
  }
}
