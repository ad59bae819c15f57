/** Webhooks as their senders document them. */

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";
import { readWebhook } from "../../../../daemon/services/feeds/ingest.ts";
import { assertRefused, useSharedDaemon } from "../../../support/daemon.ts";
import { filesHolding } from "../../../support/data-files.ts";
import { settledTurns } from "../../../support/eventually.ts";

const daemon = useSharedDaemon();

async function ingesting(verify: string, secret: string) {
  const api = await daemon.workspace();
  await api.post("/v1/feeds", { name: "hooks", ingest: { verify, secret } });
  return {
    api,
    send: (body: string, headers: Record<string, string>) =>
      daemon.withKey().send("POST", `/v1/ingest/${api.name}/hooks?source=test`, body, headers),
    messages: async (): Promise<any[]> => (await api.get("/v1/feeds/hooks/messages")).data,
  };
}

test("GitHub: signed bodies in both content types, the event in filters, and a redelivery dropped", async () => {
  const secret = "It's a Secret to Everybody";
  const { api, send, messages } = await ingesting("github", secret);
  const agent = await api.agent();
  const where = [{ path: "event", op: "eq", value: "issues" }];
  await api.post(`${agent.path}/subscriptions`, {
    feed: "hooks",
    where,
    when: "event = 'issues' and input.action = 'opened'",
  });
  const deliver = (id: string, event: string, body: string, type = "application/json") =>
    send(body, {
      "content-type": type,
      "x-github-delivery": id,
      "x-github-event": event,
      "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
    });

  // The example in GitHub's "Validating webhook deliveries".
  const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
  const example = { "content-type": "text/plain", "x-hub-signature-256": signature };
  assert.equal((await send("Hello, World!", example)).status, 202);
  assertRefused(await send("Hello, World?", example), 401, /X-Hub-Signature-256/);
  assertRefused(await send("{}", {}), 401);

  const issue = { action: "opened", issue: { number: 7, title: "Café + 100%" } };
  await deliver("1", "pull_request", JSON.stringify(issue));
  await deliver("2", "issues", JSON.stringify(issue, null, 2));
  assert.equal((await deliver("2", "issues", JSON.stringify(issue, null, 2))).body.duplicate, true);
  const form = new URLSearchParams({ payload: JSON.stringify(issue) }).toString();
  await deliver("3", "issues", form, "application/x-www-form-urlencoded");
  assertRefused(await deliver("4", "issues", "{"), 400, /not JSON/);
  assert.deepEqual(
    (await messages()).map(({ data }) => data),
    ["Hello, World!", issue, issue, issue],
  );
  assert.deepEqual(
    (await settledTurns(api, agent, 2)).map(({ metadata }) => metadata.seq),
    [3, 4],
  );
});

test("Alertmanager: a bearer token, a retry dropped, and one thread for each group", async () => {
  const { api, send, messages } = await ingesting("bearer", "alert-token");
  const agent = await api.agent();
  await api.post(`${agent.path}/subscriptions`, { feed: "hooks", threadKey: "input.groupKey" });
  const labels = { alertname: "DiskFull" };
  const alert = (status: string) =>
    JSON.stringify({
      version: "4",
      groupKey: '{}:{alertname="DiskFull"}',
      truncatedAlerts: 0,
      status,
      receiver: "writ",
      groupLabels: labels,
      commonLabels: labels,
      commonAnnotations: {},
      externalURL: "http://alertmanager.example.com:9093",
      alerts: [{ status, labels, annotations: {}, startsAt: "2027-01-01T00:00:00Z", fingerprint: "00ff00ff00ff00ff" }],
    });
  assertRefused(await send(alert("firing"), { authorization: "Bearer other" }), 401);
  const token = { authorization: "Bearer alert-token" };
  for (const status of ["firing", "firing", "resolved"]) await send(alert(status), token);
  const [firing, resolved] = await settledTurns(api, agent, 2);
  assert.equal(firing.threadId, resolved.threadId);

  // Two equal bodies from another sender are two events, unless it says that they are one.
  for (const more of [{}, {}, { "idempotency-key": "k" }, { "idempotency-key": "k" }]) {
    await send('{"door":"open"}', { ...token, ...more });
  }
  assert.equal((await messages()).length, 5);
});

test("Standard Webhooks: the reference example, a rotated secret and a stale timestamp", () => {
  const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
  const read = (changes: object, lateSeconds = 0) => {
    const headers: Record<string, string> = {
      "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
      "webhook-timestamp": "1614265330",
      "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
      ...changes,
    };
    const [body, nowMs] = [Buffer.from('{"test": 2432232314}'), (1614265330 + lateSeconds) * 1000];
    return readWebhook("standard-webhooks", secret, { header: (name) => headers[name], body, nowMs });
  };
  const { data, once } = read({}, 299);
  assert.deepEqual([data, once], [{ test: 2432232314 }, { key: "ingest/msg_p5jXN8AQM9LWM0D4loKWxJek" }]);
  for (const late of [301, -301]) assert.throws(() => read({}, late), /5 minutes/);
  assert.throws(() => read({ "webhook-id": "msg_other" }), /no v1 signature/);
  assert.throws(() => read({ "webhook-signature": undefined }), /no v1 signature/);
});

test("the secret is write-only, is kept when left out, and is never on disk in the clear", async () => {
  const secret = "a-very-particular-secret";
  const { api, send } = await ingesting("bearer", secret);
  const token = { authorization: `Bearer ${secret}` };
  assert.equal((await api.patch("/v1/feeds/hooks", { ingest: { verify: "bearer" } })).version, 1);
  assert.equal((await send("{}", token)).status, 202);
  const shown = JSON.stringify([await api.get("/v1/feeds"), await api.get("/v1/audit"), daemon.logs]);
  assert.deepEqual([shown.includes(secret), filesHolding(daemon.settings.data, secret)], [false, []]);
  const change = (ingest: object) => api.send("PATCH", "/v1/feeds/hooks", { ingest });
  assertRefused(await change({ verify: "github" }), 400, /ingest.secret: is required/);
  assertRefused(await change({ verify: "github", secret: "pasted\n" }), 400, /white space/);
  assertRefused(await change({ verify: "standard-webhooks", secret: "not base64!" }), 400, /whsec_/);
  await api.patch("/v1/feeds/hooks", { ingest: null });
  assertRefused(await send("{}", token), 404);
});
