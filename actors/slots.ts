/** Bounds the turns that run at once. Agents take turns at the free places, so none can crowd out the others. */
export function createSlots(count: number) {
  const waiting = new Map<string, Set<(granted: boolean) => void>>();
  let free = count;
  return {
    take(): boolean {
      if (free === 0) return false;
      free--;
      return true;
    },

    /** For when `take` has failed. Leaving the line makes `granted` false, unless the place has already been given. */
    joinLine(agentId: string): { granted: Promise<boolean>; leave: () => void } {
      const line = waiting.get(agentId) ?? new Set();
      let answer: (granted: boolean) => void = () => {};
      const granted = new Promise<boolean>((resolve) => (answer = resolve));
      waiting.set(agentId, line.add(answer));
      const leave = () => {
        if (line.delete(answer) && line.size === 0) waiting.delete(agentId);
        answer(false);
      };
      return { granted, leave };
    },

    give(): void {
      for (const [agentId, line] of waiting) {
        waiting.delete(agentId);
        for (const answer of line) {
          line.delete(answer);
          if (line.size > 0) waiting.set(agentId, line);
          return answer(true);
        }
      }
      free++;
    },
  };
}
export type Slots = ReturnType<typeof createSlots>;
