import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, request } from "node:http";
import type { AddressInfo } from "node:net";
import { type CallContext, type Link, OutboundError, type Send } from "../../plugins/toolset.ts";

/** A link that reaches only 127.0.0.1, and keeps what is logged through it. */
export function plainLink(overrides: Partial<Link> = {}): Link & { logged: string[] } {
  const logged: string[] = [];
  return { key: "", revision: 1, env: {}, send, log: (_level, message) => logged.push(message), logged, ...overrides };
}

export function callContext(link: Link, overrides: Partial<CallContext> = {}): CallContext {
  return {
    agent: { id: "agent", name: "agent" },
    identity: { id: "identity", name: "identity", attributes: {} },
    thread: { id: "thread", attributes: {} },
    config: {},
    idempotencyKey: "key-1",
    link,
    maxOutputBytes: 1024 * 1024,
    signal: new AbortController().signal,
    ...overrides,
  };
}

export async function serveOnLoopback(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    dropConnections: () => server.closeAllConnections(),
    close: () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

const send: Send = async ({ url, method, headers, body, signal }) => {
  if (new URL(url).hostname !== "127.0.0.1") throw new OutboundError(`${url} is not on loopback`, false);
  const outgoing = request(url, { method, headers, signal, agent: false }).end(body);
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on("response", resolve).on("error", (error: NodeJS.ErrnoException) => {
      reject(new OutboundError(error.message, error.code !== "ECONNREFUSED"));
    });
  });
  return { url, status: reply.statusCode!, headers: reply.headers as Record<string, string>, body: reply };
};
