import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertRefused, call, useSharedDaemon } from "../../support/daemon.ts";

const daemon = useSharedDaemon();

/** Every operation in the API's own description, so that a new route is covered without being listed here. */
async function operations() {
  const { paths } = await daemon.withKey().get("/openapi.json");
  return Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { security }]) => ({
      method: method.toUpperCase(),
      path,
      isPublic: security?.length === 0,
    })),
  );
}

const fill = (path: string, agentId: string, id: string) =>
  path.replace("{agentId}", agentId).replace(/\{[^}]+\}/g, id);

/** An agent with a thread, a turn, an open wait and a memory. */
async function busyAgent(api) {
  const agent = await api.agent();
  await agent.use("memory.set", { key: "plan", value: "classified" });
  const turn = await agent.run(call("wait.ask", { question: "classified" }));
  return { agent, turn, ids: [turn.id, turn.threadId, turn.waits[0].id, "plan"] };
}

test("only the daemon's user can open the admin socket or read the keys", () => {
  const mode = (path: string) => statSync(join(daemon.settings.data, path)).mode & 0o777;
  assert.deepEqual([mode("admin.sock"), mode("keys/keyring.json"), mode("store")], [0o600, 0o600, 0o700]);
});

test("TCP needs a key for all but the public routes", async () => {
  for (const { method, path, isPublic } of await operations()) {
    if (isPublic) continue;
    for (const key of [undefined, "writ_wrong"])
      assertRefused(await daemon.withKey(key).send(method, fill(path, "a", "b")), 401);
  }
  assert.deepEqual(await daemon.withKey().get("/healthz"), { status: "ok" });
});

test("a key is shown once, and stops working when it is deleted or expires", async () => {
  const api = await daemon.workspace();
  const [deleted, expired] = [await api.key(), await api.key()];
  assert.ok(!(await deleted.send("GET", "/v1/api-keys")).text.includes(deleted.secret));
  await api.delete(`/v1/api-keys/${deleted.keyId}`);
  await api.patch(`/v1/api-keys/${expired.keyId}`, { expiresAt: "2020-01-01T00:00:00Z" });
  assertRefused(await deleted.send("GET", "/v1/roles"), 401);
  assertRefused(await expired.send("GET", "/v1/roles"), 401, /expired/);
});

test("one key reaches both planes, and only the socket manages workspaces", async () => {
  const key = await (await daemon.workspace()).key();
  assert.equal((await (await key.agent()).run("Hello")).status, "completed");
  assertRefused(await key.send("GET", "/v1/workspaces"), 403);
  assertRefused(await key.send("POST", "/v1/workspaces", { name: "mine" }), 403);
  assertRefused(await key.send("GET", "/v1/roles", undefined, { "writ-workspace": "default" }), 403);
});

test("one workspace's key reaches nothing of another's", async () => {
  const [theirs, mine] = [await daemon.workspace(), await (await daemon.workspace()).key()];
  const { agent, turn, ids } = await busyAgent(theirs);
  await theirs.put("/v1/memory/plan", { value: "classified" });
  const role = await theirs.get(`/v1/roles/${agent.name}`);
  for (const { method, path, isPublic } of await operations()) {
    if (isPublic || !path.includes("{")) continue;
    for (const id of [...ids.slice(0, 3), agent.id, agent.profileId, role.id]) {
      const reply = await mine.send(method, fill(path, agent.id, id));
      assert.ok(!reply.text.includes("classified"));
      if (!path.startsWith("/v1/memory"))
        assert.ok([400, 403, 404, 405].includes(reply.status), `${method} ${path}: ${reply.status}`);
    }
  }
  for (const list of ["agents", "waits", "memory"]) assert.deepEqual((await mine.get(`/v1/${list}`)).data, []);
  assertRefused(await mine.send("POST", "/v1/profiles", { name: "p", models: [], roleIds: [role.id] }), 400, /roleIds/);
  assert.equal((await agent.settled(turn)).status, "waiting");
});

test("one agent's routes reach nothing of another agent's", async () => {
  const api = await daemon.workspace();
  const { agent, turn, ids } = await busyAgent(api);
  const other = await api.agent();
  for (const { method, path } of await operations()) {
    if (!path.startsWith("/v1/agents/{agentId}/") || /suspend/.test(path)) continue;
    for (const id of ids) {
      const reply = await api.send(
        method,
        fill(path, other.id, id),
        path.endsWith("/resolve") ? { result: 1 } : undefined,
      );
      assert.ok(!reply.text.includes("classified") && reply.status < 500, `${method} ${path}: ${reply.text}`);
    }
  }
  assertRefused(await api.send("POST", `${other.path}/turns`, { input: "Hello", threadId: turn.threadId }), 404);
  assert.equal((await agent.settled(turn)).status, "waiting");
  assert.equal((await api.get(`${agent.path}/memory/plan`)).value, "classified");
});

test("each scope opens its own routes, and none makes keys", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent({ hooks: [{ on: "tool.before", do: "ask" }] });
  for (const scope of ["read", "turns", "approve", "publish", "configure"]) {
    const key = await api.key({ scopes: [scope] });
    const { waits } = await agent.run(call("memory.get", { key: "a" }));
    const attempts = {
      read: await key.send("GET", "/v1/audit"),
      turns: await key.send("POST", `${agent.path}/turns`, { input: "Hello" }),
      approve: await key.send("POST", `${agent.path}/waits/${waits[0].id}/resolve`, { decision: "approve" }),
      configure: await key.send("POST", "/v1/identities", { name: scope }),
      none: await key.send("POST", "/v1/api-keys", { name: scope }),
    };
    for (const [needed, { status }] of Object.entries(attempts))
      assert.equal(status === 403, needed !== scope, `${scope} on ${needed}`);
  }
});

test("a key that can only read changes nothing", async () => {
  const api = await daemon.workspace();
  const { agent, ids } = await busyAgent(api);
  const key = await api.key({ scopes: ["read"] });
  for (const { method, path, isPublic } of await operations()) {
    if (isPublic || method === "GET" || /\/check$|^\/v1\/(policy\/|console\/(links|session)$)/.test(path)) continue;
    assertRefused(await key.send(method, fill(path, agent.id, ids[0])), 403);
  }
});

test("a key that is bound to an agent reaches only the threads that it made", async () => {
  const api = await daemon.workspace();
  const { agent, turn, ids } = await busyAgent(api);
  const other = await api.agent();
  const key = await api.key({ agentId: agent.name });
  const own = await key.post(`${agent.path}/turns`, { input: "Hello", wait: true });
  assert.deepEqual(
    (await key.get(`${agent.path}/turns`)).data.map(({ id }) => id),
    [own.id],
  );
  assertRefused(await key.send("POST", `${other.path}/turns`, { input: "Hello" }), 404);
  assertRefused(await key.send("POST", `${agent.path}/turns`, { input: "Hello", threadId: turn.threadId }), 404);
  for (const { method, path, isPublic } of await operations()) {
    for (const id of isPublic ? [] : ids) {
      const reply = await key.send(
        method,
        fill(path, agent.id, id),
        path.endsWith("/resolve") ? { result: 1 } : undefined,
      );
      assert.ok(!reply.text.includes("classified"), `${method} ${path}`);
      if (["PUT", "PATCH"].includes(method) || (method === "DELETE" && !path.endsWith("/mcp")))
        assertRefused(reply, 403);
    }
  }
  assert.equal((await agent.settled(turn)).status, "waiting");
});

test("deleting a workspace ends its keys", async () => {
  const api = await daemon.workspace();
  const key = await api.key();
  await busyAgent(key);
  await daemon.admin.delete(`/v1/workspaces/${api.id}`);
  assertRefused(await key.send("GET", "/v1/agents"), 401);
  assertRefused(await daemon.admin.send("DELETE", "/v1/workspaces/default"), 409);
});
