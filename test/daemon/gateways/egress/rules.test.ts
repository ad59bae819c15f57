import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import fc from "fast-check";
import { isPublicAddress } from "../../../../daemon/gateways/egress/address.ts";
import { isMeantFor } from "../../../../daemon/gateways/egress/credential.ts";
import { firstHop, nextHop } from "../../../../daemon/gateways/egress/hop.ts";
import { HOST_PATTERN, matchesHost } from "../../../../daemon/gateways/egress/hosts.ts";
import { createRedactor } from "../../../../daemon/gateways/egress/redact.ts";

const words = (text: string) => text.trim().split(/\s+/);

describe("the address rule", () => {
  test("refuses every address that is not plainly public, however it is written", () => {
    const refused = words(`
      127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.64.0.1
      192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16 2130706433 0x7f.1 0177.0.0.1
      :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::7f00:1
      ::ffff:0:a00:1 64:ff9b::7f00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 example.com`);
    assert.deepEqual(refused.filter(isPublicAddress), []);
  });

  test("passes public addresses, mapped or through NAT64 too", () => {
    const passed = words("8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808");
    assert.deepEqual(passed.filter(isPublicAddress), passed);
  });
});

describe("a list of hosts", () => {
  test("matches whole names, subdomains by wildcard, and a port if it gives one", () => {
    const cases: [string, string, boolean][] = [
      ["API.example.com", "https://api.EXAMPLE.com:8443/x", true],
      ["example.com", "https://api.example.com", false],
      ["example.com", "https://example.com.evil.test", false],
      ["example.com", "https://example.com@evil.test", false],
      ["*.example.com", "https://a.b.example.com", true],
      ["*.example.com", "https://example.com", false],
      ["*.example.com", "https://badexample.com", false],
      ["example.com:443", "https://example.com", true],
      ["example.com:443", "http://example.com", false],
      ["127.0.0.1:81", "http://0x7f.1:81", true],
      ["[0:0:0:0:0:0:0:1]:81", "http://[::1]:81", true],
      ["*", "https://example.com", false],
    ];
    for (const [entry, url, listed] of cases)
      assert.equal(matchesHost([entry], new URL(url)), listed, `${entry} ${url}`);
  });

  test("has a pattern that refuses URLs, paths and impossible ports", () => {
    const pattern = new RegExp(HOST_PATTERN, "u");
    const good = words("example.com *.example.com my_db:5432 10.0.0.1:65535 [::1] [::1]:80");
    const bad = words("https://example.com example.com/ * *.* a.*.com a:0 a:65536 a: ::1 a..b user@a");
    assert.deepEqual(
      [...good, ...bad].filter((entry) => pattern.test(entry)),
      good,
    );
  });
});

describe("a credential", () => {
  const credential = (...hosts: string[]) => ({ hosts, headers: {}, query: {}, secrets: [] });

  test("crosses a network unencrypted only to a port that its hosts name", () => {
    const meant = (entry: string, url: string) => isMeantFor(credential(entry), new URL(url));
    assert.equal(meant("example.com", "https://example.com:8443"), true);
    assert.equal(meant("example.com", "http://other.test"), false);
    assert.equal(meant("localhost", "http://localhost:11434"), true);
    assert.equal(meant("gpu.lan:8000", "http://gpu.lan:8000"), true);
    assert.throws(() => meant("example.com", "http://example.com"), /unencrypted; use https, or list example.com:80/);
    assert.throws(() => meant("example.com:443", "http://example.com:443"), /unencrypted; use https$/);
  });

  test("follows a redirect up to https, and never down to http", () => {
    const both = credential("example.com:80", "example.com:443");
    const from = (url: string) => firstHop({ url, method: "GET", headers: {} }, both);
    assert.equal(nextHop(from("http://example.com"), 301, "https://example.com/").credential, both);
    assert.equal(nextHop(from("https://example.com"), 301, "http://example.com/").credential, undefined);
  });
});

describe("the redactor", () => {
  const secret = 'sk/Ab+9 "é😀\\%25?>~~~Zq';
  const redactor = createRedactor([secret]);
  const unitEscapes = (text: string) =>
    text.replace(/[^a-z]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const forms = {
    plain: secret,
    url: encodeURIComponent(secret),
    "lower-case url": encodeURIComponent(secret).replace(/%../g, (hex) => hex.toLowerCase()),
    "url twice": encodeURIComponent(encodeURIComponent(secret)),
    form: new URLSearchParams({ s: secret }).toString().slice(2),
    json: JSON.stringify(secret).slice(1, -1),
    "json with slashes": JSON.stringify(secret).slice(1, -1).replace("/", "\\/"),
    "json with units": unitEscapes(secret),
    "json in json": JSON.stringify(JSON.stringify(secret).slice(1, -1)).slice(1, -1),
    base64: Buffer.from(secret).toString("base64"),
    bytes: Buffer.from(secret).toString("latin1"),
  };

  test("removes each form of a secret, wherever a stream splits it", () => {
    for (const [name, form] of Object.entries(forms)) {
      const text = `<${form}|${form}>`;
      assert.equal(redactor.text(text), "<[redacted]|[redacted]>", name);
      for (let split = 0; split <= text.length; split++) {
        const stream = redactor.stream();
        const streamed = stream.push(text.slice(0, split)) + stream.push(text.slice(split)) + stream.end();
        assert.equal(streamed, "<[redacted]|[redacted]>", `${name} at ${split}`);
      }
    }
  });

  test("finds a secret inside longer base64, at any alignment and in either alphabet", () => {
    for (const encoding of ["base64", "base64url"] as const) {
      for (const before of ["", "u", "u:"]) {
        const encoded = Buffer.from(`${before}${secret}!`).toString(encoding);
        assert.match(redactor.text(encoded), /^.{0,3}\[redacted\].{0,5}$/);
        assert.match(redactor.text(encodeURIComponent(encoded)), /^.{0,3}\[redacted\].{0,9}$/);
      }
    }
  });

  test("gives the same text however a stream is cut, and leaves no secret in it", () => {
    const text = (minLength: number) =>
      fc.string({ unit: fc.constantFrom(...words("a b % 2 5 \\ é 😀")), minLength, maxLength: 8 });
    const property = fc.property(
      text(4),
      text(4),
      fc.array(fc.oneof(text(0), fc.nat(1))),
      fc.nat(5),
      (a, b, parts, size) => {
        const input = parts.map((part) => (typeof part === "string" ? part : [a, b][part])).join("");
        const both = createRedactor([a, b]);
        const stream = both.stream();
        const pieces = input.match(new RegExp(`.{1,${size + 1}}`, "g")) ?? [];
        const output = pieces.map((piece) => stream.push(piece)).join("") + stream.end();
        assert.equal(output, both.text(input));
        assert.ok(!output.includes(a) && !output.includes(b));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test("holds back only what could begin a secret", () => {
    const stream = redactor.stream();
    assert.equal(stream.push("data: 100% sure\n\n"), "data: 100% sure\n\n");
    assert.equal(stream.push("a task/A"), "a ta");
    assert.equal(stream.push("ll done."), "sk/All done.");
  });

  test("covers keys, numbers and nested values", () => {
    const json = JSON.parse('{"__proto__":{"hunter2":["my hunter2",904512,7,null]}}');
    const clean = createRedactor(["hunter2", "904512"]).value(json);
    assert.equal(JSON.stringify(clean), '{"__proto__":{"[redacted]":["my [redacted]","[redacted]",7,null]}}');
  });

  test("takes a secret as long as a private key, and the longer of two that start alike", () => {
    const long = randomBytes(6000).toString("base64");
    assert.equal(createRedactor([long.slice(0, 20), long]).text(`(${long})`), "([redacted])");
  });

  test("leaves text alone for an empty or one-letter stand-in", () => {
    assert.equal(createRedactor(["", "x"]).text("index"), "index");
  });
});
