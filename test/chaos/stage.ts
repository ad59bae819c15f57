/** A real daemon in a process of its own, with a strict model and a bank that counts effects, both on loopback. */

import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { daemonProcess } from "../support/daemon-process.ts";
import { followCallLines, startMockModel } from "../support/mock-model.ts";
import { uniquePng } from "../support/png.ts";

export const TELLERS = ["teller-1", "teller-2", "teller-3"];
export const LISTENERS = ["listener-1", "listener-2"];
export const AGENTS = [...TELLERS, ...LISTENERS, "clock"];
export const NEEDS_APPROVAL = 1000;

const BUILTINS = ["memory.set", "artifacts.write", "feeds.publish", "wait.sleep", "images.*", "sites.*", "roles.*"];
const COUNT = 'call memory.set {"key":"tally","value":true}';

const parameters = [
  { name: "ref", in: "query", required: true, schema: { type: "string" } },
  { name: "amount", in: "query", required: true, schema: { type: "number" } },
];
const BANK_API = {
  openapi: "3.1.0",
  info: { title: "Bank", version: "1" },
  paths: { "/pay": { post: { operationId: "pay", parameters, responses: { 200: { description: "Paid" } } } } },
};

/** The same payment, made from the sandbox. */
const tillPlugin = (bankUrl: string) => `export default {
  hosts: ["${new URL(bankUrl).host}"],
  tools: { pay: { run: async ({ ref }) => (await fetch("${bankUrl}/pay?ref=" + ref, { method: "POST" })).text() } },
};`;

const IMAGE_REPLY = JSON.stringify({ data: [{ b64_json: uniquePng().toString("base64") }] });

/** It also makes images, and counts each as a payment whose reference is the prompt. */
async function startBank() {
  /** How many times each reference was paid. */
  const payments = new Map<string, number>();
  const arrivals = new EventEmitter();
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const { pathname, searchParams } = new URL(request.url!, "http://bank");
    const isImage = pathname === "/v1/images/generations";
    const ref: string = isImage ? ((await json(request)) as any).prompt : searchParams.get("ref");
    payments.set(ref, (payments.get(ref) ?? 0) + 1);
    arrivals.emit("payment");
    // The money has moved and the daemon does not know yet, which is the worst moment for it to die.
    setTimeout(() => response.end(isImage ? IMAGE_REPLY : "paid"), Math.random() * 30);
  }
  // A daemon that is killed halfway through its request has asked for nothing.
  const server = createServer((request, response) => void serve(request, response).catch(() => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    payments,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    nextPayment: (signal?: AbortSignal) => once(arrivals, "payment", { signal }),
    close: () => server.close().closeAllConnections(),
  };
}

export async function openStage(workers: number) {
  const bank = await startBank();
  const model = await startMockModel(async (request) => {
    model.requests.length = 0;
    await sleep(Math.random() * 10);
    return followCallLines(request);
  });
  const daemon = daemonProcess({ settings: { workers }, plugins: { "till.js": tillPlugin(bank.url) } });

  async function furnish(): Promise<void> {
    const { post, put } = daemon.admin;
    const ask = { on: "tool.before", do: "ask", tool: "tool:workspace:bank.pay" };
    const hooks = [{ ...ask, where: [{ path: "input.query.amount", op: "gte", value: NEEDS_APPROVAL }] }];
    await post("/v1/toolsets", { name: "bank", kind: "openapi", spec: BANK_API, baseUrl: bank.url });
    await post("/v1/models", { name: "mock", api: "openai-chat", baseUrl: model.baseUrl, model: "mock" });
    await post("/v1/models", { name: "painter", api: "openai-images", baseUrl: `${bank.url}/v1`, model: "painter" });
    await post("/v1/roles", {
      name: "chaos",
      allow: ["tool:workspace:*", ...BUILTINS.map((name) => `tool:builtin:${name}`)],
    });
    await post("/v1/profiles", { name: "chaos", models: ["mock"], roleIds: ["chaos"], hooks });
    await post("/v1/feeds", { name: "news" });
    for (const name of AGENTS) await post("/v1/agents", { name, profileId: "chaos" });
    for (const name of TELLERS) await put(`/v1/agents/${name}/artifacts/site/index.html`, name);
    for (const name of LISTENERS) {
      await post(`/v1/agents/${name}/subscriptions`, { name: "news", feed: "news", input: COUNT });
    }
    await post("/v1/agents/clock/schedules", { name: "tick", everySeconds: 1, input: COUNT });
  }

  async function close(): Promise<void> {
    bank.close();
    await Promise.all([daemon.close(), model.close()]);
  }

  return { daemon, bank, model, furnish, close };
}
export type Stage = Awaited<ReturnType<typeof openStage>>;
