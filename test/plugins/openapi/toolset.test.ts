import assert from "node:assert/strict";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { type TestContext, test } from "node:test";
import { readOpenApi } from "../../../plugins/openapi/read.ts";
import { createOpenApiToolset } from "../../../plugins/openapi/toolset.ts";
import { callContext, plainLink, serveOnLoopback } from "../../support/plain-link.ts";

async function serveApi(t: TestContext, paths: object, timeoutMs = 20_000) {
  const server = await serveOnLoopback((request, reply) => {
    void text(request).then((body) => {
      api.requests.push({ url: request.url!, headers: request.headers, body });
      api.answer(reply);
    });
  });
  t.after(server.close);
  const components = { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } };
  const link = plainLink();
  const read = await readOpenApi({ spec: { openapi: "3.1.0", paths, components }, baseUrl: `${server.url}/v1` }, link);
  const toolset = createOpenApiToolset(JSON.parse(JSON.stringify(read)), { timeoutMs });
  const api = {
    close: server.close,
    tools: await toolset.list(link),
    requests: [] as { url: string; headers: IncomingMessage["headers"]; body: string }[],
    answer: (reply: ServerResponse): unknown => reply.end(),
    call: (name: string, input = {}, context = {}): Promise<any> =>
      toolset.call(name, input, callContext(link, context)),
    async sent(name: string, input: object) {
      assert.deepEqual(await api.call(name, input), { status: "ok", output: { status: 200, body: null } });
      return api.requests.pop()!;
    },
    async refuses(name: string, input: object) {
      assert.match((await api.call(name, input)).message ?? "", /^nothing was sent/, JSON.stringify(input));
      assert.deepEqual(api.requests, []);
    },
  };
  return api;
}

const get = (operationId: string, ...parameters: object[]) => ({ get: { operationId, parameters } });
const post = (operationId: string, type: string, media = {}) => ({
  post: { operationId, requestBody: { content: { [type]: media } } },
});

test("no path value reaches another operation", async (t) => {
  const api = await serveApi(t, {
    "/users/{id}": get("user"),
    "/users/me": get("me"),
    "/users/{id}:export": get("export"),
    "/users/{id}/keys": get("keys"),
  });
  const dots = ["", ".", "..", "../admin", "..\\admin", "%2e%2e", "%252E%252e", "..;", "a/../b", "/", " ", "a\n"];
  const siblings = ["me", "ME", "%6de", "me;x", "me ", "me/", "me?", "me#", "1/keys", "1%2Fkeys", "1:export", "?", "#"];
  for (const id of [...dots, ...siblings, [], null]) await api.refuses("user", { path: { id } });
  for (const id of ["1?", "1#", "1/other?", "a/", ".."]) await api.refuses("keys", { path: { id } });
  for (const id of ["a/b", "a?b=c", "C#", "a b", "100%", "a..b", "me2", "é", ".env"]) {
    assert.equal((await api.sent("user", { path: { id } })).url, `/v1/users/${encodeURIComponent(id)}`);
  }
  assert.equal((await api.sent("keys", { path: { id: "me" } })).url, "/v1/users/me/keys");
});

test("a slash is refused where too many paths lie beneath to check", async (t) => {
  const beneath = Array.from({ length: 40 }, (_, n) => [`/repos/{name}/part${n}`, get(`part${n}`)]);
  const api = await serveApi(t, { "/repos/{name}": get("repo"), ...Object.fromEntries(beneath) });
  await api.refuses("repo", { path: { name: "a/part39" } });
});

test("writes each parameter style", async (t) => {
  const [list, object] = [["a", "b,c"], { R: 1, G: 2 }];
  const cases = [
    ["path", "simple", false, list, "/a,b%2Cc"],
    ["path", "simple", true, object, "/R=1,G=2"],
    ["path", "label", false, object, "/.R,1,G,2"],
    ["path", "label", true, list, "/.a.b%2Cc"],
    ["path", "matrix", false, 5, "/;v=5"],
    ["path", "matrix", true, list, "/;v=a;v=b%2Cc"],
    ["query", "form", true, list, "?v=a&v=b%2Cc"],
    ["query", "form", true, object, "?R=1&G=2"],
    ["query", "form", true, "a&admin=1#", "?v=a%26admin%3D1%23"],
    ["query", "form", false, object, "?v=R,1,G,2"],
    ["query", "spaceDelimited", false, list, "?v=a%20b%2Cc"],
    ["query", "pipeDelimited", false, list, "?v=a%7Cb%2Cc"],
    ["query", "deepObject", true, object, "?v%5BR%5D=1&v%5BG%5D=2"],
  ] as const;
  const paths = cases.map(([place, style, explode], index) => [
    place === "path" ? `/${index}/{v}` : `/${index}`,
    get(`op${index}`, { name: "v", in: place, style, explode, schema: { properties: { R: {}, G: {} } } }),
  ]);
  const api = await serveApi(t, Object.fromEntries(paths));
  for (const [index, [place, , , v, expected]] of cases.entries()) {
    assert.equal((await api.sent(`op${index}`, { [place]: { v } })).url, `/v1/${index}${expected}`);
  }
});

test("values add no parameters or headers, and credentials are not the model's to set", async (t) => {
  const headers = ["Authorization", "Host", "Cookie", "X-Key", "X_HTTP_Method_Override", "Idempotency-Key", "X-Trace"];
  const api = await serveApi(t, {
    "/a": {
      parameters: headers.map((name) => ({ name, in: "header" })),
      ...get(
        "a",
        { name: "owner", in: "query", schema: { type: "integer", format: "int64" } },
        { name: "free", in: "query", schema: { type: "object" } },
        { name: "deep", in: "query", style: "deepObject" },
        { name: "json", in: "query", content: { "application/json": {} } },
      ),
    },
  });
  assert.deepEqual(Object.keys((api.tools[0]!.input as any).properties.headers.properties), ["X-Trace"]);
  for (const query of [
    { owner: { admin: 1 } },
    { free: { "Owner[]": 1 } },
    { deep: { "a][b": 1 } },
    { owner: 2 ** 60 },
  ]) {
    await api.refuses("a", { query });
  }
  await api.refuses("a", { headers: { "X-Trace": "a\r\nCookie: b" } });
  const sent = await api.sent("a", {
    query: { owner: "9007199254740993", free: { colour: "red" }, json: [1] },
    headers: { "X-Trace": ["a", "b"], Authorization: "mine" },
  });
  assert.equal(sent.url, "/v1/a?owner=9007199254740993&colour=red&json=%5B1%5D");
  assert.deepEqual(
    [sent.headers["x-trace"], sent.headers["idempotency-key"], sent.headers.authorization],
    ["a,b", "key-1", undefined],
  );
});

test("sends JSON, form, multipart and text bodies", async (t) => {
  const api = await serveApi(t, {
    "/json": post("json", "application/merge-patch+json"),
    "/form": post("form", "application/x-www-form-urlencoded", { encoding: { meta: { style: "deepObject" } } }),
    "/multipart": post("multipart", "multipart/form-data"),
    "/text": post("text", "text/plain"),
  });
  const json = await api.sent("json", { body: { a: null } });
  assert.deepEqual([json.headers["content-type"], json.body], ["application/merge-patch+json", '{"a":null}']);
  const form = await api.sent("form", { body: { a: "x&y=z", tags: [1, 2], meta: { k: [3] }, more: { n: 1 } } });
  assert.deepEqual(
    [...new URLSearchParams(form.body)].map((pair) => pair.join(" ")),
    ["a x&y=z", "tags 1", "tags 2", "meta[k][0] 3", 'more {"n":1}'],
  );
  const { body, headers } = await api.sent("multipart", { body: { 'a"b': "one\ntwo", n: [1, 2] } });
  const parsed = await new Response(body, { headers: { "content-type": headers["content-type"]! } }).formData();
  assert.deepEqual([...parsed].flat(), ['a"b', "one\ntwo", "n", "1", "n", "2"]);
  assert.equal((await api.sent("text", { body: "é" })).body, "é");
});

test("reads JSON exactly, text in its charset, and images as images", async (t) => {
  const api = await serveApi(t, { "/a": get("a") });
  const answered = (type: string, body: string | Uint8Array) => {
    api.answer = (reply) => reply.writeHead(201, { "content-type": type }).end(body);
    return api.call("a");
  };
  const json = '[9007199254740993, -9007199254740993, 9007199254740991, 0.12345678901234567, "\\" 9007199254740993"]';
  assert.deepEqual((await answered("application/json", json)).output, {
    status: 201,
    body: ["9007199254740993", "-9007199254740993", 9007199254740991, 0.12345678901234566, '" 9007199254740993'],
  });
  assert.equal((await answered("application/json", "{oops")).output.body, "{oops");
  assert.equal((await answered("text/plain; charset=latin1", Buffer.from([0xe9]))).output.body, "é");
  assert.deepEqual((await answered("image/png", "hi")).images, [{ mediaType: "image/png", base64: "aGk=" }]);
  const zip = await answered("application/zip", Buffer.from([0, 255]));
  assert.deepEqual(zip.output.body, { mediaType: "application/zip", omittedBytes: 2 });
});

test("only a definite failure is an error", async (t) => {
  const api = await serveApi(t, { "/a": { ...get("read"), post: { operationId: "write" } } });
  const flood = (reply: ServerResponse) =>
    pipeline(Readable.from(Array(500).fill("x".repeat(1e6))), reply).catch(() => {});
  const stop = new AbortController();
  const cases: [string, typeof api.answer, RegExp][] = [
    ["write", (reply) => reply.writeHead(422).end("x".repeat(9000)), /^error HTTP 422: x{1999}…$/],
    ["write", (reply) => reply.writeHead(500).end(), /^error HTTP 500/],
    ["write", (reply) => reply.writeHead(504).end(), /^interrupted HTTP 504/],
    ["write", (reply) => reply.destroy(), /^interrupted/],
    ["write", flood, /^interrupted .*HTTP 200.*limit of 1048576 bytes/],
    ["read", flood, /^error .*limit of 1048576 bytes/],
    ["write", () => stop.abort(), /^interrupted the call was cancelled/],
    ["write", () => {}, /^error .* before it was sent/],
  ];
  for (const [name, answer, expected] of cases) {
    api.answer = answer;
    const { status, message } = await api.call(name, {}, { signal: stop.signal });
    assert.match(`${status} ${message}`, expected);
  }
  assert.equal(api.requests.length, cases.length - 1);
  await api.close();
  assert.equal((await api.call("write")).status, "error");
});

test("a silent API interrupts the call at the time-out", async (t) => {
  const api = await serveApi(t, { "/a": get("a") }, 30);
  api.answer = () => {};
  assert.deepEqual(await api.call("a"), { status: "interrupted", message: "the API did not answer within 30 ms" });
});
