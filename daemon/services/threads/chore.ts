import { createLocks } from "../../locks.ts";
import { dueKey } from "../../store/keys.ts";
import { commit, type Store, type Write } from "../../store/store.ts";

interface Plan<Value> {
  store: Store;
  /** The name of its handler in the due index. */
  kind: string;
  idOf(value: Value): string;
}

/** Work that is noted in the due index before it begins, and so is finished after a crash. */
export function createChore<Value>({ store, kind, idOf }: Plan<Value>, work: (value: Value) => Promise<void>) {
  const exclusive = createLocks();
  const keyOf = (value: Value) => dueKey(0, kind, idOf(value));
  /** Whoever asked for the work and the due index may both get here. The second finds nothing to do. */
  const run = (value: Value) =>
    exclusive(keyOf(value), async () => {
      if ((await store.get(keyOf(value))) === undefined) return;
      await work(value);
      await commit(store, [[keyOf(value), null]]);
    });
  return {
    run,
    note: (value: Value): Write => [keyOf(value), JSON.stringify(value)],
    due: ({ value }: { value: Value }) => run(value),
  };
}
