import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { loadPlugin, type Plugin } from "../../../plugins/loader/plugin.ts";
import type { Limits } from "../../../plugins/sandbox/protocol.ts";
import { createSandbox, type Sandbox } from "../../../plugins/sandbox/sandbox.ts";
import { type CallContext, OutboundError, type OutboundResponse, type Send } from "../../../plugins/toolset.ts";

export const MIB = 2 ** 20;

const scratch = mkdtempSync(join(tmpdir(), "writ-plugins-"));
const sandboxes: Sandbox[] = [];
after(async () => {
  await Promise.all(sandboxes.map((sandbox) => sandbox.close()));
  rmSync(scratch, { recursive: true });
});

export function openSandbox(limits: Partial<Limits> = {}): Sandbox {
  const sandbox = createSandbox({
    threads: 1,
    limits: { cpuMs: 20_000, wallMs: 60_000, memoryBytes: 16 * MIB, ...limits },
  });
  sandboxes.push(sandbox);
  return sandbox;
}

/** Writes files into a folder, a new one by default, and gives its path. */
export function writeFiles(files: Record<string, string | Uint8Array>, folder = mkdtempSync(join(scratch, "folder-"))) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export async function loadOrFail(path: string, sandbox: Sandbox): Promise<Plugin> {
  const loaded = await loadPlugin(path, sandbox);
  return "plugin" in loaded ? loaded.plugin : assert.fail(JSON.stringify(loaded.problem));
}

/** A plugin from the bodies of its tools, each an async function of `input` and `ctx`. The first is on line 2. */
export function pluginOf(sandbox: Sandbox, bodies: Record<string, string>, topLevel = ""): Promise<Plugin> {
  const tools = Object.entries(bodies).map(
    ([name, body]) => `${name}: { async run(input: any, ctx: any) { ${body} } },`,
  );
  const source = `${topLevel}; export default { tools: {\n${tools.join("\n")}\n} };`;
  return loadOrFail(join(writeFiles({ "probe.ts": source }), "probe.ts"), sandbox);
}

const offline: Send = () => Promise.reject(new OutboundError("The host is not allowed.", false));

export function contextOf({
  send = offline,
  log = () => {},
  ...rest
}: Partial<CallContext & CallContext["link"]> = {}): CallContext {
  return {
    agent: { id: "agent-1", name: "support" },
    identity: { id: "identity-1", name: "default", attributes: { tier: "gold" } },
    thread: { id: "thread-1", subject: "customer-1", attributes: {} },
    config: {},
    idempotencyKey: "key-1",
    link: { key: "", revision: 0, env: { TOKEN: "secret" }, send, log },
    maxOutputBytes: MIB,
    signal: new AbortController().signal,
    ...rest,
  };
}

export async function outputOf(plugin: Plugin, tool: string, input = {}, context = contextOf()): Promise<any> {
  const outcome = await plugin.call(tool, input, context);
  return outcome.status === "ok" ? outcome.output : assert.fail(outcome.message);
}

export async function assertFails(call: ReturnType<Plugin["call"]>, status: string, pattern: RegExp): Promise<void> {
  const outcome = await call;
  assert.match(outcome.status === "ok" ? "it succeeded" : outcome.message, pattern);
  assert.equal(outcome.status, status);
}

export function responseOf(url: string, ...chunks: (string | Uint8Array | Error)[]): OutboundResponse {
  async function* body() {
    for (const chunk of chunks) {
      if (chunk instanceof Error) throw chunk;
      yield Buffer.from(chunk);
    }
  }
  return { url, status: 200, headers: { "content-type": "application/json" }, body: body() };
}

/** A `send` that holds each request until the test answers it. */
export function heldRequests() {
  const held: { signal: AbortSignal; answer(body: string): void }[] = [];
  let notify = () => {};
  const send: Send = ({ url, signal }) =>
    new Promise((resolve, reject) => {
      signal!.addEventListener("abort", () => reject(new OutboundError("aborted", true)));
      held.push({ signal: signal!, answer: (body) => resolve(responseOf(url, body)) });
      notify();
    });
  async function arrived(count: number) {
    while (held.length < count) await new Promise<void>((resolve) => (notify = resolve));
  }
  return { send, held, arrived };
}
