import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { runWrit } from "../../support/cli.ts";
import { assertRefused, call, useDaemon } from "../../support/daemon.ts";
import { eventually } from "../../support/eventually.ts";
import { clearOfMidnight } from "../../support/midnight.ts";

const daemon = useDaemon();

const ASK = { hooks: [{ on: "tool.before", do: "ask" }] };
const tokenIn = (link: string) => link.split("/").at(-1)!;
const makeLink = async (api, fields = {}) => tokenIn((await api.post("/v1/console/links", fields)).path);
const exchange = (link: string) => daemon.withKey(link).send("POST", "/v1/console/sessions");
const sessionFor = async (link: string) => daemon.withKey((await exchange(link)).body.token);
const signIn = async (api, fields = {}) => sessionFor(await makeLink(api, fields));

describe("signing in", () => {
  test("a link works once, even when it is used several times at once, and opens nothing by itself", async () => {
    const link = await makeLink(await daemon.workspace());
    assertRefused(await daemon.withKey(link).send("GET", "/v1/roles"), 401);
    const replies = await Promise.all([1, 2, 3, 4].map(() => exchange(link)));
    assert.deepEqual(
      replies.map(({ status }) => status).sort((left, right) => left - right),
      [201, 401, 401, 401],
    );
    assertRefused(await exchange(link), 401, /has been used/);
    const { token } = replies.find(({ status }) => status === 201)!.body;
    for (const notALink of [token, token.replace("session", "link"), "", "writ-link.a.b"]) {
      assertRefused(await exchange(notALink), 401);
    }
  });

  test("a link lasts 10 minutes, and a session 12 hours", async (context) => {
    const api = await daemon.workspace();
    const [link, session] = [await makeLink(api), await signIn(api)];
    const now = Date.now();
    const clock = context.mock.method(Date, "now", () => now + 601_000);
    assertRefused(await exchange(link), 401, /expired/);
    await session.get("/v1/roles");
    clock.mock.mockImplementation(() => now + 12 * 3_600_000);
    assertRefused(await session.send("GET", "/v1/roles"), 401, /has ended/);
  });

  test("the operator's session has one workspace, and none of the socket's powers", async () => {
    const [api, other] = [await daemon.workspace(), await daemon.workspace()];
    const [session, theirs] = [await signIn(api), await other.agent()];
    assert.equal((await session.get("/v1/console/session")).workspace, api.name);
    assertRefused(await session.send("GET", theirs.path), 404);
    assertRefused(await session.send("GET", "/v1/agents", undefined, { "writ-workspace": other.name }), 403);
    assertRefused(await session.send("GET", "/v1/workspaces"), 403);
    const process = { name: "local", kind: "mcp", command: "true", unsandboxed: true };
    assertRefused(await session.send("POST", "/v1/toolsets", process), 403);
  });

  test("a session can make nothing with which to outlive itself", async () => {
    const session = await signIn(await daemon.workspace());
    assertRefused(await session.send("POST", "/v1/api-keys", { name: "mine" }), 403);
    assertRefused(await session.send("POST", "/v1/console/links", {}), 403, /cannot make links/);
  });

  test("a session has at most its maker's rights, as they stand", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const key = await api.key({ scopes: ["read", "turns"] });
    assertRefused(await key.send("POST", "/v1/console/links", { scopes: ["approve"] }), 403, /lacks the scope approve/);
    assertRefused(await (await api.key({ agentId: agent.id })).send("POST", "/v1/console/links", {}), 403);
    const [session, unused] = [await signIn(key), await makeLink(key)];
    const scopes = async () => (await session.get("/v1/console/session")).scopes;
    assert.deepEqual(await scopes(), ["read", "turns"]);
    assertRefused(await session.send("POST", `${agent.path}/suspend`), 403);
    await api.patch(`/v1/api-keys/${key.keyId}`, { scopes: ["read", "configure"] });
    assert.deepEqual(await scopes(), ["read"]);
    await api.delete(`/v1/api-keys/${key.keyId}`);
    assertRefused(await session.send("GET", "/v1/roles"), 401);
    assertRefused(await exchange(unused), 401);
  });

  test("a session ends when its key expires or is bound to an agent", async () => {
    const api = await daemon.workspace();
    for (const change of [{ expiresAt: "2020-01-01T00:00:00Z" }, { agentId: (await api.agent()).id }]) {
      const key = await api.key();
      const session = await signIn(key);
      await api.patch(`/v1/api-keys/${key.keyId}`, change);
      assertRefused(await session.send("GET", "/v1/roles"), 401);
    }
  });

  test("keys can make only so many links, and cannot lock the operator out", async () => {
    const api = await daemon.workspace();
    const key = await api.key({ scopes: ["read"] });
    for (let batch = 0; batch < 20; batch++) await Promise.all(Array.from({ length: 50 }, () => makeLink(api)));
    assertRefused(await key.send("POST", "/v1/console/links", {}), 409, /1000 links and sessions/);
    await signIn(api);
  });

  test("the change log and approvals name who acted, and the key that vouched for the name", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent(ASK);
    await (await signIn(api, { name: "Équipe 1" })).post("/v1/roles", { name: "new", allow: [] });
    assert.equal((await api.get("/v1/audit")).data[0].by, "console:Équipe 1");
    const approver = await signIn(await api.key({ name: "pager" }), { name: "on-call", scopes: ["approve"] });
    const { waits } = await agent.run(call("memory.list"));
    const { resolution } = await approver.post(`${agent.path}/waits/${waits[0].id}/resolve`, { decision: "deny" });
    assert.equal(resolution.by, "console:on-call via key:pager");
    assertRefused(await approver.send("POST", `${agent.path}/turns`, { input: "Hello" }), 403);
    assertRefused(await api.send("POST", "/v1/console/links", { name: "a via key:pager" }), 400, /name/);
  });

  test("signing out ends that session and its streams, and signing all out ends the rest", async () => {
    const api = await daemon.workspace();
    const agent = await api.agent();
    const { threadId } = await agent.run("Hello");
    const [leaving, staying, unused] = [await signIn(api), await signIn(api), await makeLink(api)];
    const stream = await leaving.open(`${agent.path}/threads/${threadId}/events`, { accept: "text/event-stream" });
    await leaving.delete("/v1/console/session");
    await agent.run("Afterwards", { threadId });
    assert.doesNotMatch(await stream.body.text(), /Afterwards/);
    assertRefused(await leaving.send("GET", "/v1/roles"), 401);
    await staying.get("/v1/roles");
    await api.delete("/v1/console/sessions");
    assertRefused(await staying.send("GET", "/v1/roles"), 401);
    assertRefused(await exchange(unused), 401);
  });
});

describe("writ console", () => {
  const writ = (args: string[], env = {}) =>
    runWrit(["console", ...args], { env: { WRIT_DATA: daemon.settings.data, ...env } });

  test("it prints a link to where the daemon listens, with the token in the fragment", async () => {
    const { stdout } = await writ(["--name", "on-call", "--scopes", "approve"]);
    assert.ok(stdout.startsWith(`${daemon.url()}/console/#/sign-in/`), stdout);
    const session = await sessionFor(tokenIn(stdout.trim()));
    const { name, scopes } = await session.get("/v1/console/session");
    assert.deepEqual([name, scopes], ["console:on-call", ["read", "approve"]]);
    await writ(["--sign-out-all"]);
    assertRefused(await session.send("GET", "/v1/roles"), 401);
  });

  test("--url is a proxy's address when there is no key, and the way to the daemon when there is one", async () => {
    const proxied = await writ(["--url", "https://example.com/writ/"]);
    assert.match(proxied.stdout, /^https:\/\/example\.com\/writ\/console\/#\/sign-in\/writ-link\.\S+\n$/);
    assert.match((await writ(["--url", "example.com"])).stderr, /not an http or https URL/);
    const api = await daemon.workspace();
    const remote = await writ(["--url", daemon.url(), "--json"], { WRIT_API_KEY: (await api.key()).secret });
    assert.equal((await (await sessionFor(tokenIn(remote.json().url))).get("/v1/console/session")).workspace, api.name);
  });
});

describe("the pages", () => {
  test("they are served under a policy that allows nothing inline, and no framing", async () => {
    const stranger = daemon.withKey();
    assert.equal((await stranger.send("GET", "/")).headers.location, "console/");
    for (const file of ["", "?from=mail", "main.js", "styles.css"]) {
      const { status, headers } = await stranger.send("GET", `/console/${file}`);
      assert.equal(status, 200);
      assert.match(String(headers["content-security-policy"]), /^default-src 'none';.*frame-ancestors 'none'/);
      assert.doesNotMatch(String(headers["content-security-policy"]), /unsafe/);
    }
    for (const file of ["missing.js", "..%2Fdaemon%2Fmain.js"])
      assertRefused(await stranger.send("GET", `/console/${file}`), 404);
  });
});

describe("the views", () => {
  async function today(api) {
    const { agents, days } = await api.get("/v1/console/summary");
    const { agents: working, turns, denials, usd } = days.at(-1);
    return { ...agents, working, turns, denials, usd };
  }

  test("the summary follows the work, and a restarted daemon works out the same", async (context) => {
    await clearOfMidnight();
    const api = await daemon.workspace();
    await api.model(context, () => "Done.", { price: { input: 1000, output: 2000 } });
    const [paid, refused, gone] = [
      await api.agent({ models: ["mock"] }),
      await api.agent({ allow: [] }),
      await api.agent(),
    ];
    const session = await signIn(api);
    await paid.run("Before anyone looks");
    // The first reading meets turns that are under way.
    await Promise.all([today(api), paid.run("Hello"), refused.use("memory.list"), gone.run("Hello")]);
    await api.post(`${refused.path}/suspend`);
    assert.deepEqual(await today(api), {
      active: 2,
      suspended: 1,
      held: 0,
      working: 3,
      turns: 4,
      denials: 1,
      usd: 0.04,
    });
    await api.delete(gone.path);
    const expected = { active: 1, suspended: 1, held: 0, working: 2, turns: 3, denials: 1, usd: 0.04 };
    assert.deepEqual(
      await eventually(
        () => today(api),
        ({ turns }) => turns < 4,
      ),
      expected,
    );
    await daemon.restart();
    assert.deepEqual(await today(session), expected);
  });

  test("the summary names the turns that are running", async (context) => {
    const api = await daemon.workspace();
    await api.model(context, () => ({ text: "Thinking", fault: "stall" }));
    const agent = await api.agent({ models: ["mock"] });
    const { id, threadId } = await agent.start("Hello");
    const some = [{ agentId: agent.id, agentName: agent.name, threadId, status: "running" }];
    const { live } = await eventually(
      () => api.get("/v1/console/summary"),
      ({ live }) => live.some[0].status !== "queued",
    );
    assert.deepEqual(live, { count: 1, more: false, some });
    await api.post(`${agent.path}/turns/${id}/cancel`);
    assert.equal((await api.get("/v1/console/summary")).live.count, 0);
  });

  test("the inbox holds the open waits that a person can answer, oldest first", async () => {
    const api = await daemon.workspace();
    const [free, guarded] = [await api.agent(), await api.agent(ASK)];
    const park = async (agent, tool: string, input = {}) => (await agent.run(call(tool, input))).waits[0];
    const ids = async (query = "") => (await api.get(`/v1/console/inbox${query}`)).oldest.map(({ id }) => id);
    await park(free, "wait.sleep", { seconds: 86_400 });
    const first = await park(guarded, "memory.list");
    assert.deepEqual(await ids("?limit=1"), [first.id]);
    await park(free, "wait.sleep", { seconds: 86_400 });
    const second = await park(free, "wait.ask", { question: "Which?" });
    assert.deepEqual(await ids(), [first.id, second.id]);
    await guarded.resolve(first, { decision: "deny" });
    assert.deepEqual(await ids(), [second.id]);
    await api.delete(`${free.path}/threads/${second.threadId}`);
    assert.deepEqual(await api.get("/v1/console/inbox"), { count: 0, oldest: [] });
  });

  test("agents are listed by name, and found by its start", async () => {
    const api = await daemon.workspace();
    for (const name of ["sales-us", "ops", "sales-eu"]) await api.agent({ name });
    const first = await api.get("/v1/console/agents?prefix=sales&limit=1");
    const rest = await api.get(`/v1/console/agents?prefix=sales&cursor=${first.nextCursor}`);
    assert.deepEqual(
      [...first.data, ...rest.data].map(({ name }) => name),
      ["sales-eu", "sales-us"],
    );
  });
});
