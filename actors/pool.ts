/** The agent pool: Piscina workers that each host a fixed share of the agents, and are replaced when they die. */

import { setTimeout as sleep } from "node:timers/promises";
import { MessageChannel, type MessagePort } from "node:worker_threads";
import { Piscina } from "piscina";
import { type Channel, ChannelClosed, type Methods, openChannel } from "./channel.ts";

const MAX_ATTEMPTS = 8;
const MAX_RESTART_DELAY_MS = 2000;
const STABLE_AFTER_MS = 1000;
/** Large enough that most turns have ended by the next collection, which then has little to copy. */
export const YOUNG_GENERATION_MB = 96;

/** A worker's one task, which lasts as long as it lives. */
export interface WorkerTask<Setup> {
  port: MessagePort;
  setup: Setup;
}

export interface WorkerLife<Setup, Remote extends Methods> {
  setup: Setup;
  /** What the worker may call. `died` aborts when it dies, and its successor starts once these calls have settled. */
  services(died: AbortSignal): Methods;
  started(worker: Channel<Remote>): void;
}

export interface PoolOptions<Setup, Remote extends Methods> {
  file: URL;
  size: number;
  /** Prepares each life of the worker at this position. `death` is what ended the last one. */
  prepare(position: number, death?: { cause: unknown }): Promise<WorkerLife<Setup, Remote>>;
}

/** Where an agent lives. It never moves, so it is never in two workers at once. */
export function positionOf(agentId: string, size: number): number {
  let hash = 0;
  for (let index = agentId.length - 6; index < agentId.length; index++) hash = hash * 31 + agentId.charCodeAt(index);
  return hash % size;
}

export function createPool<Setup, Remote extends Methods>({ file, size, prepare }: PoolOptions<Setup, Remote>) {
  const piscina = new Piscina<WorkerTask<Setup>, never>({
    filename: file.href,
    minThreads: size,
    maxThreads: size,
    atomics: "disabled",
    recordTiming: false,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
  });
  // A worker's death also rejects its task, which is where it is dealt with.
  piscina.on("error", () => {});
  let begin = () => {};
  const begun = new Promise<void>((resolve) => (begin = resolve));
  const workers = Array.from({ length: size }, (_, position) => begun.then(() => start(position, 0)));
  let [started, stopped] = [false, false];

  async function start(position: number, failures: number, death?: { cause: unknown }): Promise<Channel<Remote>> {
    if (failures > 1) await sleep(Math.min(25 * 2 ** failures, MAX_RESTART_DELAY_MS));
    const life = stopped ? undefined : await prepare(position, death);
    if (stopped || life === undefined) throw new ChannelClosed("The daemon is stopping");
    const { port1, port2 } = new MessageChannel();
    const died = new AbortController();
    const channel = openChannel<Remote>(port1, life.services(died.signal));
    const startedMs = Date.now();
    piscina.run({ port: port2, setup: life.setup }, { transferList: [port2] }).catch((cause: unknown) => {
      const settled = channel.close();
      died.abort();
      if (stopped) return;
      const streak = Date.now() - startedMs > STABLE_AFTER_MS ? 1 : failures + 1;
      const successor = settled.then(() => start(position, streak, { cause }));
      successor.catch(() => {});
      workers[position] = successor;
    });
    life.started(channel);
    return channel;
  }

  return {
    /** The threads load their code at once, but host nothing until this is called. */
    start(): void {
      started = true;
      begin();
    },

    /** Sends a command to the agent's worker, and again to its successor if it dies before answering. */
    async ask<Result>(agentId: string, command: (worker: Channel<Remote>, again: boolean) => Promise<Result>) {
      for (let attempt = 1; ; attempt++) {
        try {
          return await command(await (workers[positionOf(agentId, size)] as Promise<Channel<Remote>>), attempt > 1);
        } catch (error) {
          if (!(error instanceof ChannelClosed) || stopped || attempt === MAX_ATTEMPTS) throw error;
        }
      }
    },

    /** Sends a command to every worker. One that dies is passed over, since its successor is set up afresh. */
    async askAll(command: (worker: Channel<Remote>) => unknown): Promise<void> {
      const forgiveDeath = (error: unknown) => {
        if (!(error instanceof ChannelClosed)) throw error;
      };
      if (started) await Promise.all(workers.map((worker) => worker.then(command).catch(forgiveDeath)));
    },

    async stop(): Promise<void> {
      if (stopped) return;
      stopped = true;
      begin();
      const ended = Promise.allSettled(workers);
      await piscina.destroy();
      await ended;
    },
  };
}
