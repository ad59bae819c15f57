import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { folderWith, runWrit } from "../../support/cli.ts";
import { EXAMPLE_PLUGINS } from "../../support/daemon.ts";

const shipped = (name: string) => readFileSync(join(EXAMPLE_PLUGINS, "..", name), "utf8");

/** No daemon runs in this file, and the environment is empty. */
function project(context: TestContext, files: Record<string, string>) {
  const cwd = folderWith(context, files);
  return Object.assign((...args: string[]) => runWrit(["policy", ...args], { cwd }), { cwd });
}

const DESK = `
toolsets:
  - name: desk
    kind: client
    exclude: [wipe]
    tools:
      wipe: {}
      pay: { input: { type: object, properties: { amount: { type: number } }, required: [amount] } }
roles: [{ name: all, allow: ["tool:workspace:*"] }]
profiles: [{ name: p, models: [], roleIds: [all] }]
agents: [{ name: clerk, profileId: p }]
`;

test("the quickstart passes its own tests, and fails them once its approval is deleted", async (context) => {
  const policy = project(context, {
    "toolsets/billing.ts": shipped("toolsets/billing.ts"),
    "tests.yaml": shipped("quickstart.test.yaml"),
    "good.yaml": shipped("quickstart.yaml"),
    "bad.yaml": shipped("quickstart.yaml").replace(/ {4}hooks:\n( {6}.*\n)+/, ""),
  });
  const good = await policy("test", "tests.yaml", "-f", "good.yaml");
  assert.deepEqual([good.code, good.stdout], [0, "6 passed, 0 failed.\n"]);
  const bad = await policy("test", "tests.yaml", "-f", "bad.yaml");
  assert.equal(bad.code, 1);
  assert.match(
    bad.stdout,
    /^tests.yaml:15: asks a person above 100\n {2}expected ask, got allow: role eu-refunds allows /,
  );
});

test("a misspelt agent, tool or field fails its test, though such a call would be denied", async (context) => {
  const tests = `agent: clerk
tests:
  - { tool: desk.wipe, expect: deny }
  - { tool: desk.pay, input: { amount: "5" }, expect: invalid }
  - { tool: desk.pai, expect: deny }
  - { tool: desk.pay, agent: clerck, expect: deny }
  - { tool: desk.pay, input: { amout: 5 }, expect: deny }
  - { tool: desk.pay, input: { amount: 5 }, expect: allow, reason: role none }
`;
  const { stdout } = await project(context, { "w.yaml": DESK, "t.yaml": tests })("test", "t.yaml", "-f", "w.yaml");
  assert.deepEqual(
    stdout.split("\n").filter((line) => !line.startsWith("t.yaml")),
    [
      "  There is no tool desk.pai (did you mean desk.pay?)",
      "  There is no agent clerck (did you mean clerk?)",
      "  expected deny, got invalid: The input does not fit: amount is required",
      '  expected a reason with "role none", got allow: role all allows tool:workspace:*',
      "2 passed, 4 failed.",
      "",
    ],
  );
});

test("a fault in either file is given with its line and cause", async (context) => {
  const policy = project(context, {
    "w.yaml": DESK,
    "broken.yaml": DESK.replace("profileId: p", "profileId: q"),
    "t.yaml": "tests:\n  - { agent: clerk, tool: desk.wipe, expect: deny }\n",
    "typo.yaml": "tests:\n  - tool: desk.wipe\n    expect: denied\n",
    "empty.yaml": "",
  });
  for (const [tests, file, message] of [
    ["typo.yaml", "w.yaml", /typo.yaml:3: tests\[0\].expect: must be one of "allow"/],
    ["empty.yaml", "w.yaml", /empty.yaml:1: tests: is required/],
    ["t.yaml", "broken.yaml", /broken.yaml:11: agents\[0\].profileId: there is no profile "q"/],
  ] as const) {
    const { code, stderr } = await policy("test", tests, "-f", file);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
});

test("no secret is needed, nothing is fetched and no process is started", async (context) => {
  let requests = 0;
  const server = createServer((_request, response) => response.end(String(requests++))).listen(0, "127.0.0.1");
  context.after(() => server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const marker = join(folderWith(context), "started");
  const policy = project(context, {
    "w.yaml": `
connections: [{ name: key, hosts: ["\${HOST}"], auth: { type: bearer, token: "\${TOKEN}" } }]
models: [{ name: big, api: openai-chat, baseUrl: "\${MODEL_URL}", model: big, connection: key }]
toolsets:
  - { name: remote, kind: mcp, url: "${url}/mcp", connection: key, exclude: [drop] }
  - { name: local, kind: mcp, command: touch, args: ["${marker}"], unsandboxed: true }
  - { name: rest, kind: openapi, spec: "${url}/openapi.json" }
roles: [{ name: r, allow: ["tool:workspace:remote.*", "tool:workspace:rest.getPet", "tool:workspace:local.*"] }]
profiles:
  - name: p
    models: [big]
    roleIds: [r]
    hooks:
      - { on: tool.before, do: block, tool: "tool:workspace:remote.send", when: "$count(input.to) > 1" }
      - { on: turn.end, do: notify, url: "\${WEBHOOK}" }
agents: [{ name: a, profileId: p }]
`,
    "t.yaml": `agent: a
tests:
  - { tool: remote.send, input: { to: [x] }, expect: allow }
  - { tool: remote.send, input: { to: [x, y] }, expect: block }
  - { tool: remote.drop, expect: deny }
  - { tool: rest.getPet, expect: allow }
  - { tool: rest.deletePet, expect: deny }
`,
  });
  const { stdout, stderr } = await policy("test", "t.yaml", "-f", "w.yaml");
  assert.equal(stdout, "5 passed, 0 failed.\n", stderr);
  assert.match(stderr, /toolset remote was not asked for its tools/);
  assert.equal((await policy("lint", "-f", "w.yaml")).stdout, "0 errors, 0 warnings.\n");
  assert.deepEqual([requests, existsSync(marker)], [0, false]);
});

test("lint lists every fault of a file by line, and fails on errors or, when strict, on warnings", async (context) => {
  const suspect = DESK.replace("[wipe]", "[wype]").replace(
    "roleIds: [all]",
    'roleIds: [all], hooks: [{ on: tool.before, do: ask, tool: "tool:workspace:desk.pai" }]',
  );
  const policy = project(context, {
    "suspect.yaml": suspect,
    "faulty.yaml": `roles:
  - { name: a, allow: [], deny: ["tool:*"] }
  - name: b
    allow:
      - tool:builtin:web.fech
      - tool: tool:builtin:web.fetch
        where:
          - { path: input.uri, op: exists, value: true }
`,
  });
  const { code, json } = await policy("lint", "-f", "faulty.yaml", "--json");
  assert.equal(code, 1);
  assert.deepEqual(
    json().findings.map(({ place, code }: any) => `${place} ${code}`),
    ["2 invalid", "5 unknown-builtin", "8 unknown-path", "2 unused-role", "3 unused-role"].map(
      (text) => `faulty.yaml:${text}`,
    ),
  );
  const lenient = await policy("lint", "-f", "suspect.yaml");
  assert.equal(lenient.code, 0);
  assert.match(lenient.stdout, /^suspect.yaml:10: warning: profile p, hooks\[0\].tool: .*did you mean .*desk.pay/m);
  assert.match(lenient.stdout, /^suspect.yaml:5: warning: toolset desk, exclude: "wype" matches none/m);
  assert.equal((await policy("lint", "-f", "suspect.yaml", "--strict")).code, 1);
});
