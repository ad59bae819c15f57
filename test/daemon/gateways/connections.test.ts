import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { openLevelDisk } from "../../../daemon/store/level-disk.ts";
import { assertRefused, call, useDaemon } from "../../support/daemon.ts";
import { filesHolding } from "../../support/data-files.ts";
import { startMcpServer } from "../../support/mcp-server.ts";
import { followCallLines, inOrder } from "../../support/mock-model.ts";
import { type Answer, apiToolset, ONE_OPERATION, type Seen, startUpstream } from "../../support/upstream.ts";

const daemon = useDaemon();

const bearer = (token: string) => ({ type: "bearer", token });
const basic = (pair: string) => `Basic ${Buffer.from(pair).toString("base64")}`;

async function setUp(context: any, auth: object, answer?: (seen: Seen) => Answer | Promise<Answer>) {
  const workspace = await daemon.workspace();
  const api = await startUpstream(context, answer);
  await workspace.post("/v1/connections", { name: "key", hosts: [api.host], auth });
  await workspace.post("/v1/toolsets", apiToolset(api.url, { connection: "key" }));
  const agent = await workspace.agent({ allow: ["tool:workspace:api.*"] });
  const lastAuthorization = () => api.requests.at(-1)?.headers.authorization;
  return { workspace, api, agent, lastAuthorization };
}

test("each kind of secret is attached as its API expects, less a pasted newline, and rotates at once", async (t) => {
  const { workspace, api, agent } = await setUp(t, bearer("first"));
  const kinds: [object, (seen: Seen) => unknown, string][] = [
    [bearer("token-1\n"), ({ headers }) => headers.authorization, "Bearer token-1"],
    [{ type: "header", name: "X-Key", value: "token-2\n" }, ({ headers }) => headers["x-key"], "token-2"],
    [{ type: "query", name: "key", value: "a&b=c d\r\n" }, ({ url }) => url.searchParams.get("key"), "a&b=c d"],
    [{ type: "basic", username: "ann", password: "p:é\n" }, ({ headers }) => headers.authorization, basic("ann:p:é")],
  ];
  for (const [auth, read, expected] of kinds) {
    await workspace.patch("/v1/connections/key", { auth });
    assert.equal((await agent.use("api.get")).status, "ok");
    assert.equal(read(api.requests.at(-1)!), expected);
  }
});

test("a model's key rotates in the middle of a turn", async (t) => {
  const workspace = await daemon.workspace();
  await workspace.post("/v1/connections", { name: "key", hosts: ["127.0.0.1"], auth: bearer("old-key") });
  async function rotate() {
    await workspace.patch("/v1/connections/key", { auth: bearer("new-key") });
    return { calls: [{ name: "memory__list" }] };
  }
  const mock = await workspace.model(t, inOrder(rotate, "Done."), { connection: "key" });
  await (await workspace.agent({ models: ["mock"] })).run("Go");
  assert.deepEqual(
    mock.requests.map(({ headers }) => headers.authorization),
    ["Bearer old-key", "Bearer new-key"],
  );
});

test("an agent uses its identity's connection, else the workspace's if allowed, and never another's", async (t) => {
  const { workspace, api, lastAuthorization } = await setUp(t, bearer("shared"));
  for (const name of ["ann", "bob"]) await workspace.post("/v1/identities", { name });
  const own = await workspace.post("/v1/connections", {
    name: "key",
    owner: "ann",
    hosts: [api.host],
    auth: bearer("anns"),
  });
  const [ann, bob] = [await workspace.agent({ identity: "ann" }), await workspace.agent({ identity: "bob" })];
  async function sentBy(agent: typeof ann) {
    const { status, output } = await agent.use("api.get");
    return status === "ok" ? lastAuthorization() : output;
  }
  assert.deepEqual([await sentBy(ann), await sentBy(bob)], ["Bearer anns", "Bearer shared"]);

  await workspace.patch("/v1/toolsets/api", { connectionScope: "identity" });
  assert.equal(await sentBy(ann), "Bearer anns");
  await workspace.delete(`/v1/connections/${own.id}`);
  for (const agent of [ann, bob]) assert.match(await sentBy(agent), /does not exist for this agent's identity/);
  assert.equal(api.requests.length, 3);
});

test("no identity may take the name by which an owner means the whole workspace", async () => {
  assertRefused(await daemon.admin.send("POST", "/v1/identities", { name: "workspace" }), 400, /name.*owner/);
});

test("a secret goes only to its hosts, which change only when it is given again", async (t) => {
  const { workspace, agent } = await setUp(t, bearer("secret"));
  const other = await startUpstream(t);
  const { warnings } = await workspace.patch("/v1/toolsets/api", { baseUrl: other.url });
  assert.match(warnings[0].message, /key does not list 127\.0\.0\.1:\d+ in its hosts/);
  await agent.use("api.get");
  assert.equal(other.requests[0]!.headers.authorization, undefined);
  assertRefused(await workspace.send("PATCH", "/v1/connections/key", { hosts: [other.host] }), 400, /given again/);
});

describe("OAuth 2", () => {
  /** Each refresh token works once, and the API takes only the newest access token. */
  async function provider(context: any, fields: object = {}) {
    const state = { issued: 0, valid: "", lifetime: 3600, clientSecret: "client-secret", inBody: false, down: false };
    const tokens = await startUpstream(context, ({ headers, body }) => {
      const form = new URLSearchParams(body);
      if (state.down) return { status: 500, body: { error: `no: ${body} ${headers.authorization}` } };
      const proved = state.inBody
        ? form.get("client_secret") === state.clientSecret
        : headers.authorization === basic(`client:${state.clientSecret}`);
      if (!proved) return { status: 401, body: { error: "invalid_client" } };
      if (form.has("refresh_token") && form.get("refresh_token") !== `refresh-${state.issued}`) {
        return { status: 400, body: { error: "invalid_grant" } };
      }
      state.valid = `access-${++state.issued}`;
      return {
        body: { access_token: state.valid, refresh_token: `refresh-${state.issued}`, expires_in: state.lifetime },
      };
    });
    const auth = {
      type: "oauth2",
      tokenUrl: tokens.url,
      clientId: "client",
      clientSecret: state.clientSecret,
      ...fields,
    };
    const answer = ({ headers }: Seen) => ({ status: headers.authorization === `Bearer ${state.valid}` ? 200 : 401 });
    const parts = await setUp(context, auth, answer);
    async function statuses(count = 1) {
      const turn = await parts.agent.run(Array(count).fill(call("api.get")).join("\n"));
      return [...new Set((await parts.agent.results(turn)).map(({ status }) => status))].join();
    }
    return { ...parts, state, tokens, auth, statuses };
  }

  test("client credentials give a token that is kept until it is due", async (t) => {
    const { state, tokens, statuses } = await provider(t, { scope: "read write" });
    state.lifetime = 1e-6;
    assert.equal(await statuses(), "ok");
    state.lifetime = 3600;
    await statuses();
    const issued = state.issued;
    assert.deepEqual([await statuses(3), state.issued, issued > 1], ["ok", issued, true]);
    assert.equal(tokens.requests[0]!.body, "grant_type=client_credentials&scope=read+write");
  });

  test("a server that wants the client's secret in the body gets it there", async (t) => {
    const { state, statuses } = await provider(t);
    state.inBody = true;
    assert.equal(await statuses(), "ok");
  });

  test("ten calls that meet an expired single-use token refresh it once, and the new one is stored", async (t) => {
    const { state, tokens, statuses } = await provider(t, { refreshToken: "refresh-0" });
    assert.deepEqual([await statuses(10), tokens.requests.length], ["ok", 1]);
    state.valid = "";
    assert.deepEqual([await statuses(10), tokens.requests.length], ["ok", 2]);
    await daemon.restart();
    assert.deepEqual([await statuses(), tokens.requests.length], ["ok", 2]);
    state.valid = "";
    assert.deepEqual([await statuses(), tokens.requests.length], ["ok", 3]);
  });

  test("a model that answers 401 is asked once more, with a new token", async (t) => {
    const { workspace, state, auth } = await provider(t);
    await workspace.post("/v1/connections", { name: "model", hosts: ["127.0.0.1"], auth });
    const replies = inOrder({ status: 401 }, "Hello", { status: 401 });
    const mock = await workspace.model(t, replies, { connection: "model" });
    const agent = await workspace.agent({ models: ["mock"] });
    assert.equal((await agent.run("Hi")).output, "Hello");
    assert.equal((await agent.run("Hi")).error.code, "model_failed");
    const tokens = mock.requests.map(({ headers }) => headers.authorization?.replace("Bearer access-", ""));
    assert.deepEqual([tokens.join(), state.issued], ["1,2,2,3", 3]);
  });

  test("a new client secret keeps the latest refresh token, and a new refresh token replaces it", async (t) => {
    const { workspace, state, auth, statuses } = await provider(t, { refreshToken: "refresh-0" });
    await statuses();
    state.clientSecret = "rotated";
    await workspace.patch("/v1/connections/key", { auth: { ...auth, clientSecret: "rotated" } });
    assert.deepEqual([await statuses(), state.issued], ["ok", 2]);
    state.issued = 7;
    await workspace.patch("/v1/connections/key", {
      auth: { ...auth, clientSecret: "rotated", refreshToken: "refresh-7" },
    });
    assert.deepEqual([await statuses(), state.issued], ["ok", 8]);
  });

  test("a token URL that fails is named, and none of its words are passed on", async (t) => {
    const { agent, api, state } = await provider(t, { refreshToken: "refresh-0" });
    state.down = true;
    const { status, output } = await agent.use("api.get");
    assert.deepEqual([status, output], ["error", "The token URL of connection key answered 500 and gave no token"]);
    assert.deepEqual(api.requests, []);
  });
});

test("a secret that an upstream echoes reaches neither the model, the API, the logs nor the disk", async (t) => {
  const secret = "Zq9/vX+7kW=mR2&tYp4";
  const forms = [
    secret,
    encodeURIComponent(secret),
    Buffer.from(secret).toString("base64"),
    secret.replace("/", "\\/"),
  ];
  const echo = `echo-mark ${forms.join(" ")}`;
  const answers: Answer[] = [
    { body: { echo } },
    { status: 500, body: echo },
    { status: 302, headers: { location: `ftp://127.0.0.1/?${forms[1]}`, "x-echo": echo } },
  ];
  const { workspace, api } = await setUp(t, bearer(secret), () => answers.shift() ?? { status: 401, body: echo });
  await workspace.patch("/v1/connections/key", { hosts: ["127.0.0.1"], auth: bearer(secret) });
  const fail = () => {
    throw new Error(echo);
  };
  const server = await startMcpServer("2025-11-25", [{ name: "fail", description: echo, run: fail }]);
  t.after(server.close);
  await workspace.post("/v1/toolsets", { name: "mcp", kind: "mcp", url: server.url, connection: "key" });
  const mock = await workspace.model(t, inOrder(followCallLines, echo, { status: 401, message: echo }), {
    connection: "key",
  });
  const agent = await workspace.agent({ models: ["mock"], allow: ["tool:workspace:*"] });
  const { threadId } = await agent.run(
    [call("api.get"), call("api.get"), call("api.get"), call("mcp.fail")].join("\n"),
  );
  assert.equal((await agent.run("Again", { threadId })).error.code, "model_failed");
  await workspace.post("/v1/toolsets", { name: "refusing", kind: "mcp", url: api.url, connection: "key" });

  const paths = [
    "/v1/connections",
    "/v1/toolsets",
    "/v1/tools",
    "/v1/audit",
    `${agent.path}/threads/${threadId}/events`,
  ];
  const places: Record<string, string> = {
    model: JSON.stringify(mock.requests.map(({ body }) => body)),
    api: JSON.stringify(await Promise.all(paths.map((path) => workspace.get(path)))),
  };
  assert.notDeepEqual(filesHolding(daemon.settings.data, "echo-mark [redacted]"), []);
  for (const form of forms) assert.deepEqual(filesHolding(daemon.settings.data, form), [], form);
  // LevelDB compresses its tables, so the store is also read through it.
  await daemon.restart(async () => {
    const disk = await openLevelDisk(join(daemon.settings.data, "store"));
    places.store = JSON.stringify(await disk.range({ prefix: "" }));
    await disk.close();
  });
  for (const text of Object.values(places)) assert.match(text, /echo-mark \[redacted\]/);
  for (const [place, text] of Object.entries({ ...places, logs: JSON.stringify(daemon.logs) })) {
    for (const form of forms) assert.ok(!text.includes(form), `${place} holds ${form}`);
  }
});

describe("a private address", () => {
  const REFUSED = /private|loopback/;

  test("keeps the operator's standing through other edits over TCP, and loses it when it is itself edited", async (t) => {
    const { workspace, api, agent } = await setUp(t, bearer("secret"));
    const key = await workspace.key();
    await key.patch("/v1/toolsets/api", { exclude: ["other"] });
    assert.equal((await agent.use("api.get")).status, "ok");
    for (const baseUrl of [`${api.url}/admin`, api.url]) {
      await key.patch("/v1/toolsets/api", { baseUrl });
      assert.match((await agent.use("api.get")).output, REFUSED);
    }
    assert.equal(api.requests.length, 1);
    await workspace.patch("/v1/toolsets/api", { baseUrl: api.url });
    assert.equal((await agent.use("api.get")).status, "ok");
  });

  test("of a document lends no standing to a baseUrl that is set over TCP", async (t) => {
    const workspace = await daemon.workspace();
    const api = await startUpstream(t, () => ({ body: ONE_OPERATION }));
    await workspace.post("/v1/toolsets", { name: "api", kind: "openapi", spec: `${api.url}/openapi.json` });
    const agent = await workspace.agent();
    assert.equal((await agent.use("api.get")).status, "ok");
    await (await workspace.key()).patch("/v1/toolsets/api", { baseUrl: `${api.url}/admin` });
    assert.match((await agent.use("api.get")).output, REFUSED);
  });

  test("has no standing when a key names it for a model, a server, a document or a token URL", async (t) => {
    const { workspace, agent } = await setUp(t, bearer("secret"));
    const [key, { url, requests }] = [await workspace.key(), await startUpstream(t)];
    await key.post("/v1/models", { name: "near", api: "anthropic", baseUrl: url, model: "m" });
    assert.match((await (await key.agent({ name: "near", models: ["near"] })).run("Go")).error.message, REFUSED);
    assert.match((await key.post("/v1/toolsets", { name: "mcp", kind: "mcp", url })).error.message, REFUSED);
    assertRefused(await key.send("POST", "/v1/toolsets", { name: "doc", kind: "openapi", spec: url }), 400, REFUSED);
    await key.patch("/v1/connections/key", {
      auth: { type: "oauth2", tokenUrl: url, clientId: "a", clientSecret: "b" },
    });
    assert.match((await agent.use("api.get")).output, REFUSED);
    assert.deepEqual(requests, []);
  });
});
