import assert from "node:assert/strict";
import { test } from "node:test";
import { useDaemon } from "../../../support/daemon.ts";
import { eventually, settledTurns } from "../../../support/eventually.ts";

const daemon = useDaemon();

test("retention deletes old messages, even those from before it was set, and a subscriber is told", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/feeds", { name: "news" });
  const agent = await api.agent();
  await api.post(`${agent.path}/subscriptions`, { feed: "news" });
  await api.post(`${agent.path}/suspend`);
  const publish = () => api.post("/v1/feeds/news/messages", { data: 0 }, { "idempotency-key": "k" });
  const emptied = () =>
    eventually(
      () => api.get("/v1/feeds/news/messages"),
      ({ data }) => data.length === 0,
    );

  await publish();
  await daemon.restart(() => (daemon.settings.retention.feedDays = 0.1 / 86_400));
  await emptied();
  assert.equal((await publish()).seq, 2);
  await emptied();

  await daemon.restart(() => (daemon.settings.retention.feedDays = 1));
  await publish();
  await api.post(`${agent.path}/resume`);
  const [{ metadata }] = await settledTurns(api, agent, 1);
  assert.deepEqual([metadata.seq, metadata.lost], [3, { stale: 0, expired: 2 }]);
});
