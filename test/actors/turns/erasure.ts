import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { assertRefused, call } from "../../support/daemon.ts";
import { filesHolding } from "../../support/data-files.ts";
import { followThread } from "../../support/follow-thread.ts";
import { pay, startHeldServer } from "../../support/held-server.ts";
import { acrossRestart, mentionsOf } from "./restart.ts";
import { daemon, SLEEP, setUp } from "./world.ts";

const tracesOf = (text: string) => filesHolding(daemon.settings.data, text);

/** A subject with memory, an idempotency key, a webhook that is owed, and a turn in every state. */
async function busySubject(context: any) {
  const receiver = await startHeldServer(context);
  receiver.holding = true;
  const world = await setUp(context, undefined, { hooks: [{ on: "turn.end", do: "notify", url: receiver.url }] });
  const { api, agent, bank } = world;
  // Random text does not compress, so it would be found in LevelDB's files.
  const [subject, secret] = [1, 2].map(() => randomBytes(12).toString("base64url"));
  const key = await api.key({ agentId: agent.id });
  const input = call("memory.set", { key: "note", value: secret });
  const done = await key.post(
    `${agent.path}/turns`,
    { input, thread: { subject }, wait: true },
    { "idempotency-key": "k" },
  );
  await api.delete(`/v1/api-keys/${key.keyId}`);
  (await receiver.request(0)).answer(503, {}, { "retry-after": "3600" });
  await agent.run(SLEEP, { threadId: done.threadId });
  await agent.start(secret, { threadId: done.threadId });
  bank.holding = true;
  const running = await agent.start(pay(secret), { thread: { subject } });
  await bank.request(0);
  assert.notDeepEqual(tracesOf(secret), []);
  return { ...world, subject, secret, threadIds: [done.threadId, running.threadId] };
}

acrossRestart("deleting", {
  async "a subject leaves no key and nothing in any file, and spares other subjects"(context) {
    const { api, agent, subject, secret, threadIds } = await busySubject(context);
    const other = { thread: { subject: `${subject}/2` } };
    await agent.use("memory.set", { key: "note", value: "kept" }, other);
    await api.delete(`${agent.path}/subjects/${subject}`);
    // The closing quote keeps the other subject, whose name begins the same way, from matching.
    assert.deepEqual([tracesOf(secret), tracesOf(`subject":"${subject}"`)], [[], []]);
    return {
      async down(level) {
        for (const text of threadIds) assert.deepEqual(await mentionsOf(level, text), []);
      },
      after: async () => assert.match(JSON.stringify(await agent.use("memory.get", { key: "note" }, other)), /kept/),
    };
  },

  async "a thread, twice at once, ends its turns and its streams, and leaves no key"(context) {
    const { api, agent, threadIds } = await busySubject(context);
    const stream = await followThread(api, agent, threadIds[0]);
    for (const threadId of threadIds) {
      const path = `${agent.path}/threads/${threadId}`;
      await Promise.race([api.send("DELETE", path), api.send("DELETE", path)]);
      assertRefused(await api.send("POST", `${agent.path}/turns`, { input: "Hi", threadId }), 404);
    }
    while (await stream.next());
    assert.deepEqual([(await api.get("/v1/waits")).data, (await api.get(`${agent.path}/turns`)).data], [[], []]);
    return {
      async down(level) {
        for (const threadId of threadIds) assert.deepEqual(await mentionsOf(level, threadId), []);
        assert.deepEqual(await mentionsOf(level, `${agent.id}/once/`), []);
      },
    };
  },

  async "an agent leaves no key and nothing in any file"(context) {
    const { api, agent, secret } = await busySubject(context);
    await api.delete(agent.path);
    assert.deepEqual(tracesOf(secret), []);
    return { down: async (level) => assert.deepEqual(await mentionsOf(level, agent.id), []) };
  },

  async "a workspace leaves no key and nothing in any file"(context) {
    const { api, secret } = await busySubject(context);
    await api.key();
    await daemon.admin.delete(`/v1/workspaces/${api.id}`);
    assert.deepEqual(tracesOf(secret), []);
    return { down: async (level) => assert.deepEqual(await mentionsOf(level, api.id), []) };
  },
});
