/**
 * A thread's events as server-sent events. The stream reads the store from its own cursor, so it has no gap and no
 * repeat, and holds nothing for a reader that has fallen behind.
 */

import type { ServerResponse } from "node:http";
import type { ThreadAddress } from "../../actors/ports.ts";
import type { Deltas } from "../services/turns/deltas.ts";
import type { Follower } from "../services/turns/follow.ts";
import { keys, seqKey } from "../store/keys.ts";
import type { Store } from "../store/store.ts";

const HEARTBEAT_MS = 15_000;
const PAGE = { limit: 200, maxBytes: 256 * 1024 };
const MAX_HELD_DELTA_LENGTH = 256 * 1024;

export interface StreamNeeds {
  store: Store;
  deltas: Deltas;
  follower: Follower;
  /** How long a reader may leave the socket full before it is dropped. */
  stallMs: number;
}

export interface StreamOptions {
  afterSeq: number;
  /** Lets the stream hear that its reader may read no more. */
  onRevoked(end: () => void): void;
}

/** Resolves when the socket has room again, or has been dropped for want of it. */
export function drained(response: ServerResponse, stallMs: number): Promise<void> {
  return new Promise((resolve) => {
    if (response.destroyed || !response.writableNeedDrain) return resolve();
    const timer = setTimeout(() => response.destroy(), stallMs);
    const done = () => {
      clearTimeout(timer);
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
  });
}

export function openEventStream(response: ServerResponse): void {
  if (response.destroyed) return;
  response.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
  });
  response.write(": open\n\n");
  const heartbeat = setInterval(
    () => response.writableNeedDrain || response.writableEnded || response.write(": still here\n\n"),
    HEARTBEAT_MS,
  );
  response.once("close", () => clearInterval(heartbeat));
}

/** A reply's text, held until the stream has sent the events that came before it. */
function createHeldDeltas() {
  const held: { afterSeq: number; frames: string }[] = [];
  let length = 0;
  let cutAfterSeq: number | undefined;
  return {
    add(afterSeq: number, turnId: string, data: { text: string; offset: number }): void {
      // A reader that is too slow loses the rest of this reply's deltas, and gets the whole text with its event.
      if (length >= MAX_HELD_DELTA_LENGTH) cutAfterSeq = afterSeq;
      if (afterSeq === cutAfterSeq) return;
      const frames = `event: delta\ndata: ${JSON.stringify({ type: "delta", turnId, data })}\n\n`;
      held.push({ afterSeq, frames });
      length += frames.length;
    },

    takeUpTo(seq: number): string {
      const firstLater = held.findIndex(({ afterSeq }) => afterSeq > seq);
      const taken = held
        .splice(0, firstLater === -1 ? held.length : firstLater)
        .map(({ frames }) => frames)
        .join("");
      length -= taken.length;
      return taken;
    },
  };
}

/** Workers send events and deltas in the order made, so a delta's place is after the last event staged before it. */
function watchStaging(store: Store) {
  const listeners = new Map<string, Set<(seq: number) => void>>();
  const width = seqKey(0).length;
  store.observe("", (key) => {
    if (listeners.size > 0) listeners.get(key.slice(0, -width))?.forEach((hear) => hear(Number(key.slice(-width))));
  });
  return (prefix: string, listener: (seq: number) => void) => {
    const group = listeners.get(prefix) ?? new Set();
    listeners.set(prefix, group.add(listener));
    return () => {
      if (group.delete(listener) && group.size === 0) listeners.delete(prefix);
    };
  };
}

export function createEventStreams({ store, deltas, follower, stallMs }: StreamNeeds) {
  const onStaged = watchStaging(store);

  return async (response: ServerResponse, address: ThreadAddress, options: StreamOptions): Promise<void> => {
    const prefix = keys.events(address);
    const threadKey = keys.threads(address) + address.threadId;
    const held = createHeldDeltas();
    let [seq, stagedSeq] = [options.afterSeq, 0];
    let [changed, released] = [false, false];
    let wake = () => {};
    const notice = () => {
      changed = true;
      wake();
    };
    const release = () => {
      released = true;
      notice();
    };
    options.onRevoked(release);
    const stops = [
      follower.onRelease(release),
      onStaged(prefix, (staged) => (stagedSeq = Math.max(stagedSeq, staged))),
      store.watch(threadKey, notice),
    ];
    let unwatch = () => {};
    response.once("close", notice);
    try {
      const [last] = await store.range({ prefix, reverse: true, limit: 1, keysOnly: true });
      stagedSeq = Math.max(stagedSeq, Number(last?.[0] ?? 0));
      stops.push(
        deltas.watch(address.threadId, (turnId, text, offset) => {
          held.add(stagedSeq, turnId, { text, offset });
          notice();
        }),
      );
      openEventStream(response);
      for (;;) {
        if (response.destroyed || released) break;
        changed = false;
        unwatch = store.watch(prefix + seqKey(seq + 1), notice);
        const hasMore = (await store.durable.get(prefix + seqKey(seq + 1))) !== undefined;
        const page = hasMore ? await store.durable.range({ prefix, after: seqKey(seq), ...PAGE }) : [];
        if (released || (await store.durable.get(threadKey)) === undefined) break;
        let text = held.takeUpTo(seq);
        for (const [key, event] of page) {
          seq = Number(key);
          text += `id: ${seq}\nevent: ${typeIn(event)}\ndata: ${event}\n\n${held.takeUpTo(seq)}`;
        }
        if (text !== "") response.write(text);
        await drained(response, stallMs);
        if (!hasMore && !changed) await new Promise<void>((resolve) => (wake = resolve));
        unwatch();
      }
    } finally {
      for (const stop of [...stops, unwatch]) stop();
      response.end();
    }
  };
}

/** The type comes before the data in a stored event, so the first match is the event's own. */
const typeIn = (event: string) => /"type":"([\w.]+)"/.exec(event)?.[1] ?? "";
