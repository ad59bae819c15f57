/** Stops waiting for work that other calls share, without stopping the work. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const cancel = () => reject(new Error("the call was cancelled before it was sent"));
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", cancel));
  });
}
