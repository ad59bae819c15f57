/** Each call is timed as a whole turn of builtin/script, up to its end or its wait. */

import assert from "node:assert/strict";
import { call } from "../../support/daemon.ts";
import type { World } from "./world.ts";

export async function useTools({ main, time, text, outside, daemon }: World, name: string): Promise<void> {
  async function use(tool: string, input: object = {}, label = `tool ${tool}`) {
    const [result] = await main.results(await time(label, () => main.run(call(tool, input))));
    assert.equal(result?.status, "ok", `${tool}: ${JSON.stringify(result)}`);
    return result.output;
  }
  async function park(tool: string, input: object, label = `tool ${tool}`) {
    const turn = await time(label, () => main.run(call(tool, input)));
    assert.equal(turn.status, "waiting", `${tool}: ${turn.output}`);
    await daemon.admin.post(`${main.path}/turns/${turn.id}/cancel`);
  }

  await use("memory.set", { key: name, value: text });
  await use("memory.search", { query: "w7 w31" });
  await use("artifacts.write", { path: name, content: name + text });
  await use("sites.publish", { name, prefix: "site/" });
  await use("feeds.publish", { feed: "news", data: text });
  await use("feeds.read", { feed: "news" });
  const subscription = await use("feeds.subscribe", { feed: "news" });
  const schedule = await use("schedules.create", { input: text, inSeconds: 86_400 });
  for (const space of ["memory", "artifacts", "sites", "feeds", "schedules", "roles"]) await use(`${space}.list`);
  for (const action of ["get", "delete"]) await use(`memory.${action}`, { key: name });
  for (const action of ["read", "delete"]) await use(`artifacts.${action}`, { path: name });
  await use("sites.unpublish", { name });
  await use("feeds.unsubscribe", { id: subscription.id });
  await use("schedules.delete", { id: schedule.id });
  await use("images.generate", { prompt: "A lighthouse" });
  await use("web.fetch", { url: `${outside.url}/page` });
  await use("web.search", { query: "lighthouses" });
  await park("wait.sleep", { seconds: 3600 });
  await park("wait.ask", { question: "Which one?" });
  await park("wait.feed", { feed: "news" });

  await use("plugin.op0", { text }, "toolset plugin");
  await use("openapi.op0", { body: { text } }, "toolset openapi");
  await use("mcp.op0", { text }, "toolset mcp");
  await park("client.op0", { name, text }, "toolset client");

  await use("roles.create", { name, allow: ["tool:builtin:memory.*"] });
  await use("roles.update", { roleId: name, allow: ["tool:workspace:*"] });
  await use("roles.delete", { roleId: name });
}
