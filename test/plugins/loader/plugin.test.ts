import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { loadPlugin } from "../../../plugins/loader/plugin.ts";
import type { Send } from "../../../plugins/toolset.ts";
import {
  assertFails,
  contextOf,
  loadOrFail,
  openSandbox,
  outputOf,
  responseOf,
  writeFiles,
} from "../sandbox/harness.ts";

const ROOT = join(import.meta.dirname, "../../..");
const sandbox = openSandbox();

const SOURCE = `export default {
  description: "Grüße 😀",
  hosts: ["API.example.com:8443"],
  connection: "mail",
  tools: {
    first: { effect: "read", input: { type: "object" }, run() {} },
    greet: {
      description: "Greet",
      input: { type: "object", properties: { name: { type: "string" } } },
      run: (input: { name: string }) => \`Grüße,
\${input.name}\`,
    },
  },
};
`;

const load = (source: string | Uint8Array) => loadOrFail(join(writeFiles({ "mail.ts": source }), "mail.ts"), sandbox);

async function problemOf(
  files: Record<string, string | Uint8Array>,
  path = Object.keys(files)[0]!,
  folder = writeFiles(files),
) {
  const loaded = await loadPlugin(join(folder, path), sandbox);
  assert.ok("problem" in loaded, `${path} loaded`);
  assert.ok(!JSON.stringify(loaded.problem).includes(folder));
  return `${loaded.problem.file}:${loaded.problem.line} ${loaded.problem.message}`;
}

test("a manifest is read, and a tool is a write unless it says otherwise", async () => {
  const plugin = await load(SOURCE);
  const { name, description, hosts, connection } = plugin;
  assert.deepEqual([name, description, hosts, connection], ["mail", "Grüße 😀", ["api.example.com:8443"], "mail"]);
  assert.deepEqual(await plugin.list(contextOf().link), [
    { name: "first", description: "", input: { type: "object" }, effect: "read" },
    {
      name: "greet",
      description: "Greet",
      input: { type: "object", properties: { name: { type: "string" } } },
      effect: "write",
    },
  ]);
});

test("the version follows the code, and not its folder, byte order mark or line ends", async () => {
  const [clean, windows, edited] = await Promise.all(
    [SOURCE, `\ufeff${SOURCE.replaceAll("\n", "\r\n")}`, SOURCE.replace("Greet", "Hail")].map(load),
  );
  assert.equal(windows!.version, clean!.version);
  assert.notEqual(edited!.version, clean!.version);
  assert.equal(await outputOf(windows!, "greet", { name: "Zoë" }), "Grüße,\nZoë");
});

describe("a problem names its file and line", () => {
  const edits: [from: string, to: string, expected: RegExp][] = [
    ["hosts:", "host:", /^mail.ts:3 host is not a known field/],
    ["API.example.com:8443", "https://api.example.com", /^mail.ts:3 hosts holds "https:/],
    ["API.example.com:8443", "*.example.com", /^mail.ts:3 .* wildcard/],
    ["8443", "99999", /^mail.ts:3 .* not a host/],
    ['"mail"', "7", /^mail.ts:4 connection must be a string/],
    ['description: "Greet"', 'effect: "raed"', /^mail.ts:8 tools.greet.effect is "raed"/],
    ['description: "Greet"', 'efect: "read"', /^mail.ts:8 tools.greet.efect is not a known field/],
    [", run() {}", "", /^mail.ts:6 tools.first.run must be a function/],
    ["greet:", '"say.hello":', /^mail.ts:7 .* not a legal name/],
    ['"object", prop', '"array", prop', /^mail.ts:9 tools.greet.input must be a JSON Schema with type: "object"/],
    ['"string" }', '"text" }', /^mail.ts:9 tools.greet.input.properties.name.type must be .*string/],
    ['"string" }', '"string", maxLenght: 3 }', /^mail.ts:9 .*"maxLenght" is not a keyword/],
    ['"string" }', '"string", pattern: "(" }', /^mail.ts:9 .*Invalid regular expression/],
    ['"string" }', '"string", pattern: /a/ }', /^mail.ts:9 .*pattern must be string/],
    ['type: "string"', '$ref: "other.json"', /^mail.ts:9 .*can't resolve reference/],
    ['"Greet",', '"Greet",,', /^mail.ts:8 Expected/],
    ['"Greet"', "missing.value", /^mail.ts:8 ReferenceError: missing is not defined/],
    ['"Greet"', 'await fetch("https://example.com")', /^mail.ts:8 .*not in top-level code/],
    ['"Greet"', "await new Promise(() => {})", /top-level await never finishes/],
    ["export default", "export const toolset =", /default export is missing/],
    [
      "export",
      'import { readFileSync } from "node:fs"; readFileSync("x");\nexport',
      /^mail.ts:1 "node:fs" is part of Node/,
    ],
    ["export", '\nimport "child_process"; export', /^mail.ts:2 "child_process" is part of Node/],
    ["export", 'import "left-pad"; export', /^mail.ts:1 .*Install it in mail\/node_modules/],
    ["export", 'import "https://example.com/a.js"; export', /^mail.ts:1 .*from the network/],
  ];
  for (const [from, to, expected] of edits) {
    test(to.trim() || `without${from}`, async () => {
      assert.match(await problemOf({ "mail.ts": SOURCE.replace(from, to) }), expected);
    });
  }
});

test("a file that is not UTF-8, or not there, is refused", async () => {
  for (const bytes of [Buffer.from(SOURCE, "latin1"), Buffer.from(`\ufeff${SOURCE}`, "utf16le")]) {
    assert.match(await problemOf({ "mail.ts": bytes }), /Save it as UTF-8/);
  }
  assert.match(JSON.stringify(await loadPlugin("nowhere.ts", sandbox)), /no plugin at nowhere\.ts/);
});

test("nothing outside the plugin can be imported, by path, link or wildcard", async () => {
  const outside = { "secret.json": '{ "key": 1 }', "mail-private/secret.json": "1" };
  const importing = (path: string) => `import secret from "${path}"; console.log(secret); ${SOURCE}`;
  const refused = /^mail(\/index)?.ts:1 secret.json is outside the plugin/;
  assert.match(await problemOf({ "mail.ts": importing("./secret.json"), ...outside }), refused);
  assert.match(await problemOf({ "mail/index.ts": importing("../mail-private/secret.json"), ...outside }), refused);
  const wildcard = `import("../mail-private/" + globalThis.name + ".json"); ${SOURCE}`;
  assert.match(await problemOf({ "mail/index.ts": wildcard, ...outside }), refused);
  const folder = writeFiles({ "mail/index.ts": importing("./link.json"), ...outside });
  symlinkSync("../secret.json", join(folder, "mail/link.json"));
  assert.match(await problemOf({}, "mail", folder), refused);
});

test("a folder uses its own files and packages", async () => {
  const folder = writeFiles({
    "forms/index.ts": `import { z } from "zod"; import { check, Form } from "./lib/check.ts";
      export default { tools: { check: { input: z.toJSONSchema(Form), run: check } } };`,
    "forms/lib/check.ts": `import * as z from "zod";
      export const Form = z.object({ email: z.email() });
      export function check(input: unknown) { if (!Form.safeParse(input).success) throw new Error("bad"); return true; }`,
  });
  const filter = (path: string) => !/\/zod\/(src|v3)$|\.(c?ts|cjs)$/.test(path);
  cpSync(join(ROOT, "node_modules/zod"), join(folder, "forms/node_modules/zod"), { recursive: true, filter });
  const plugin = await loadOrFail(join(folder, "forms"), sandbox);
  assert.deepEqual(plugin.tools[0]!.input.required, ["email"]);
  assert.equal(await outputOf(plugin, "check", { email: "a@example.com" }), true);
  await assertFails(plugin.call("check", { email: "a" }, contextOf()), "error", /bad \(at forms\/lib\/check\.ts:3:/);
});

describe("the examples", () => {
  test("billing works offline", async () => {
    const billing = await loadOrFail(join(ROOT, "config/toolsets/billing.ts"), sandbox);
    const input = { order: "A1", region: "eu", amount: 20 };
    assert.deepEqual(await outputOf(billing, "refund", input), { refunded: true, ...input });
    assert.equal((await outputOf(billing, "lookup", { order: "A2" })).region, "us");
  });

  test("github keeps a model's text as text", async () => {
    const github = await loadOrFail(join(ROOT, "config/toolsets/github.ts"), sandbox);
    const requests: string[] = [];
    const send: Send = async ({ method, url, body }) => {
      requests.push(`${method} ${url} ${Buffer.from(body ?? "").toString()}`.trim());
      return responseOf(url, method === "GET" ? '[{ "number": 1, "html_url": "u" }]' : '{ "html_url": "c" }');
    };
    const input = { owner: "a/../b", repo: "c?d#e" };
    const listed = await outputOf(github, "list_issues", { ...input, labels: "x&state=all" }, contextOf({ send }));
    assert.deepEqual(listed, [{ number: 1, url: "u" }]);
    const elsewhere = contextOf({ send, config: { baseUrl: "https://git.example.com/api/v3/" } });
    assert.deepEqual(await outputOf(github, "comment", { owner: "a", repo: "b", number: 1, body: '"' }, elsewhere), {
      url: "c",
    });
    await assertFails(
      github.call("get_issue", { owner: "..", repo: "b", number: 1 }, elsewhere),
      "error",
      /not a name/,
    );
    assert.deepEqual(requests, [
      "GET https://api.github.com/repos/a%2F..%2Fb/c%3Fd%23e/issues?labels=x%26state%3Dall",
      'POST https://git.example.com/api/v3/repos/a/b/issues/1/comments {"body":"\\""}',
    ]);
  });
});
