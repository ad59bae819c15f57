import assert from "node:assert/strict";
import { test } from "node:test";
import { pino } from "pino";
import { operatorOf } from "../../../../daemon/caller.ts";
import { applyFile } from "../../../../daemon/control/apply.ts";
import { agents } from "../../../../daemon/control/kinds/agents.ts";
import { openCore, prepareWorkspaces } from "../../../../daemon/core.ts";
import { createServices } from "../../../../daemon/services/services.ts";
import { webFeature } from "../../../../daemon/services/web/feature.ts";
import { keys } from "../../../../daemon/store/keys.ts";
import { folderWith } from "../../../support/cli.ts";
import { call, useDaemon } from "../../../support/daemon.ts";
import { eventually } from "../../../support/eventually.ts";
import { startHeldServer } from "../../../support/held-server.ts";

const daemon = useDaemon();
const IDLE_MS = 400;

test("threads go once they have been idle for long enough, and never while anything needs them", async (context) => {
  const api = await daemon.workspace();
  const receiver = await startHeldServer(context);
  receiver.holding = true;
  const agent = await api.agent();
  const sender = await api.agent({ hooks: [{ on: "turn.end", do: "notify", url: receiver.url }] });
  const threadsOf = async ({ path }: any) => (await api.get(`${path}/threads`)).data.map(({ id }: any) => id).sort();
  const untilOnly = (count: number, of = agent) =>
    eventually(
      () => threadsOf(of),
      (ids) => ids.length <= count,
    );
  const newThread = async () => (await api.post(`${agent.path}/threads`, {})).id;

  const [scheduled, subscribed] = [await newThread(), await newThread()];
  const schedule = await api.post(`${agent.path}/schedules`, {
    input: "Hi",
    everySeconds: 86_400,
    threadId: scheduled,
  });
  await api.post("/v1/feeds", { name: "news" });
  await api.post(`${agent.path}/subscriptions`, { feed: "news", threadId: subscribed });
  const parked = await agent.run(call("wait.ask", { question: "Well?" }));
  const owing = await sender.run("Hello");
  const done = await agent.run(call("memory.set", { key: "kept", value: 1 }));
  await Promise.all(Array.from({ length: 70 }, newThread));
  assert.equal(daemon.settings.retention.threadDays, undefined);

  await daemon.restart(() => (daemon.settings.retention.threadDays = IDLE_MS / 86_400_000));
  assert.deepEqual(await untilOnly(3), [scheduled, subscribed, parked.threadId]);
  assert.equal((await api.send("GET", `${agent.path}/turns/${done.id}`)).status, 404);
  assert.equal((await api.get(`${agent.path}/memory/kept`)).value, 1);
  assert.deepEqual(await threadsOf(sender), [owing.threadId]);

  receiver.holding = false;
  for (const request of receiver.requests) request.answer();
  await api.delete(`${agent.path}/schedules/${schedule.id}`);
  await untilOnly(0, sender);
  await untilOnly(2);
  const answeredMs = Date.now();
  await agent.resolve(parked.waits[0], { result: "Yes" });
  assert.deepEqual(await untilOnly(1), [subscribed]);
  assert.ok(Date.now() >= answeredMs + IDLE_MS, "It is the last event that counts, and not the thread's age");
});

test("a thread that is posted to after the sweep has looked at it is left alone", async (context) => {
  const closers: (() => unknown)[] = [];
  const settings = { ...daemon.settings, data: folderWith(context) };
  const core = await openCore(settings, pino({ level: "silent" }), (close) => closers.unshift(close));
  const services = await createServices(core);
  const { workers, turns, erasure, store } = services;
  for (const tool of webFeature(services).tools ?? []) core.builtins.set(tool.id, tool);
  try {
    workers.start();
    const caller = operatorOf(await prepareWorkspaces(core));
    await applyFile(core.control, caller, {
      profiles: [{ name: "plain", models: ["builtin/script"] }],
      agents: [{ name: "plain", profileId: "plain" }],
    });
    const agent = await core.control.records(caller.workspaceId).get(agents, "plain");
    const { turnId: _, ...address } = await turns.post(caller, agent, {
      thread: {},
      request: { trigger: "api", input: [{ type: "text", text: "Hello" }] },
    });
    await erasure.thread(address, 0);
    assert.ok(await store.get(keys.threads(address) + address.threadId));
  } finally {
    await workers.stop();
    for (const close of closers) await close();
  }
});
