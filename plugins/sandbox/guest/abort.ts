import { setTimeout } from "./timers.ts";

type Listener = (event: { type: "abort"; target: AbortSignal }) => void;

const trigger = Symbol("trigger");

export class AbortSignal {
  aborted = false;
  reason: unknown;
  onabort: Listener | null = null;
  readonly #listeners = new Set<Listener>();

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    signal[trigger](reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    const signal = new AbortSignal();
    setTimeout(() => signal[trigger](new DOMException("The operation timed out.", "TimeoutError")), delayMs);
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) signal[trigger](source.reason);
      else source.addEventListener("abort", () => signal[trigger](source.reason));
    }
    return signal;
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.add(listener);
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.delete(listener);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  [trigger](reason: unknown = new DOMException("The operation was aborted.", "AbortError")): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    for (const listener of [this.onabort, ...this.#listeners]) listener?.({ type: "abort", target: this });
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    this.signal[trigger](reason);
  }
}
