export type DeltaListener = (turnId: string, text: string) => void;
/** `offset` is the length of the reply before this text, by which a listener can tell that it has missed some. */
type Watcher = (turnId: string, text: string, offset: number) => void;

/** Replies' text as it is written. It is live only, and workers send it only for threads that someone is watching. */
export function createDeltas() {
  const listeners = new Map<string, Set<Watcher>>();
  let announce: (threadId: string, watched: boolean) => void = () => {};
  return {
    watchedThreads: () => [...listeners.keys()],
    onWatch: (listener: typeof announce) => void (announce = listener),

    publish: (threadId: string, turnId: string, text: string, offset: number) =>
      listeners.get(threadId)?.forEach((listener) => listener(turnId, text, offset)),

    /** Gives the function that stops it. */
    watch(threadId: string, listener: Watcher): () => void {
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
