/** A disk in memory that outlives the daemons which use it, and can end one at either side of a write. */

import assert from "node:assert/strict";
import type { Disk } from "../../daemon/store/group-commit.ts";
import type { Entry, Range } from "../../daemon/store/store.ts";
import type { Random, Timeline } from "./timeline.ts";

/** Each batch has two: `before` it lands, and `after` it has landed but before anyone knows. */
export type CommitPoint = (side: "before" | "after") => "go on" | "crashed" | "full";

const EVENT_KEY = /\/t\/[^/]+\/e\/\d+$/;

export function createPlatter(initial: Entry[] = []) {
  const values = new Map(initial);
  const sorted = [...values.keys()].sort();

  /** The place of the first key that is not less than this one. */
  function placeOf(key: string): number {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function range({ prefix, after, before = "\uffff", limit, reverse, keysOnly }: Range): Entry[] {
    const keys = sorted.slice(placeOf(after === undefined ? prefix : `${prefix}${after}\0`), placeOf(prefix + before));
    return (reverse ? keys.reverse() : keys)
      .slice(0, limit)
      .map((key) => [key.slice(prefix.length), keysOnly ? "" : values.get(key)!]);
  }

  function write(writes: ReadonlyMap<string, string | null>): void {
    for (const [key, value] of writes) {
      const known = values.has(key);
      assert.ok(!known || value === null || !EVENT_KEY.test(key), `The event ${key} was written twice`);
      if (known && value === null) sorted.splice(placeOf(key), 1);
      if (!known && value !== null) sorted.splice(placeOf(key), 0, key);
      if (value === null) values.delete(key);
      else values.set(key, value);
    }
  }

  return {
    range,
    write,
    get: (key: string) => values.get(key),
    json: (prefix: string): any[] => range({ prefix }).map(([, value]) => JSON.parse(value)),
  };
}
export type Platter = ReturnType<typeof createPlatter>;

/** Also keeps the last value of every key that was ever written, so that the rules can read what has been deleted. */
export function createArchivedPlatter(initial: Entry[]) {
  const [platter, archive] = [createPlatter(initial), createPlatter(initial)];
  function write(writes: ReadonlyMap<string, string | null>): void {
    platter.write(writes);
    archive.write(new Map([...writes].filter(([, value]) => value !== null)));
  }
  return { platter: { ...platter, write }, archive };
}

export function openDisk(platter: Platter, timeline: Timeline, random: Random, reach: CommitPoint): Disk {
  return {
    get: async (key) => platter.get(key),
    async range(range) {
      const entries = platter.range(range);
      await timeline.sleep(random.latency(1));
      return entries;
    },
    write: (writes) =>
      new Promise((resolve, reject) => {
        timeline.after(random.latency(4), () => {
          let fate = reach("before");
          if (fate === "go on") {
            platter.write(writes);
            fate = reach("after");
          }
          if (fate === "go on") timeline.after(random.latency(1), resolve);
          if (fate === "full") reject(new Error("No space left on device"));
        });
      }),
    scrub: async () => {},
    close: async () => {},
  };
}
