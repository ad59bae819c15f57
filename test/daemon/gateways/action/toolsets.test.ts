import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { assertRefused, call, EXAMPLE_PLUGINS, useDaemon } from "../../../support/daemon.ts";
import { eventually } from "../../../support/eventually.ts";
import { REVISIONS, startMcpServer, textResult } from "../../../support/mcp-server.ts";
import { serveOnLoopback } from "../../../support/plain-link.ts";
import { apiToolset, ONE_OPERATION, startUpstream } from "../../../support/upstream.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const SERVERS = {
  everything: import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"),
  filesystem: import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"),
};

const realServer = (name: keyof typeof SERVERS, ...args: string[]) => ({
  kind: "mcp",
  command: process.execPath,
  args: [fileURLToPath(SERVERS[name]), ...args],
  unsandboxed: true,
});

async function effectsOf(workspace: any, namespace: string): Promise<Record<string, string>> {
  const prefix = `tool:workspace:${namespace}.`;
  const tools = (await workspace.get("/v1/tools?limit=1000")).data.filter(({ id }: any) => id.startsWith(prefix));
  return Object.fromEntries(tools.map(({ id, effect }: any) => [id.slice(prefix.length), effect]));
}

async function mcpServer(context: any, ...settings: Parameters<typeof startMcpServer>) {
  const server = await startMcpServer(...settings);
  context.after(server.close);
  return server;
}

describe("a stdio server", () => {
  test("server-filesystem is confined by an `under` condition", async (t) => {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "writ-files-")));
    t.after(() => rmSync(root, { recursive: true }));
    for (const folder of ["open", "open-not"]) mkdirSync(join(root, folder));
    writeFileSync(join(root, "private.txt"), "private");
    const workspace = await daemon.workspace();
    await workspace.post("/v1/toolsets", { name: "fs", ...realServer("filesystem", root) });
    const where = [{ path: "input.path", op: "under", value: `${root}/open` }];
    const agent = await workspace.agent({ allow: [{ tool: "tool:workspace:fs.*", where }] });

    assert.equal((await agent.use("fs.write_file", { path: `${root}/open/a.txt`, content: "hello" })).status, "ok");
    assert.deepEqual((await agent.use("fs.read_text_file", { path: `${root}/open/a.txt` })).output, {
      content: "hello",
    });
    assert.equal((await agent.use("fs.read_text_file", { path: `${root}/open/none.txt` })).status, "error");
    for (const path of [
      `${root}/private.txt`,
      `${root}/open/../private.txt`,
      `${root}/open-not/b.txt`,
      "private.txt",
    ]) {
      assert.equal((await agent.use("fs.write_file", { path, content: "changed" })).status, "denied", path);
    }
    assert.equal((await agent.use("fs.read_multiple_files", { paths: [`${root}/private.txt`] })).status, "denied");
    assert.equal(readFileSync(join(root, "private.txt"), "utf8"), "private");
    assert.ok(!existsSync(join(root, "open-not/b.txt")));
    await workspace.delete("/v1/roles/agent-1");
    await workspace.delete("/v1/toolsets/fs");
  });

  test("server-everything gives results and images, and gets its secrets from an env connection", async (t) => {
    const workspace = await daemon.workspace();
    await workspace.post("/v1/connections", { name: "env", auth: { type: "env", values: { FIRST: "secret-one" } } });
    await workspace.post("/v1/toolsets", { name: "all", ...realServer("everything"), connection: "env" });
    const mock = await workspace.model(t, undefined, { api: "anthropic" });
    const agent = await workspace.agent({ models: ["mock"], allow: ["tool:workspace:all.*"] });
    assert.deepEqual(new Set(Object.values(await effectsOf(workspace, "all"))), new Set(["write"]));

    assert.match((await agent.use("all.get-sum", { a: 2, b: 3 })).output, /5/);
    assert.equal((await agent.use("all.get-tiny-image")).images.length, 1);
    assert.match(mock.requests.at(-1)!.results[0]!.images[0]!, /^data:image\/png;base64,iVBOR/);

    const environment = async () => JSON.parse((await agent.use("all.get-env")).output);
    const { FIRST, ...others } = await environment();
    assert.equal(FIRST, "[redacted]");
    assert.deepEqual(
      Object.keys(others).filter((name) => !/^(PATH|LANG|TZ|HOME|USER|LOGNAME|__CF.*)$/.test(name)),
      [],
    );
    await workspace.patch("/v1/connections/env", { auth: { type: "env", values: { SECOND: "secret-two" } } });
    const rotated = await environment();
    assert.deepEqual([rotated.FIRST, rotated.SECOND], [undefined, "[redacted]"]);
    await workspace.delete("/v1/roles/agent-1");
    await workspace.delete("/v1/toolsets/all");
  });

  test("is the operator's alone to register, change and configure, and says why it does not start", async () => {
    const workspace = await daemon.workspace();
    const key = await workspace.key();
    const auth = { type: "env", values: { NAME: "value" } };
    const body = { name: "run", kind: "mcp", command: join(daemon.settings.data, "absent"), unsandboxed: true };
    assertRefused(await key.send("POST", "/v1/toolsets", body), 403, /admin socket/);
    assertRefused(await key.send("POST", "/v1/apply", { toolsets: [body] }), 403, /admin socket/);

    await key.post("/v1/connections", { name: "env", auth });
    assert.match((await workspace.post("/v1/toolsets", { ...body, connection: "env" })).error.message, /admin socket/);
    await workspace.patch("/v1/connections/env", { auth });
    assert.match((await workspace.get("/v1/toolsets/run")).error.message, /absent/);
    const attempts: [string, string, object?][] = [
      ["PATCH", "/v1/toolsets/run", { args: ["--other"] }],
      ["DELETE", "/v1/toolsets/run"],
      ["PATCH", "/v1/connections/env", { auth }],
      ["POST", "/v1/connections", { name: "env", owner: "default", auth }],
    ];
    for (const attempt of attempts) assertRefused(await key.send(...attempt), 403, /admin socket/);
  });
});

describe("an HTTP server", () => {
  for (const revision of REVISIONS) {
    test(`on ${revision} is called under its connection, and a tool that it adds reaches later turns`, async (t) => {
      const workspace = await daemon.workspace();
      const server = await mcpServer(t, revision, [{ name: "echo" }]);
      const auth = { type: "bearer", token: "mcp-token" };
      await workspace.post("/v1/connections", { name: "key", hosts: ["127.0.0.1"], auth });
      await workspace.post("/v1/toolsets", { name: "mcp", kind: "mcp", url: server.url, connection: "key" });
      const agent = await workspace.agent();
      assert.equal((await agent.use("mcp.echo", { a: 1 })).output, '{"a":1}');
      assert.equal(server.calls[0]!.headers.authorization, "Bearer mcp-token");

      await server.addTool({ name: "added", run: () => textResult("new") });
      // The API has no event for a new list, so each turn that is refused stands in for a wait.
      while ((await agent.use("mcp.added")).status === "denied") t.signal.throwIfAborted();
      assert.equal(server.calls.at(-1)!.name, "added");
    });
  }

  test("is listed as soon as the connection that it lacked is there", async (t) => {
    const workspace = await daemon.workspace();
    const { url } = await mcpServer(t, "2026-07-28", [{ name: "echo" }]);
    const body = { name: "mcp", kind: "mcp", url, connection: "own", connectionScope: "identity" };
    assert.equal((await workspace.post("/v1/toolsets", body)).status, "error");
    const auth = { type: "bearer", token: "token" };
    await workspace.post("/v1/connections", { name: "own", owner: "default", hosts: ["127.0.0.1"], auth });
    assert.equal((await (await workspace.agent()).use("mcp.echo")).status, "ok");
  });

  test("has its session closed as soon as the connection is changed or deleted", async (t) => {
    const workspace = await daemon.workspace();
    const { url, sessions } = await mcpServer(t, "2025-11-25", [{ name: "echo" }]);
    const connection = { name: "key", hosts: ["127.0.0.1"], auth: { type: "bearer", token: "token" } };
    await workspace.post("/v1/connections", connection);
    await workspace.post("/v1/toolsets", { name: "mcp", kind: "mcp", url, connection: "key" });
    const shared = new Set(sessions.keys());
    const { id } = await workspace.post("/v1/connections", { ...connection, owner: "default" });
    const agent = await workspace.agent();
    for (const [method, body] of [["PATCH", { auth: { type: "bearer", token: "other" } }], ["DELETE"]] as const) {
      assert.equal((await agent.use("mcp.echo")).status, "ok");
      const own = [...sessions.keys()].filter((session) => !shared.has(session));
      assert.equal(own.length, 1);
      assert.ok((await workspace.send(method, `/v1/connections/${id}`, body)).status < 300);
      await eventually(
        async () => sessions.has(own[0]),
        (isOpen) => !isOpen,
      );
    }
    assert.ok([...shared].every((session) => sessions.has(session)));
  });

  test("has the images that hold a secret or pass the limit left out, and the model is told", async (t) => {
    const workspace = await daemon.workspace();
    const content = ["the-secret", ...Array<string>(21).fill("pixels")].map(
      (bytes) => ({ type: "image", mimeType: "image/png", data: btoa(bytes) }) as const,
    );
    const { url } = await mcpServer(t, "2026-07-28", [{ name: "draw", run: () => ({ content }) }]);
    const auth = { type: "bearer", token: "the-secret" };
    await workspace.post("/v1/connections", { name: "key", hosts: ["127.0.0.1"], auth });
    await workspace.post("/v1/toolsets", { name: "mcp", kind: "mcp", url, connection: "key" });
    const agent = await workspace.agent();
    const turn = await agent.run(call("mcp.draw"));
    assert.equal((await agent.results(turn))[0].images.length, 19);
    assert.match(turn.output, /Images left out: 1 for holding a secret, and 2 past the limit of 20\.$/);
  });

  test("that hangs holds up neither other tools nor the correction of its address", async (t) => {
    const workspace = await daemon.workspace();
    let reached = () => {};
    const hanging = await serveOnLoopback(() => reached());
    t.after(hanging.close);
    const agent = await workspace.agent();
    void workspace.send("POST", "/v1/toolsets", { name: "mcp", kind: "mcp", url: hanging.url }).catch(() => {});
    await new Promise<void>((resolve) => (reached = resolve));
    assert.match((await workspace.get("/v1/toolsets/mcp")).error.message, /has not answered yet/);
    assert.equal((await agent.use("memory.list")).status, "ok");

    const { url } = await mcpServer(t, "2026-07-28", [{ name: "echo" }]);
    const { status, toolCount } = await workspace.patch("/v1/toolsets/mcp", { url });
    assert.deepEqual([status, toolCount], ["ready", 1]);
  });

  test("that is down is not asked at start-up, keeps its tools, and fails only its own calls", async (t) => {
    const workspace = await daemon.workspace();
    const server = await mcpServer(t, "2026-07-28", [{ name: "echo" }]);
    await workspace.post("/v1/toolsets", { name: "mcp", kind: "mcp", url: server.url });
    const agent = await workspace.agent();
    await daemon.restart(() => {
      server.down = true;
    });
    assert.deepEqual([await effectsOf(workspace, "mcp"), server.refused], [{ echo: "write" }, 0]);

    const results = await agent.results(await agent.run(`${call("mcp.echo")}\n${call("memory.list")}`));
    const failed = results.find(({ tool }) => tool.endsWith("mcp.echo"));
    assert.deepEqual(results.map(({ status }) => String(status)).sort(), ["error", "ok"]);
    assert.match(failed.output, /503/);
  });
});

describe("an OpenAPI toolset", () => {
  const PETS = `openapi: 3.0.3
paths:
  /owners/{owner}/pets:
    parameters: [{ name: owner, in: path, required: true, schema: { type: string } }]
    get: { operationId: listPets }
    post:
      operationId: addPet
      parameters: [{ name: notify, in: query, schema: { type: boolean } }]
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
components:
  schemas:
    Pet: { type: object, required: [name], properties: { name: { type: string }, mother: { $ref: "#/components/schemas/Pet" } } }
`;

  test("runs what a condition on its input allows, and a write with no answer is unknown", async (t) => {
    const workspace = await daemon.workspace();
    const api = await startUpstream(t, ({ body }) =>
      body.includes("Lost") ? { status: 504 } : { status: 201, body: { id: 1 } },
    );
    await workspace.post("/v1/toolsets", apiToolset(api.url, { spec: PETS }));
    await workspace.model(t, undefined, { api: "openai-responses" });
    const where = [{ path: "input.path.owner", op: "starts_with", value: "ann" }];
    const agent = await workspace.agent({ models: ["mock"], allow: [{ tool: "tool:workspace:api.*", where }] });
    const add = (owner: string, body: object) =>
      agent.use("api.addPet", { path: { owner }, query: { notify: true }, body });

    const rex = { name: "Rex", mother: { name: "Lady" } };
    assert.deepEqual((await add("ann", rex)).output, { status: 201, body: { id: 1 } });
    const refused = [
      await add("bob", rex),
      await add("ann/../bob", rex),
      await add("ann", { name: "Rex", mother: {} }),
    ];
    assert.deepEqual(
      refused.map(({ status }) => status),
      ["denied", "error", "error"],
    );
    const sent = api.requests.map(({ method, url, body }) => [method, url.pathname + url.search, JSON.parse(body)]);
    assert.deepEqual(sent, [["POST", "/owners/ann/pets?notify=true", rex]]);
    assert.equal((await add("ann", { name: "Lost" })).status, "unknown");
  });

  test("goes on with the document that it has while that one's server hangs, and says so", async (t) => {
    const workspace = await daemon.workspace();
    let hanging = false;
    const api = await startUpstream(t, ({ url }) =>
      hanging && url.pathname === "/spec" ? new Promise(() => {}) : { body: ONE_OPERATION },
    );
    const file = { toolsets: [{ name: "api", kind: "openapi", spec: `${api.url}/spec` }] };
    await workspace.post("/v1/apply", file);
    hanging = true;
    await workspace.post("/v1/apply", file);
    assert.match((await workspace.get("/v1/toolsets/api")).error.message, /ran out of time.*last read is in use/);
    assert.equal((await (await workspace.agent()).use("api.get")).status, "ok");
    hanging = false;
    await workspace.post("/v1/apply", file);
    assert.equal((await workspace.get("/v1/toolsets/api")).status, "ready");
  });
});

test("every kind takes include, exclude and effects", async (t) => {
  const workspace = await daemon.workspace();
  const tools = ["refund", "refundAll", "other"].map((name) => ({ name }));
  const paths = Object.fromEntries(tools.map(({ name }) => [`/${name}`, { post: { operationId: name } }]));
  const sources = {
    client: { tools },
    mcp: { url: (await mcpServer(t, "2026-07-28", tools)).url },
    openapi: { spec: { openapi: "3.1.0", paths }, baseUrl: (await startUpstream(t)).url },
    plugin: { plugin: "billing" },
  };
  const agent = await workspace.agent();
  for (const [kind, source] of Object.entries(sources)) {
    const narrowing = { include: ["ref*"], exclude: ["*All"], effects: { refund: "idempotent" } };
    await workspace.post("/v1/toolsets", { name: kind, kind, ...source, ...narrowing });
    assert.deepEqual(await effectsOf(workspace, kind), { refund: "idempotent" }, kind);
    await workspace.patch(`/v1/toolsets/${kind}`, { exclude: ["refund"] });
    assert.equal((await agent.use(`${kind}.refund`)).status, "denied");
  }
});

test("the examples in the manual apply as they are written, with local servers for the remote ones", async (t) => {
  const server = await mcpServer(t, "2026-07-28", [{ name: "echo" }]);
  const operations = ["issues/create", "issues/delete-label", "repos/get"];
  const paths = Object.fromEntries(operations.map((operationId) => [`/${operationId}`, { get: { operationId } }]));
  const document = { openapi: "3.0.3", servers: [{ url: "https://api.github.com" }], paths };
  const documents = await startUpstream(t, () => ({ body: document }));
  const manual = fileURLToPath(new URL("../../../../docs", import.meta.url));
  const local = ({ url, spec, command, user: _user, ...toolset }: any) => ({
    ...toolset,
    ...(url && { url: server.url }),
    ...(spec && { spec: documents.url }),
    ...(command && realServer("filesystem", manual)),
  });

  for (const page of ["toolsets", "models", "connections", "web"]) {
    const examples = [...readFileSync(`${manual}/${page}.md`, "utf8").matchAll(/```yaml\n([^]*?)```/g)];
    assert.ok(examples.length > 0);
    for (const [, text] of examples) {
      const workspace = await daemon.workspace();
      const file = parse(text!.replace(/\$\{\w+\}/g, "secret").replaceAll("[mcp.example.com]", "[127.0.0.1]"));
      const { warnings } = await workspace.post("/v1/apply", { ...file, toolsets: file.toolsets?.map(local) });
      assert.deepEqual(warnings, [], text);
    }
  }
});
