import { Level } from "level";
import { messageOf } from "../errors.ts";
import { createLocks, type Locks } from "../locks.ts";
import { StartError } from "../start-error.ts";
import type { Disk } from "./group-commit.ts";
import type { Entry, Range } from "./store.ts";

const FORMAT_KEY = "format";
export const FORMAT = "writ 1";

/** Sorts after every key that has the prefix, since no UTF-8 text holds a greater character. */
const PAST_END = "\u{10ffff}\u{10ffff}";

const TRIM_ABOVE_ENTRIES = 2000;
const PAUSE_MS = 1000;

/** On Node, `level` is classic-level, whose types it does not pass on. */
type ClassicLevel = Level & { compactRange(start: string, end: string): Promise<void> };

/** Hands over every entry as of one moment, in order, a page at a time. */
export type Dump = (read: (pages: AsyncIterable<Entry[]>) => Promise<void>) => Promise<void>;

export async function openLevelDisk(folder: string): Promise<Disk & { dump: Dump }> {
  const level = new Level(folder, { writeBufferSize: 32 * 2 ** 20, maxFileSize: 16 * 2 ** 20 }) as ClassicLevel;
  try {
    await level.open();
  } catch (error) {
    const cause = error instanceof Error ? error.cause : error;
    throw new StartError(
      Reflect.get(Object(cause), "code") === "LEVEL_LOCKED"
        ? `Another daemon is using the store in ${folder}. Stop it, or choose another folder with --data.`
        : `The store in ${folder} cannot be opened: ${messageOf(cause)}`,
    );
  }
  await checkFormat(level, folder);
  // A scrub cannot drop a value that a dump may still read, so they take turns.
  const exclusive = createLocks();
  const log = logTrimmerOf(level);
  const reads = new Set<Promise<unknown>>();
  return {
    get: async (key) => level.getSync(key),
    range(range) {
      const read = readRange(level, range).finally(() => reads.delete(read));
      reads.add(read);
      return read;
    },
    write(writes) {
      const batch = level.batch();
      for (const [key, value] of writes) {
        if (value === null) batch.del(key);
        else batch.put(key, value);
      }
      log.grew(writes.size);
      return batch.write({ sync: true });
    },
    scrub: scrubberOf(level, exclusive, reads),
    dump: (read) => exclusive("", () => dump(level, read)),
    close: () => log.stop().then(() => level.close()),
  };
}

/**
 * LevelDB's log is not compressed, and must be replayed at the next start. So when writing pauses or stops, a log of
 * some size is turned into a table, which compacting an empty range does.
 */
function logTrimmerOf(level: ClassicLevel) {
  let entries = 0;
  let trimming = Promise.resolve();
  function trim(): Promise<void> {
    if (entries < TRIM_ABOVE_ENTRIES) return trimming;
    entries = 0;
    return (trimming = trimming.then(() => level.compactRange("", "")));
  }
  const pause = setTimeout(() => void trim(), PAUSE_MS).unref();
  return {
    grew(count: number): void {
      entries += count;
      pause.refresh();
    },
    stop(): Promise<void> {
      clearTimeout(pause);
      return trim();
    },
  };
}

/** Scrubs run one at a time, as each holds a thread that writes also need. Those that wait for one range share a run. */
function scrubberOf(level: ClassicLevel, exclusive: Locks, reads: Set<Promise<unknown>>): Disk["scrub"] {
  const waiting = new Map<string, Promise<void>>();
  async function scrub(start: string): Promise<void> {
    waiting.delete(start);
    const end = start + PAST_END;
    // A read that began before the deletion keeps the value alive.
    await Promise.allSettled(reads);
    // LevelDB rewrites a file only to merge a newer one into it, and a value can share a file with its own deletion.
    // So the log is first written out, and then covered by a newer file that spans the whole range.
    await level.compactRange(start, start);
    await level.batch().del(start).del(end).write();
    await level.compactRange(start, end);
    // One that is open now keeps the old files, which LevelDB removes only when it next compacts.
    await Promise.allSettled(reads);
    await level.compactRange(start, start);
  }
  return (prefix) => {
    const run = waiting.get(prefix) ?? exclusive("", () => Promise.resolve(prefix).then(scrub));
    waiting.set(prefix, run);
    return run;
  };
}

async function dump(level: Level, read: Parameters<Dump>[0]): Promise<void> {
  const iterator = level.iterator({ highWaterMarkBytes: 2 ** 20, fillCache: false });
  async function* pages() {
    for (let page = await iterator.nextv(1000); page.length > 0; page = await iterator.nextv(1000)) yield page;
  }
  await read(pages()).finally(() => iterator.close());
}

async function checkFormat(level: Level, folder: string): Promise<void> {
  const format = level.getSync(FORMAT_KEY);
  if (format === FORMAT) return;
  if ((await level.keys({ limit: 1 }).all()).length === 0) return level.put(FORMAT_KEY, FORMAT, { sync: true });
  await level.close();
  throw new StartError(
    format?.startsWith("writ ")
      ? `The store in ${folder} has the format "${format}", and this version reads "${FORMAT}". Upgrade Writ.`
      : `The database in ${folder} is not Writ's. Choose another folder with --data.`,
  );
}

async function readRange(level: Level, range: Range): Promise<Entry[]> {
  const { prefix, after, before, limit = Infinity, maxBytes = Infinity, reverse, keysOnly } = range;
  const start = after === undefined ? { gte: prefix } : { gt: prefix + after };
  const iterator = level.iterator({
    ...start,
    lt: prefix + (before ?? PAST_END),
    limit,
    reverse,
    values: !keysOnly,
    highWaterMarkBytes: 2 ** 20,
  });
  const entries: Entry[] = [];
  let bytes = 0;
  try {
    while (entries.length < limit) {
      const chunk = await iterator.nextv(1000);
      if (chunk.length === 0) break;
      for (const [key, value = ""] of chunk) {
        entries.push([key.slice(prefix.length), value]);
        bytes += value.length;
        if (bytes > maxBytes) return entries;
      }
    }
    return entries;
  } finally {
    await iterator.close();
  }
}
