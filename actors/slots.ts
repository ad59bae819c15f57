/**
 * Bounds the turns that run at once, and those that one agent starts at once. Agents take turns at the free places, so
 * none can crowd out the others.
 */

import type { Clock } from "./ports.ts";

/**
 * A busy worker's rounds grow long, so this slows an agent that floods it to the pace of its neighbours. A count of
 * running turns could not, since a turn that waits for its model costs next to nothing.
 */
const STARTS_PER_ROUND = 12;

type Answer = (granted: boolean) => void;

export function createSlots(count: number, clock: Clock) {
  const waiting = new Map<string, Set<Answer>>();
  /** By agent, in this round of the event loop. */
  const starts = new Map<string, number>();
  let free = count;

  function claim(agentId: string): boolean {
    const started = starts.get(agentId) ?? 0;
    if (free === 0 || started === STARTS_PER_ROUND) return false;
    if (starts.size === 0) clock.setTimeout(beginRound, 0);
    starts.set(agentId, started + 1);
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

    give(): void {
      free++;
      serveLines();
    },
  };
}
export type Slots = ReturnType<typeof createSlots>;
