/**
 * Reads the messages in the reply to a request. The SDK would do so through web streams, which cost more than all the
 * rest of a call. Each function gives the SDK a response that holds only what is left for it to do.
 */

import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { mediaTypeOf } from "../acceptable.ts";
import type { Exchange } from "./exchange.ts";

type Reader = (
  body: AsyncIterable<Uint8Array>,
  deliver: (json: string) => void,
  exchange: Exchange,
) => Promise<Response>;

const NOTHING_LEFT = new Response(null, { status: 202 });

const readJson: Reader = async (body, deliver) => {
  deliver(await text(body));
  return NOTHING_LEFT;
};

const readEvents: Reader = async (body, deliver, exchange) => {
  let [retryLine, idLine] = ["", ""];
  const parser = createParser({
    onRetry: (retryMs) => (retryLine = `retry: ${retryMs}\n`),
    onEvent({ id, event = "message", data }) {
      if (id) idLine = `id: ${id}\n`;
      if (event !== "message" || data === "") return;
      try {
        deliver(data);
      } catch {
        // The answer may still follow a malformed event.
      }
    },
  });
  const decoder = new TextDecoder();
  try {
    for await (const chunk of body) parser.feed(decoder.decode(chunk, { stream: true }));
  } catch {
    // A stream that breaks is taken up again, or given up, just as one that ends early.
  }
  if (exchange.answer) return NOTHING_LEFT;
  return new Response(`${retryLine}${idLine}data:\n\n`, { headers: { "content-type": "text/event-stream" } });
};

const READERS = new Map([
  ["application/json", readJson],
  ["text/event-stream", readEvents],
]);

export const readerFor = (contentType = "") => READERS.get(mediaTypeOf(contentType));
