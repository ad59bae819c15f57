/** Finds the turn that keeps killing a worker, by resuming the suspects in ever smaller groups. */

import { setTimeout as sleep } from "node:timers/promises";
import type { ThreadAddress } from "./ports.ts";

/** A thread that was running at this many deaths in a row is a suspect. */
const DEATHS_TO_SUSPECT = 2;
/** A suspect that was the only one running at this many deaths is guilty. */
const DEATHS_TO_CONVICT = 2;
/** How long a group has the worker to itself. It doubles with each death, so a slow killer is found alone in the end. */
const FIRST_TRIAL_MS = 30_000;
const LONGEST_TRIAL_MS = 3_600_000;

export interface Ruling {
  /** Threads to resume at once. */
  cleared: ThreadAddress[];
  /** Threads whose turn must fail without being resumed. */
  guilty: ThreadAddress[];
  /** Threads that run only when they are tried. */
  suspects: ThreadAddress[];
}

export function createQuarantine(pause = (delayMs: number) => sleep(delayMs, undefined, { ref: false })) {
  let records = new Map<string, { deaths: number; deathsAlone: number }>();
  let groups: ThreadAddress[][] = [];
  let onTrial: ThreadAddress[] = [];
  let trialMs = FIRST_TRIAL_MS;

  return {
    /** Takes the threads that had unfinished work when the worker died. */
    rule(unfinished: ThreadAddress[]): Ruling {
      const earlier = records;
      records = new Map(
        unfinished.map(({ threadId }) => [threadId, earlier.get(threadId) ?? { deaths: 0, deathsAlone: 0 }]),
      );
      const remaining = (group: ThreadAddress[]) => group.filter(({ threadId }) => records.has(threadId));
      const tried = remaining(onTrial).filter(({ threadId }) => earlier.has(threadId));
      const untried = groups.map(remaining);
      const known = new Set([...tried, ...untried.flat()].map(({ threadId }) => threadId));

      const cleared: ThreadAddress[] = [];
      const newcomers: ThreadAddress[] = [];
      for (const address of unfinished) {
        const record = records.get(address.threadId);
        if (record && !known.has(address.threadId))
          (++record.deaths < DEATHS_TO_SUSPECT ? cleared : newcomers).push(address);
      }
      const alone = tried.length === 1 ? records.get(tried[0]?.threadId ?? "") : undefined;
      const guilty = alone && ++alone.deathsAlone >= DEATHS_TO_CONVICT ? tried.splice(0) : [];
      for (const { threadId } of guilty) records.delete(threadId);

      trialMs = tried.length > 0 ? Math.min(2 * trialMs, LONGEST_TRIAL_MS) : FIRST_TRIAL_MS;
      const half = Math.ceil(tried.length / 2);
      groups = [...untried, newcomers, tried.slice(0, half), tried.slice(half)].filter((group) => group.length > 0);
      onTrial = [];
      return { cleared, guilty, suspects: groups.flat() };
    },

    /** Tries each group in turn. `run` resolves when a thread's turn has ended or parked, which alone clears it. */
    async holdTrials(run: (address: ThreadAddress) => Promise<unknown>): Promise<void> {
      const tryOne = async (address: ThreadAddress) => {
        await run(address);
        records.delete(address.threadId);
      };
      const pending = groups;
      for (let group = pending.shift(); group; group = pending.shift()) {
        onTrial = [...onTrial.filter(({ threadId }) => records.has(threadId)), ...group];
        await Promise.race([Promise.all(group.map(tryOne)), pause(trialMs)]);
      }
    },
  };
}
