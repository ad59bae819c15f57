/**
 * A thread's events as server-sent events. The stream reads the store from its own cursor, so it has no gap and no
 * repeat, and holds nothing for a reader that has fallen behind.
 */

import type { ServerResponse } from "node:http";
import type { ThreadAddress } from "../../actors/ports.ts";
import type { Deltas } from "../services/turns/deltas.ts";
import { keys, seqKey } from "../store/keys.ts";
import type { Store } from "../store/store.ts";

const HEARTBEAT_MS = 15_000;
const PAGE = { limit: 200, maxBytes: 256 * 1024 };
const MAX_HELD_DELTA_BYTES = 256 * 1024;

export interface StreamNeeds {
  store: Store;
  deltas: Deltas;
  /** How long a reader may leave the socket full before it is dropped. */
  stallMs: number;
}

export interface StreamOptions {
  afterSeq: number;
  /** Asked now and then, since a key can be revoked while its stream is open. */
  stillAllowed(): Promise<boolean>;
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

export async function streamEvents(
  response: ServerResponse,
  address: ThreadAddress,
  needs: StreamNeeds,
  options: StreamOptions,
) {
  const { store, deltas, stallMs } = needs;
  const prefix = keys.events(address);
  let seq = options.afterSeq;
  let held = "";
  let changed = false;
  let wake = () => {};
  const notice = () => {
    changed = true;
    wake();
  };
  const stops = [
    deltas.watch(address.threadId, (turnId, text) => {
      // Deltas are a courtesy. A reader that is too slow for them still gets the whole text with the reply's event.
      if (held.length < MAX_HELD_DELTA_BYTES)
        held += `event: delta\ndata: ${JSON.stringify({ type: "delta", turnId, data: { text } })}\n\n`;
      notice();
    }),
    store.watch(keys.threads(address) + address.threadId, (value) => value === null && response.end()),
  ];
  let unwatch = () => {};
  response.once("close", notice);
  openEventStream(response);

  try {
    while (!response.destroyed && !response.writableEnded) {
      changed = false;
      unwatch = store.watch(prefix + seqKey(seq + 1), notice);
      // The events that came before these deltas may only be staged, and must go first.
      const text = held;
      held = "";
      if (text !== "" && (await store.get(prefix + seqKey(seq + 1))) !== undefined) await store.flush();
      const hasMore = (await store.durable.get(prefix + seqKey(seq + 1))) !== undefined;
      const page = hasMore ? await store.durable.range({ prefix, after: seqKey(seq), ...PAGE }) : [];
      if (!(await options.stillAllowed()) || response.writableEnded) break;
      const frames = page.map(([key, event]) => `id: ${Number(key)}\nevent: ${typeIn(event)}\ndata: ${event}\n\n`);
      const replyAt = page.findIndex(([, event]) => typeIn(event).startsWith("model."));
      frames.splice(replyAt === -1 ? frames.length : replyAt, 0, text);
      seq = Number(page.at(-1)?.[0] ?? seq);
      if (hasMore || text !== "") response.write(frames.join(""));
      await drained(response, stallMs);
      if (!hasMore && !changed) await new Promise<void>((resolve) => (wake = resolve));
      unwatch();
    }
  } finally {
    for (const stop of [...stops, unwatch]) stop();
    response.end();
  }
}

/** The type comes before the data in a stored event, so the first match is the event's own. */
const typeIn = (event: string) => /"type":"([\w.]+)"/.exec(event)?.[1] ?? "";
