import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { assertRefused, useDaemon } from "../../../support/daemon.ts";

const daemon = useDaemon();

async function setUp(thread: { subject?: string } = {}) {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const use = (tool: string, input: object = {}) => agent.use(tool, input, { thread });
  const write = (path: string, content: string) => use("artifacts.write", { path, content });
  const publish = async () => (await use("sites.publish", { name: "news", prefix: "site" })).output.url as string;
  await write("site/index.html", "<h1>é</h1>");
  return { api, agent, use, write, publish };
}

async function visit(url: string, options?: RequestInit) {
  const reply = await fetch(url, options);
  const text = await reply.text();
  return reply.ok ? text : reply.status;
}

test("a site is served apart from the API, sandboxed, at an unguessable address", async () => {
  const { api, publish } = await setUp();
  const url = await publish();
  const { origin, pathname } = new URL(url);
  assert.notEqual(origin, daemon.url());
  assert.match(pathname, /^\/[\w-]{32}\/$/);
  const page = await fetch(url);
  assert.deepEqual([await page.text(), page.headers.get("content-type")], ["<h1>é</h1>", "text/html; charset=utf-8"]);
  for (const { headers } of [page, await fetch(`${url}missing`, { method: "HEAD" })]) {
    assert.match(headers.get("content-security-policy")!, /^sandbox allow-scripts allow-downloads; default-src 'self'/);
    assert.deepEqual(
      [headers.get("referrer-policy"), headers.get("x-content-type-options")],
      ["no-referrer", "nosniff"],
    );
  }
  assert.equal(await visit(url, { headers: { "if-none-match": page.headers.get("etag")! } }), 304);
  assert.equal(await visit(url, { method: "POST" }), 405);
  const withKey = { headers: { authorization: `Bearer ${(await api.key()).secret}` } };
  for (const address of [`${origin}/`, `${origin}/v1/agents`, daemon.url() + pathname]) {
    assert.equal(await visit(address, withKey), 404);
  }
});

test("a site reaches its folder, and nothing beside it", async () => {
  const { write, publish } = await setUp();
  await write("site/a b/index.html", "inner");
  for (const path of ["secret.txt", "site-draft/index.html", "site.txt"]) await write(path, "secret");
  const url = await publish();
  for (const path of ["a b/", "a b", "a b/index.html?x=1"]) assert.equal(await visit(url + path), "inner");
  assert.equal(await visit(url.slice(0, -1)), "<h1>é</h1>");
  for (const path of ["..%2fsecret.txt", "..%5csecret.txt", "%2e%2e%2fsite-draft/", "%00", "%", "/index.html"]) {
    assert.equal(await visit(url + path), 404, path);
  }
});

test("changes show only once they are published, and a deletion at once", async () => {
  const { use, write, publish } = await setUp();
  await write("site/index.html", "second");
  const url = await publish();
  for (const content of ["third", "fourth", "fifth"]) await write("site/index.html", content);
  await write("site/new.txt", "new");
  assert.deepEqual([await visit(url), await visit(`${url}new.txt`)], ["second", 404]);
  assert.equal(await publish(), url);
  assert.deepEqual([await visit(url), await visit(`${url}new.txt`)], ["fifth", "new"]);
  await use("artifacts.delete", { path: "site/new.txt" });
  await write("site/new.txt", "unseen");
  assert.equal(await visit(`${url}new.txt`), 404);
});

test("an address that has been taken down is never used again", async () => {
  const { api, agent, use, publish } = await setUp();
  const url = await publish();
  assert.deepEqual((await use("sites.list")).output.sites, (await api.get(`${agent.path}/sites`)).data);
  assert.deepEqual((await use("sites.unpublish", { name: "news" })).output, { name: "news", unpublished: true });
  const again = await api.post(`${agent.path}/sites`, { name: "news", prefix: "site/" });
  assert.deepEqual(await api.get(`${agent.path}/sites/news`), again);
  assert.deepEqual([await visit(url), await visit(again.url)], [404, "<h1>é</h1>"]);
  await api.delete(`${agent.path}/sites/news`);
  assert.equal(await visit(again.url), 404);
  assertRefused(await api.send("DELETE", `${agent.path}/sites/news`), 404);
});

test("only a folder with artifacts in it can be published, and never tools' outputs", async () => {
  const { api, agent } = await setUp();
  const reasons = {
    "": /name a folder/,
    "/": /name a folder/,
    "site/..": /relative/,
    sit: /no artifacts/,
    "tool-output": /never/,
  };
  for (const [prefix, reason] of Object.entries(reasons)) {
    assertRefused(await api.send("POST", `${agent.path}/sites`, { name: "x", prefix }), 400, reason);
  }
});

test("a subject's sites are its own, and go when it or its agent is erased", async () => {
  const [one, other] = [await setUp({ subject: "a" }), await setUp({ subject: "a" })];
  const urls = [await one.publish(), await other.publish()];
  assert.deepEqual((await one.agent.use("sites.list", {}, { thread: { subject: "b" } })).output.sites, []);
  await one.api.delete(`${one.agent.path}/subjects/a`);
  await one.write("site/index.html", "after");
  assert.deepEqual([await visit(urls[0]), await visit(urls[1])], [404, "<h1>é</h1>"]);
  await other.api.delete(other.agent.path);
  assert.equal(await visit(urls[1]), 404);
});

test("a busy port stops only publishing, and sites are served again after a restart", async () => {
  const { use, publish } = await setUp();
  const url = await publish();
  const port = Number(new URL(url).port);
  const squatter = createServer();
  await daemon.restart(() => {
    daemon.settings.sites = { port, url: "https://sites.example.com/under/" };
    return once(squatter.listen(port, "127.0.0.1"), "listening");
  });
  const refused = await use("sites.publish", { name: "more", prefix: "site" });
  await once(squatter.close(), "close");
  assert.match(refused.output, /already in use.*sites.port/);
  await daemon.restart();
  assert.equal(await visit(url), "<h1>é</h1>");
  const { sites } = (await use("sites.list")).output;
  assert.deepEqual(
    sites.map(({ url }: any) => url),
    [`https://sites.example.com/under${new URL(url).pathname}`],
  );
});
