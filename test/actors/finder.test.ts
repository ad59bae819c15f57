import assert from "node:assert/strict";
import { test } from "node:test";
import { useDaemon } from "../support/daemon.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { inOrder } from "../support/mock-model.ts";

const daemon = useDaemon();

const AMOUNT = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const fillers = (count: number) => Array.from({ length: count }, (_, index) => ({ name: `filler${index}` }));

async function shop(context: any, fillerCount: number, profile: object = {}) {
  const workspace = await daemon.workspace();
  const mock = await workspace.model(context);
  const tools = [{ name: "refundOrder", description: "Pay a customer back", input: AMOUNT }, ...fillers(fillerCount)];
  await workspace.post("/v1/toolsets", { name: "shop", kind: "client", tools });
  await workspace.post("/v1/toolsets", { name: "vault", kind: "client", tools: [{ name: "refundAll" }] });
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:workspace:shop.*"], ...profile });
  return { mock, agent };
}

test("64 tools are listed, and 65 give way to the finder and the caller", async (t) => {
  const [few, many] = [await shop(t, 63), await shop(t, 64)];
  assert.equal((await few.agent.use("tools.find", { query: "refund" })).status, "denied");
  await many.agent.run("Hello");
  assert.equal(few.mock.requests[0]!.tools.length, 64);
  assert.deepEqual(
    many.mock.requests[0]!.tools.map(({ name }) => name),
    ["tools__find", "tools__call"],
  );
});

test("the finder matches names and descriptions, and reveals nothing that the snapshot does not allow", async (t) => {
  const { agent } = await shop(t, 70);
  const find = async (query: string) => (await agent.use("tools.find", { query })).output;
  const refund = { tool: "shop.refundOrder", description: "Pay a customer back", input: AMOUNT };
  for (const query of ["refund", "pay the customer", "the orders"])
    assert.deepEqual(await find(query), { tools: [refund] });
  assert.equal((await find("shop.filler7")).tools[0].tool, "shop.filler7");
  for (const query of ["", "a", "vault", "memory"])
    assert.deepEqual(await find(query), { tools: [], namespaces: ["shop"] });

  const through = async (tool: string) => (await agent.use("tools.call", { tool })).output.replace(tool, "NAME");
  assert.equal(await through("vault.refundAll"), await through("vault.missing"));
});

test("a call through the caller is checked, decided, hooked and recorded as the real tool", async (t) => {
  const tool = "tool:workspace:shop.refundOrder";
  const atMost = (value: number) => [{ path: "input.amount", op: "lte", value }];
  const allow = [{ tool, where: atMost(100) }, "tool:workspace:more.*"];
  const hooks = [{ on: "tool.before", tool, unless: atMost(10), do: "ask" }];
  const workspace = await daemon.workspace();
  await workspace.post("/v1/toolsets", { name: "more", kind: "client", tools: fillers(70) });
  await workspace.post("/v1/toolsets", {
    name: "shop",
    kind: "client",
    tools: [{ name: "refundOrder", input: AMOUNT }],
  });
  const calls = ["5", 500, 50, 5].map((amount) => ({
    name: "tools__call",
    input: { tool: "shop.refundOrder", input: { amount } },
  }));
  await workspace.model(t, inOrder({ calls }, "Done."));
  const agent = await workspace.agent({ models: ["mock"], allow, hooks });

  const turn = await agent.run("Go");
  const waits = turn.waits.map((wait: any) => [wait.kind, wait.tool, wait.input]);
  assert.deepEqual(waits, [
    ["approval", tool, { amount: 50 }],
    ["result", tool, { amount: 5 }],
  ]);
  await agent.resolve(turn.waits[0], { decision: "deny" });
  await agent.resolve(turn.waits[1], { result: "refunded" });
  assert.equal((await agent.settled(turn)).output, "Done.");
  const results = await agent.results(turn);
  assert.ok(results.every((result) => result.tool === tool));
  assert.deepEqual(results.map(({ status }) => String(status)).sort(), ["denied", "denied", "error", "ok"]);
});

test("of tools whose names differ only by dot, dash or case, only the allowed one runs", async (t) => {
  const names = ["get.user", "get-user", "get_user", "get__user", "Get_user", "get/user"];
  const server = await startMcpServer(
    "2026-07-28",
    names.map((name) => ({ name, description: name })),
  );
  t.after(server.close);
  const workspace = await daemon.workspace();
  await workspace.post("/v1/toolsets", { name: "crm", kind: "mcp", url: server.url });
  const mock = await workspace.model(t);
  await (await workspace.agent({ models: ["mock"], allow: ["tool:workspace:crm.*"] })).run("Hello");
  const offered = mock.requests[0]!.tools;
  assert.equal(offered.length, names.length);

  const calls = [...offered.map(({ name }) => ({ name })), ...names.map((name) => ({ name: `crm.${name}` }))];
  for (const name of names) {
    mock.script = inOrder({ calls }, "Done.");
    const agent = await workspace.agent({ models: ["mock"], allow: [`tool:workspace:crm.${name}`] });
    assert.equal((await agent.run("Go")).output, "Done.");
    assert.deepEqual(
      server.calls.splice(0).map((made) => made.name),
      [name, name],
    );
  }
});
