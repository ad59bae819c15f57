/** When a schedule is due. */

import { setImmediate as breathe } from "node:timers/promises";
import { Cron } from "croner";
import { invalid, messageOf } from "../../errors.ts";
import { parseInstant } from "../../validation.ts";

/** A cron's missed instants are found one by one, so the count stops here. */
const MAX_COUNTED = 10_000;
const COUNTED_AT_ONCE = 100;

export interface Timing {
  cron?: string;
  timezone?: string;
  everySeconds?: number;
  at?: string;
}

/** Gives the first due instant after the given one, if there is any. */
export type Calendar = (afterMs: number) => number | undefined;

function parseCron(cron: string, timezone: string | undefined): Cron {
  // With this rule, a list of times such as `30 1,2 * * *` also fires each of them once on the day that clocks change.
  const options = { fixedTimeRule: "no-wildcard", mode: "5-or-6-parts" } as const;
  return new Cron(cron, timezone === undefined ? { ...options, utcOffset: 0 } : { ...options, timezone });
}

/** An interval counts from `sinceMs`, so that it never drifts. */
export function calendarOf({ cron, timezone, everySeconds, at }: Timing, sinceMs: number): Calendar {
  if (cron !== undefined) {
    const parsed = parseCron(cron, timezone);
    return (afterMs) => parsed.nextRun(new Date(afterMs))?.getTime();
  }
  if (everySeconds !== undefined) {
    const periodMs = Math.round(everySeconds * 1000);
    return (afterMs) => sinceMs + periodMs * (Math.floor((afterMs - sinceMs) / periodMs) + 1);
  }
  const atMs = Date.parse(String(at));
  return (afterMs) => (atMs > afterMs ? atMs : undefined);
}

/** How many more instants fell due after `dueMs`, up to now. */
export async function missedSince(timing: Timing, calendar: Calendar, dueMs: number, nowMs: number): Promise<number> {
  if (timing.everySeconds !== undefined) return Math.floor((nowMs - dueMs) / Math.round(timing.everySeconds * 1000));
  let missed = 0;
  for (let atMs = calendar(dueMs); atMs !== undefined && atMs <= nowMs && missed < MAX_COUNTED; atMs = calendar(atMs)) {
    if (++missed % COUNTED_AT_ONCE === 0) await breathe();
  }
  return missed;
}

const knownZones = new Set<string>();

function checkZone(timeZone: string): void {
  try {
    if (!knownZones.has(timeZone))
      knownZones.add(new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone);
  } catch {
    throw invalid("timezone", `${JSON.stringify(timeZone)} is not a time zone; use a name such as America/New_York`);
  }
}

function checkedCron(given: string, timezone: string | undefined, nowMs: number): string {
  const cron = given.trim().split(/\s+/).join(" ");
  const example = 'write five fields, such as "30 9 * * MON-FRI"';
  if (cron.includes(":")) throw invalid("cron", `is not a cron pattern; ${example}, or use at for a single time`);
  let nextMs: number | undefined;
  try {
    nextMs = calendarOf({ cron, timezone }, nowMs)(nowMs);
  } catch (error) {
    throw invalid("cron", `${messageOf(error).replace(/^CronPattern: |\.$/g, "")}; ${example}`);
  }
  if (nextMs === undefined) throw invalid("cron", "names a date that never comes");
  return cron;
}

/** Refuses a timing that could never fire as meant, and gives it in its one stored spelling. */
export function checkedTiming({ cron, timezone, everySeconds, at }: Timing, nowMs: number): Timing {
  if ([cron, everySeconds, at].filter((given) => given !== undefined).length !== 1) {
    throw invalid("", "A schedule needs exactly one of cron, everySeconds and at");
  }
  if (timezone !== undefined) {
    if (cron === undefined) throw invalid("timezone", "applies only to cron; remove it");
    checkZone(timezone);
  }
  if (cron !== undefined) return { cron: checkedCron(cron, timezone, nowMs), timezone };
  return at === undefined ? { everySeconds } : { at: parseInstant("at", at).toISOString() };
}
