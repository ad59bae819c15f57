/** The main thread's side of the Piscina pool. */

import { extname } from "node:path";
import { MessageChannel } from "node:worker_threads";
import type { Piscina } from "piscina";
import { bundleGuest } from "./guest-code.ts";
import type { Limits, ThreadCommand, ThreadReply, ThreadSetup } from "./protocol.ts";

export const MAX_BATCH_STEPS = 64;

export interface Thread {
  marks: Int32Array;
  send(command: ThreadCommand): void;
}

export interface ThreadPool {
  start(onReply: (reply: ThreadReply) => void, onDeath: (reason: string) => void): Thread;
  close(): Promise<void>;
}

export function createThreadPool(maxThreads: number, limits: Limits): ThreadPool {
  let opening: Promise<{ pool: Piscina; prelude: string }> | undefined;
  let isClosed = false;

  async function open() {
    const [{ Piscina }, prelude] = await Promise.all([import("piscina"), bundleGuest("prelude")]);
    const filename = new URL(`./worker${extname(import.meta.url)}`, import.meta.url).href;
    const pool = new Piscina({ filename, minThreads: 0, maxThreads, atomics: "disabled", recordTiming: false });
    // A thread's death also rejects its task, which is where it is handled.
    pool.on("error", () => {});
    return { pool, prelude };
  }

  /** A waiting call lives in one thread's memory, so each thread gets one lasting task and is addressed by its port. */
  async function serve(setup: Omit<ThreadSetup, "prelude">): Promise<void> {
    opening ??= open().catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    const { pool, prelude } = await opening;
    if (!isClosed) await pool.run({ ...setup, prelude }, { transferList: [setup.port] });
  }

  return {
    start(onReply, onDeath) {
      const { port1: port, port2 } = new MessageChannel();
      const marks = new Int32Array(new SharedArrayBuffer(MAX_BATCH_STEPS * Int32Array.BYTES_PER_ELEMENT));
      const die = (error: unknown) => {
        port.off("message", onReply).close();
        onDeath(error instanceof Error ? error.message : "it was closed");
      };
      port.on("message", onReply);
      serve({ port: port2, marks, limits }).then(die, die);
      return { marks, send: (command) => port.postMessage(command) };
    },
    async close() {
      isClosed = true;
      const opened = await opening?.catch(() => undefined);
      await opened?.pool.destroy();
    },
  };
}
