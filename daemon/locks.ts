export type Locks = <Result>(name: string, work: () => Promise<Result>) => Promise<Result>;

/** Work under the same name runs one at a time, in the order asked. A name costs nothing once it is free. */
export function createLocks(): Locks {
  const tails = new Map<string, Promise<void>>();
  return (name, work) => {
    const result = tails.get(name)?.then(work) ?? work();
    const release = () => {
      if (tails.get(name) === tail) tails.delete(name);
    };
    const tail: Promise<void> = result.then(release, release);
    tails.set(name, tail);
    return result;
  };
}
