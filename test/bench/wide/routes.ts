import { createHash } from "node:crypto";
import { call } from "../../support/daemon.ts";
import { uniquePng } from "../../support/png.ts";
import { SECRET, specOf, TEXT, times, type World } from "./world.ts";

async function readAll({ http }: World, under: string, paths: string[]): Promise<void> {
  for (const path of paths) await http(`GET ${under}${path}`);
}

/** Creates, lists, reads, changes and deletes one thing. */
async function lifeOf(world: World, path: string, body: { name: string }): Promise<void> {
  const { id } = await world.http(`POST ${path}`, body);
  await readAll(world, path, ["", `/${id}`]);
  await world.http(`PATCH ${path}/${id}`, { name: `${body.name}-b` });
  await world.http(`DELETE ${path}/${id}`);
}

async function useControl(world: World, name: string): Promise<void> {
  const { http, text, scale, file, main, outside } = world;
  const bodies = {
    workspaces: {},
    "api-keys": {},
    identities: { attributes: { text } },
    connections: { hosts: ["api.example.com"], auth: { type: "bearer", token: SECRET } },
    toolsets: { kind: "openapi", spec: specOf(scale), baseUrl: outside.url },
    models: { api: "openai-chat", baseUrl: outside.url, model: "m" },
    roles: { allow: times(3 * scale, (index) => `tool:workspace:set-${index}.*`) },
    profiles: { models: ["builtin/script"], systemPrompt: text, roleIds: ["role-0"] },
    feeds: {},
    agents: { profileId: "main" },
  };
  for (const [kind, body] of Object.entries(bodies)) await lifeOf(world, `/v1/${kind}`, { name, ...body });
  await http("POST /v1/agents/agent-1/turns #first after an edit", { input: "Hello", wait: true });
  await http("POST /v1/apply", file);
  await http("POST /v1/apply?dryRun=true #dry run", file);
  await http("DELETE /v1/roles/role-0?dryRun=true #dry run");
  await http("POST /v1/signing-keys/rotate");
  await readAll(world, "", ["/healthz", "/metrics", "/v1/signing-keys", "/v1/export", "/v1/audit", "/v1/tools"]);
  await readAll(world, main.path, ["/effective-permissions", "/usage", "/suggested-role"]);
  await http("GET /v1/agents/agent-1/suggested-role #an agent with few calls");
  await http("GET /v1/calls?agent=agent-1 #an agent with few calls");
  await readAll(world, "/v1/calls", ["", "/export"]);
  await http(`POST ${main.path}/check`, { tool: "memory.set", input: { key: "a", value: text } });
  const tests = times(10 * scale, () => ({ tool: "memory.get", input: { key: "a" }, expect: "allow" }));
  await http("POST /v1/policy/test", { agent: "main", tests });
  await http("POST /v1/policy/lint");
  await http("POST /v1/policy/what-if", { file: { roles: [{ name: "role-0", allow: [] }] } });
  for (const action of ["suspend", "resume"]) await http(`POST /v1/agents/agent-0/${action}`);
  await http("POST /v1/backup");
}

async function useTurns(world: World, name: string): Promise<void> {
  const { http, text, main, threadId, daemon, time } = world;
  const turn = await http(`POST ${main.path}/turns`, { input: text, wait: true });
  await http(`POST ${main.path}/turns #on a long thread`, { input: "Hello", threadId, wait: true });
  await readAll(world, `${main.path}/turns/${turn.id}`, ["", "/events", "/snapshot", "/receipt"]);
  await readAll(world, `${main.path}/threads/${threadId}`, ["", "/events", "/messages"]);
  await readAll(world, main.path, ["/turns", "/threads"]);
  await readAll(world, "/v1/turns", ["", `/${turn.id}`]);
  await http(`DELETE ${main.path}/threads/${turn.threadId}`);
  (await time("GET /v1/events", () => daemon.admin.open("/v1/events"))).body.on("error", () => {}).destroy();

  const { id } = await http(`POST ${main.path}/threads`, { subject: name });
  const image = uniquePng(text);
  await main.run([{ type: "image", data: image.toString("base64") }], { threadId: id });
  await http(`GET ${main.path}/threads/${id}/images/${createHash("sha256").update(image).digest("hex")}`);
  await http(`DELETE ${main.path}/subjects/${name}`);

  const [asking, cancelled] = [await main.run(call("client.op0")), await main.run(call("client.op0", { name }))];
  for (const under of ["/v1", main.path]) await readAll(world, under, ["/waits", `/waits/${asking.waits[0].id}`]);
  await http(`POST ${main.path}/waits/${asking.waits[0].id}/resolve`, { result: text });
  await http(`POST ${main.path}/turns/${cancelled.id}/cancel`);
}

async function useStorage(world: World, name: string): Promise<void> {
  const { http, text, main, daemon } = world;
  for (const under of ["/v1", main.path]) {
    await http(`PUT ${under}/memory/${name}`, { value: text });
    await readAll(world, under, ["/memory", `/memory/${name}`, "/memory-search?query=w7+w31"]);
    await http(`DELETE ${under}/memory/${name}`);
  }
  await http(`PUT ${main.path}/artifacts/${name}`, name + text.repeat(30), TEXT);
  await http(`POST ${main.path}/sites`, { name, prefix: "site/" });
  await readAll(world, main.path, ["/artifacts", `/artifacts/${name}`, `/artifact-versions/${name}`]);
  await readAll(world, main.path, ["/sites", `/sites/${name}`]);
  for (const kind of ["artifacts", "sites"]) await http(`DELETE ${main.path}/${kind}/${name}`);
  for (const [kind, body] of [
    ["schedules", { name, input: text, cron: "0 9 1 1 *" }],
    ["subscriptions", { name, feed: "news" }],
  ] as const)
    await lifeOf(world, `${main.path}/${kind}`, body);
  await http("POST /v1/feeds/news/messages", { data: text });
  await http("POST /v1/ingest/default/news", { text }, { client: daemon.withKey(SECRET) });
  await http("GET /v1/feeds/news/messages");
}

async function useClients(world: World, name: string): Promise<void> {
  const { http, text, main, daemon } = world;
  const headers = { accept: "application/json, text/event-stream" };
  const params = { name: "memory__set", arguments: { key: name, value: text } };
  await http(`POST ${main.path}/mcp`, { jsonrpc: "2.0", id: 1, method: "tools/call", params }, { headers });
  await http(`POST ${main.path}/mcp #listing tools`, { jsonrpc: "2.0", id: 1, method: "tools/list" }, { headers });
  for (const method of ["GET", "DELETE"]) await http(`${method} ${main.path}/mcp`, undefined, { status: 405 });
  await http("POST /openai/v1/chat/completions", { model: "main", messages: [{ role: "user", content: text }] });
  await readAll(world, "", ["/openai/v1/models", "/openai/v1/models/main", "/", "/console", "/console/main.js"]);

  const link = daemon.withKey((await http("POST /v1/console/links")).path.split("/").at(-1));
  const client = daemon.withKey((await http("POST /v1/console/sessions", undefined, { client: link })).token);
  for (const view of ["summary", "agents", "inbox", "session"])
    await http(`GET /v1/console/${view}`, undefined, { client });
  await http("DELETE /v1/console/session", undefined, { client });
  await http("DELETE /v1/console/sessions");
}

export async function useRoutes(world: World, name: string): Promise<void> {
  for (const use of [useControl, useTurns, useStorage, useClients]) await use(world, name);
}
