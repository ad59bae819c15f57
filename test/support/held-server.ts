/** A loopback server whose requests a test can count, hold and answer: a tool's upstream, or a webhook's receiver. */

import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import type { TestContext } from "node:test";
import type { HttpClient } from "./daemon.ts";
import { retire } from "./retire.ts";

export interface Received {
  url: string;
  headers: Record<string, string>;
  text: string;
  /** Resolves once the response is over, whichever side ended it. */
  closed: Promise<unknown>;
  answer(status?: number, body?: unknown, headers?: Record<string, string>): void;
  drop(): void;
}

export async function startHeldServer(context: TestContext) {
  const arrivals = new EventEmitter().setMaxListeners(0);
  async function receive(incoming: IncomingMessage, response: ServerResponse) {
    const received: Received = {
      url: incoming.url ?? "",
      headers: incoming.headers as Received["headers"],
      closed: once(response, "close"),
      text: await readText(incoming),
      answer: (status = 200, body = { done: true }, headers = {}) =>
        void response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body)),
      drop: () => void response.destroy(),
    };
    held.requests.push(received);
    arrivals.emit("request");
    if (!held.holding) received.answer();
  }
  // A sender that is stopped halfway through its request has sent nothing.
  const server = createServer((incoming, response) => void receive(incoming, response).catch(() => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => retire(server));
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const held = {
    host,
    url: `http://${host}`,
    /** While this is set, it is for the test to answer each request. */
    holding: false,
    requests: [] as Received[],
    /** Waits for a request, counting from 0. */
    async request(position: number): Promise<Received> {
      while (held.requests.length <= position) await once(arrivals, "request");
      return held.requests[position];
    },
  };
  return held;
}

/** Adds the toolset `bank`, whose `pay {body}` is a write and whose `balance {}` is a read. */
export async function addBank(context: TestContext, api: HttpClient) {
  const server = await startHeldServer(context);
  const responses = { 200: { description: "Done" } };
  const requestBody = { content: { "application/json": { schema: { type: "object" } } } };
  const paths = {
    "/pay": { post: { operationId: "pay", requestBody, responses } },
    "/balance": { get: { operationId: "balance", responses } },
  };
  const spec = { openapi: "3.1.0", info: { title: "Bank", version: "1" }, paths };
  await api.post("/v1/toolsets", { name: "bank", kind: "openapi", spec, baseUrl: server.url });
  return server;
}

export const pay = (amount: unknown) => `call bank.pay ${JSON.stringify({ body: { amount } })}`;

/** For a mock model's script: a reply that never comes. */
export const never = () => new Promise<never>(() => {});
