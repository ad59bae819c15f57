/** Reading from the daemon, and asking it to act. Both keep their failure, for the page to show. */

import { useEffect, useRef, useState } from "preact/hooks";

export interface Loading<Value> {
  /** The last that was read, which stays while a newer one is on its way. */
  value?: Value;
  error?: unknown;
  /** The value answers the present inputs. */
  isCurrent: boolean;
  reload(): void;
}

interface Timing {
  /** Reads again this long after each answer. */
  everyMs?: number;
  /** Waits for the inputs to rest, as while someone types. */
  delayMs?: number;
}

export function useLoad<Value>(
  load: () => Promise<Value>,
  inputs: (string | number | boolean | undefined)[],
  { everyMs, delayMs = 0 }: Timing = {},
): Loading<Value> {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([inputs, attempt]);
  const [state, setState] = useState<{ value?: Value; error?: unknown; key?: string }>({});
  useEffect(() => {
    let isWanted = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    async function read(): Promise<void> {
      if (!isWanted) return;
      const outcome = await load().then(
        (value) => ({ value, error: undefined, key }),
        (error: unknown) => ({ error }),
      );
      if (!isWanted) return;
      setState((last) => ({ ...last, ...outcome }));
      // A hidden tab gets no frames, and so asks for nothing.
      if (everyMs) timer = setTimeout(() => requestAnimationFrame(() => void read()), everyMs);
    }
    if (delayMs > 0) timer = setTimeout(() => void read(), delayMs);
    else void read();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key]);
  const { value, error } = state;
  return { value, error, isCurrent: state.key === key, reload: () => setAttempt((count) => count + 1) };
}

/** A second press while the first is under way does nothing. */
export function useAction<Inputs extends unknown[]>(act: (...inputs: Inputs) => Promise<unknown>) {
  const isRunning = useRef(false);
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  function run(...inputs: Inputs): void {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const settle = (error?: unknown) => {
      isRunning.current = false;
      setState({ isBusy: false, error });
    };
    act(...inputs).then(() => settle(), settle);
  }
  return { ...state, run };
}
