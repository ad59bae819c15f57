import { isUtf8 } from "node:buffer";
import { isImageType, mediaTypeOf, messageOf } from "../acceptable.ts";
import { parseKeepingDigits } from "../exact-json.ts";
import type { Effect, OutboundResponse, ToolOutcome } from "../toolset.ts";
import { isJsonType, readBody } from "./body.ts";
import { shorten } from "./document.ts";

/** A gateway's word that it got no answer, while the API behind it may have acted. The last two are Cloudflare's. */
const INDEFINITE_STATUSES = new Set([502, 504, 520, 524]);
const MAX_ERROR_CHARACTERS = 2000;

export async function readResponse(reply: OutboundResponse, effect: Effect, maxBytes: number): Promise<ToolOutcome> {
  const { status } = reply;
  const contentType = reply.headers["content-type"] ?? "";
  const mediaType = mediaTypeOf(contentType);
  const reading = readBody(reply.body, maxBytes);
  if (status >= 400) {
    const text = await reading.then((bytes) => decode(bytes, contentType), messageOf);
    const message = `HTTP ${status}: ${shorten(text, MAX_ERROR_CHARACTERS) || "no text"}`;
    return { status: INDEFINITE_STATUSES.has(status) ? "interrupted" : "error", message };
  }

  const bytes = await reading.catch(messageOf);
  if (typeof bytes === "string") {
    // To call this a failure would invite the model to repeat a change that was made.
    return {
      status: effect === "read" ? "error" : "interrupted",
      message: `the API answered HTTP ${status}, but its body was not read: ${bytes}`,
    };
  }
  if (bytes.length === 0) return { status: "ok", output: { status, body: null } };
  if (isImageType(mediaType)) {
    return { status: "ok", output: { status, body: null }, images: [{ mediaType, base64: bytes.toString("base64") }] };
  }
  const text = decode(bytes, contentType);
  if (text === undefined) return { status: "ok", output: { status, body: { mediaType, omittedBytes: bytes.length } } };
  return { status: "ok", output: { status, body: isJsonType(mediaType) ? parseJson(text) : text } };
}

/** The body as text, unless it is binary. */
function decode(bytes: Buffer, contentType: string): string | undefined {
  const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1];
  if (!charset && !/^text\/|json/i.test(contentType) && (!isUtf8(bytes) || bytes.includes(0))) return undefined;
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return bytes.toString();
  }
}

/** Text that is not JSON stays text. */
function parseJson(text: string): unknown {
  try {
    return parseKeepingDigits(text);
  } catch {
    return text;
  }
}
