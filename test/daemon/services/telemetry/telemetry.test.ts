import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { assertRefused, call, EXAMPLE_PLUGINS, useDaemon } from "../../../support/daemon.ts";
import { eventually } from "../../../support/eventually.ts";
import { startHeldServer } from "../../../support/held-server.ts";
import { followCallLines, inOrder } from "../../../support/mock-model.ts";

const collected = { refusing: false, requests: [] as any[] };
const collector = createServer((request, response) => {
  void json(request).then((body) => {
    collected.requests.push({ url: request.url, headers: request.headers, body });
    response.writeHead(collected.refusing ? 400 : 200).end("{}");
  });
});
await once(collector.listen(0, "127.0.0.1"), "listening");
Object.assign(process.env, {
  OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
  OTEL_EXPORTER_OTLP_HEADERS: "x-tenant=blue",
  OTEL_RESOURCE_ATTRIBUTES: "deployment.environment.name=test",
  OTEL_BSP_SCHEDULE_DELAY: "10",
});
const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS, metrics: { port: 0 } });
after(() => collector.close().closeAllConnections());

const valuesOf = ({ attributes }: any) =>
  Object.fromEntries(attributes.map(({ key, value }: any) => [key, Object.values(value)[0]]));

/** The turn's span comes first. */
async function traceOf(turn: any): Promise<any[]> {
  const read = async () => {
    const spans = collected.requests
      .flatMap(({ body }) => body.resourceSpans[0].scopeSpans[0].spans)
      .map((span) => ({ ...span, ...valuesOf(span) }));
    const root = spans.find((span) => span["writ.turn.id"] === turn.id);
    return spans.filter(({ traceId }) => traceId === root?.traceId);
  };
  return eventually(read, (spans) => spans.length > 0);
}

async function scrape(): Promise<Record<string, number>> {
  const { text } = await daemon.admin.send("GET", "/metrics");
  return Object.fromEntries([...text.matchAll(/^(writ_\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
}

test("metrics count what turns did, whatever their text looks like", async (context) => {
  const api = await daemon.workspace();
  await api.model(context, inOrder({ status: 500 }, followCallLines), { price: { input: 1000, output: 2000 } });
  const hooks = [{ on: "tool.before", tool: "tool:builtin:memory.list", do: "ask" }];
  const agent = await api.agent({ models: ["mock"], allow: ["tool:builtin:memory.*"], hooks });
  const decoy = { data: { callId: "a", tool: "b", status: "evil" }, type: "model.failed" };
  const before = await scrape();
  await agent.run(`${call("memory.set", { key: "a", value: decoy })}\n${call('no"such', decoy)}`, { metadata: decoy });
  await (await api.agent({ models: ["builtin/script"], hooks: [{ on: "turn.start", do: "block" }] })).run("Hello");
  const parked = await agent.run(call("memory.list"));

  const risen = Object.entries(await scrape())
    .map(([name, value]): [string, number] => [name, value - before[name]])
    .filter(([name, rise]) => rise !== 0 && !/_bucket|_sum/.test(name));
  assert.deepEqual(Object.fromEntries(risen), {
    'writ_turns_total{status="completed"}': 1,
    'writ_turns_total{status="failed"}': 1,
    'writ_turn_failures_total{code="blocked"}': 1,
    'writ_tokens_total{type="input"}': 20,
    'writ_tokens_total{type="output"}': 10,
    writ_spend_usd_total: 0.04,
    writ_turn_duration_seconds_count: 2,
    'writ_model_calls_total{outcome="ok"}': 3,
    'writ_model_calls_total{outcome="error"}': 1,
    'writ_decisions_total{verdict="allow"}': 1,
    'writ_decisions_total{verdict="deny"}': 1,
    'writ_tool_calls_total{status="ok"}': 1,
    'writ_tool_calls_total{status="denied"}': 1,
    writ_open_waits: 1,
  });
  await api.post(`${agent.path}/turns/${parked.id}/cancel`);
  const { writ_open_waits, 'writ_turns_total{status="cancelled"}': cancelled } = await scrape();
  assert.deepEqual([writ_open_waits, cancelled], [0, 1]);
});

test("a plugin's call counts under the status that it had", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/toolsets", { name: "billing", kind: "plugin" });
  const agent = await api.agent();
  const before = await scrape();
  await agent.use("billing.lookup", { order: "A1" });
  const since = await scrape();
  const rise = (name: string) => since[name] - before[name];
  assert.deepEqual(
    ["ok", "unknown"].map((status) => rise(`writ_tool_calls_total{status="${status}"}`)),
    [1, 0],
  );
});

test("no key reads the metrics, and their own listener serves nothing else", async () => {
  assertRefused(await (await (await daemon.workspace()).key()).send("GET", "/metrics"), 403);
  assertRefused(await daemon.withKey().send("GET", "/metrics"), 401);
  const { url } = daemon.logs.find(({ msg }) => msg === "Metrics are served");
  const reply = await fetch(url);
  assert.match(reply.headers.get("content-type")!, /^text\/plain; version=0\.0\.4/);
  assert.match(await reply.text(), /^process_resident_memory_bytes \d+$/m);
  assert.equal((await fetch(new URL("/v1/agents", url))).status, 404);
});

test("a turn is one trace, with a span for each model call, wait and tool call, even across a restart", async (context) => {
  const api = await daemon.workspace();
  await api.model(context, inOrder({ status: 500 }, followCallLines));
  const agent = await api.agent({ name: "clerk", models: ["mock"], hooks: [{ on: "tool.before", do: "ask" }] });
  const turn = await agent.run(call("memory.list"));
  await daemon.restart();
  await agent.resolve(turn.waits[0], { decision: "approve" });

  const [root, ...steps] = await traceOf(turn);
  assert.deepEqual(
    [root, ...steps].map((span) => [span.name, span.status.code, span["error.type"]]),
    [
      ["invoke_agent clerk", 0, undefined],
      ["chat mock-1", 2, "transient"],
      ["chat mock-1", 0, undefined],
      ["wait approval", 0, undefined],
      ["execute_tool memory.list", 0, undefined],
      ["chat mock-1", 0, undefined],
    ],
  );
  const times = [root.startTimeUnixNano, ...steps.flatMap((span) => [span.startTimeUnixNano, span.endTimeUnixNano])];
  assert.deepEqual([...times, root.endTimeUnixNano], [...times, root.endTimeUnixNano].map(String).sort());
  assert.ok(steps.every(({ parentSpanId }) => parentSpanId === root.spanId));
  assert.deepEqual([root["gen_ai.conversation.id"], root["gen_ai.usage.input_tokens"]], [turn.threadId, 20]);
  assert.deepEqual([steps[1]["gen_ai.provider.name"], steps[1]["gen_ai.usage.output_tokens"]], ["openai", 5]);
  assert.equal(steps[3]["writ.call.verdict"], "ask");

  const [{ url, headers, body }] = collected.requests;
  const { "service.name": service, "deployment.environment.name": place } = valuesOf(body.resourceSpans[0].resource);
  assert.deepEqual([url, headers["x-tenant"], service, place], ["/v1/traces", "blue", "writ", "test"]);
});

test("logs, metrics and traces hold no secret and no message, even when things fail", async (context) => {
  const api = daemon.admin;
  const receiver = await startHeldServer(context);
  receiver.holding = true;
  const mock = await api.model(context, inOrder(followCallLines, { status: 400, message: "private-complaint" }));
  const auth = { type: "bearer", token: "private-token" };
  await api.post("/v1/connections", { name: "provider", hosts: [new URL(mock.baseUrl).host], auth });
  await api.patch("/v1/models/mock", { connection: "provider" });
  const agent = await api.agent({
    models: ["mock"],
    systemPrompt: "private-prompt",
    hooks: [{ on: "turn.end", do: "notify", url: `${receiver.url}/private-path?private-query` }],
  });
  const thread = await api.post(`${agent.path}/threads`, { subject: "private-subject" });
  const calls = [call("billing.lookup", { order: "private-order" }), call("private-name"), "private-words"];
  const turn = await agent.run(calls.join("\n"), { threadId: thread.id, metadata: { note: "private-note" } });
  assert.match(JSON.stringify(await agent.results(turn)), /no order private-order/);
  await daemon.withKey("private-key").send("POST", "/v1/roles?private-query", "private-body");
  await api.send("POST", "/v1/roles", "private-body");
  const retried = daemon.logged(({ msg }) => /webhook will be tried again/.test(msg));
  (await receiver.request(0)).drop();
  await retried;

  const spans = await traceOf(turn);
  assert.deepEqual([spans.length, spans[0]["error.type"]], [5, "model_failed"]);
  assert.ok(daemon.logs.some(({ msg }) => /A call threw\n.*billing\.ts:\d+/.test(msg)));
  for (const seen of [daemon.logs, collected.requests, await scrape()]) {
    assert.doesNotMatch(JSON.stringify(seen), /private-/);
  }
});

test("a collector that refuses traces is reported, and stops no turn", async () => {
  collected.refusing = true;
  const reported = daemon.logged(({ msg }) => msg.startsWith("Traces cannot be exported"));
  assert.equal((await (await (await daemon.workspace()).agent()).run("Hello")).status, "completed");
  await reported;
});
