import assert from "node:assert/strict";
import { createPublicKey, verify } from "node:crypto";
import { describe, test } from "node:test";
import { call } from "../../support/daemon.ts";
import { eventOn } from "../../support/follow-thread.ts";
import { startHeldServer } from "../../support/held-server.ts";
import { daemon, SLEEP, withHooks } from "./world.ts";

describe("a webhook", () => {
  async function withReceiver(context: any, ...hooks: object[]) {
    const receiver = await startHeldServer(context);
    const notifying = hooks.map((hook) => ({ do: "notify", url: `${receiver.url}/hook`, ...hook }));
    const body = async (position: number) => JSON.parse((await receiver.request(position)).text);
    return { receiver, body, ...(await withHooks(context, ...notifying)) };
  }

  test("tells of each moment, signed as Standard Webhooks says, under an id that names the workspace", async (context) => {
    const { api, agent, receiver, body } = await withReceiver(
      context,
      { on: "turn.start" },
      { on: "wait.open" },
      { on: "turn.end" },
    );
    const turn = await agent.run(call("wait.ask", { question: "Café?" }));
    const { start, open } = Object.fromEntries(
      [await body(0), await body(1)].map(({ type, data }) => [type.split(".")[1], data]),
    );
    assert.deepEqual([start.turn.id, open.wait], [turn.id, turn.waits[0]]);
    await api.post(`${agent.path}/turns/${turn.id}/cancel`);
    const { type, data } = await body(2);
    assert.deepEqual([type, data.status, data.agent.id], ["turn.end", "cancelled", agent.id]);

    const key = createPublicKey({ key: (await api.get("/v1/signing-keys")).keys[0], format: "jwk" });
    for (const { headers, text } of receiver.requests) {
      const [version, signature] = headers["webhook-signature"].split(",");
      const signed = Buffer.from(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${text}`);
      assert.ok(version === "v1a" && verify(null, signed, key, Buffer.from(signature, "base64")));
      assert.match(
        `${headers["webhook-id"]} ${headers["webhook-timestamp"]}`,
        new RegExp(`^msg_\\w+-${api.id} \\d{10}$`),
      );
    }
    assert.equal(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size, 3);
  });

  test("tells of a turn that its budget failed in the queue", async (context) => {
    const { api, agent, body } = await withReceiver(context, {
      on: "turn.end",
      when: 'status = "failed"',
      body: "error.code",
    });
    const parked = await agent.run(SLEEP);
    await agent.start("Hi", { threadId: parked.threadId });
    await api.patch(agent.path, { budget: { maxTurns: 1 } });
    await api.post(`${agent.path}/turns/${parked.id}/cancel`);
    assert.equal(await body(0), "budget_exceeded");
  });

  test("whose body fails says so, and gives none of the data", async (context) => {
    const { agent, body } = await withReceiver(context, { on: "turn.end", body: "$error(input)" });
    await agent.run("A secret");
    assert.match((await body(0)).error, /body expression failed/);
    assert.doesNotMatch(JSON.stringify(await body(0)), /secret/);
  });

  test("carries its connection's credential", async (context) => {
    const [api, receiver] = [await daemon.workspace(), await startHeldServer(context)];
    await api.post("/v1/connections", {
      name: "desk",
      hosts: [receiver.host],
      auth: { type: "bearer", token: "desk-token-123" },
    });
    await (await api.agent({ hooks: [{ on: "turn.end", do: "notify", url: receiver.url, connection: "desk" }] })).run(
      "Hi",
    );
    assert.equal((await receiver.request(0)).headers.authorization, "Bearer desk-token-123");
  });

  test("is sent again under the same id after a failure, but follows no redirect and stops at 410", async (context) => {
    const { agent, receiver } = await withReceiver(context, { on: "turn.end" });
    receiver.holding = true;
    for (const [position, status] of [410, 307].entries()) {
      await agent.run(`Answer ${status}`);
      (await receiver.request(position)).answer(status, {}, { location: "/elsewhere" });
    }
    const [failed, again] = [receiver.requests[1], await receiver.request(2)];
    again.answer();
    assert.deepEqual(
      [again.url, again.text, again.headers["webhook-id"]],
      ["/hook", failed.text, failed.headers["webhook-id"]],
    );
    assert.ok(daemon.logs.some(({ msg }) => msg === "A webhook was given up: The receiver answered 410"));
  });

  test("that finds its receiver busy waits its turn, and holds up no deadline", async (context) => {
    const { api, agent, receiver } = await withReceiver(context, { on: "turn.end" });
    receiver.holding = true;
    await Promise.all(Array.from({ length: 20 }, () => agent.run("Hi")));
    await receiver.request(15);
    await eventOn(api, await (await api.agent()).start(call("wait.sleep", { seconds: 0 })), "turn.completed");
    assert.equal(receiver.requests.length, 16);
    receiver.holding = false;
    for (const request of receiver.requests) request.answer();
    await receiver.request(19);
    assert.equal(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size, 20);
  });
});
