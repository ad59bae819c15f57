/** Bounds the turns that run at once. Agents take turns at the free places, so none can crowd out the others. */
export function createSlots(count: number) {
  const waiting = new Map<string, (() => void)[]>();
  let free = count;
  return {
    take(agentId: string): Promise<void> | undefined {
      if (free > 0) {
        free--;
        return undefined;
      }
      const line = waiting.get(agentId) ?? [];
      waiting.set(agentId, line);
      return new Promise((resolve) => line.push(resolve));
    },

    give(): void {
      for (const [agentId, line] of waiting) {
        line.shift()?.();
        waiting.delete(agentId);
        if (line.length > 0) waiting.set(agentId, line);
        return;
      }
      free++;
    },
  };
}
export type Slots = ReturnType<typeof createSlots>;
