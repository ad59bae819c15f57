import { ReadableStream as NodeStream } from "node:stream/web";
import {
  isJSONRPCErrorResponse,
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import { messageOf } from "../acceptable.ts";
import { OutboundError, type OutboundResponse, type Send } from "../toolset.ts";
import { type Exchange, type Exchanges, MAX_MESSAGE_BYTES, tooLarge } from "./exchange.ts";
import { readerFor } from "./read-reply.ts";

/** Carries an exchange's ticket through the SDK to `fetch`, which removes it. */
const TICKET_HEADER = "writ-ticket";
const GOODBYE_MS = 1000;
const MAX_REFUSAL_CHARACTERS = 1000;

interface HttpOptions {
  send: Send;
  exchanges: Exchanges;
  /** The server no longer knows this session. */
  onExpired: () => void;
}

/** The SDK's Streamable HTTP transport, over the daemon's egress, keeping each exchange's record true. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #exchanges: Exchanges;

  constructor(url: string, options: HttpOptions) {
    super(new URL(url), {
      fetch: (_url, init) => fetchThrough(url, init ?? {}, options, (json) => this.#deliver(json)),
      // This leaves redirects to the egress. Otherwise the SDK would repeat the request itself.
      redirectPolicy: "follow",
    });
    this.#exchanges = options.exchanges;
  }

  #deliver(json: string): void {
    for (const message of this.#exchanges.parse(json)) this.onmessage?.(message);
  }

  override send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    const exchange = this.#exchanges.begin(message, options);
    if (!exchange) return super.send(message, options);
    return super.send(message, {
      headers: { ...options?.headers, [TICKET_HEADER]: exchange.ticket },
      requestSignal: exchange.abandon.signal,
      onresumptiontoken: (eventId) => {
        exchange.lastEventId = eventId;
      },
      onRequestStreamEnd: () => {
        if (!exchange.answer) exchange.abandon.abort("the connection to the MCP server ended before it answered");
      },
    });
  }

  override async close(): Promise<void> {
    const impatience = setTimeout(() => void super.close(), GOODBYE_MS);
    await this.terminateSession().catch(() => {});
    clearTimeout(impatience);
    await super.close();
  }
}

async function fetchThrough(
  url: string,
  init: RequestInit,
  options: HttpOptions,
  deliver: (json: string) => void,
): Promise<Response> {
  const { [TICKET_HEADER]: ticket, ...headers } = Object.fromEntries(new Headers(init.headers));
  const posted = options.exchanges.get(ticket);
  const signal = init.signal ?? undefined;
  const body = typeof init.body === "string" ? init.body : undefined;
  signal?.throwIfAborted();
  if (posted) posted.sent = true;
  const reply = await options.send({ url, method: init.method ?? "GET", headers, body, signal }).catch((error) => {
    if (posted && error instanceof OutboundError) posted.sent = error.sent;
    throw error;
  });

  const inSession = "mcp-session-id" in headers;
  // The protocol says 404 for a forgotten session, but many servers say 400.
  if (posted && inSession && [400, 404].includes(reply.status)) options.onExpired();
  const resumedAt = headers["last-event-id"];
  const exchange = resumedAt ? options.exchanges.all().find((open) => open.lastEventId === resumedAt) : posted;
  const chunks = capped(reply.body, exchange);
  const read = reply.status === 200 && readerFor(reply.headers["content-type"]);
  if (exchange && read) return read(chunks, deliver, exchange);
  const stream = NodeStream.from(chunks) as ReadableStream<Uint8Array>;
  if (posted && reply.status >= 300) {
    posted.expired = inSession && reply.status === 404;
    throw await refusal(posted, reply, stream);
  }
  if (![204, 205, 304].includes(reply.status)) {
    return new Response(stream, { status: reply.status, headers: reply.headers });
  }
  await new Response(stream).arrayBuffer();
  return new Response(null, { status: reply.status, headers: reply.headers });
}

/** A 4xx turns the request away. A 5xx may come from a proxy that passed it on, unless it holds the server's answer. */
async function refusal(exchange: Exchange, reply: OutboundResponse, body: ReadableStream): Promise<Error> {
  if (reply.status >= 400 && reply.status < 500) exchange.sent = false;
  const text = await new Response(body).text().catch(messageOf);
  try {
    const answer: unknown = JSON.parse(text);
    if (isJSONRPCErrorResponse(answer) && answer.id === exchange.requestId) exchange.answer = answer;
  } catch {
    // A proxy's error page is not JSON, and is quoted below.
  }
  return new Error(`the MCP server answered HTTP ${reply.status}: ${text.slice(0, MAX_REFUSAL_CHARACTERS)}`);
}

async function* capped(body: AsyncIterable<Uint8Array>, exchange: Exchange | undefined): AsyncIterable<Uint8Array> {
  const maxBytes = exchange?.maxBytes ?? MAX_MESSAGE_BYTES;
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      exchange?.abandon.abort(tooLarge(maxBytes));
      throw new Error(tooLarge(maxBytes));
    }
    yield chunk;
  }
}
