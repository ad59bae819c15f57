import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Level } from "level";
import { daemon } from "./world.ts";

/** Opens the store of a daemon that is down. */
async function withStore<Result>(use: (level: Level) => Promise<Result>): Promise<Result> {
  const level = new Level(join(daemon.settings.data, "store"));
  return use(level).finally(() => level.close());
}

interface Case {
  /** Runs once the daemon has begun to stop. */
  draining?(): Promise<unknown>;
  down?(level: Level): Promise<unknown>;
  after?(): Promise<unknown>;
}

/** Each case prepares itself, and then all go through one restart, which is slow. */
export function acrossRestart(title: string, cases: Record<string, (context: any) => Promise<Case>>) {
  test(title, async (context) => {
    const prepared: [string, Case][] = [];
    for (const [name, prepare] of Object.entries(cases)) prepared.push([name, await prepare(context)]);
    const failures = new Map<string, unknown>();
    const each = (phase: (steps: Case) => Promise<unknown> | undefined) =>
      Promise.all(prepared.map(async ([name, steps]) => phase(steps)?.catch((error) => failures.set(name, error))));
    const restarted = daemon.restart(() => withStore((level) => each(({ down }) => down?.(level))));
    await each(({ draining }) => draining?.());
    await restarted;
    for (const [name, { after }] of prepared) {
      await context.test(name, async () => {
        assert.ifError(failures.get(name));
        await after?.();
      });
    }
  });
}

/** The keys of the entries that hold this text, the change log aside. */
export async function mentionsOf(level: Level, text: string): Promise<string[]> {
  const entries = await level.iterator().all();
  return entries.filter(([key, value]) => (key + value).includes(text) && !key.includes("/audit/")).map(([key]) => key);
}
