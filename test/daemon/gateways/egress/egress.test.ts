import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { after, describe, test } from "node:test";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { createEgress, type Route } from "../../../../daemon/gateways/egress/egress.ts";
import type { OutboundRequest } from "../../../../plugins/toolset.ts";

const SECRET = "tok-9f8e7d6c/5b4a";
const egress = createEgress({ allow: [] });
const stops: (() => void)[] = [];
after(async () => {
  await egress.close();
  for (const stop of stops) stop();
});

async function serve(
  answer: (request: IncomingMessage, response: ServerResponse) => unknown = (_, res) => res.end("ok"),
) {
  const seen: (Pick<IncomingMessage, "url" | "method" | "headers" | "socket"> & { body: string })[] = [];
  const server = createServer((request, response) => {
    const { url, method, headers, socket } = request;
    void text(request).then((body) => {
      seen.push({ url, method, headers, socket, body });
      answer(request, response);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  stops.push(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { server, seen, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
}

const redirect = (response: ServerResponse, location: string, status = 302) =>
  response.writeHead(status, { location }).end();

function send(url: string, route: Partial<Route> = {}, request: Partial<OutboundRequest> = {}) {
  const fullRoute = { trustedHosts: ["127.0.0.1"], maxBodyBytes: 1 << 24, ...route };
  return egress.send({ url, method: "GET", headers: {}, ...request }, fullRoute);
}

const read = async (...args: Parameters<typeof send>) => text((await send(...args)).body);

const credentialFor = (...hosts: string[]) => ({
  hosts,
  headers: { Authorization: `Bearer ${SECRET}` },
  query: { key: SECRET },
  secrets: [SECRET],
});

describe("where a request may go", () => {
  test("loopback is refused under every spelling, even with a trusted socket to it still open", async () => {
    const { url, port, seen } = await serve();
    assert.equal(await read(url), "ok");
    for (const name of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:127.0.0.1]"]) {
      const refusal = { message: /private or reserved address.*egress\.allow/, sent: false };
      await assert.rejects(send(`http://${name}:${port}`, { trustedHosts: [] }), refusal, name);
    }
    assert.equal(seen.length, 1);
  });

  test("the config's list opens the hosts that it names, and no others", async () => {
    const [listed, other] = [await serve(), await serve()];
    const allowing = createEgress({ allow: [listed.host] });
    const get = (url: string) => allowing.send({ url, method: "GET", headers: {} }, { maxBodyBytes: 10 });
    assert.equal(await text((await get(listed.url)).body), "ok");
    await assert.rejects(get(other.url), /private or reserved/);
    await allowing.close();
    await assert.rejects(get(listed.url), { message: /stopping/, sent: false });
  });

  test("every rule holds on a redirect, and the failure counts as sent", async () => {
    const inner = await serve();
    const outer = await serve((_, response) => redirect(response, `${inner.url}/x`));
    await assert.rejects(send(outer.url, { trustedHosts: [outer.host] }), { message: /private/, sent: true });
    await assert.rejects(send(outer.url, { hosts: [outer.host] }), { message: /not among the hosts/, sent: true });
    const checkRedirect = async (url: string) => `no ${new URL(url).pathname}`;
    await assert.rejects(send(outer.url, { checkRedirect }), { message: /refused: no \/x/, sent: true });
    assert.equal(inner.seen.length, 0);
    assert.equal((await send(outer.url)).url, `${inner.url}/x`);
  });

  test("a malformed request is refused before anything is sent", async () => {
    const { url, host, seen } = await serve();
    const cases: [string, Partial<OutboundRequest>, RegExp][] = [
      [`ftp://${host}`, {}, /not a URL/],
      [`http://user:pass@${host}`, {}, /use a connection/],
      [url, { method: "trace" }, /not allowed/],
      [url, { method: "GET / HTTP/1.1\r\nX:" }, /invalid request method/],
      [url, { headers: { a: "1\r\nb: 2" } }, /invalid a header/],
      [url, { headers: { "a\r\nb": "2" } }, /invalid header key/],
    ];
    for (const [target, request, message] of cases)
      await assert.rejects(send(target, {}, request), { message, sent: false });
    await assert.rejects(send(url, { hosts: [] }), { message: /may be reached: none/, sent: false });
    assert.equal(seen.length, 0);
  });

  test("a caller cannot set the host or the framing", async () => {
    const { url, host, seen } = await serve();
    const headers = { Host: "other.test", "Content-Length": "1", "Transfer-Encoding": "chunked" };
    await read(url, {}, { method: "POST", headers, body: "abc" });
    assert.deepEqual([seen[0]!.headers.host, seen[0]!.body], [host, "abc"]);
  });

  test("redirects are bounded, and keep the body only under 307 and 308", async () => {
    const { url, seen } = await serve((request, response) => {
      if (request.url === "/end") response.end();
      else if (request.url === "/loop") redirect(response, "/loop");
      else redirect(response, "/end", Number(request.url!.slice(1)));
    });
    for (const [status, expected] of Object.entries({ 302: "GET ", 303: "GET ", 307: "POST a", 308: "POST a" })) {
      await read(`${url}/${status}`, {}, { method: "POST", body: "a" });
      assert.equal(`${seen.at(-1)!.method} ${seen.at(-1)!.body}`, expected);
    }
    await assert.rejects(send(`${url}/loop`), /more than 10/);
  });
});

describe("a credential", () => {
  test("goes to its own hosts only, in place of what the caller set", async () => {
    const [own, other] = [await serve(), await serve()];
    const credential = credentialFor(own.host);
    await read(`${own.url}/?q=a%20b&k%65y=mine`, { credential }, { headers: { authorization: "mine" } });
    await read(other.url, { credential });
    assert.equal(own.seen[0]!.url, `/?q=a%20b&key=${encodeURIComponent(SECRET)}`);
    assert.equal(own.seen[0]!.headers.authorization, `Bearer ${SECRET}`);
    assert.deepEqual([other.seen[0]!.url, other.seen[0]!.headers.authorization], ["/", undefined]);
  });

  test("survives a redirect within its origin, is dropped on leaving, and does not return", async () => {
    const other = await serve((_, response) => redirect(response, `${own.url}/back`));
    const own = await serve(({ url = "" }, response) => {
      if (url.startsWith("/start")) redirect(response, url.replace("start", "second"));
      else if (url.startsWith("/second")) redirect(response, other.url + url);
      else response.end();
    });
    await read(`${own.url}/start`, { credential: credentialFor("127.0.0.1") }, { headers: { "x-api-key": "mine" } });
    const carried = own.seen.map(({ url, headers }) => [url!.includes("tok-"), "authorization" in headers]);
    assert.deepEqual(carried, [
      [true, true],
      [true, true],
      [false, false],
    ]);
    assert.doesNotMatch(JSON.stringify([other.seen[0]!.url, other.seen[0]!.headers]), /tok-|mine/);
  });

  test("is removed from the headers, the final URL and an error", async () => {
    const { url, host } = await serve((request, response) => {
      if (request.url!.startsWith("/bad")) redirect(response, `ftp://${host}/${SECRET}`);
      else if (request.url!.startsWith("/first")) redirect(response, `/last/${encodeURIComponent(SECRET)}`);
      else response.writeHead(401, { "x-echo": request.headers.authorization }).end();
    });
    const route = { credential: credentialFor(host) };
    const response = await send(`${url}/first`, route);
    assert.deepEqual([response.url, response.headers["x-echo"]], [`${url}/last/[redacted]`, "Bearer [redacted]"]);
    await assert.rejects(send(`${url}/bad`, route), /ftp:.*\/\[redacted\]/);
  });

  test("is removed across chunks without holding up what comes before it", async () => {
    let open!: ServerResponse;
    const { url, host } = await serve((_, response) => (open = response).write(`é ${SECRET.slice(0, 9)}`));
    const { body } = await send(url, { credential: credentialFor(host) });
    const first = await body[Symbol.asyncIterator]().next();
    assert.equal(Buffer.from(first.value).toString(), "é ");
    open.end(`${SECRET.slice(9)} tok`);
    assert.equal(await text(body), "[redacted] tok");
  });

  test("is removed after decompression, and an encoding that would hide it is refused", async () => {
    const compressors: any = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync, zstd: String };
    const { url, host } = await serve((request, response) => {
      const encoding = request.url!.slice(1).split("?")[0]!;
      response.writeHead(200, { "content-encoding": encoding }).end(compressors[encoding](`<${SECRET}>`));
    });
    const route = { credential: credentialFor(host) };
    for (const encoding of ["gzip", "deflate", "br"])
      assert.equal(await read(`${url}/${encoding}`, route), "<[redacted]>");
    await assert.rejects(read(`${url}/zstd`, route), /compressed in a way that cannot be read/);
  });
});

describe("a body", () => {
  test("stops at the cap, endless or compressed, and its socket is closed", async () => {
    const bomb = gzipSync(Buffer.alloc(1 << 22));
    const { url, seen } = await serve((request, response) => {
      if (request.url === "/bomb") return response.writeHead(200, { "content-encoding": "gzip" }).end(bomb);
      const pour = () => response.write(Buffer.alloc(1 << 16), (error) => error ?? pour());
      return pour();
    });
    for (const path of ["/endless", "/bomb"]) {
      let bytes = 0;
      const reading = async () => {
        for await (const chunk of (await send(url + path, { maxBodyBytes: 100_000 })).body) bytes += chunk.length;
      };
      await assert.rejects(reading, { message: /larger than the limit of 100000 bytes/, sent: true });
      assert.equal(bytes, 100_000);
    }
    await new Promise((resolve) => (seen[0]!.socket.closed ? resolve(0) : seen[0]!.socket.on("close", resolve)));
  });

  test("arrives whole and unchanged for a slow reader", async () => {
    const bytes = Buffer.from(Array.from({ length: 1 << 20 }, (_, position) => position % 251));
    const { url, host } = await serve((request, response) => {
      if (request.url!.startsWith("/plain")) response.writeHead(200, { connection: "close" }).end(bytes);
      else response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(bytes));
    });
    for (const path of ["/plain", "/gzip"]) {
      const chunks = [];
      for await (const chunk of (await send(url + path, { credential: credentialFor(host) })).body) {
        chunks.push(chunk);
        for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
      }
      assert.ok(Buffer.concat(chunks).equals(bytes));
    }
  });

  test("frees its socket when the reader leaves, even in the middle of a wait", async () => {
    const { url, seen } = await serve((_, response) => response.flushHeaders());
    const chunks = (await send(url)).body[Symbol.asyncIterator]();
    const waiting = chunks.next();
    await Promise.all([chunks.return!(), once(seen[0]!.socket, "close")]);
    assert.equal((await waiting).done, true);
  });
});

describe("whether a request was sent", () => {
  test("is false when nothing listens, or when it was cancelled before it left", async () => {
    const [gone, live] = [await serve(), await serve()];
    await once(gone.server.close(), "close");
    await assert.rejects(send(gone.url), { message: /ECONNREFUSED/, sent: false });
    await assert.rejects(send(live.url, {}, { signal: AbortSignal.abort() }), { message: /cancelled/, sent: false });
    const controller = new AbortController();
    const connecting = send(live.url, {}, { signal: controller.signal });
    process.nextTick(() => controller.abort());
    await assert.rejects(connecting, { sent: false });
    await read(`${live.url}/later`);
    assert.deepEqual(
      live.seen.map(({ url }) => url),
      ["/later"],
    );
  });

  test("is true when a reused socket drops, and the request is not repeated", async () => {
    const { url, seen } = await serve((request, response) =>
      request.url === "/drop" ? response.destroy() : response.end(),
    );
    await read(url);
    await new Promise(setImmediate);
    await assert.rejects(send(`${url}/drop`), { sent: true });
    await read(url);
    assert.deepEqual(
      seen.map((request) => request.url),
      ["/", "/drop", "/"],
    );
    assert.equal(seen[0]!.socket, seen[1]!.socket);
  });

  test("is true when it is cancelled or stalls while the server holds it", async () => {
    const arrivals = new EventEmitter();
    const { url } = await serve(() => arrivals.emit("request"));
    const controller = new AbortController();
    arrivals.once("request", () => controller.abort());
    await assert.rejects(send(url, {}, { signal: controller.signal }), { message: /cancelled/, sent: true });
    await assert.rejects(send(url, { stallMs: 1 }), { message: /stalled/, sent: true });
  });
});
