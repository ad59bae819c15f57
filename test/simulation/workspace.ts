/** The workspace in which every simulation starts, as it lies on disk. */

import { daemonIn, operatorOf } from "../../daemon/caller.ts";
import { applyFile } from "../../daemon/control/apply.ts";
import { agents } from "../../daemon/control/kinds/agents.ts";
import { feeds } from "../../daemon/control/kinds/feeds.ts";
import { ROOT, workspaces } from "../../daemon/control/kinds/workspaces.ts";
import { save } from "../../daemon/control/save.ts";
import { boot } from "./daemon.ts";
import { createPlatter, openDisk } from "./disk.ts";
import { createRandom, createTimeline } from "./timeline.ts";
import { TOO_MUCH } from "./world.ts";

const PAY = "tool:workspace:bank.pay";
const amountAbove = (value: number) => [{ path: "input.amount", op: "gt", value }];

const fake = { api: "openai-chat", baseUrl: "https://model.test/v1", model: "fake", maxOutputTokens: 100 };

const FILE = {
  toolsets: [
    { name: "bank", kind: "plugin" },
    { name: "app", kind: "client", tools: [{ name: "confirm", timeoutSeconds: 3 }] },
  ],
  models: [
    { ...fake, name: "fake", contextTokens: 1500 },
    { ...fake, name: "large", contextTokens: 100_000 },
    { ...fake, name: "painter", api: "openai-images" },
  ],
  feeds: [{ name: "news" }],
  roles: [
    {
      name: "teller",
      allow: [
        { tool: PAY, where: amountAbove(0) },
        ...["bank.refresh", "bank.balance", "app.confirm"].map((name) => `tool:workspace:${name}`),
        ...["memory.set", "feeds.publish", "wait.feed", "artifacts.write", "wait.sleep", "wait.ask"].map(
          (name) => `tool:builtin:${name}`,
        ),
      ],
    },
    { name: "maker", allow: ["images.*", "sites.*", "roles.*", "memory.set"].map((name) => `tool:builtin:${name}`) },
  ],
  profiles: [
    {
      name: "teller",
      models: ["fake"],
      roleIds: ["teller"],
      maxSteps: 4,
      hooks: [
        { on: "tool.before", do: "ask", tool: PAY, where: amountAbove(100), timeoutSeconds: 2 },
        { on: "tool.before", do: "block", tool: PAY, when: TOO_MUCH },
      ],
    },
    { name: "maker", models: ["large"], roleIds: ["maker"], maxSteps: 4 },
  ],
  agents: [
    { name: "free", profileId: "teller", subscriptions: [{ name: "news", feed: "news" }] },
    { name: "hard", profileId: "teller", budget: { maxTokens: 7000, hard: true } },
    { name: "counted", profileId: "teller", budget: { maxTurns: 3 } },
    { name: "maker", profileId: "maker", budget: { maxTokens: 100_000, hard: true } },
  ],
};

async function prepare() {
  const [timeline, random, platter] = [createTimeline(), createRandom(0), createPlatter()];
  return timeline.run(async () => {
    const disk = openDisk(platter, timeline, random, () => "go on");
    const { control, artifacts, store } = (await boot({ timeline, random, disk, world: {} as any })).services;
    const { record } = await control.transact(daemonIn(ROOT), (transaction) =>
      save(transaction, workspaces, { body: { name: "default" } }),
    );
    await applyFile(control, operatorOf(record.id), FILE as any);
    const all = await control.records(record.id).all(agents);
    const [{ id: feedId }] = await control.records(record.id).all(feeds);
    const [free, maker] = ["free", "maker"].map((wanted) => all.find(({ name }) => name === wanted)!);
    await artifacts.write({ workspaceId: record.id, agentId: maker.id }, "site/index.html", []);
    await store.flush();
    return { workspaceId: record.id, agents: all, free, maker, feedId, entries: platter.range({ prefix: "" }) };
  });
}

export const WORKSPACE = await prepare();
