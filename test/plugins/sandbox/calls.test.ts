import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, test } from "node:test";
import { OutboundError, type OutboundRequest, type Send } from "../../../plugins/toolset.ts";
import { assertFails, contextOf, heldRequests, MIB, openSandbox, outputOf, pluginOf, responseOf } from "./harness.ts";

const sandbox = openSandbox();
const run = async (body: string, context = contextOf(), input = {}) =>
  (await pluginOf(sandbox, { probe: body })).call("probe", input, context);
const evaluate = async (body: string, context = contextOf(), input = {}) =>
  outputOf(await pluginOf(sandbox, { probe: body }), "probe", input, context);

describe("a call", () => {
  test("sees its input and context, and nothing of the link", async () => {
    const { agent, identity, thread, idempotencyKey } = contextOf();
    const input = { text: "\ufeffé😀\u0000\ud800" };
    const output = await evaluate("return { input, ctx }", contextOf({ config: { a: 1 } }), input);
    assert.deepEqual(output, { input, ctx: { agent, identity, thread, idempotencyKey, config: { a: 1 } } });
  });

  test("starts from fresh state, whether the one before returned, threw, waited or grew", async () => {
    const spoil = "count++; globalThis.left = input; Array.prototype.left = 1; seen.set(count, 'x'.repeat(999));";
    const plugin = await pluginOf(
      sandbox,
      {
        look: "return [count, seen.size, typeof globalThis.left, typeof [].left]",
        returns: spoil,
        throws: `${spoil} throw new Error()`,
        waits: `${spoil} setInterval(() => count++, 1); await new Promise((done) => setTimeout(done, 2))`,
        fills: `${spoil} for (let i = 0; i < 3000; i++) seen.set(i, { i })`,
        grows: `${spoil} seen.set(0, new Uint8Array(4e6).fill(1))`,
      },
      "let count = 0; const seen = new Map()",
    );
    for (const tool of ["returns", "throws", "waits", "fills", "grows"]) {
      const [, together] = await Promise.all([plugin.call(tool, {}, contextOf()), outputOf(plugin, "look")]);
      for (const state of [together, await outputOf(plugin, "look")]) {
        assert.deepEqual(state, [0, 0, "undefined", "undefined"], tool);
      }
    }
  });

  test("gets random values of its own", async () => {
    const key = "await crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, true, ['encrypt'])";
    const body = `return [Math.random(), crypto.randomUUID(), new Uint8Array(await crypto.subtle.exportKey("raw", ${key})).join()]`;
    const plugin = await pluginOf(sandbox, { draw: body }, "globalThis.early = Math.random()");
    const draws = [await outputOf(plugin, "draw"), await outputOf(plugin, "draw"), await outputOf(plugin, "draw")];
    assert.equal(new Set(draws.flat()).size, 9);
  });

  test("has no files, environment or processes", async () => {
    const names = ["process", "require", "Buffer", "std", "os", "askHost", "WebAssembly"];
    assert.deepEqual(
      await evaluate("return input.names.filter((name) => name in globalThis)", contextOf(), { names }),
      [],
    );
    await assertFails(run("return await import(input.name)", contextOf(), { name: "node:fs" }), "error", /module/);
  });

  test("has the web's encoders, hashes and timers, and runs in UTC", async () => {
    const output = await evaluate(`
      const order = [];
      clearTimeout(setTimeout(() => order.push("cleared")));
      setTimeout(() => { order.push(1); Promise.resolve().then(() => order.push(2)); });
      await new Promise((done) => setTimeout(() => done(order.push(3)), 2));
      const bytes = new TextEncoder().encode("é");
      const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
      return [order, new TextDecoder().decode(bytes), btoa(String.fromCharCode(...hash)), atob("YQ=="), new Date(0).getHours()];`);
    assert.deepEqual(output, [[1, 2, 3], "é", createHash("sha256").update("é").digest("base64"), "a", 0]);
    await assertFails(run("return (1234.5).toLocaleString('de')"), "error", /no Intl/);
  });

  test("reads and builds URLs as Node does", async () => {
    const body = `
      const url = new URL("../ü/./x y?a=1&b=%zz+c&a=2#h", "https://BÜCHER.example:443/p/q/");
      const seen = [url.href, url.origin, url.searchParams.getAll("a"), url.searchParams.get("b")];
      url.searchParams.set("a", "x&y=z #!'()~*é");
      url.searchParams.append("0", "");
      url.searchParams.delete("b");
      url.searchParams.sort();
      url.pathname = "/a?b";
      seen.push(url.toString());
      url.search = "?fresh=1";
      return [...seen, [...url.searchParams], URL.canParse("nowhere"), String(new URLSearchParams({ k: "1 2" })), JSON.stringify(url)];`;
    // oxlint-disable-next-line typescript/no-implied-eval
    assert.deepEqual(await evaluate(body), new Function(body)());
  });

  test("logs a bounded number of bounded lines", async () => {
    const lines: string[][] = [];
    const body =
      "ctx.log('a', { b: 1 }); console.warn(new Error('w')); for (let i = 0; i < 200; i++) console.error('x'.repeat(9000))";
    assert.equal(await evaluate(body, contextOf({ log: (...line) => lines.push(line) })), null);
    assert.deepEqual(lines.slice(0, 2), [
      ["info", 'a {"b":1}'],
      ["warn", "Error: w"],
    ]);
    assert.equal(lines.length, 101);
    assert.equal(lines[2]![1]!.length, 4001);
    assert.match(lines[100]![1]!, /rest are dropped/);
  });

  test("that throws is an error that names its line, with the stack in the log", async () => {
    const lines: string[] = [];
    const plugin = await pluginOf(
      sandbox,
      { outer: "await null; inner(); return 1" },
      "function inner(): never { throw new RangeError('no') }",
    );
    const outcome = plugin.call("outer", {}, contextOf({ log: (_, line) => lines.push(line) }));
    await assertFails(outcome, "error", /^RangeError: no \(at probe\.ts:1:\d+\)$/);
    assert.match(lines.join(), /at inner \(probe\.ts:1:\d+\)\n +at run \(probe\.ts:2:\d+\)$/);
    await assertFails(plugin.call("toString", {}, contextOf()), "error", /no tool "toString"/);
    await assertFails(run("throw { code: 7 }"), "error", /^{"code":7}$/);
    await assertFails(run("const deeper = (): number => deeper() + 1; deeper()"), "error", /call stack/);
    await assertFails(run("await new Promise(() => setTimeout(() => { throw new Error('late') }))"), "error", /late/);
  });

  test("that ran but has no usable answer is interrupted", async () => {
    const small = () => contextOf({ maxOutputBytes: 100 });
    assert.equal((await evaluate("return 'x'.repeat(98)", small())).length, 98);
    await assertFails(run("return 'x'.repeat(99)", small()), "interrupted", /limit of 100 bytes/);
    await assertFails(run("return 'é'.repeat(50)", small()), "interrupted", /limit of 100 bytes/);
    await assertFails(run("return 1n"), "interrupted", /cannot be written as JSON/);
    await assertFails(run("await new Promise(() => {})"), "interrupted", /nothing can settle/);
  });
});

describe("fetch", () => {
  const ADDRESS = '"https://api.example.com/"';
  const failing = (error: Error) => contextOf({ send: () => Promise.reject(error) });

  test("sends text, forms and bytes through the link, and reads the answer", async () => {
    const requests: OutboundRequest[] = [];
    const send: Send = async (request) => {
      requests.push(request);
      return responseOf(request.url, Uint8Array.of(0x22, 0xc3), Uint8Array.of(0xa9, 0x22));
    };
    const output = await evaluate(
      `await fetch(${ADDRESS}, { method: "post", body: "é", headers: { "X-Key": "1" } });
      await fetch(new Request(${ADDRESS}, { method: "PUT", body: new URLSearchParams({ a: "b c" }) }));
      const reply = await fetch(new URL(${ADDRESS}), { method: "PUT", body: Uint8Array.of(0, 1, 2).subarray(1) });
      return [reply.ok, reply.status, reply.headers.get("Content-Type"), (await reply.clone().bytes()).length, await reply.json()];`,
      contextOf({ send }),
    );
    assert.deepEqual(output, [true, 200, "application/json", 4, "é"]);
    assert.deepEqual(
      requests.map(({ method, headers, body }) => [method, headers, Buffer.from(body!).toString()]),
      [
        ["POST", { "content-type": "text/plain;charset=UTF-8", "x-key": "1" }, "é"],
        ["PUT", { "content-type": "application/x-www-form-urlencoded;charset=UTF-8" }, "a=b+c"],
        ["PUT", {}, "\u0001\u0002"],
      ],
    );
  });

  test("has at most eight requests open, and gives each its own answer", async () => {
    const { send, held, arrived } = heldRequests();
    const body = `return Promise.all(Array.from({ length: 10 }, async () => (await fetch(${ADDRESS})).json()))`;
    const output = evaluate(body, contextOf({ send }));
    await arrived(8);
    assert.equal(held.length, 8);
    for (let index = 7; index >= 0; index--) held[index]!.answer(String(index));
    await arrived(10);
    for (const index of [9, 8]) held[index]!.answer(String(index));
    assert.deepEqual(await output, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  test("makes a throw an error only when no request is in doubt", async () => {
    const get = `await fetch(${ADDRESS})`;
    const answering = (...chunks: (string | Error)[]) =>
      contextOf({ send: async ({ url }) => responseOf(url, ...chunks) });
    await assertFails(run(get), "error", /fetch failed: The host is not allowed\. \(at probe\.ts:2:/);
    await assertFails(run(`${get}; throw new Error("declined")`, answering("{}")), "error", /declined/);
    await assertFails(run(get, failing(new OutboundError("reset", true))), "interrupted", /reset/);
    await assertFails(run(get, answering("{", new OutboundError("cut", true))), "interrupted", /cut/);
    const rethrow = `try { ${get} } catch { throw new Error("mine") }`;
    await assertFails(run(rethrow, failing(new OutboundError("reset", true))), "interrupted", /mine/);
    assert.equal(await evaluate(`try { ${get} } catch { return 1 }`, failing(new OutboundError("reset", true))), 1);
  });

  test("aborts a request that the tool gives up on or leaves behind", async () => {
    const { send, held } = heldRequests();
    const timedOut = `await fetch(${ADDRESS}, { signal: AbortSignal.timeout(1) })`;
    await assertFails(run(timedOut, contextOf({ send })), "interrupted", /TimeoutError/);
    const left = `fetch(${ADDRESS}); await new Promise((done) => setTimeout(done)); throw new Error("left")`;
    await assertFails(run(left, contextOf({ send })), "interrupted", /left/);
    const early = `await fetch(${ADDRESS}, { signal: AbortSignal.abort() })`;
    await assertFails(run(early, contextOf({ send })), "error", /AbortError/);
    assert.deepEqual(
      held.map(({ signal }) => signal.aborted),
      [true, true],
    );
  });

  test("can read a response of the largest size allowed", async () => {
    const send: Send = async ({ url }) => responseOf(url, `"${"€".repeat(30_000)}${"x".repeat(2 * MIB - 90_002)}"`);
    const body = `return (await (await fetch(${ADDRESS})).json()).length`;
    assert.equal(await evaluate(body, contextOf({ send })), 2 * MIB - 60_002);
  });

  test("stops reading an endless body, and refuses one that is too large to send", async () => {
    let chunks = 0;
    async function* endless() {
      for (; ; chunks++) yield new Uint8Array(MIB);
    }
    const send: Send = async ({ url }) => ({ ...responseOf(url), body: endless() });
    await assertFails(run(`await fetch(${ADDRESS})`, contextOf({ send })), "interrupted", /limit of 2 MiB/);
    assert.equal(chunks, 2);
    const upload = (body: string) => run(`await fetch(${ADDRESS}, { method: "POST", body: ${body} })`);
    await assertFails(upload("new Uint8Array(5e6)"), "error", /limit of 2 MiB/);
    await assertFails(upload("{ a: 1 }"), "error", /use JSON\.stringify/);
  });
});

describe("JSONata", () => {
  test("gives a value, nothing or an error", async () => {
    const data = { items: [{ price: 2 }, { price: 3 }], none: null };
    assert.deepEqual(await sandbox.evaluate("$sum(items.price)", data), { value: 5 });
    assert.deepEqual(await sandbox.evaluate("items.price", data), { value: [2, 3] });
    assert.deepEqual(await sandbox.evaluate("$base64decode($base64encode('a'))", data), { value: "a" });
    assert.deepEqual(await sandbox.evaluate("none", data), { value: null });
    assert.deepEqual(await sandbox.evaluate("missing", data), { value: undefined });
    for (const expression of ["1 + 'a'", "$sum", "function($x) { $x }", "1 / 0", "(", "$error('no')"]) {
      assert.ok("error" in (await sandbox.evaluate(expression, data)), expression);
    }
    assert.ok("error" in (await sandbox.evaluate("1", { big: 1n })));
  });

  test("reports a syntax problem with its position, and runs nothing to find it", async () => {
    assert.equal(await sandbox.checkExpression("$error('never run')"), undefined);
    assert.match((await sandbox.checkExpression("a > (1 +"))!, /position 8/);
  });
});
