import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertRefused, call } from "../../support/daemon.ts";
import { pay } from "../../support/held-server.ts";
import { ASK, daemon, PAY, withHooks } from "./world.ts";

describe("a guard", () => {
  const FAULTY = {
    throws: '$error("broken")',
    hangs: "($loop := function() { $loop() }; $loop())",
    "gives nothing": "input.missing > 1",
    "gives the text false": '"false"',
    "gives zero": "0",
    "gives null": "null",
    "gives a list": "[false]",
  };
  for (const [fault, when] of Object.entries(FAULTY)) {
    test(`that ${fault} stops the call`, async (context) => {
      const { agent, paid } = await withHooks(context, { on: "tool.before", do: "block", when });
      assert.deepEqual([(await agent.use("bank.pay", { body: { amount: 1 } })).status, paid()], ["denied", []]);
    });
  }

  test("is skipped only when it plainly does not apply, and check agrees with the turn", async (context) => {
    const unless = [
      { path: "input.body.region", op: "eq", value: "eu" },
      { path: "input.body.amount", op: "lte", value: 100 },
    ];
    const where = [{ path: "input.body.items[*].price", op: "gt", value: 1000 }];
    const block = { ...ASK, do: "block", where, when: "$exists(input.body.items)", message: "Too dear" };
    const { agent, check } = await withHooks(context, { ...ASK, unless }, block);
    const small = { region: "eu", amount: 100 };
    const cases = [
      [small, "allow"],
      [{ ...small, amount: 101 }, "ask"],
      [{ ...small, amount: "5" }, "ask"],
      [{ amount: 5 }, "ask"],
      [{ ...small, items: [{ price: 1 }, { price: 2 }] }, "allow"],
      [{ ...small, items: [{ price: 1 }, {}] }, "block"],
      [{ items: [{ price: 1 }, { price: 1001 }] }, "block"],
    ] as const;
    for (const [body, verdict] of cases) {
      const [checked, turn] = [await check({ body }), await agent.run(call("bank.pay", { body }))];
      const { data } = (await agent.events(turn)).find((event) => event.data.decision);
      assert.deepEqual(
        [checked.allowed, checked.verdict, data.decision.verdict],
        [true, verdict, verdict],
        JSON.stringify(body),
      );
    }
    assert.equal((await check({}, "bank.balance")).verdict, "allow");
  });

  test("cannot widen access: nobody is asked about a call that the roles deny", async (context) => {
    const { api, agent, paid } = await withHooks(context, ASK);
    await api.patch(`/v1/roles/${agent.name}`, {
      allow: [{ tool: PAY, where: [{ path: "input.body.amount", op: "lt", value: 5 }] }],
    });
    assert.deepEqual([(await agent.use("bank.pay", { body: { amount: 5 } })).status, paid()], ["denied", []]);
  });
});

describe("a rewrite", () => {
  const before = (expr: string) => ({ on: "tool.before", tool: PAY, do: "rewrite", expr });
  const after = (expr: string) => ({ on: "tool.after", do: "rewrite", expr });

  test("comes before the roles and the guards, which see what will run", async (context) => {
    const double = before('{"body": {"amount": input.body.amount * 2}}');
    const { api, agent, paid, check } = await withHooks(
      context,
      { ...ASK, when: "input.body.amount > 10" },
      double,
      double,
    );
    await api.patch(`/v1/roles/${agent.name}`, {
      allow: [{ tool: PAY, where: [{ path: "input.body.amount", op: "lt", value: 20 }] }],
    });
    await agent.run(pay(2));
    assert.deepEqual(paid(), [8]);
    const { verdict, input } = await check({ body: { amount: 3 } });
    assert.deepEqual([verdict, input], ["ask", { body: { amount: 12 } }]);
    assert.equal((await check({ body: { amount: 5 } })).verdict, "deny");
  });

  test("that fails, or gives what the tool cannot take, fails the call", async (context) => {
    const { api, paid } = await withHooks(context);
    for (const expr of ['$error("no")', "nothing", "[input]", '{"body": 1}']) {
      const agent = await api.agent({ hooks: [before(expr)] });
      assert.equal((await agent.use("bank.pay", { body: {} })).status, "error", expr);
    }
    assert.deepEqual(paid(), []);
  });

  for (const [name, expr, shown] of [
    ["replaces the output", '$replace($string(output), /\\d{4}/, "****")', /card.*\*{4}/],
    ["that fails withholds the output, and keeps the status", "$error($string(output))", /withheld/],
  ] as const) {
    test(`after the call ${name}`, async (context) => {
      const { agent, bank, mock } = await withHooks(context, after(expr));
      bank.holding = true;
      const turn = await agent.start(pay(1));
      (await bank.request(0)).answer(200, { card: "4242 4242" });
      assert.match((await agent.settled(turn)).output, shown);
      assert.equal((await agent.results(turn))[0].status, "ok");
      assert.doesNotMatch(JSON.stringify([await agent.events(turn), mock.requests[1].body]), /4242 4242/);
    });
  }
});

describe("at the start of a turn", () => {
  test("a block fails it, and keeps its input from the model for good", async (context) => {
    const { agent, mock } = await withHooks(context, {
      on: "turn.start",
      do: "block",
      when: '$contains(input, "secret")',
      message: "No",
    });
    const { error, threadId } = await agent.run("A secret");
    assert.deepEqual(error, { code: "blocked", message: "No" });
    await agent.run("Hi", { threadId });
    assert.deepEqual(
      mock.requests.flatMap(({ messages }) => messages.map(({ text }) => text)),
      ["Hi"],
    );
  });

  test("a note joins the input, and one that fails stops the turn", async (context) => {
    const { agent, mock } = await withHooks(context, {
      on: "turn.start",
      do: "note",
      expr: '"Tier " & (thread.attributes.tier + 1)',
    });
    await agent.run("Hi", { thread: { attributes: { tier: 1 } } });
    assert.match(mock.requests[0].text, /^Hi\s*Tier 2$/);
    assert.match(
      (await agent.run("Hi", { thread: { attributes: { tier: "x" } } })).error.message,
      /note of hook 0 failed/,
    );
  });
});

test("a hook that could not act as written is refused when saved", async () => {
  const api = await daemon.workspace();
  for (const [hook, problem] of [
    [{ on: "tool.after", do: "block" }, /hooks\[0\].do/],
    [{ on: "turn.end", do: "notify" }, /url: is required/],
    [{ on: "turn.start", do: "block", tool: PAY }, /tool: means nothing/],
    [{ ...ASK, when: "input.(" }, /hooks\[0\].when/],
    [{ ...ASK, tool: "tool:builtin:memory.sett" }, /hooks\[0\].tool/],
    [{ ...ASK, unless: [] }, /hooks\[0\].unless/],
  ] as const) {
    assertRefused(await api.send("POST", "/v1/profiles", { name: "p", models: [], hooks: [hook] }), 400, problem);
  }
});
