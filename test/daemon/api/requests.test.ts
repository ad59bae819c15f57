import assert from "node:assert/strict";
import { test } from "node:test";
import { assertRefused, useDaemon } from "../../support/daemon.ts";

const daemon = useDaemon({ limits: { bodyBytes: 100_000 } });

test("bad input names its field, and changes nothing", async () => {
  const api = await daemon.workspace();
  const agent = await api.agent({ name: "a" });
  const before = await api.get("/v1/audit");
  const turns = `${agent.path}/turns`;
  const model = { name: "m", api: "openai-chat", baseUrl: "https://api.example.com/v1", model: "m" };
  const cases: [string, unknown, RegExp][] = [
    ["/v1/roles", "{oops", /not JSON/],
    ["/v1/roles", Buffer.from([0x7b, 0xff, 0x7d]), /UTF-8/],
    ["/v1/roles", [], /must be an object/],
    ["/v1/roles", "null", /must be an object/],
    ["/v1/roles", `{"name":"r","allow":${"[".repeat(70)}${"]".repeat(70)}}`, /64 levels/],
    ["/v1/roles", '{"name":"r","allow":[],"__proto__":{"deny":[]}}', /__proto__/],
    ["/v1/roles", { name: "", allow: [] }, /name/],
    ["/v1/roles", { name: "a/b", allow: [] }, /name.*slash/],
    ["/v1/roles", { name: "a\u001b[2J", allow: [] }, /name.*control/],
    ["/v1/roles", { name: "..", allow: [] }, /name/],
    ["/v1/roles", { name: "r", allow: "tool:*" }, /allow.*(array|list)/],
    ["/v1/profiles", { name: "p", models: [], maxSteps: "5" }, /maxSteps.*integer/],
    ["/v1/profiles", { name: "p", models: [], roleIds: ["nobody"] }, /roleIds\[0\].*"nobody"/],
    ["/v1/profiles", { name: "p", models: [], outputSchema: { type: "thing" } }, /outputSchema/],
    ["/v1/models", { ...model, api: "openai" }, /api.*openai-chat/],
    ["/v1/models", { ...model, baseUrl: "api.example.com" }, /baseUrl.*http/],
    ["/v1/models", { ...model, connection: "nothing" }, /connection.*"nothing"/],
    [
      "/v1/connections",
      { name: "c", hosts: ["https://a.example"], auth: { type: "bearer", token: "secret" } },
      /hosts\[0\]/,
    ],
    ["/v1/connections", { name: "c", hosts: ["a.example"], auth: { type: "bearer" } }, /auth\.token/],
    ["/v1/toolsets", { name: "memory", kind: "client", tools: [] }, /name.*built-in/],
    ["/v1/toolsets", { name: "gone", kind: "plugin", plugin: "gone" }, /plugin/],
    ["/v1/api-keys", { name: "k", scopes: ["write"] }, /scopes\[0\].*read/],
    ["/v1/api-keys", { name: "k", expiresAt: "tomorrow" }, /expiresAt.*offset/],
    ["/v1/agents", { name: "b", profileId: "a", budget: { maxUsd: -1 } }, /budget\.maxUsd/],
    ["/v1/identities", '{"name":"i","attributes":{"limit":1e999}}', /number that is too large/],
    [turns, {}, /input/],
    [turns, { input: " " }, /input.*empty/],
    [turns, { input: "Hello", wait: "true" }, /wait.*boolean/],
    [turns, { input: "Hello", threadID: "x" }, /threadID/],
    [`${turns}?wiat=true`, { input: "Hello" }, /wiat/],
  ];
  for (const [path, body, message] of cases) assertRefused(await api.send("POST", path, body), 400, message);
  assert.deepEqual(await api.get("/v1/audit"), before);
  assert.deepEqual((await api.get(turns)).data, []);
});

test("a body past the limit, a broken path and an unknown route each get the usual error shape", async () => {
  const { admin } = daemon;
  for (const bytes of [100_001, 20_000_000]) {
    assertRefused(await admin.send("POST", "/v1/roles", Buffer.alloc(bytes)), 413, /limits\.bodyBytes/);
  }
  assertRefused(await admin.send("GET", "/v1/roles/%zz"), 400, /./);
  assertRefused(await admin.send("GET", "/v1/role"), 404, /openapi\.json/);
  assertRefused(await admin.send("GET", "/v1/roles", undefined, { "writ-workspace": "nowhere" }), 404, /workspace/);
});

test("a body is JSON whatever its stated type, with or without a byte order mark", async () => {
  const api = await daemon.workspace();
  await api.post("/v1/identities", '{"name":"curl"}', { "content-type": "application/x-www-form-urlencoded" });
  assert.equal((await api.post("/v1/identities", '\ufeff{"name":"windows"}')).name, "windows");
});

test("the OpenAPI document gives each route a summary, and each control body its schema", async () => {
  const { openapi, paths } = await daemon.withKey().get("/openapi.json");
  assert.equal(openapi, "3.1.0");
  for (const [path, methods] of Object.entries<object>(paths)) {
    for (const { summary } of Object.values(methods)) assert.ok(summary, path);
  }
  assert.deepEqual(paths["/v1/roles"].post.requestBody.content["application/json"].schema.required, ["name", "allow"]);
});
