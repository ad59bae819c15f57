/** A workspace with a history, the servers that its tools reach, and a stopwatch. All sizes follow one scale. */

import assert from "node:assert/strict";
import { text as readText } from "node:stream/consumers";
import { agentClient, call, type HttpClient } from "../../support/daemon.ts";
import type { DaemonProcess } from "../../support/daemon-process.ts";
import { startMcpServer } from "../../support/mcp-server.ts";
import { serveOnLoopback } from "../../support/plain-link.ts";
import { uniquePng } from "../../support/png.ts";
import { load } from "../harness.ts";

export const PLUGIN = `export default {
  description: "Echoes",
  tools: { op0: { description: "Echoes", input: { type: "object" }, run: (input) => input } },
};`;
export const SECRET = "a-secret-for-the-benchmark";
export const TEXT = { headers: { "content-type": "text/plain" } };

export const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));

const words = (count: number, seed = 0) => times(count, (index) => `w${(seed * 31 + index * 7919) % 20_011}`).join(" ");

export const toolsOf = (scale: number) =>
  times(10 * scale, (index) => ({ name: `op${index}`, description: words(20) }));

export function specOf(scale: number) {
  const requestBody = { content: { "application/json": { schema: { type: "object" } } } };
  const paths = toolsOf(scale).map(({ name }) => [`/${name}`, { post: { operationId: name, requestBody } }]);
  return { openapi: "3.1.0", paths: Object.fromEntries(paths) };
}

export async function startOutside(scale: number) {
  const mcp = await startMcpServer("2026-07-28", toolsOf(scale));
  const results = times(5 * scale, (index) => ({
    title: "A",
    url: `https://example.com/${index}`,
    content: words(30),
  }));
  const answers: Record<string, [type: string, body: string]> = {
    "/page": ["text/html", `<html><body>${`<p>${words(80)}</p>`.repeat(50 * scale)}</body></html>`],
    "/search": ["application/json", JSON.stringify({ results })],
    "/images/generations": [
      "application/json",
      JSON.stringify({ data: [{ b64_json: uniquePng(words(5000 * scale)).toString("base64") }] }),
    ],
  };
  const http = await serveOnLoopback((request, response) => {
    void readText(request).then((sent) => {
      const [type, body] = answers[request.url!.split("?")[0]] ?? ["application/json", sent];
      response.writeHead(200, { "content-type": type }).end(body);
    });
  });
  return { url: http.url, mcpUrl: mcp.url, close: () => Promise.all([http.close(), mcp.close()]) };
}
type Outside = Awaited<ReturnType<typeof startOutside>>;

function workspaceFile({ url, mcpUrl }: Outside, scale: number) {
  const where = [{ path: "input.amount", op: "lte", value: 100 }];
  const hooks = [{ on: "tool.before", tool: "tool:workspace:client.op1", do: "ask" }];
  const models = ["builtin/script"];
  return {
    identities: times(10 * scale, (index) => ({ name: `person-${index}`, attributes: { index } })),
    toolsets: [
      { name: "plugin", kind: "plugin", plugin: "echo" },
      { name: "openapi", kind: "openapi", spec: specOf(scale), baseUrl: url },
      { name: "mcp", kind: "mcp", url: mcpUrl },
      { name: "client", kind: "client", tools: toolsOf(scale) },
      ...times(3 * scale, (index) => ({ name: `set-${index}`, kind: "client", tools: toolsOf(2) })),
    ],
    models: [{ name: "painter", api: "openai-images", baseUrl: url, model: "painter" }],
    roles: times(3 * scale, (index) => ({
      name: `role-${index}`,
      allow: ["tool:builtin:memory.*", { tool: `tool:workspace:set-${index}.*`, where }],
    })),
    profiles: [
      { name: "main", models, roleIds: ["Administrator"], hooks },
      ...times(10 * scale, (index) => ({ name: `profile-${index}`, models, roleIds: [`role-${index % (3 * scale)}`] })),
    ],
    feeds: [{ name: "news", ingest: { verify: "bearer", secret: SECRET } }, { name: "quiet" }],
    agents: [
      { name: "main", profileId: "main" },
      ...times(100 * scale, (index) => ({
        name: `agent-${index}`,
        profileId: `profile-${index % (10 * scale)}`,
        identity: `person-${index % (10 * scale)}`,
      })),
    ],
  };
}

/** Where several routes fit a path, the one with the fewest parameters is meant. */
async function routesOf(api: HttpClient) {
  const { paths } = await api.get("/openapi.json");
  return Object.entries<object>(paths)
    .sort(([left], [right]) => left.split("{").length - right.split("{").length)
    .flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => {
        const name = `${method.toUpperCase()} ${path}`;
        return { name, pattern: new RegExp(`^${name.replace("{*}", ".+").replace(/\{\w+\}/g, "[^/]+")}$`) };
      }),
    );
}

export async function fill(daemon: DaemonProcess, outside: Outside, scale: number) {
  const { admin } = daemon;
  const file = workspaceFile(outside, scale);
  await admin.post("/v1/apply", file);
  const main = agentClient(admin, await admin.get("/v1/agents/main"));
  const { id: threadId } = await admin.post(`${main.path}/threads`, {});
  const remember = (index: number) => call("memory.set", { key: `note/${index}`, value: words(30, index) });
  const history: [count: number, add: (index: number) => Promise<unknown>][] = [
    [500, (index) => main.run(remember(index))],
    [20, (index) => main.run(remember(index), { threadId })],
    [500, (index) => admin.post(`/v1/agents/agent-${index % (100 * scale)}/turns`, { input: remember(0), wait: true })],
    [50, () => main.run(call("client.op1"))],
    [500, (index) => admin.put(`/v1/memory/note/${index}`, { value: words(30, index) })],
    [500, (index) => admin.post("/v1/feeds/news/messages", { data: words(30, index) })],
    [100, (index) => admin.put(`${main.path}/artifacts/site/${index}.txt`, words(100, index), TEXT.headers)],
    [20, () => admin.post(`${main.path}/schedules`, { input: "Hello", everySeconds: 86_400 })],
    [20, () => admin.post(`${main.path}/subscriptions`, { feed: "quiet" })],
  ];
  for (const [count, add] of history) await load({ count: count * scale, atOnce: 32 }, add);

  const routes = await routesOf(admin);
  const timings = new Map<string, number[]>();
  async function time<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const began = performance.now();
    const result = await work();
    timings.set(name, [...(timings.get(name) ?? []), performance.now() - began]);
    return result;
  }

  /** Times a request such as `GET /v1/roles/admin` under its route. A note after ` #` gives it a row of its own. */
  async function http(line: string, body?: unknown, { client = admin as HttpClient, headers = {}, status = 0 } = {}) {
    const [request, note] = line.split(" #");
    const [method, path] = request.split(" ");
    const { name } = routes.find(({ pattern }) => pattern.test(request.split("?")[0]))!;
    const reply = await time(note ? `${name}, ${note}` : name, () => client.send(method, path, body, headers));
    assert.ok(status ? reply.status === status : reply.status < 400, `${line}: ${reply.status} ${reply.text}`);
    return reply.body;
  }
  return { daemon, outside, scale, file, main, threadId, text: words(500 * scale), routes, timings, time, http };
}
export type World = Awaited<ReturnType<typeof fill>>;
