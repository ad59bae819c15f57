import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { call, startTestDaemon, useSharedDaemon } from "../support/daemon.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { inOrder } from "../support/mock-model.ts";

const daemon = useSharedDaemon();

const APIS = ["openai-chat", "openai-responses", "anthropic"];
const REMEMBER = { name: "memory__set", input: { key: "city", value: "Oslo" } };
const RECALL = { name: "memory__get", input: { key: "city" } };
const NOW = { "retry-after-ms": "0" };
const SCHEMA = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };

async function setUp(context: any, script: any, entry: object = {}, profile: object = {}) {
  const workspace = await daemon.workspace();
  const mock = await workspace.model(context, script, entry);
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:builtin:memory.*"], ...profile });
  return { workspace, mock, agent };
}

for (const api of APIS) {
  describe(api, () => {
    test("a turn runs its calls, sends its reasoning back, and is charged less for cached tokens", async (t) => {
      const usage = { inputTokens: 1000, outputTokens: 100, cachedInputTokens: 800 };
      const script = inOrder({ reasoning: "Save it.", calls: [REMEMBER], usage }, { text: "Saved.", usage });
      const entry = { api, price: { input: 10, output: 50, cachedInput: 1 }, options: { service_tier: "auto" } };
      const { mock, agent, workspace } = await setUp(t, script, entry, { systemPrompt: "Be brief." });
      const turn = await agent.run("I live in Oslo");

      assert.equal(turn.output, "Saved.");
      assert.equal((await workspace.get(`${agent.path}/memory/city`)).value, "Oslo");
      assert.deepEqual(turn.usage, { inputTokens: 2000, outputTokens: 200, cachedInputTokens: 1600, usd: 0.0156 });
      const { system, messages, body } = mock.requests[1]!;
      assert.deepEqual([system, messages[1]?.reasoning?.text, body.service_tier], ["Be brief.", "Save it.", "auto"]);
    });

    test("a call that the stream cut short is neither stored nor run, and the model is asked again", async (t) => {
      const { agent } = await setUp(t, inOrder({ calls: [REMEMBER], fault: "cut" }, "Done."), { api });
      const turn = await agent.run("Go");
      assert.equal(turn.output, "Done.");
      assert.doesNotMatch(JSON.stringify(await agent.events(turn)), /memory__set|tool\.called/);
    });

    test("calls that share an id, in one reply and in the next turn, are each run and answered", async (t) => {
      const twice = { calls: [REMEMBER, RECALL].map((each) => ({ ...each, id: "call00000" })) };
      const { agent } = await setUp(t, inOrder(twice, "One.", twice, "Two."), { api });
      const first = await agent.run("Go");
      const second = await agent.run("Again", { threadId: first.threadId });
      const results = [...(await agent.results(first)), ...(await agent.results(second))];
      assert.deepEqual([second.output, new Set(results.map(({ callId }) => callId)).size], ["Two.", 4]);
    });
  });
}

test("a thread goes on after its model or its prompt changes, without the old reasoning", async (t) => {
  const script = ({ results }: any) => ({
    reasoning: "Hm.",
    ...(results.length ? { text: "Ok." } : { calls: [RECALL] }),
  });
  const { workspace, mock, agent } = await setUp(t, script);
  const { threadId } = await agent.run("Go");
  const edits = [
    ...["anthropic", "openai-responses", "openai-chat"].map((api) => ["/v1/models/mock", { api }] as const),
    [`/v1/profiles/${agent.profileId}`, { systemPrompt: "New." }] as const,
  ];
  for (const [round, [path, body]] of edits.entries()) {
    await workspace.patch(path, body);
    assert.equal((await agent.run("Go", { threadId })).output, "Ok.");
    const { messages } = mock.requests.at(-2)!;
    assert.equal(messages.filter(({ role }) => role === "tool").length, round + 1);
    if (round !== 2) assert.ok(messages.every(({ reasoning }) => reasoning === undefined));
  }
  assert.deepEqual(new Set(mock.requests.map(({ api }) => api)), new Set(APIS));
});

describe("an output schema", () => {
  test("gives a result that fits, after telling the model what did not", async (t) => {
    const { mock, agent } = await setUp(t, inOrder("It is 3", '{"total":"3"}', '```json\n{"total":3}\n```'));
    assert.deepEqual((await agent.run("Add", { outputSchema: SCHEMA })).result, { total: 3 });
    assert.match(mock.requests[0]!.system, /"required":\["total"\]/);
    assert.match(mock.requests[1]!.text, /not JSON/);
    assert.match(mock.requests[2]!.text, /total must be of type number/);
  });

  test("fails the turn when no reply fits, and the turn's own replaces the profile's", async (t) => {
    const { mock, agent } = await setUp(t, () => "[1]", {}, { outputSchema: SCHEMA });
    const turn = await agent.run("Add");
    assert.deepEqual([turn.error.code, turn.result, mock.requests.length], ["output_invalid", null, 3]);
    const next = await agent.run("List", { threadId: turn.threadId, outputSchema: { type: "array" } });
    assert.deepEqual(next.result, [1]);
  });
});

describe("a reply that reaches the output cap", () => {
  const cutCall = { text: "I will save that now.", calls: [REMEMBER], truncated: true };

  test("in a call is not taken for the answer", async (t) => {
    const { mock, agent } = await setUp(t, inOrder(cutCall, { calls: [REMEMBER] }, "Saved."));
    const turn = await agent.run("Go");
    assert.deepEqual([turn.output, (await agent.results(turn)).length], ["Saved.", 1]);
    assert.match(mock.requests[1]!.text, /cut off, so no call in it was run/);
  });

  test("with nothing said, time after time, fails the turn with the remedy", async (t) => {
    const { agent } = await setUp(t, () => ({ truncated: true }));
    assert.match((await agent.run("Go")).error.message, /Raise the model's maxOutputTokens/);
  });

  test("in its text is the answer, and the turn says that it was cut", async (t) => {
    const { agent } = await setUp(t, inOrder({ text: "Once upon a", truncated: true }, "The end."));
    const turn = await agent.run("Go");
    assert.deepEqual([turn.output, turn.truncated], ["Once upon a", true]);
    assert.equal((await agent.run("Go on", { threadId: turn.threadId })).truncated, undefined);
  });
});

describe("a failing provider", () => {
  test("is asked again after a 429 and a 529", async (t) => {
    const { agent } = await setUp(t, inOrder({ status: 429, headers: NOW }, { status: 529, headers: NOW }, "Done."));
    const turn = await agent.run("Go");
    assert.deepEqual([turn.output, (await agent.events(turn, "model.failed")).length], ["Done.", 2]);
  });

  test("is asked again after a stall", async (t) => {
    // Only this daemon is impatient. On a busy machine it may take any reply for a stall, so failures are not counted.
    const impatient = await startTestDaemon({ limits: { modelStallSeconds: 1 } });
    t.after(() => impatient.close());
    await impatient.admin.model(t, inOrder({ text: "So", fault: "stall" }, "Done."));
    const agent = await impatient.admin.agent({ models: ["mock"] });
    const turn = await agent.run("Go");
    assert.equal(turn.output, "Done.");
    assert.match((await agent.events(turn, "model.failed"))[0].data.message, /stalled/);
  });

  test("is not asked again when that cannot help, or when it wants a long pause", async (t) => {
    const { mock, agent } = await setUp(t, undefined);
    const replies = [
      { status: 401, message: "Bad key" },
      { status: 429, message: "No credit", code: "insufficient_quota" },
      { status: 429, message: "Come back tomorrow", headers: { "retry-after": "86400" } },
    ];
    for (const [index, reply] of replies.entries()) {
      mock.script = () => reply;
      const { error } = await agent.run("Go");
      assert.deepEqual([error.code, mock.requests.length], ["model_failed", index + 1]);
      assert.ok(error.message.includes(reply.message));
    }
  });

  test("fails the turn after four attempts, and is then passed over for the next real model", async (t) => {
    const models = ["mock", "builtin/script", "tag:spare"];
    const { workspace, mock, agent } = await setUp(t, () => ({ status: 503, headers: NOW }), {}, { models });
    const first = await agent.run(call("memory.list"));
    assert.deepEqual([first.error.code, mock.requests.length], ["model_failed", 4]);
    assert.equal((await agent.run(call("memory.list"))).error.code, "model_failed");

    await workspace.model(t, () => "From the spare.", { name: "spare", tags: ["spare"] });
    assert.equal((await agent.run("Go", { threadId: first.threadId })).output, "From the spare.");
    assert.equal(mock.requests.length, 8);
  });
});

test("an option that would change the conversation or the cap is refused", async () => {
  const workspace = await daemon.workspace();
  const body = { name: "m", api: "anthropic", baseUrl: "http://127.0.0.1/v1", model: "m", options: { max_tokens: 9 } };
  assert.match((await workspace.send("POST", "/v1/models", body)).body.error.message, /options\.max_tokens/);
});

describe("the tools that a model is offered", () => {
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
});
