/**
 * Gives each listener that may have something to read a turn at reading it. It keeps nothing that matters: after a
 * restart every listener is roused once, and its own cursor says what is left.
 */

import { ChannelClosed } from "../../../actors/channel.ts";
import type { AgentAddress } from "../../../actors/ports.ts";
import { WritError } from "../../errors.ts";
import { type FeedAddress, feedKeys } from "../../store/feed-keys.ts";
import { pages, type Store } from "../../store/store.ts";

const MAX_IN_FLIGHT = 256;
const RETRY_MS = 5000;

/** A subscription, or an open `wait.feed`. */
export interface Listener extends AgentAddress, FeedAddress {
  id: string;
  /** For a wait: its thread, and the seq of the last message that it has passed over. */
  threadId?: string;
  position?: number;
}

/** Reads a bounded number of messages, and says whether to be called again. */
export type Step = (listener: Listener) => Promise<boolean>;

function listenerAt(key: string, value: string): Listener {
  const [, feedId, id] = key.split("/");
  return { ...JSON.parse(value), feedId, id };
}

const isInterruption = (error: unknown) =>
  error instanceof ChannelClosed || (error instanceof WritError && error.code === "unavailable");

/** Jobs run in the order asked, one at a time under each name. Asking again for one that has not begun adds nothing. */
function createJobs(stopped: AbortSignal, report: (error: unknown) => void) {
  type Job = () => Promise<boolean>;
  const ready = new Map<string, Job>();
  /** With the job, if any, that is to follow under the same name. */
  const running = new Map<string, Job | undefined>();

  async function run(name: string, job: Job): Promise<void> {
    running.set(name, undefined);
    const again = await job().catch((error: unknown) => {
      if (!stopped.aborted && !isInterruption(error)) report(error);
      setTimeout(ask, RETRY_MS, name, job).unref();
    });
    const next = running.get(name) ?? (again ? job : undefined);
    running.delete(name);
    if (next) ready.set(name, next);
    plan();
  }

  // A long backlog is read from memory with no I/O, and would otherwise keep requests and timers waiting.
  let planned = false;
  function plan(): void {
    if (planned || ready.size === 0) return;
    planned = true;
    setImmediate(() => {
      planned = false;
      for (const [name, job] of ready) {
        if (stopped.aborted || running.size >= MAX_IN_FLIGHT) return;
        ready.delete(name);
        void run(name, job);
      }
    });
  }

  function ask(name: string, job: Job): void {
    (running.has(name) ? running : ready).set(name, job);
    plan();
  }
  return ask;
}

export function createDispatcher(
  { store, stopped, report }: { store: Store; stopped: AbortSignal; report(error: unknown): void },
  step: Step,
) {
  const ask = createJobs(stopped, report);
  const rouse = (listener: Listener) => ask(listener.id, () => step(listener));

  const rouseUnder = (prefix: string) =>
    ask(prefix, async () => {
      const skipped = prefix.slice(feedKeys.everyListener.length);
      for await (const page of pages(store, { prefix })) {
        for (const [key, value] of page) rouse(listenerAt(skipped + key, value));
      }
      return false;
    });

  store.observe(feedKeys.everyListener, (key, value) => value === null || rouse(listenerAt(key, value)));

  return {
    rouse,
    rouseFeed: (feed: FeedAddress) => rouseUnder(feedKeys.listeners(feed)),
    rouseAll: () => rouseUnder(feedKeys.everyListener),
  };
}
