import assert from "node:assert/strict";
import { test } from "node:test";
import { parseSource } from "../../../daemon/files/source.ts";
import { assertRefused, call, useSharedDaemon } from "../../support/daemon.ts";

const daemon = useSharedDaemon();
const LONG = "9007199254740993";

async function withWebhook() {
  const api = await daemon.workspace();
  await api.post("/v1/feeds", { name: "hooks", ingest: { verify: "bearer", secret: "a-long-secret" } });
  const ingest = (body: string, type = "application/json") =>
    daemon.withKey("a-long-secret").send("POST", `/v1/ingest/${api.name}/hooks`, body, { "content-type": type });
  return { api, ingest };
}

test("a body of too many values is refused unparsed, and the same characters in a string are not", async () => {
  const { api, ingest } = await withWebhook();
  for (const body of ["[".repeat(2 ** 19), `[${"{},".repeat(2 ** 18)}{}]`, `["\\\\",${"0,".repeat(2 ** 18)}0]`]) {
    assertRefused(await api.send("POST", "/v1/roles", body), 413, /262144 values/);
    assertRefused(await ingest(body), 413, /262144 values/);
  }
  assertRefused(await ingest("a&".repeat(2 ** 18), "application/x-www-form-urlencoded"), 413);
  assert.equal((await ingest("a,".repeat(2 ** 19), "text/csv")).status, 202);
  await api.put("/v1/memory/text", { value: `"${"[{,".repeat(2 ** 17)}` });
});

test("an integer past 2^53 is refused in a body or a file, even one that an earlier hop has rounded", async () => {
  const { api } = await withWebhook();
  const agent = await api.agent();
  const [wait] = (await agent.run(call("wait.ask", { question: "Which?" }))).waits;
  const mcp = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "memory__set", arguments: { value: "N" } },
  };
  const entry = { tool: "tool:*", where: [{ path: "input.id", op: "eq", value: "N" }] };
  const cases: [string, string, object, string][] = [
    ["PUT", "/v1/memory/id", { value: { spec: { id: "N" } } }, "value.spec.id"],
    ["POST", "/v1/feeds/hooks/messages", { data: [1, "N"] }, "data[1]"],
    ["POST", `${agent.path}/waits/${wait.id}/resolve`, { result: "N" }, "result"],
    ["POST", `${agent.path}/mcp`, mcp, "params.arguments.value"],
    ["POST", "/v1/apply", { roles: [{ name: "r", allow: [entry] }] }, "roles[0].allow[0].where[0].value"],
  ];
  for (const number of [LONG, `-${LONG}.0`, "9007199254740992", "9.007199254740993e15", "1".repeat(30)]) {
    for (const [method, path, body, place] of cases) {
      const reply = await api.send(method, path, JSON.stringify(body).replace('"N"', number));
      assertRefused(reply, 400);
      assert.ok(reply.text.includes(`at ${place}, so write it as a string`), reply.text);
    }
    assert.throws(() => parseSource(`id: ${number}`, "w.yaml"), /too many digits/);
  }
  assert.throws(() => parseSource("id: 0x20000000000001", "w.yaml"), /too many digits/);
  const exact = [Number.MAX_SAFE_INTEGER, 6.02e23, 0.1234567890123456];
  assert.deepEqual((await api.put("/v1/memory/id", { value: exact })).value, exact);
});

test("a webhook's long integer keeps its digits, and an OpenAPI document's is never offered", async () => {
  const { api, ingest } = await withWebhook();
  await ingest(`{"id":${LONG},"note":"\\"${LONG}","at":1.7e18}`);
  const [{ data }] = (await api.get("/v1/feeds/hooks/messages")).data;
  assert.deepEqual(data, { id: LONG, note: `"${LONG}`, at: 1.7e18 });

  const parameters = [{ name: "id", in: "query", schema: { type: "integer", enum: ["N"], default: "N" } }];
  const spec = { openapi: "3.1.0", paths: { "/": { get: { operationId: "find", parameters } } } };
  const toolset = { name: "shop", kind: "openapi", baseUrl: "https://api.example.com", spec };
  await api.post("/v1/toolsets", JSON.stringify(toolset).replaceAll('"N"', LONG));
  const { text } = await api.send("GET", "/v1/tools");
  assert.ok(text.includes("shop.find") && !text.includes(LONG.slice(0, -1)));
});

test("a rounded integer from a model or from a rewrite hook never reaches the tool", async () => {
  const api = await daemon.workspace();
  const expr = '{ "key": input.key, "value": $number(input.value) }';
  const [plain, rewriting] = [
    await api.agent(),
    await api.agent({ hooks: [{ on: "tool.before", do: "rewrite", expr }] }),
  ];
  for (const [agent, value] of [
    [plain, Number(LONG)],
    [rewriting, LONG],
  ] as const) {
    assert.match((await agent.use("memory.set", { key: "id", value })).output, /too long to be kept exact at value/);
    assertRefused(await api.send("GET", `${agent.path}/memory/id`), 404);
  }
});
