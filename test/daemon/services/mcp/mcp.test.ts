import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { runWrit } from "../../../support/cli.ts";
import { assertRefused, useDaemon } from "../../../support/daemon.ts";
import { WRIT_BIN } from "../../../support/daemon-process.ts";
import { REVISIONS, textResult } from "../../../support/mcp-server.ts";
import { ASK, connectClient, shop, statusOf, textOf, turnOf, waitOf } from "./harness.ts";

const daemon = useDaemon({ limits: { mcpWaitSeconds: 1 } });
const PAY = { name: "shop__pay", arguments: { to: "ada", amount: 5 } };
const HELD = { name: "shop__pay", arguments: { hold: true } };
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const APPROVE = { decision: "approve" };

describe("an agent's tools over MCP", { concurrency: 4 }, () => {
  for (const revision of REVISIONS) {
    test(`${revision}: the list is exactly the findable tools, however many, with their effects`, async (context) => {
      const many = Array.from({ length: 66 }, (_, index) => ({
        name: `tool${index}`,
        description: "One of many",
        input: { type: "object" },
      }));
      const allow = ["tool:workspace:*", "tool:builtin:memory.set"];
      const { workspace, agent, connect } = await shop(daemon, context, { allow });
      await workspace.post("/v1/toolsets", { name: "app", kind: "client", tools: many });
      const client = await connect(revision);
      assert.equal(client.getNegotiatedProtocolVersion(), revision);
      const { tools } = await client.listTools();
      assert.equal(tools.length, 69);
      const hints = (wanted: string) => Object.values(tools.find(({ name }) => name === wanted)!.annotations!);
      assert.deepEqual(hints("shop__look"), [true, false, true, true]);
      assert.deepEqual(hints("memory__set"), [false, true, true, false]);
      assert.deepEqual(hints("shop__pay"), [false, true, false, true]);
      assert.equal(textOf(await client.callTool(PAY)), "run 1");
      for (const name of ["tools__find", "tools__call"]) {
        assert.match(textOf(await client.callTool({ name, arguments: { query: "pay" } })), /There is no tool named/);
      }

      await workspace.patch(`/v1/roles/${agent.name}`, { allow: ["tool:workspace:shop.pay"] });
      assert.deepEqual(
        (await client.listTools()).tools.map(({ name }) => name),
        ["shop__pay"],
      );
    });

    test(`${revision}: a schema with a boolean for a property does not spoil the list`, async (context) => {
      const { workspace, connect } = await shop(daemon, context, { allow: ["tool:workspace:app.*"] });
      const input = { type: "object", properties: { anything: true, nothing: false } };
      await workspace.post("/v1/toolsets", {
        name: "app",
        kind: "client",
        tools: [{ name: "a", description: "A", input }],
      });
      const { tools } = await (await connect(revision)).listTools();
      assert.deepEqual(tools[0].inputSchema.properties, { anything: {}, nothing: { not: {} } });
    });

    test(`${revision}: each call is a turn on its own thread, under the roles, with a receipt`, async (context) => {
      const allow = [{ tool: "tool:workspace:shop.pay", where: [{ path: "input.amount", op: "lte", value: 10 }] }];
      const { key, agent, connect, runs } = await shop(daemon, context, { allow });
      const client = await connect(revision);
      const results = [await client.callTool(PAY), await client.callTool(PAY)];
      assert.deepEqual(results.map(textOf), ["run 1", "run 2"]);
      const turns = await Promise.all(results.map((result) => agent.settled(turnOf(result))));
      assert.deepEqual([turns[0].trigger, turns[0].status], ["mcp", "completed"]);
      assert.notEqual(turns[0].threadId, turns[1].threadId);
      assert.ok((await key.get(`${agent.path}/turns/${turns[0].id}/receipt`)).seal);

      const denied = await client.callTool({ name: "shop__pay", arguments: { amount: 11 } });
      assert.equal(denied.isError, true);
      assert.match(textOf(denied), /^denied: .*input\.amount/);
      assert.equal(textOf(await client.callTool({ name: "shop__look" })), "denied: There is no tool named shop.look");
      assert.equal(textOf(await client.callTool({ name: "shop__nöne" })), "denied: There is no tool named shop.nöne");
      assert.equal(runs(), 2);
    });

    test(`${revision}: a result comes whole, with its images, and structured when it is an object`, async (context) => {
      const long = "é".repeat(200_000);
      const { connect } = await shop(daemon, context, {}, [
        { name: "long", run: () => textResult(long) },
        { name: "photo", run: () => ({ content: [{ type: "image", data: PNG, mimeType: "image/png" }] }) },
        { name: "record", run: () => ({ content: [], structuredContent: { total: 3 } }) },
      ]);
      const client = await connect(revision);
      assert.equal(textOf(await client.callTool({ name: "shop__long" })), long);
      const photo = await client.callTool({ name: "shop__photo" });
      assert.deepEqual(photo.content, [{ type: "image", data: PNG, mimeType: "image/png" }]);
      const record = await client.callTool({ name: "shop__record" });
      assert.deepEqual([record.structuredContent, textOf(record)], [{ total: 3 }, '{"total":3}']);
    });

    test(`${revision}: repeats pick up an approval, which runs once, and then the input is new again`, async (context) => {
      const { workspace, agent, connect, runs } = await shop(daemon, context, { hooks: [ASK] });
      const client = await connect(revision);
      const reordered = { name: "shop.pay", arguments: { amount: 5, to: "ada" } };
      const pending = await Promise.all([PAY, PAY, reordered].map((call) => client.callTool(call)));
      assert.match(
        textOf(pending[0]),
        /^pending: shop\.pay is waiting for approval: Payments need a person[^]*same input/,
      );
      assert.equal(new Set(pending.map((result) => waitOf(result).id)).size, 1);
      assert.equal((await workspace.get("/v1/waits")).data.length, 1);

      await agent.resolve(waitOf(pending[0]), APPROVE);
      const collected: any = await client.callTool(PAY);
      assert.equal(textOf(collected), "run 1");
      assert.match(collected.content[1].text, /the same call made at/);
      const fresh = await client.callTool(PAY);
      assert.notEqual(turnOf(fresh).id, turnOf(collected).id);
      assert.deepEqual([statusOf(fresh), runs()], ["pending", 1]);

      await agent.resolve(waitOf(fresh), { decision: "deny", reason: "Paid already" });
      assert.match(textOf(await client.callTool(PAY)), /^denied: .*Paid already/);
    });

    test(`${revision}: a write that its client gave up on finishes, and a repeat collects it`, async (context) => {
      const { connect, gate, started, runs, onlyTurn } = await shop(daemon, context);
      const client = await connect(revision);
      const giveUp = new AbortController();
      const first = client.callTool(HELD, { signal: giveUp.signal });
      await started(1);
      giveUp.abort();
      await assert.rejects(first);
      await client.listTools();
      gate.emit("open");
      assert.equal((await onlyTurn()).status, "completed");
      assert.equal(textOf(await client.callTool(HELD)), "run 1");
      assert.equal(runs(), 1);
    });

    test(`${revision}: a read that its client gave up on is cancelled`, async (context) => {
      const { connect, started, onlyTurn } = await shop(daemon, context);
      const giveUp = new AbortController();
      const call = (await connect(revision)).callTool({ ...HELD, name: "shop__look" }, { signal: giveUp.signal });
      await started(1);
      giveUp.abort();
      await assert.rejects(call);
      assert.equal((await onlyTurn()).status, "cancelled");
    });

    test(`${revision}: writ mcp serves the same over stdio`, async (context) => {
      const { agent, key } = await shop(daemon, context, { allow: ["tool:workspace:shop.pay"] });
      const env = { WRIT_URL: daemon.url(), WRIT_API_KEY: key.secret };
      const relay = new StdioClientTransport({ command: process.execPath, args: [WRIT_BIN, "mcp", agent.name], env });
      const client = await connectClient(context, revision, relay);
      assert.deepEqual(
        (await client.listTools()).tools.map(({ name }) => name),
        ["shop__pay"],
      );
      assert.equal(textOf(await client.callTool(PAY)), "run 1");
      assert.equal(textOf(await client.callTool({ name: "shop__nöne" })), "denied: There is no tool named shop.nöne");
    });
  }

  test("writ mcp starts only with a key that is bound to the agent, and ends with its input", async (context) => {
    const { workspace, agent, key } = await shop(daemon, context);
    const env = { WRIT_URL: daemon.url(), WRIT_DATA: daemon.settings.data };
    const keyless = await runWrit(["mcp", agent.name], { env });
    assert.deepEqual([keyless.code, keyless.stdout], [1, ""]);
    assert.match(keyless.stderr, /WRIT_API_KEY/);
    const unbound = await runWrit(["mcp", agent.name], {
      env: { ...env, WRIT_API_KEY: (await workspace.key()).secret },
    });
    assert.deepEqual([unbound.code, unbound.stdout], [1, ""]);
    assert.match(unbound.stderr, /bound to the agent/);
    const bound = await runWrit(["mcp", agent.name], { env: { ...env, WRIT_API_KEY: key.secret } });
    assert.deepEqual([bound.code, bound.stdout], [0, ""]);
  });

  test("identical calls that need no approval are separate calls, and run side by side", async (context) => {
    const { connect, gate, started } = await shop(daemon, context);
    const client = await connect();
    const calls = [1, 2, 3].map(() => client.callTool(HELD));
    await started(3);
    gate.emit("open");
    assert.deepEqual((await Promise.all(calls)).map(textOf).sort(), ["run 1", "run 2", "run 3"]);
    assert.equal(textOf(await client.callTool(PAY)), "run 4");
  });

  test("a repeat that comes while an abandoned write is still running joins it", async (context) => {
    const { agent, key, gate, started, runs } = await shop(daemon, context);
    const headers = { accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25" };
    const send = (message: object) => key.send("POST", `${agent.path}/mcp`, { jsonrpc: "2.0", ...message }, headers);
    const first = send({ id: 1, method: "tools/call", params: HELD });
    await started(1);
    await send({ method: "notifications/cancelled", params: { requestId: 1 } });
    const second = send({ id: 2, method: "tools/call", params: HELD });
    assert.equal(statusOf((await first).body.result), "pending");
    gate.emit("open");
    assert.deepEqual([textOf((await second).body.result), runs()], ["run 1", 1]);
  });

  test("one key never picks up another's call", async (context) => {
    const { workspace, agent, connect } = await shop(daemon, context, { hooks: [ASK] });
    const [mine, theirs] = [
      await connect(),
      await connect(undefined, (await workspace.key({ agentId: agent.id })).secret),
    ];
    const pending = await mine.callTool(PAY);
    await agent.resolve(waitOf(pending), APPROVE);
    assert.equal(statusOf(await theirs.callTool(PAY)), "pending");
    assert.equal(textOf(await mine.callTool(PAY)), "run 1");
  });

  test("an approval that comes in time answers the request that is waiting", async (context) => {
    const { agent, connect, onlyTurn } = await shop(daemon, context, { hooks: [ASK] });
    const client = await connect();
    const call = client.callTool(PAY);
    await agent.resolve((await onlyTurn()).waits[0], APPROVE);
    const result = await call;
    assert.equal(textOf(statusOf(result) === "pending" ? await client.callTool(PAY) : result), "run 1");
  });

  test("a key that is deleted while its call waits gets no result", async (context) => {
    const { workspace, key, connect, onlyTurn, agent, gate, started } = await shop(daemon, context, { hooks: [ASK] });
    const call = (await connect()).callTool(HELD).then(statusOf, () => "cut off");
    await agent.resolve((await onlyTurn()).waits[0], APPROVE);
    await started(1);
    await workspace.delete(`/v1/api-keys/${key.keyId}`);
    gate.emit("open");
    assert.notEqual(await call, "ok");
  });

  test("a write that an operator cancels is reported as unknown", async (context) => {
    const { workspace, agent, connect, started } = await shop(daemon, context);
    const client = await connect();
    const call = client.callTool(HELD);
    await started(1);
    await workspace.post(`${agent.path}/suspend`);
    assert.match(textOf(await call), /^unknown: .*may have happened/);
    assert.match(textOf(await client.callTool(PAY)), /^agent_suspended: /);
  });

  test("a spent budget and a deleted thread are results that say so", async (context) => {
    const { workspace, agent, connect, onlyTurn } = await shop(daemon, context, {
      hooks: [ASK],
      budget: { maxTurns: 1 },
    });
    const client = await connect();
    await client.callTool(PAY);
    await workspace.delete(`${agent.path}/threads/${(await onlyTurn()).threadId}`);
    assert.equal(statusOf(await client.callTool(PAY)), "budget_exceeded");
  });

  test("the endpoint needs a key with the turns scope for this agent, and a request in order", async (context) => {
    const { workspace, agent, key, runs } = await shop(daemon, context);
    const path = `${agent.path}/mcp`;
    const body = { jsonrpc: "2.0", id: 1, method: "tools/call", params: PAY };
    const accept = "application/json, text/event-stream";
    assertRefused(await daemon.withKey().send("POST", path, body), 401);
    assertRefused(await (await workspace.key({ scopes: ["read"] })).send("POST", path, body), 403);
    const stranger = await workspace.key({ agentId: (await workspace.agent()).id });
    assertRefused(await stranger.send("POST", path, body), 404);
    assert.equal((await key.send("GET", path, undefined, { origin: "http://localhost:6274" })).status, 405);
    for (const origin of ["https://example.com", "http://localhost.example.com", "null"]) {
      assertRefused(await key.send("POST", path, body, { accept, origin }), 403, /web page/);
    }
    for (const revision of ["2026-07-28", "1999-01-01"]) {
      const headers = { accept, "mcp-protocol-version": revision, "mcp-method": "tools/call", "mcp-name": PAY.name };
      assert.equal((await key.send("POST", path, body, headers)).status, 400);
    }
    assert.equal(runs(), 0);
    for (const [index, more] of [{}, { "mcp-protocol-version": "2025-11-25" }, {}].entries()) {
      const { text } = await key.send("POST", path, body, { accept, connection: "close", ...more });
      assert.match(text, new RegExp(`run ${index + 1}`));
    }
  });
});

test("an approval, and then its result, are picked up across restarts", async (context) => {
  const { agent, connect, runs, onlyTurn } = await shop(daemon, context, { hooks: [ASK] });
  const cutOff = (await connect()).callTool(PAY);
  const turn = await onlyTurn();
  await daemon.restart();
  assert.equal(statusOf(await cutOff), "pending");
  await agent.resolve(turn.waits[0], APPROVE);
  await agent.settled(turn);
  await daemon.restart();
  const result = await (await connect()).callTool(PAY);
  assert.deepEqual([textOf(result), turnOf(result).id, runs()], ["run 1", turn.id, 1]);
});
