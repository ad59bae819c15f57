import type { AbortSignal } from "./abort.ts";
import { askHost, parse, requireCall, stringify } from "./host.ts";
import { URL, URLSearchParams } from "./url.ts";

type HeadersInit = ConstructorParameters<typeof Headers>[0];

interface RequestOptions {
  method?: string;
  headers?: HeadersInit;
  body?: unknown;
  signal?: AbortSignal | null;
  redirect?: string;
}

interface ResponseOptions {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

/** How a request ended: with the head of its response, or with an error. */
export interface RequestEvent {
  id: number;
  head?: { url: string; status: number; headers: Record<string, string> };
  error?: string;
}

const DECODE_BYTES = 65_536;
const content = Symbol("content");

function encodeBody(body: unknown): { bytes?: Uint8Array; mediaType?: string } {
  if (body === undefined || body === null) return {};
  if (body instanceof ArrayBuffer) return { bytes: new Uint8Array(body) };
  if (ArrayBuffer.isView(body)) return { bytes: new Uint8Array(body.buffer, body.byteOffset, body.byteLength) };
  const isForm = body instanceof URLSearchParams;
  if (!isForm && typeof body !== "string") {
    throw new TypeError("A body is a string, bytes or URLSearchParams. For JSON, use JSON.stringify.");
  }
  const mediaType = isForm ? "application/x-www-form-urlencoded;charset=UTF-8" : "text/plain;charset=UTF-8";
  return { bytes: new TextEncoder().encode(body.toString()), mediaType };
}

/** The decoder reserves several times the size of what it is given, so it is given a little at a time. */
function decode(bytes: Uint8Array): string {
  const decoder = new TextDecoder();
  const parts: string[] = [];
  for (let start = 0; start < bytes.length; start += DECODE_BYTES) {
    parts.push(decoder.decode(bytes.subarray(start, start + DECODE_BYTES), { stream: true }));
  }
  return [...parts, decoder.decode()].join("");
}

class Message {
  readonly headers: Headers;
  bodyUsed = false;
  #bytes: Uint8Array | undefined;

  constructor(body: unknown, headers: HeadersInit) {
    const { bytes, mediaType } = encodeBody(body);
    this.#bytes = bytes;
    this.headers = new Headers(headers);
    if (mediaType && !this.headers.has("content-type")) this.headers.set("content-type", mediaType);
  }

  get [content](): Uint8Array | undefined {
    if (this.bodyUsed) throw new TypeError("The body has already been read.");
    return this.#bytes;
  }

  async bytes(): Promise<Uint8Array> {
    return this.#take().slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#take().slice().buffer;
  }

  async text(): Promise<string> {
    return decode(this.#take());
  }

  async json(): Promise<unknown> {
    return parse(decode(this.#take()));
  }

  #take(): Uint8Array {
    const bytes = this[content] ?? new Uint8Array();
    this.bodyUsed = true;
    this.#bytes = undefined;
    return bytes;
  }
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal | undefined;

  constructor(target: Request | URL | string, options: RequestOptions = {}) {
    const base = target instanceof Request ? target : undefined;
    super(options.body ?? base?.[content], options.headers ?? base?.headers);
    this.url = base?.url ?? new URL(target).toString();
    this.method = (options.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = options.signal ?? base?.signal;
    if (this[content] && (this.method === "GET" || this.method === "HEAD")) {
      throw new TypeError(`A ${this.method} request cannot have a body.`);
    }
    if (options.redirect && options.redirect !== "follow") throw new TypeError('redirect can only be "follow".');
  }

  clone(): Request {
    return new Request(this);
  }
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  url = "";
  redirected = false;

  static json(value: unknown, options?: ResponseOptions): Response {
    const response = new Response(new TextEncoder().encode(stringify(value)), options);
    if (!response.headers.has("content-type")) response.headers.set("content-type", "application/json");
    return response;
  }

  constructor(body?: unknown, { status = 200, statusText = "", headers }: ResponseOptions = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(this[content], this), { url: this.url, redirected: this.redirected });
  }
}

const pending = new Map<number, (event: RequestEvent, body?: Uint8Array) => void>();
let lastId = 0;

export function fetch(target: Request | URL | string, options?: RequestOptions): Promise<Response> {
  // Made here, so that its stack names the line that called fetch.
  const failure = new TypeError("fetch failed");
  return new Promise((resolve, reject) => {
    requireCall("fetch");
    const request = new Request(target, options);
    const { url, method, signal } = request;
    signal?.throwIfAborted();
    const id = ++lastId;
    const headers = Object.fromEntries(request.headers);
    const refusal = askHost("request", stringify({ id, url, method, headers }), request[content]);
    if (refusal !== undefined) throw new TypeError(refusal);
    signal?.addEventListener("abort", () => {
      if (pending.delete(id)) askHost("abort", stringify({ id }));
      reject(signal.reason);
    });
    pending.set(id, ({ head, error }, body) => {
      if (!head) return reject(Object.assign(failure, { message: `fetch failed: ${error}` }));
      const redirected = head.url.split("#")[0] !== url.split("#")[0];
      resolve(Object.assign(new Response(body, head), { url: head.url, redirected }));
    });
  });
}

export function settleRequest(event: RequestEvent, body?: Uint8Array): void {
  const settle = pending.get(event.id);
  pending.delete(event.id);
  settle?.(event, body);
}
