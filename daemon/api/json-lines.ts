import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";

const JSON_LINES = "application/x-ndjson";

export const wantsJsonLines = ({ request }: FastifyReply) => /\b(x-ndjson|jsonl)\b/.test(request.headers.accept ?? "");

/**
 * Streams batches of values, one value to a line. The next batch is asked for only once the reader has room, and none
 * once it has gone. A failure midway cuts the connection, so that a part is never taken for the whole.
 */
export function sendJsonLines(reply: FastifyReply, batches: AsyncIterable<unknown[]>): FastifyReply {
  async function* texts() {
    for await (const batch of batches) yield batch.map((value) => `${JSON.stringify(value)}\n`).join("");
  }
  return reply
    .type(JSON_LINES)
    .header("x-accel-buffering", "no")
    .send(Readable.from(texts(), { highWaterMark: 1 }));
}
