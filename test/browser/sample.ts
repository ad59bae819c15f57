/** A workspace with something on every page: the quickstart, and more. */

import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { agentClient, call, type TestDaemon } from "../support/daemon.ts";

const QUICKSTART = parse(readFileSync(new URL("../../config/quickstart.yaml", import.meta.url), "utf8"));

/** Those that an empty workspace has too. */
export const PAGES =
  "overview agents approvals roles roles/grid profiles changes toolsets connections models feeds".split(" ");

export const refund = (amount: number, fields: object = {}) =>
  call("billing.refund", { order: "A1", region: "eu", amount, ...fields });

/** The daemon must have the example plugins. */
export async function quickstartWorkspace(daemon: TestDaemon) {
  const api = await daemon.workspace();
  await api.post("/v1/apply", { ...QUICKSTART, toolsets: [{ name: "billing", kind: "plugin" }] });
  return { api, support: agentClient(api, await api.get("/v1/agents/support")) };
}

/** `text` goes wherever a user, a model or a tool can put text. */
export async function fullWorkspace(daemon: TestDaemon, text: string) {
  const { api, support } = await quickstartWorkspace(daemon);
  const name = text.replaceAll("/", "");
  const description = text;
  await api.post("/v1/connections", { name, hosts: ["api.example.com"], auth: { type: "bearer", token: "not-real" } });
  await api.post("/v1/toolsets", { name: "desk", kind: "client", tools: [{ name: "escalate", description }] });
  await api.post("/v1/models", {
    name,
    api: "anthropic",
    baseUrl: "https://api.example.com/v1",
    model: "m",
    tags: [name.slice(0, 64)],
  });
  const feed = await api.post("/v1/feeds", { name });
  await api.post(`/v1/feeds/${feed.id}/messages`, { data: { text } });
  const agent = await api.agent({
    name,
    allow: [
      "tool:*",
      { tool: "tool:workspace:billing.lookup", where: [{ path: "input.order", op: "eq", value: text }] },
    ],
    deny: ["tool:builtin:roles.*"],
    systemPrompt: text,
    hooks: [{ on: "tool.before", tool: "tool:builtin:memory.delete", do: "ask", message: text }],
  });
  await api.post(`${agent.path}/schedules`, { name, input: text, cron: "0 9 1 1 *" });
  await api.post(`${agent.path}/subscriptions`, { name, feed: feed.id });
  const { threadId } = await agent.run(text);
  await agent.use("memory.set", { key: text, value: { text } }, { threadId });
  await agent.use("artifacts.write", { path: "report.html", content: text }, { threadId });
  await agent.use("roles.list", { text }, { threadId });
  await agent.run(call("memory.delete", { key: text }), { threadId });
  await support.run(refund(20, { region: text }));
  const role = await api.get(`/v1/roles/${encodeURIComponent(name)}`);

  const tabs = ["permissions", "memory", "schedules", "subscriptions", "artifacts", `threads/${threadId}`];
  const places = [...PAGES, `roles/${role.id}`, `feeds/${feed.id}`, ...tabs.map((tab) => `agents/${agent.id}/${tab}`)];
  return { api, support, agent, places };
}
