import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { createEgress } from "../../../../daemon/gateways/egress/egress.ts";
import { webSearchTool } from "../../../../daemon/services/web/search.ts";
import { useDaemon } from "../../../support/daemon.ts";
import { serveOnLoopback } from "../../../support/plain-link.ts";
import { type Answer, startUpstream } from "../../../support/upstream.ts";

const page = (body: string | Buffer, type = "text/html") => ({ body, headers: { "content-type": type } });
const redirect = (location: string) => ({ status: 302, headers: { location } });

const pages: Record<string, any> = {
  "/open/page": page('<title>Hi</title><nav>Menu</nav><h1>Head</h1><a href="next">Next</a><script>x()</script>'),
  "/open/moved": redirect("/open/page"),
  "/open/leaves": redirect("/closed/page"),
  "/closed/page": page("Closed"),
  "/picture": page("PNG", "image/png"),
  "/huge": page("x".repeat(2_000_000), "text/plain"),
  "/search": page(JSON.stringify({ results: [{ title: "A", url: "https://a.example/", content: "a < b" }] })),
};
const visits: string[] = [];
const site = await serveOnLoopback((request, response) => {
  visits.push(request.url!);
  const { status = 200, headers, body } = pages[request.url!.split("?")[0]!] ?? { status: 404, body: "Gone" };
  response.writeHead(status, headers).end(body);
});
after(site.close);

const daemon = useDaemon({
  egress: { allow: [new URL(site.url).host] },
  search: { provider: "searxng", url: site.url },
  limits: { toolOutputBytes: 1_000_000 },
});

async function fetcher(profile: object = {}) {
  const agent = await (await daemon.workspace()).agent(profile);
  return (path: string) => agent.use("web.fetch", { url: new URL(path, site.url).href });
}

describe("web.fetch", () => {
  test("gives a page as readable text, and says where a redirect led", async () => {
    const fetch = await fetcher();
    assert.deepEqual((await fetch("/open/moved")).output, {
      url: `${site.url}/open/page`,
      status: 200,
      contentType: "text/html",
      title: "Hi",
      text: `# Head\n\n[Next](${site.url}/open/next)`,
    });
    const { output } = await fetch("/missing");
    assert.deepEqual([output.status, output.text], [404, "Gone"]);
  });

  test("reads a page in the encoding that a browser would", async () => {
    const fetch = await fetcher();
    const western = Buffer.from("caf\xe9 \x80", "latin1");
    const samples = [
      page(western, "text/html; charset=ISO-8859-1"),
      page(Buffer.concat([Buffer.from('<meta charset="windows-1252">'), western])),
      page(Buffer.from("\ufeffcafé €", "utf16le"), "text/plain; charset=utf-8"),
      page("café €", "TEXT/HTML; charset=utf8mb4"),
      page("café €", "text"),
    ];
    for (const sample of samples) {
      pages["/sample"] = sample;
      assert.equal((await fetch("/sample")).output.text, "café €", sample.headers["content-type"]);
    }
  });

  test("says why it gives nothing for a picture, or a page past the limit", async () => {
    const fetch = await fetcher();
    const [picture, huge] = [await fetch("/picture"), await fetch("/huge")];
    assert.deepEqual([picture.status, huge.status], ["error", "error"]);
    assert.match(picture.output, /image\/png, which is not text/);
    assert.match(huge.output, /1000000 bytes/);
  });

  test("decides each redirect as a new input, by the roles and by the hooks", async () => {
    const open = [{ path: "input.url", op: "starts_with", value: `${site.url}/open/` }];
    const profiles = [
      { allow: [{ tool: "tool:builtin:web.fetch", where: open }] },
      { hooks: [{ on: "tool.before", unless: open, do: "block" }] },
      { hooks: [{ on: "tool.before", unless: open, do: "ask" }] },
    ];
    for (const profile of profiles) {
      const fetch = await fetcher(profile);
      assert.deepEqual([(await fetch("/open/moved")).status, (await fetch("/open/leaves")).status], ["ok", "denied"]);
    }
    assert.ok(!visits.includes("/closed/page"));
  });

  test("reaches no private address that the config does not list, directly or by a redirect", async (t) => {
    const fetch = await fetcher();
    const unlisted = await startUpstream(t);
    pages["/away"] = redirect(unlisted.url);
    for (const url of [unlisted.url, "/away"]) assert.match((await fetch(url)).output, /private|loopback/);
    assert.deepEqual(unlisted.requests, []);
  });
});

describe("web.search", () => {
  const egress = createEgress({ allow: [] });
  after(() => egress.close());
  const toolFor = (search: any) => webSearchTool({ egress, limits: daemon.settings.limits, settings: { search } });
  const run = (search: any, input: any) => toolFor(search).run(input, { signal: new AbortController().signal } as any);

  async function provider(context: any, search: object, answer: Answer) {
    const upstream = await startUpstream(context, () => answer);
    return { upstream, search: (input: object = { query: "q" }) => run({ url: `${upstream.url}/`, ...search }, input) };
  }

  test("asks SearXNG for an agent whose role allows it, and the query stays a value", async () => {
    const agent = await (await daemon.workspace()).agent({ allow: [], roleIds: ["WebOnly"] });
    const { output } = await agent.use("web.search", { query: "a&format=csv #é" });
    assert.deepEqual(output, { results: [{ title: "A", url: "https://a.example/", snippet: "a < b" }] });
    const asked = new URL(visits.at(-1)!, site.url).searchParams;
    assert.deepEqual(
      [...asked],
      [
        ["q", "a&format=csv #é"],
        ["format", "json"],
      ],
    );
  });

  test("asks Brave with its key, and gives plain text that never holds the key", async (t) => {
    const first = { title: "It&#x27;s", url: "https://a.example/", description: "<strong>A</strong> brave-key" };
    const results = [{ url: "javascript:x()" }, { ...first, page_age: "2026-01-02T00:00:00" }, first];
    const body = { type: "search", web: { results } };
    const { upstream, search } = await provider(t, { provider: "brave", apiKey: "brave-key\n" }, { body });
    assert.deepEqual(await search({ query: "q", count: 1 }), {
      results: [{ title: "It's", url: first.url, snippet: "A [redacted]", published: "2026-01-02T00:00:00" }],
    });
    const { url, headers } = upstream.requests[0]!;
    assert.deepEqual([url.pathname, url.searchParams.get("count")], ["/res/v1/web/search", "1"]);
    assert.deepEqual([headers["x-subscription-token"], headers.accept], ["brave-key", "application/json"]);
  });

  test("tells no results from a provider that failed", async (t) => {
    const [brave, searxng] = [{ provider: "brave", apiKey: "brave-key" }, { provider: "searxng" }];
    assert.deepEqual(await (await provider(t, brave, { body: { type: "search" } })).search(), { results: [] });
    const failures: [object, Answer, RegExp][] = [
      [searxng, { status: 403 }, /add json to search\.formats/],
      [searxng, { body: { results: [], unresponsive_engines: [["bing", "timeout"]] } }, /bing: timeout/],
      [searxng, { body: "<html>" }, /check search\.url/],
      [searxng, redirect(site.url), /not among the hosts/],
      [brave, { status: 422 }, /check search\.apiKey/],
    ];
    for (const [search, answer, message] of failures) {
      await assert.rejects((await provider(t, search, answer)).search(), message);
    }
  });

  test("names the setting that is missing", async () => {
    assert.throws(() => toolFor({ provider: "searxng" }), /search\.url/);
    assert.throws(() => toolFor({ provider: "brave" }), /search\.apiKey/);
    await assert.rejects(run(undefined, { query: "q" }), /No search provider/);
  });
});
