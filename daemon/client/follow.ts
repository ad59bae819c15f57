/** Follows a thread's events, with no gap and no repeat across dropped connections and restarts. */

import { createParser } from "eventsource-parser";
import type { Event } from "../../actors/events.ts";
import { type Http, mayPass, type Query } from "./http.ts";

/** A piece of a reply that is still being written. The `model.responded` event has the whole. */
export interface Delta {
  type: "delta";
  turnId: string;
  /** `offset` is the length of the reply before `text`, in UTF-16 code units. */
  data: { text: string; offset: number };
}

export interface FollowOptions {
  /** Only events past this `seq`. */
  after?: number;
  signal?: AbortSignal;
  /** How long to go on trying once a stream that was open is cut; a minute by default. */
  patienceMs?: number;
  /** Told each time that the stream opens, after which nothing is missed. */
  onOpen?(): void;
  /** Told once each time that the daemon goes out of reach. */
  onLost?(): void;
}

const RETRY_MS = 250;

export async function* followEvents<Item extends Event | Delta>(
  http: Http,
  path: string,
  options: FollowOptions & { query?: Query },
): AsyncGenerator<Item> {
  const { signal, patienceMs = 60_000, query, onOpen, onLost } = options;
  let seq = options.after ?? 0;
  let lostAt: number | undefined;
  let wasOpen = false;
  while (true) {
    let isOpen = false;
    const arrived: Item[] = [];
    const parser = createParser({ onEvent: ({ data }) => arrived.push(JSON.parse(data)) });
    const headers = { accept: "text/event-stream", "last-event-id": String(seq) };
    try {
      for await (const text of http.stream("GET", path, { query, headers, signal })) {
        if (!isOpen) onOpen?.();
        [isOpen, wasOpen, lostAt] = [true, true, undefined];
        parser.feed(text);
        for (const event of arrived.splice(0)) {
          if ("seq" in event) seq = event.seq;
          yield event;
        }
      }
    } catch (error) {
      if (!wasOpen || !mayPass(error) || Date.now() - (lostAt ?? Date.now()) >= patienceMs) throw error;
      if (lostAt === undefined) onLost?.();
      lostAt ??= Date.now();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
