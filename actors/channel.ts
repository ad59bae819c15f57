/** Calls between two threads. They arrive in the order made, and all those of one tick travel as one message. */

import type { MessagePort } from "node:worker_threads";

// oxlint-disable-next-line typescript/no-explicit-any -- Only `any` accepts every parameter list.
export type Methods = Record<string, (...parameters: any[]) => unknown>;

/** A call with the id 0 wants no reply. A reply has no name; a failed one has the name `null`. */
type Frame = [id: number, name: string | null | undefined, payload: unknown];

export class ChannelClosed extends Error {}

export interface Channel<Remote extends Methods> {
  call<Name extends keyof Remote & string>(
    name: Name,
    ...parameters: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>>;
  tell<Name extends keyof Remote & string>(name: Name, ...parameters: Parameters<Remote[Name]>): void;
  /** Counts the messages that have left. Until it changes, the parameters of a call can still be added to. */
  messagesSent(): number;
  /** Drops whatever else the other side has sent, fails our calls, and resolves when our handlers have finished. */
  close(): Promise<void>;
}

export function openChannel<Remote extends Methods>(port: MessagePort, local: Methods): Channel<Remote> {
  const calls = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  const handling = new Set<Promise<void>>();
  let outgoing: Frame[] = [];
  let lastId = 0;
  let messagesSent = 0;
  let closed = false;

  function flush(): void {
    if (!closed) port.postMessage(outgoing);
    outgoing = [];
    messagesSent++;
  }

  function send(frame: Frame): void {
    if (outgoing.push(frame) === 1) setImmediate(flush);
  }

  function answer(id: number, handle: () => unknown): void {
    const handled = (async () => handle())()
      .then(
        (result) => send([id, undefined, result]),
        (error: unknown) => send([id, null, error instanceof Error ? error : new Error(String(error))]),
      )
      .finally(() => handling.delete(handled));
    handling.add(handled);
  }

  port.on("message", (frames: Frame[]) => {
    if (closed) return;
    for (const [id, name, payload] of frames) {
      if (typeof name !== "string") {
        calls.get(id)?.[name === null ? "reject" : "resolve"](payload);
        calls.delete(id);
      } else if (id === 0) local[name]?.(...(payload as unknown[]));
      else answer(id, () => local[name]?.(...(payload as unknown[])));
    }
  });

  return {
    call: (name, ...parameters) =>
      new Promise((resolve, reject) => {
        if (closed) throw new ChannelClosed("The worker has stopped");
        calls.set(++lastId, { resolve, reject });
        send([lastId, name, parameters]);
      }),
    tell: (name, ...parameters) => send([0, name, parameters]),
    messagesSent: () => messagesSent,
    async close() {
      closed = true;
      port.close();
      for (const { reject } of calls.values()) reject(new ChannelClosed("The worker has stopped"));
      calls.clear();
      await Promise.all(handling);
    },
  };
}
