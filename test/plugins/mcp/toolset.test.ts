import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { after, describe, type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { SessionPool } from "../../../plugins/mcp/pool.ts";
import { openSession } from "../../../plugins/mcp/session.ts";
import { createMcpToolset } from "../../../plugins/mcp/toolset.ts";
import { type CallContext, OutboundError } from "../../../plugins/toolset.ts";
import { type MockTool, REVISIONS, type Revision, startMcpServer, textResult } from "../../support/mcp-server.ts";
import { callContext, plainLink } from "../../support/plain-link.ts";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "writ-mcp-")));
after(() => rmSync(folder, { recursive: true }));

function open(t: TestContext, source: Parameters<typeof createMcpToolset>[0], options = {}) {
  const events = new EventEmitter();
  const onListChanged = () => void events.emit("changed");
  const toolset = createMcpToolset(source, { trustAnnotations: false, timeoutMs: 20_000, onListChanged, ...options });
  t.after(() => toolset.close());
  const link = plainLink();
  link.log = (_level, message) => events.emit(`log ${message}`, link.logged.push(message));
  const call = (name: string, input = {}, context: Partial<CallContext> = {}): Promise<any> =>
    toolset.call(name, input, callContext(link, context));
  const names = async () => (await toolset.list(link)).map((tool) => tool.name);
  return { toolset, link, events, call, names };
}

async function overHttp(t: TestContext, revision: Revision, tools: MockTool[], options = {}) {
  const server = await startMcpServer(revision, tools);
  const opened = open(t, { url: server.url }, options);
  t.after(() => server.close());
  return { server, ...opened };
}

function hanging() {
  const events = new EventEmitter();
  const tool: MockTool = {
    name: "hang",
    async run(_input, signal) {
      signal.addEventListener("abort", () => events.emit("cancelled"));
      events.emit("started");
      await once(events, "release");
      return textResult("released");
    },
  };
  return { tool, hang: events };
}

function failed(outcome: any, status: string, message: RegExp) {
  assert.equal(outcome.status, status, JSON.stringify(outcome));
  assert.match(outcome.message, message);
}

for (const revision of REVISIONS) {
  describe(`over HTTP on ${revision}`, () => {
    test("lists every page, leaves out unusable tools, and hears of changes", async (t) => {
      const { server, names, link, events } = await overHttp(t, revision, [
        { name: "a.b/c" },
        { name: "two words" },
        { name: "a*" },
        { name: "x".repeat(129) },
        { name: "a.b/c" },
        { name: "text", inputSchema: { type: "string" } as any },
        { name: "remote", inputSchema: { type: "object", properties: { a: { $ref: "other.json" } } } },
        { name: "invalid", inputSchema: { type: "object", properties: { a: { type: "float" } } } },
        { name: "tuple", inputSchema: { type: "object", properties: { a: { items: [{ pattern: "(?i)a" }] } } } },
      ]);
      assert.deepEqual(await names(), ["a.b/c", "tuple"]);
      assert.equal(link.logged.filter((line) => line.includes("is left out")).length, 7);
      await Promise.all([once(events, "changed"), server.addTool({ name: "new" })]);
      assert.deepEqual(await names(), ["a.b/c", "tuple", "new"]);
    });

    test("turns each kind of answer into an outcome", async (t) => {
      const { call } = await overHttp(t, revision, [{ name: "say", run: (result) => result }]);
      const text = { type: "text", text: "hi" };
      const image = { type: "image", mimeType: "image/png", data: "aGk=" };
      assert.deepEqual(await call("say", { content: [text, text] }), { status: "ok", output: "hi\nhi" });
      assert.deepEqual(await call("say", { content: [text, image], structuredContent: { n: 1, copy: "aGk=" } }), {
        status: "ok",
        output: { n: 1, copy: "(binary)" },
        images: [{ mediaType: "image/png", base64: "aGk=" }],
      });
      const link = { type: "resource_link", uri: "x:/a", name: "a" };
      const resource = { type: "resource", resource: { uri: "x:/b", text: "b" } };
      assert.deepEqual((await call("say", { content: [link, resource, { ...image, mimeType: "image/bmp" }] })).output, [
        link,
        { type: "resource", uri: "x:/b", text: "b" },
        { type: "image", mimeType: "image/bmp", omittedBytes: 2 },
      ]);
      assert.deepEqual(await call("say", { content: [text], isError: true }), { status: "error", message: "hi" });
      failed(await call("missing"), "error", /no tool missing/);
    });

    test("a cancel reaches the server, and is an error only if nothing was sent", async (t) => {
      const { tool, hang } = hanging();
      const { call, server } = await overHttp(t, revision, [tool]);
      failed(await call("hang", {}, { signal: AbortSignal.abort() }), "error", /cancelled/);
      const stop = new AbortController();
      hang.on("started", () => stop.abort());
      const [outcome] = await Promise.all([call("hang", {}, { signal: stop.signal }), once(hang, "cancelled")]);
      failed(outcome, "interrupted", /cancelled/);
      assert.equal(server.calls.length, 1);
    });

    test("sends a call once, whatever goes wrong after", async (t) => {
      const { call, server } = await overHttp(t, revision, [{ name: "echo" }]);
      const stream = { "content-type": "text/event-stream" };
      const json = { "content-type": "application/json" };
      const answer = (id: number, fields: object) => JSON.stringify({ jsonrpc: "2.0", id, ...fields });
      const error = (code: number) => ({ error: { code, message: "no" } });
      const more = { result: { resultType: "input_required", requestState: "again" } };
      const cases: [typeof server.intercept, string, RegExp][] = [
        [(reply) => reply.destroy(), "interrupted", /socket hang up/],
        [(reply) => reply.writeHead(200, stream).end(": nothing\n\n"), "interrupted", /ended before/],
        [(reply) => reply.writeHead(200, stream).write("data: {", () => reply.destroy()), "interrupted", /ended/],
        [(reply) => reply.writeHead(200, json).end("{"), "interrupted", /JSON/],
        [(reply) => reply.writeHead(502).end("bad gateway"), "interrupted", /HTTP 502: bad gateway/],
        [(reply) => reply.writeHead(303, { location: "/mcp" }).end(), "interrupted", /HTTP 303/],
        [(reply) => reply.writeHead(401).end("who?"), "error", /HTTP 401: who/],
        [(reply, id) => reply.writeHead(500, json).end(answer(id, error(-32603))), "error", /-32603/],
        [(reply, id) => reply.writeHead(200, json).end(answer(id, error(-32020))), "error", /-32020/],
        [(reply, id) => reply.writeHead(200, json).end(answer(id, more)), "error", /more input/],
      ];
      for (const [index, [intercept, status, message]] of cases.entries()) {
        server.intercept = intercept;
        failed(await call("echo"), status, message);
        assert.equal(server.calls.length, index + 1);
      }
      const refusing = plainLink({ send: () => Promise.reject(new OutboundError("host not allowed", false)) });
      failed(await call("echo", {}, { link: refusing }), "error", /host not allowed/);
      server.intercept = undefined;
      assert.equal((await call("echo")).status, "ok");
    });

    test("stops reading a 500 MB result at the cap", async (t) => {
      const { call, server } = await overHttp(t, revision, [{ name: "echo" }]);
      for (const type of ["application/json", "text/event-stream"]) {
        let sending: Promise<void> | undefined;
        const megabytes = Readable.from(["id: 1\ndata: \n\ndata: ", ...Array(500).fill("x".repeat(1e6))]);
        server.intercept = (reply) =>
          (sending = assert.rejects(pipeline(megabytes, reply.writeHead(200, { "content-type": type }))));
        failed(await call("echo"), "interrupted", /over the limit of 1048576 bytes/);
        await sending;
      }
    });
  });
}

describe("sessions", () => {
  test("annotations count only when trusted", async (t) => {
    const tools = [
      { name: "a", annotations: { readOnlyHint: true } },
      { name: "b", annotations: { idempotentHint: true } },
      { name: "c" },
    ];
    const { toolset, link, server } = await overHttp(t, "2026-07-28", tools);
    const trusting = open(t, { url: server.url }, { trustAnnotations: true }).toolset;
    const effects = async (of: typeof toolset) => (await of.list(link)).map((tool) => tool.effect);
    assert.deepEqual(await effects(toolset), ["write", "write", "write"]);
    assert.deepEqual(await effects(trusting), ["read", "idempotent", "write"]);
  });

  test("an argument that the schema marks is repeated in a header", async (t) => {
    const inputSchema = {
      type: "object" as const,
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
    };
    const { call, server } = await overHttp(t, "2026-07-28", [{ name: "echo", inputSchema }]);
    await call("echo", { region: "eu" });
    assert.equal(server.calls[0]!.headers["mcp-param-region"], "eu");
    assert.equal(server.calls[0]!.headers["writ-ticket"], undefined);
  });

  test("a silent server interrupts the call at the time-out", async (t) => {
    const { tool, hang } = hanging();
    const { call, names } = await overHttp(t, "2025-11-25", [tool]);
    await names();
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const [outcome] = await Promise.all([call("hang"), once(hang, "started").then(() => t.mock.timers.tick(20_000))]);
    t.mock.timers.reset();
    failed(outcome, "interrupted", /within 20000 ms/);
  });

  test("a cut subscription is opened again, and counts as a change", async (t) => {
    const { names, server, events } = await overHttp(t, "2026-07-28", []);
    await names();
    server.dropConnections();
    await once(events, "changed");
    await Promise.all([once(events, "changed"), server.addTool({ name: "new" })]);
    assert.deepEqual(await names(), ["new"]);
  });

  test("a stream that the server ends early is resumed, and the call is not sent again", async (t) => {
    const { call, server, link } = await overHttp(t, "2025-11-25", []);
    const headers = { "content-type": "text/event-stream" };
    server.intercept = (reply) => reply.writeHead(200, headers).end("id: 7\nretry: 1\ndata: \n\n");
    const { send } = link;
    link.send = async (request) => {
      if (request.headers["last-event-id"] !== "7") return send(request);
      const answer = JSON.stringify({ jsonrpc: "2.0", id: server.calls[0]!.id, result: textResult("resumed") });
      return { url: request.url, status: 200, headers, body: Readable.from([Buffer.from(`data: ${answer}\n\n`)]) };
    };
    assert.deepEqual(await call("slow"), { status: "ok", output: "resumed" });
    assert.equal(server.calls.length, 1);
  });

  test("a reply's stream may hold other messages and malformed events, and may split a character", async (t) => {
    const { call, server, events, names } = await overHttp(t, "2025-11-25", []);
    await names();
    const event = (message: object) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n\r\n`;
    const changed = once(events, "changed");
    server.intercept = async (reply, id) => {
      const answer = Buffer.from(event({ id, result: textResult("☕") }));
      const cut = answer.indexOf("☕") + 1;
      reply.writeHead(200, { "content-type": "Text/Event-Stream; charset=utf-8" });
      reply.write(`\uFEFF${event({ method: "notifications/tools/list_changed" })}data: {\n\ndata: 1\n\n`);
      reply.write(`event: other\n${event({ id, result: textResult("not a message") })}`);
      reply.write(answer.subarray(0, cut));
      await changed;
      reply.write(answer.subarray(cut));
    };
    assert.deepEqual(await call("any"), { status: "ok", output: "☕" });
  });

  test("a result keeps the digits of a long integer, and a schema keeps its numbers", async (t) => {
    const inputSchema = { type: "object", properties: { id: { type: "integer", maximum: 2 ** 63 } } } as const;
    const { call, server, toolset, link } = await overHttp(t, "2025-11-25", [{ name: "find", inputSchema }]);
    assert.deepEqual((await toolset.list(link))[0].input, inputSchema);
    const answer = (id: number) =>
      `{"jsonrpc":"2.0","id":${id},"result":{"structuredContent":{"id":9007199254740993}}}`;
    for (const [type, frame] of [
      ["application/json", (json: string) => json],
      ["text/event-stream", (json: string) => `data: ${json}\n\n`],
    ] as const) {
      server.intercept = (reply, id) => reply.writeHead(200, { "content-type": type }).end(frame(answer(id)));
      assert.deepEqual(await call("find"), { status: "ok", output: { id: "9007199254740993" } });
    }
  });

  test("an expired session is replaced, and the call runs once", async (t) => {
    let runs = 0;
    const { call, server } = await overHttp(t, "2025-11-25", [{ name: "count", run: () => textResult(`${++runs}`) }]);
    await call("count");
    server.sessions.clear();
    assert.deepEqual(await call("count"), { status: "ok", output: "2" });
  });

  test("each key has its own session, and a new secret replaces it after its calls finish", async (t) => {
    const { tool, hang } = hanging();
    const { call, server, toolset } = await overHttp(t, "2025-11-25", [tool, { name: "echo" }]);
    const slow = call("hang");
    await once(hang, "started");
    for (const link of [{}, { key: "other" }, { revision: 2 }]) await call("echo", {}, { link: plainLink(link) });
    const ids = server.calls.map(({ headers }) => headers["mcp-session-id"]);
    assert.deepEqual(
      ids.map((id) => ids.indexOf(id)),
      [0, 0, 2, 3],
    );
    hang.emit("release");
    assert.deepEqual(await slow, { status: "ok", output: "released" });
    await toolset.close();
    assert.equal(server.sessions.size, 0);
    failed(await call("echo"), "error", /closed/);
  });

  test("sessions are bounded in number, and closed when idle", async (t) => {
    const { server } = await overHttp(t, "2025-11-25", []);
    const pool = new SessionPool({ maxSessions: 1, idleMs: 1 });
    const events = new EventEmitter();
    const use = (key: string, work: () => Promise<unknown>) =>
      pool.use(
        plainLink({ key }),
        (hooks) => {
          const session = openSession(server, { ...hooks, timeoutMs: 20_000, onListChanged() {} });
          return { ...session, close: () => session.close().then(() => void events.emit(`closed ${key}`)) };
        },
        (session) => session.ready.then(work),
      );
    const closed = Promise.all([once(events, "closed a"), once(events, "closed b")]);
    await use("a", () =>
      assert.rejects(
        use("b", async () => {}),
        /all 1 sessions .* are busy/,
      ),
    );
    await use("b", async () => {});
    await closed;
    assert.equal(server.sessions.size, 0);
  });

  test("a server that is down fails quickly, and is tried again after a growing pause", async (t) => {
    t.mock.timers.enable({ apis: ["Date"] });
    const { call, link, names } = await overHttp(t, "2026-07-28", [{ name: "echo" }]);
    const { send } = link;
    const refuse = t.mock.fn(() => Promise.reject(new OutboundError("connection refused", false)));
    link.send = refuse;
    failed(await call("echo"), "error", /cannot connect .* connection refused$/);
    await assert.rejects(names(), /connection refused; try again in 1 s/);
    t.mock.timers.tick(500);
    await call("echo");
    link.send = send;
    t.mock.timers.tick(500);
    failed(await call("echo"), "error", /try again/);
    assert.equal(refuse.mock.callCount(), 2);
    t.mock.timers.tick(500);
    assert.equal((await call("echo")).status, "ok");
  });
});

describe("over stdio", { concurrency: true }, () => {
  // Bundled once, the server starts in a fraction of the time that it takes from source.
  const script = join(folder, "server.mjs");
  const entry = fileURLToPath(new URL("../../support/mcp-stdio.ts", import.meta.url));
  buildSync({ entryPoints: [entry], outfile: script, bundle: true, platform: "node", format: "esm" });
  const node = (...args: string[]) => ({ command: process.execPath, args });
  const real = (name: string) => createRequire(import.meta.url).resolve(`@modelcontextprotocol/${name}/dist/index.js`);

  for (const revision of REVISIONS) {
    test(`on ${revision}: list changes, a cancel, an exit and a flood`, async (t) => {
      const { call, names, events } = open(t, node(script, revision));
      await names();
      await Promise.all([once(events, "changed"), call("grow")]);
      assert.equal((await names()).at(-1), "grown");
      const stop = new AbortController();
      events.on("log hanging", () => stop.abort());
      const [cancelled] = await Promise.all([call("hang", {}, { signal: stop.signal }), once(events, "log cancelled")]);
      failed(cancelled, "interrupted", /cancelled/);
      failed(await call("exit"), "interrupted", /exited with code 3/);
      failed(await call("flood"), "interrupted", /over the limit of 1048576 bytes/);
    });
  }

  test("bounds what a server logs, and ends a stubborn one with its children", async (t) => {
    const { call, link, toolset, events } = open(t, node(script));
    await Promise.all([call("chatter"), once(events, "log the MCP server's output is muted for up to a minute")]);
    assert.equal(link.logged.length, 201);
    assert.ok(link.logged.every((line) => line.length < 100));
    const witness = createServer().listen(0, "127.0.0.1");
    t.after(() => witness.close());
    await once(witness, "listening");
    const { port } = witness.address() as AddressInfo;
    const [{ output: pid }, [socket]] = await Promise.all([call("dig-in", { port }), once(witness, "connection")]);
    await Promise.all([toolset.close(), once(socket.resume(), "close")]);
    assert.throws(() => process.kill(Number(pid), 0), /ESRCH/);
  });

  test("says why a server did not start", async (t) => {
    failed(await open(t, { command: join(folder, "absent") }).call("x"), "error", /absent ENOENT/);
    const { call, link } = open(t, { command: "sh", args: ["-c", "echo no token >&2; exit 7"] });
    failed(await call("x"), "error", /exited with code 7$/);
    failed(await call("x"), "error", /exited with code 7; try again/);
    assert.ok(link.logged.includes("no token"));
    failed(await open(t, { command: "true", user: "no-such-user" }).call("x"), "error", /no OS user/);
    failed(await open(t, { command: "true", user: "root" }).call("x"), "error", /is root/);
  });

  test("reaches an older server that exits at the probe", async (t) => {
    const wrapper = 'read -r first; case $first in *discover*) exit 1;; esac; { echo "$first"; cat; } | "$0" "$1"';
    const { call } = open(t, { command: "sh", args: ["-c", wrapper, process.execPath, script] });
    assert.equal((await call("pid")).status, "ok");
  });

  test("closing ends a server that is still starting", async (t) => {
    const { call, toolset, events } = open(t, { command: "sh", args: ["-c", "echo up >&2; exec sleep 600"] });
    const calling = call("x");
    await once(events, "log up");
    await toolset.close();
    assert.equal((await calling).status, "error");
  });

  test("runs as the named user with no other groups, or refuses", async (t) => {
    const { call, link } = open(t, { command: "sh", args: ["-c", 'echo "$(id -un) $(id -G)" >&2'], user: "nobody" });
    const outcome = await call("x");
    if (process.geteuid!() === 0) assert.match(link.logged[0]!, /^nobody \d+$/);
    else failed(outcome, "error", /only a daemon run by root/);
  });

  test("the real server-everything sees only a minimal environment, and returns images", async (t) => {
    const { call, link, names } = open(t, node(real("server-everything"), "stdio"));
    link.env = { TOKEN: "given" };
    assert.ok((await names()).includes("get-sum"));
    const env = JSON.parse((await call("get-env")).output);
    assert.equal(env.TOKEN, "given");
    const extra = Object.keys(env).filter((name) => !/^(PATH|LANG|TZ|HOME|USER|LOGNAME|__CF_.*)$/.test(name));
    assert.deepEqual(extra, ["TOKEN"]);
    assert.equal((await call("get-tiny-image")).images[0].mediaType, "image/png");
    assert.equal(typeof (await call("get-structured-content", { location: "Chicago" })).output.temperature, "number");
  });

  test("the real server-filesystem reads, writes and fails", async (t) => {
    const { call } = open(t, node(real("server-filesystem"), folder));
    const path = join(folder, "note.txt");
    assert.equal((await call("write_file", { path, content: "héllo" })).status, "ok");
    assert.deepEqual((await call("read_text_file", { path })).output, { content: "héllo" });
    failed(await call("read_text_file", { path: join(folder, "none") }), "error", /ENOENT/);
    writeFileSync(join(folder, "dot.png"), "dot");
    const media = await call("read_media_file", { path: join(folder, "dot.png") });
    assert.deepEqual(media.images, [{ mediaType: "image/png", base64: "ZG90" }]);
    assert.doesNotMatch(JSON.stringify(media.output), /ZG90/);
  });
});
