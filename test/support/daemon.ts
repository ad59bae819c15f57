/** A real daemon in this process, and plain HTTP clients for it. */

import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";
import { pino } from "pino";
import { Agent, request } from "undici";
import { Settings } from "../../daemon/settings.ts";
import { validate } from "../../daemon/validation.ts";
import { startMockModel } from "./mock-model.ts";
import { loadDaemon } from "./product.ts";

const { startDaemon } = await loadDaemon();

export const EXAMPLE_PLUGINS = new URL("../../config/toolsets", import.meta.url).pathname;
const EXIT_PATIENCE_MS = 15_000;

/** `send` gives any reply. The others give its body, and throw unless it is a success. */
export function httpClient(
  target: () => { origin: string; dispatcher: Agent },
  baseHeaders: Record<string, string> = {},
) {
  async function send(method: string, path: string, body?: any, headers: Record<string, string> = {}) {
    const { origin, dispatcher } = target();
    const payload =
      body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const allHeaders = {
      ...(payload !== undefined && { "content-type": "application/json" }),
      ...baseHeaders,
      ...headers,
    };
    const reply = await request(origin + path, { method, body: payload, headers: allHeaders, dispatcher });
    const text = await reply.body.text();
    const isJson = String(reply.headers["content-type"]).includes("application/json");
    return { status: reply.statusCode, headers: reply.headers, text, body: (isJson ? JSON.parse(text) : text) as any };
  }
  const succeed = (method: string) => async (path: string, body?: any, headers?: Record<string, string>) => {
    const reply = await send(method, path, body, headers);
    assert.ok(reply.status < 300, `${method} ${path} answered ${reply.status}: ${reply.text}`);
    return reply.body;
  };
  return {
    send,
    get: succeed("GET"),
    post: succeed("POST"),
    put: succeed("PUT"),
    patch: succeed("PATCH"),
    delete: succeed("DELETE"),
    /** The reply with its body unread. */
    open: (path: string, headers: Record<string, string> = {}, signal?: AbortSignal) =>
      request(target().origin + path, {
        dispatcher: target().dispatcher,
        headers: { ...baseHeaders, ...headers },
        signal,
      }),
  };
}
export type HttpClient = ReturnType<typeof httpClient>;

export function assertRefused(reply: { status: number; body: any; text: string }, status: number, message?: RegExp) {
  assert.equal(reply.status, status, reply.text);
  if (message) assert.match(reply.body.error.message, message);
}

/** A line that builtin/script and the mock model both turn into a call. */
export const call = (tool: string, input: object = {}) => `call ${tool} ${JSON.stringify(input)}`;

export function agentClient(api: HttpClient, record: any) {
  const path = `/v1/agents/${record.id}`;
  const events = async (turn: any, type?: string): Promise<any[]> =>
    (await api.get(`${path}/turns/${turn.id}/events?limit=1000`)).data.filter(
      (event: any) => event.type === (type ?? event.type),
    );
  return {
    ...(record as { id: string; name: string; profileId: string }),
    path,
    events,
    /** Posts a turn, and gives it once it has ended or parked. */
    run: (input: any, fields: object = {}) => api.post(`${path}/turns`, { input, wait: true, ...fields }),
    start: (input: any, fields: object = {}) => api.post(`${path}/turns`, { input, ...fields }),
    settled: (turn: any) => api.get(`${path}/turns/${turn.id}?wait=true`),
    /** The data of the turn's `tool.returned` events. */
    results: async (turn: any) => (await events(turn, "tool.returned")).map(({ data }) => data),
    resolve: (wait: any, answer: object) => api.send("POST", `${path}/waits/${wait.id}/resolve`, answer),
    /** Makes one call in a turn of its own, and gives its result. */
    async use(tool: string, input: object = {}, fields: object = {}) {
      const turn = await api.post(`${path}/turns`, { input: call(tool, input), wait: true, ...fields });
      const [result] = await events(turn, "tool.returned");
      assert.ok(result, `The turn has no result: ${JSON.stringify(turn)}`);
      return result.data;
    },
  };
}

export function workspaceClient(api: HttpClient) {
  let agents = 0;
  return {
    ...api,
    /** Makes a role, a profile and an agent of one name. The profile's model is builtin/script unless given. */
    async agent({ name = `agent-${++agents}`, allow = ["tool:*"], deny, identity, budget, ...profile }: any = {}) {
      await api.post("/v1/roles", { name, allow, deny });
      await api.post("/v1/profiles", { name, models: ["builtin/script"], roleIds: [name], ...profile });
      return agentClient(api, await api.post("/v1/agents", { name, profileId: name, identity, budget }));
    },
    /** Starts a strict mock provider that lasts as long as the test, and adds it to the catalog. */
    async model(context: { after(close: () => unknown): void }, script?: any, entry: object = {}) {
      const mock = await startMockModel(script);
      context.after(async () => {
        await mock.close();
        assert.deepEqual(mock.violations, []);
      });
      await api.post("/v1/models", {
        name: "mock",
        api: "openai-chat",
        baseUrl: mock.baseUrl,
        model: "mock-1",
        ...entry,
      });
      return mock;
    },
  };
}

export async function startTestDaemon(overrides: any = {}) {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  const settings = {
    data: join(folder, "data"),
    toolsets: join(folder, "toolsets"),
    port: 0,
    workers: 1,
    ...overrides,
  };
  validate(Settings, settings);
  mkdirSync(settings.toolsets, { recursive: true });
  const logs: any[] = [];
  const lines = new EventEmitter().on("line", (entry) => logs.push(entry));
  const log = pino({ level: "debug" }, { write: (line) => void lines.emit("line", JSON.parse(line)) });
  let daemon = await startDaemon(settings, { log });
  const socket = new Agent({ connect: { socketPath: daemon.socketPath } });
  const tcp = new Agent();
  const overSocket = (name: string) =>
    workspaceClient(httpClient(() => ({ origin: "http://writ", dispatcher: socket }), { "writ-workspace": name }));
  const withKey = (key?: string) =>
    workspaceClient(
      httpClient(() => ({ origin: daemon.url, dispatcher: tcp }), key ? { authorization: `Bearer ${key}` } : {}),
    );
  const admin = overSocket("default");
  let count = 0;

  return {
    settings: settings as Settings,
    logs,
    /** Waits for the next log entry that matches. */
    async logged(matches: (entry: any) => boolean) {
      for await (const [entry] of on(lines, "line")) if (matches(entry)) return entry;
    },
    url: () => daemon.url,
    admin,
    withKey,

    /** A workspace of the test's own, reached over the admin socket. `key` gives a client over TCP. */
    async workspace() {
      const { id, name } = await admin.post("/v1/workspaces", { name: `workspace-${++count}` });
      const api = overSocket(id);
      async function key(fields: object = {}) {
        const { key: secret, id: keyId } = await api.post("/v1/api-keys", { name: `key-${++count}`, ...fields });
        return { ...withKey(secret), secret: secret as string, keyId: keyId as string };
      }
      return { ...api, id: id as string, name: name as string, key };
    },

    /** Stops the daemon, does something while it is down, and starts it on the same data. */
    async restart(meanwhile?: () => unknown) {
      await daemon.close();
      await meanwhile?.();
      daemon = await startDaemon(settings, { log });
    },

    async close() {
      await Promise.all([socket.destroy(), tcp.destroy()]);
      await daemon.close();
      rmSync(folder, { recursive: true, force: true });
      assert.deepEqual(
        logs.filter(({ msg }) => /met a fault/.test(msg)),
        [],
      );
    },
  };
}
export type TestDaemon = Awaited<ReturnType<typeof startTestDaemon>>;

/** A hook that throws skips the hooks after it, and what they would have closed keeps the process alive for ever. */
function failUnlessExiting(): void {
  setTimeout(() => {
    console.error(`The tests have ended, but these are still open: ${process.getActiveResourcesInfo().join(", ")}`);
    process.exit(1);
  }, EXIT_PATIENCE_MS).unref();
}

/** One daemon for a whole test file. Its fields are there once the tests begin. */
export function useDaemon(overrides?: any): TestDaemon {
  const daemon = {} as TestDaemon;
  before(async () => void Object.assign(daemon, await startTestDaemon(overrides)));
  after(() => daemon.close().finally(failUnlessExiting));
  return daemon;
}

let shared: TestDaemon | undefined;

/**
 * One daemon, with the default settings, for all the files that `npm test` runs in one process. A test may restart it,
 * but keeps to workspaces of its own and changes no setting.
 */
export const useSharedDaemon = (): TestDaemon => (shared ??= useDaemon());
