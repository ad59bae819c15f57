/**
 * Bounds the turns that run at once, and those that one agent starts at once. Agents take turns at the free places, so
 * none can crowd out the others.
 */

import type { Clock } from "./ports.ts";

/**
 * A busy worker's rounds grow long, so these slow an agent that floods it to the pace of its neighbours. A count of
 * running turns could not, since a turn that waits for its model costs next to nothing.
 */
export const STARTS_PER_ROUND = 32;
const STARTS_AMONG_OTHERS = 3;

type Answer = (granted: boolean) => void;

export function createSlots(count: number, clock: Clock) {
  const waiting = new Map<string, Set<Answer>>();
  /** By agent, in this round of the event loop. */
  const starts = new Map<string, number>();
  const running = new Map<string, number>();
  let free = count;

  function claim(agentId: string): boolean {
    const started = starts.get(agentId) ?? 0;
    const own = running.get(agentId) ?? 0;
    const isAlone = own === count - free;
    if (free === 0 || started >= (isAlone ? STARTS_PER_ROUND : STARTS_AMONG_OTHERS)) return false;
    if (starts.size === 0) clock.setTimeout(beginRound, 0);
    starts.set(agentId, started + 1);
    running.set(agentId, own + 1);
    free--;
    return true;
  }

  function beginRound(): void {
    starts.clear();
    serveLines();
  }

  /** An agent that is served goes to the back, where this loop meets it again. */
  function serveLines(): void {
    for (const [agentId, line] of waiting) {
      if (free === 0) return;
      const [first] = line;
      if (first === undefined || !claim(agentId)) continue;
      line.delete(first);
      waiting.delete(agentId);
      if (line.size > 0) waiting.set(agentId, line);
      first(true);
    }
  }

  return {
    take: (agentId: string): boolean => !waiting.has(agentId) && claim(agentId),

    /** For when `take` has failed. Leaving the line makes `granted` false, unless the place has already been given. */
    joinLine(agentId: string): { granted: Promise<boolean>; leave: () => void } {
      const line = waiting.get(agentId) ?? new Set();
      let answer: Answer = () => {};
      const granted = new Promise<boolean>((resolve) => (answer = resolve));
      waiting.set(agentId, line.add(answer));
      const leave = () => {
        if (line.delete(answer) && line.size === 0) waiting.delete(agentId);
        answer(false);
      };
      return { granted, leave };
    },

    give(agentId: string): void {
      const left = (running.get(agentId) ?? 1) - 1;
      if (left === 0) running.delete(agentId);
      else running.set(agentId, left);
      free++;
      serveLines();
    },
  };
}
export type Slots = ReturnType<typeof createSlots>;
