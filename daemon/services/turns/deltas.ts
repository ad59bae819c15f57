export type DeltaListener = (turnId: string, text: string) => void;

/** Replies' text as it is written. It is live only, and workers send it only for threads that someone is watching. */
export function createDeltas() {
  const listeners = new Map<string, Set<DeltaListener>>();
  let announce: (threadId: string, watched: boolean) => void = () => {};
  return {
    watchedThreads: () => [...listeners.keys()],
    onWatch: (listener: typeof announce) => void (announce = listener),

    publish: (threadId: string, turnId: string, text: string) =>
      listeners.get(threadId)?.forEach((listener) => listener(turnId, text)),

    /** Gives the function that stops it. */
    watch(threadId: string, listener: DeltaListener): () => void {
      const watchers = listeners.get(threadId) ?? new Set();
      listeners.set(threadId, watchers.add(listener));
      if (watchers.size === 1) announce(threadId, true);
      return () => {
        if (watchers.delete(listener) && watchers.size === 0 && listeners.delete(threadId)) announce(threadId, false);
      };
    },
  };
}
export type Deltas = ReturnType<typeof createDeltas>;
