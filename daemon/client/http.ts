/** Requests, errors and pages. */

import type { Page } from "../api/paging.ts";
import type { ErrorCode } from "../errors.ts";
import type { Transport } from "./transport.ts";

/** The daemon refused a request. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: ErrorCode;
  readonly details: unknown;

  constructor(status: number, { code, message, details }: { code: ErrorCode; message: string; details?: unknown }) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/** No whole answer came, so a request that changes something may or may not have been carried out. */
export class ConnectionError extends Error {}

/** The daemon is out of reach or is stopping, and may be back. */
export function mayPass(error: unknown): boolean {
  return error instanceof ConnectionError || (error instanceof ApiError && error.status > 500);
}

export interface Credentials {
  /** Needed over TCP. */
  apiKey?: string;
  /** Picks a workspace over the admin socket. */
  workspace?: string;
}

export type Query = Record<string, string | number | boolean | undefined>;

export interface RequestOptions {
  query?: Query;
  body?: unknown;
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

export interface Listing<Item, Filter = object> {
  page(query?: Filter & { limit?: number; cursor?: string }): Promise<Page<Item>>;
  /** Fetches pages as they are needed. */
  each(query?: Filter & { limit?: number }): AsyncGenerator<Item>;
  all(query?: Filter): Promise<Item[]>;
}

const MAX_PAGE = 1000;

/** A template tag that keeps each value inside its own segment of the path. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  const unusable = values.find((value) => /^\.{0,2}$/.test(value));
  if (unusable !== undefined) {
    throw new ApiError(400, { code: "invalid", message: `${JSON.stringify(unusable)} is not a name or an id.` });
  }
  return String.raw(parts, ...values.map(encodeURIComponent));
}

function defined(fields: Query): [string, string][] {
  return Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}

async function textOf(pieces: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const piece of pieces) text += piece;
  return text;
}

function parseReply(status: number, text: string) {
  try {
    const body = text === "" ? undefined : JSON.parse(text);
    if (status < 300 || typeof body.error.code === "string") return body;
  } catch {
    // A proxy's error page, or another server altogether.
  }
  throw new ConnectionError(`the reply, with status ${status}, is not from Writ`);
}

export function createHttp(transport: Transport, { apiKey, workspace }: Credentials) {
  /** The body of a successful reply, as it arrives. */
  async function* stream(method: string, target: string, options: RequestOptions = {}): AsyncGenerator<string> {
    const { query = {}, body, signal } = options;
    const search = new URLSearchParams(defined(query)).toString();
    const headers = defined({
      authorization: apiKey && `Bearer ${apiKey}`,
      "writ-workspace": workspace && encodeURIComponent(workspace),
      "content-type": body === undefined ? undefined : "application/json",
      ...options.headers,
    });
    const request = { method, path: search ? `${target}?${search}` : target, body: JSON.stringify(body), signal };
    const decoder = new TextDecoder();
    let refusal = "";
    let status: number;
    try {
      const reply = await transport({ ...request, headers: Object.fromEntries(headers) });
      status = reply.status;
      for await (const chunk of reply.body) {
        if (status < 300) yield decoder.decode(chunk, { stream: true });
        else refusal += decoder.decode(chunk, { stream: true });
      }
    } catch (cause) {
      signal?.throwIfAborted();
      const { message, code } = cause as Error & { code?: string };
      throw new ConnectionError(message || code, { cause });
    }
    if (status >= 300) throw new ApiError(status, parseReply(status, refusal).error);
  }

  async function request<Reply>(method: string, target: string, options?: RequestOptions): Promise<Reply> {
    return parseReply(200, await textOf(stream(method, target, options)));
  }

  function listing<Item, Filter = object>(target: string): Listing<Item, Filter> {
    const page = (query?: object) => request<Page<Item>>("GET", target, { query: query as Query });
    async function* each(query?: object) {
      let cursor: string | undefined;
      do {
        const { data, nextCursor } = await page({ limit: MAX_PAGE, ...query, cursor });
        yield* data;
        cursor = nextCursor ?? undefined;
      } while (cursor !== undefined);
    }
    async function all(query?: Filter) {
      const items: Item[] = [];
      for await (const item of each(query ?? {})) items.push(item);
      return items;
    }
    return { page, each, all };
  }

  return { stream, request, listing };
}
export type Http = ReturnType<typeof createHttp>;
