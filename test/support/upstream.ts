/** An HTTP API on loopback that keeps what it was sent, and an OpenAPI toolset that calls it. */

import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { serveOnLoopback } from "./plain-link.ts";

export interface Seen {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A body that is neither text nor bytes is sent as JSON. */
export interface Answer {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

export async function startUpstream(
  context: TestContext,
  answer: (seen: Seen) => Answer | Promise<Answer> = () => ({}),
) {
  const requests: Seen[] = [];
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const { method = "", url = "", headers } = request;
    const seen = { method, url: new URL(url, server.url), headers, body: await text(request) };
    requests.push(seen);
    const { status = 200, headers: added, body = {} } = await answer(seen);
    response.writeHead(status, { "content-type": "application/json", ...added });
    response.end(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }
  const server = await serveOnLoopback((request, response) => void serve(request, response));
  context.after(server.close);
  return { ...server, host: new URL(server.url).host, requests };
}

export const ONE_OPERATION = { openapi: "3.1.0", paths: { "/thing": { get: { operationId: "get" } } } };

/** The body of a toolset whose one tool is `api.get`. */
export const apiToolset = (baseUrl: string, fields: object = {}) => ({
  name: "api",
  kind: "openapi",
  spec: ONE_OPERATION,
  baseUrl,
  ...fields,
});
