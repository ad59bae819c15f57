import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import type { OutboundResponse } from "../../../plugins/toolset.ts";
import type { Draft } from "./draft.ts";
import { notAStream } from "./failure.ts";

const MAX_ERROR_BYTES = 64 * 1024;

/** Keep-alives cover long hidden reasoning, but a proxy sends them for a dead model too. */
const STALLS_COVERED_BY_KEEP_ALIVES = 5;

/** An error's status says what matters, so a body that breaks off is no further failure. */
export async function readErrorBody({ body }: OutboundResponse): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of body) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > MAX_ERROR_BYTES) break;
    }
  } catch {}
  return Buffer.concat(chunks).toString();
}

/** Waits for the last bytes of a finished reply, off the turn's path, so that the socket can serve again. */
async function release(chunks: AsyncIterator<Uint8Array>): Promise<void> {
  await chunks.next().catch(() => undefined);
  await chunks.return?.();
}

/** Feeds a stream's events to `read` until the draft closes or the stream ends. Throws if the connection fails. */
export async function readStream(
  response: OutboundResponse,
  draft: Draft,
  read: (event: never) => void,
  stallMs: number,
): Promise<void> {
  let events = 0;
  const parser = createParser({
    onEvent({ event, data }) {
      if (draft.closed || event === "ping" || event === "keepalive" || data === "") return;
      events += 1;
      if (data === "[DONE]") {
        // A proxy also sends this after a break, so only the provider's own ending counts as a stop.
        draft.closed = true;
        return;
      }
      try {
        read(JSON.parse(data) as never);
      } catch {
        draft.fail({ kind: "transient", message: "The provider sent a malformed event" });
      }
    },
  });
  const decoder = new StringDecoder();
  const chunks = response.body[Symbol.asyncIterator]();
  let beforeEvents = "";
  let progressAt = Date.now();
  while (!draft.closed) {
    const { done, value } = await chunks.next();
    if (done) break;
    const text = decoder.write(value);
    const eventsBefore = events;
    parser.feed(text);
    if (events === 0 && beforeEvents.length < MAX_ERROR_BYTES) beforeEvents += text;
    if (events > eventsBefore) progressAt = Date.now();
    else if (stallMs > 0 && Date.now() - progressAt > stallMs * STALLS_COVERED_BY_KEEP_ALIVES) {
      draft.fail({ kind: "transient", message: "The provider stalled: it sent only keep-alives for too long" });
    }
  }
  // Some servers leave out the blank line after their last event.
  if (!draft.closed) parser.feed("\n\n");
  if (events === 0 && !response.headers["content-type"]?.includes("event-stream")) draft.fail(notAStream(beforeEvents));
  if (draft.failure === undefined) void release(chunks);
  else await chunks.return?.();
}
