import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { KINDS } from "../../../daemon/cli/kinds.ts";
import { folderWith, runWrit, writFor } from "../../support/cli.ts";
import { EXAMPLE_PLUGINS, useDaemon } from "../../support/daemon.ts";
import { startMockModel } from "../../support/mock-model.ts";

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });

const SECRET = "s3cret-of-the-crm";

const API = `openapi: 3.1.0
info: { title: Pets, version: "1" }
servers: [{ url: "https://pets.example.com" }]
paths: { /pets: { get: { operationId: list, description: "Costs \${PRICE}" } } }`;

const EVERYTHING = `managedBy: git
identities: [{ name: Zoë, attributes: { team: "$\${not a variable}" } }]
connections:
  - { name: crm, hosts: [crm.example.com], auth: { type: bearer, token: "\${CRM_KEY}" } }
  - { name: crm, owner: Zoë, hosts: [crm.example.com], auth: { type: header, name: x-key, value: "\${CRM_KEY}" } }
toolsets:
  - { name: billing, kind: plugin, exclude: [lookup] }
  - { name: pets, kind: openapi, spec: apis/pets.yaml, connection: crm }
  - { name: app, kind: client, tools: { confirm: { description: Confirm } } }
models: [{ name: crm/large, api: anthropic, baseUrl: "https://crm.example.com/v1", model: large, connection: crm }]
roles:
  - name: refunds
    allow: [{ tool: "tool:workspace:billing.refund", where: [{ path: input.amount, op: lte, value: 100 }] }, "tool:builtin:web.*"]
    deny: ["tool:builtin:web.fetch"]
profiles: [{ name: support, models: [builtin/script], roleIds: [refunds], systemPrompt: "Say $\${NAME}.\\nBe kind." }]
agents:
  - name: support
    profileId: support
    identity: Zoë
    budget: { maxTurns: 5 }
    schedules: [{ name: yearly, cron: "0 9 1 1 *", timezone: Europe/Berlin, input: Report }]
    subscriptions: [{ name: big, feed: orders, where: [{ path: input.total, op: gt, value: 9 }] }]
feeds: [{ name: orders, ingest: { verify: bearer, secret: "\${CRM_KEY}" } }]
`;

async function setUp(context: any, files: Record<string, string> = {}, env = {}) {
  const workspace = await daemon.workspace();
  const cwd = folderWith(context, { "git/all.yaml": EVERYTHING, "git/apis/pets.yaml": API, ...files });
  const writ = writFor(daemon, workspace, { cwd, env: { CRM_KEY: SECRET, ...env } });
  const applyText = (stdin: string, ...flags: string[]) =>
    writFor(daemon, workspace, { stdin, cwd: `${cwd}/git`, env: { CRM_KEY: SECRET } })("apply", "-f", "-", ...flags);
  return { workspace, writ, applyText };
}

test("an export holds names and no secret, and applying it changes nothing", async (context) => {
  const { workspace, writ, applyText } = await setUp(context);
  const applied = await writ("apply", "-f", "git/all.yaml");
  assert.match(applied.stdout, /^\+ identities\/Zoë\n.*\n\d+ created; 0 unchanged.\n$/s, applied.stderr);
  const log = await workspace.get("/v1/audit");
  for (const flags of [[], ["--json"]]) {
    const { stdout } = await writ("export", ...flags);
    assert.doesNotMatch(stdout, new RegExp(`${SECRET}|_[0-9A-Za-z]{20}`));
    assert.match(stdout, /pets.example.com.*Europe\/Berlin.*input.total/s);
    assert.match((await applyText(stdout)).stdout, /^No changes; \d+ unchanged.\n$/);
  }
  assert.deepEqual(await workspace.get("/v1/audit"), log);
  assert.equal((await workspace.get("/v1/profiles/support")).systemPrompt, "Say ${NAME}.\nBe kind.");

  const exported = (await writ("export", "--json")).json();
  const copy = await setUp(context);
  const connections = exported.connections.map((entry: any) => ({
    ...entry,
    auth: { type: "bearer", token: "another" },
  }));
  const feeds = [{ name: "orders", ingest: { verify: "bearer", secret: "another" } }];
  assert.equal((await copy.applyText(JSON.stringify({ ...exported, connections, feeds }))).code, 0);
  assert.deepEqual((await copy.writ("export", "--json")).json(), exported);
});

test("applying an export does not vouch for an address that a key wrote", async (context) => {
  const { workspace, writ, applyText } = await setUp(context);
  const mock = await startMockModel();
  context.after(() => mock.close());
  await (await workspace.key()).post("/v1/models", {
    name: "m",
    api: "openai-chat",
    baseUrl: mock.baseUrl,
    model: "m",
  });
  const agent = await workspace.agent({ models: ["m"] });
  assert.match((await applyText((await writ("export")).stdout)).stdout, /^No changes/);
  assert.deepEqual([(await agent.run("Hello")).status, mock.requests], ["failed", []]);
});

test("a dry run shows changes and access but changes nothing, and --prune removes what the file dropped", async (context) => {
  const { workspace, writ, applyText } = await setUp(context);
  await writ("apply", "-f", "git/all.yaml");
  const edited = EVERYTHING.replace("value: 100", "value: 900").replace(/.*name: app.*\n/, "");
  const { stdout } = await applyText(edited, "--dry-run", "--prune");
  assert.match(
    stdout,
    /^~ roles\/refunds\n- toolsets\/app\n1 to update, 1 to delete; \d+ unchanged. This was a dry run./,
  );
  assert.match(stdout, /support.*billing.refund.*lte 900/s);
  const amounts = Array.from({ length: 200 }, (_, amount) => amount).join();
  const listed = await applyText(EVERYTHING.replace("op: lte, value: 100", `op: in, value: [${amounts}]`), "--dry-run");
  assert.ok(listed.stdout.includes(`input.amount in [${amounts}]`), listed.stdout);
  assert.equal((await workspace.get("/v1/roles/refunds")).version, 1);
  await applyText(edited, "--prune");
  assert.equal((await workspace.send("GET", "/v1/toolsets/app")).status, 404);
  assert.match((await writ("apply", "-f", "a.yaml", "-f", "b.yaml", "--prune")).stderr, /Give one file/);
});

test("the manual's example applies", async (context) => {
  const manual = readFileSync(new URL("../../../docs/workspace-files.md", import.meta.url), "utf8");
  const { writ } = await setUp(
    context,
    { "workspace.yaml": /```yaml\n(.*?)```/s.exec(manual)![1] },
    { CRM_TOKEN: SECRET },
  );
  const { stdout, stderr } = await writ("apply", "-f", "workspace.yaml", "--prune");
  assert.deepEqual([stdout.split("\n").at(-2), stderr], ["5 created; 0 unchanged.", ""]);
});

test("the daemon's refusals and warnings come back with the file's lines", async (context) => {
  const good = "roles:\n  - name: refunds\n    allow:\n      - tool:builtin:web.*\n";
  const files = {
    "deny.yaml": `${good}---\nroles:\n  - name: b\n    allow: []\n    deny:\n      - tool:*\n`,
    "name.yaml": `profiles:\n  - name: p\n    models: []\n    roleIds:\n      - WebOnli\n${good}`,
    "kind.yaml": `${good}agent: []`,
    "spec.yaml": "toolsets:\n  - name: pets\n    kind: openapi\n    spec: gone.json",
    "empty.yaml": "",
    "idle.yaml": `${good}      - tool:workspace:crm.*\nagents:\n`,
  };
  const { workspace, writ } = await setUp(context, files, { CRM_KEY: undefined });
  const refusals = {
    "deny.yaml": /^writ: deny.yaml:10: roles\[1\].deny\[0\]: /,
    "name.yaml":
      /^writ: name.yaml:5: profiles\[0\].roleIds\[0\]: there is no role "WebOnli" \(did you mean WebOnly\?\)/,
    "kind.yaml": /^writ: kind.yaml:5: agent: is not a known field/,
    "spec.yaml": /^writ: spec.yaml:4: toolsets\[0\].spec: gone.json: there is no such file/,
    "empty.yaml": /^writ: empty.yaml:1: this is empty/,
    "git/all.yaml": /^writ: git\/all.yaml:4: connections\[0\].auth.token: the variable CRM_KEY is empty or not set/,
    git: /^writ: git: it is a folder/,
  };
  for (const [file, message] of Object.entries(refusals)) {
    const { code, stderr } = await writ("apply", "-f", file);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
  assert.equal((await workspace.send("GET", "/v1/roles/refunds")).status, 404);
  assert.match((await writ("apply", "-f", "idle.yaml")).stderr, /^idle.yaml:5: warning: roles\[0\].allow\[1\]: /);
});

test("get, permissions and check show names and reasons, and offer the name that was meant", async (context) => {
  const { writ } = await setUp(context);
  await writ("apply", "-f", "git/all.yaml");
  assert.match(
    (await writ("get", "agents")).stdout,
    /^NAME +STATUS +PROFILE +IDENTITY +BUDGET\nsupport +active +support +Zoë /,
  );
  assert.match((await writ("get", "model", "crm/large")).stdout, /^api: anthropic$/m);
  const two = await writ("get", "roles", "--limit", "2", "--json");
  assert.deepEqual([two.json().length, two.stderr], [2, "These are the first 2. Raise --limit for more.\n"]);
  assert.match(
    (await writ("permissions", "support")).stdout,
    /billing.refund +conditional +refunds +input.amount lte 100\nweb.fetch +denied/,
  );
  const refund = (amount: number) =>
    writ("check", "support", "billing.refund", JSON.stringify({ order: "A1", region: "eu", amount }));
  assert.deepEqual([(await refund(100)).code, (await refund(101)).code], [0, 1]);
  assert.match((await refund(101)).stdout, /^denied: input.amount is 101/);

  const mistakes = {
    "permissions suport": "did you mean support?",
    "get rols": "did you mean roles?",
    "get identity Zoe": "did you mean Zoë?",
    "check support billing.refnd": "did you mean billing.refund?",
    "check support billing.refund {order:1}": "The input is not JSON",
    "permisions support": "Did you mean permissions?",
    "get agents -w defaul": "did you mean default?",
    "get agents --data=": "It is empty",
    "get agents --workspace=": "It is empty",
    "get threads": "Add --agent",
    "delete role ..": "is not a name",
  };
  for (const [line, message] of Object.entries(mistakes)) {
    const { code, stdout, stderr } = await writ(...line.split(" "));
    assert.ok(code === 1 && (stdout + stderr).includes(message), `${line} gave ${stdout}${stderr}`);
  }
});

test("get lists every kind that its help names", async (context) => {
  const { workspace, writ } = await setUp(context);
  await workspace.agent({ name: "support" });
  for (const { plural, scope } of KINDS) {
    assert.equal((await writ("get", plural, ...(scope === "agent" ? ["--agent", "support"] : []))).code, 0, plural);
  }
});

test("delete shows the access that goes with a role, and erases an agent only with --yes", async (context) => {
  const { writ } = await setUp(context);
  await writ("apply", "-f", "git/all.yaml");
  assert.match((await writ("delete", "role", "refunds", "--dry-run")).stdout, /^This would delete.*billing.refund/s);
  assert.match((await writ("delete", "role", "refunds")).stdout, /^Deleted the role refunds.*billing.refund/s);
  assert.match((await writ("delete", "agent", "support")).stderr, /for good. Add --yes/);
  assert.equal((await writ("delete", "agent", "support", "--yes")).code, 0);
  assert.deepEqual((await writ("get", "agents", "--json")).json(), []);
});

test("key create prints the key alone, and --url uses it", async (context) => {
  const { writ } = await setUp(context);
  const { stdout } = await writ("key", "create", "ci", "--scopes", "read,turns", "--expires", "30d");
  assert.match(stdout, /^writ_[\w-]+\n$/);
  const remote = (...args: string[]) =>
    runWrit([...args, "--url", `${daemon.url()}/`], { env: { WRIT_API_KEY: stdout } });
  const [{ scopes, expiresAt }] = (await remote("get", "keys", "--json")).json();
  assert.deepEqual([scopes, Math.round((Date.parse(expiresAt) - Date.now()) / 86_400_000)], [["read", "turns"], 30]);
  assert.match((await remote("delete", "role", "WebOnly")).stderr, /needs a key with the scope configure/);
  assert.match((await runWrit(["status", "--url", daemon.url()])).stderr, /Set WRIT_API_KEY/);
});

test("a command finds the daemon through writ.yaml, without the daemon's secrets", async (context) => {
  const cwd = folderWith(context, { "writ.yaml": `data: ${daemon.settings.data}\nsearch: { apiKey: "\${UNSET}" }` });
  assert.equal((await runWrit(["status", "--json"], { cwd })).json().status, "ok");
  const { code, stderr } = await runWrit(["status"], { cwd, env: { WRIT_DATA: "elsewhere" } });
  assert.equal(code, 1);
  assert.match(stderr, /^writ: No daemon is running at .*elsewhere\/admin.sock. Start one with `writ serve`.*\n$/);
});

test("model add makes the connection and the model, and the agent's next turn uses them", async (context) => {
  const { workspace, writ } = await setUp(context, {}, { OPENAI_API_KEY: "for-openai-alone" });
  await workspace.agent({ name: "support", models: ["tag:default", "builtin/script"] });
  const mock = await startMockModel();
  context.after(() => mock.close());
  const add = (name: string, ...flags: string[]) => writ("model", "add", name, "--base-url", mock.baseUrl, ...flags);

  await add("openai/a-first");
  assert.equal((await writ("run", "support", "Hello")).stdout, "You said: Hello\n");
  await add("local/org/second:8b", "--key-env", "CRM_KEY", "--price", "3/15");
  await add("local/org/second:8b", "--context-tokens", "32768");
  await add("local/a-third", "--no-default");
  await writ("run", "support", "Hello");
  assert.deepEqual(
    mock.requests.map(({ api, body, headers }) => [api, body.model, headers.authorization]),
    [
      ["openai-chat", "a-first", undefined],
      ["openai-chat", "org/second:8b", `Bearer ${SECRET}`],
    ],
  );
  const { price, contextTokens } = await workspace.get("/v1/models/local/org/second:8b");
  assert.deepEqual([price, contextTokens], [{ input: 3, output: 15 }, 32768]);
});

test("model add knows each provider's address, and keeps one host's key from another", async (context) => {
  const { workspace, writ } = await setUp(context, {}, { ANTHROPIC_API_KEY: "k" });
  const add = async (...args: string[]) => {
    const { api, baseUrl, connection } = (await writ("model", "add", ...args, "--json")).json();
    return [api, new URL(baseUrl).host, connection].join(" ");
  };
  const key = ["--key-env", "CRM_KEY"];
  assert.equal(await add("anthropic/m"), "anthropic api.anthropic.com anthropic");
  assert.equal(await add("openai/m", ...key), "openai-responses api.openai.com openai");
  assert.equal(await add("gemini/m", ...key), "openai-chat generativelanguage.googleapis.com gemini");
  assert.equal(await add("ollama/m"), "openai-chat 127.0.0.1:11434 ");
  assert.equal(
    await add("openai/n", ...key, "--base-url", "http://gpu.example.com/v1"),
    "openai-chat gpu.example.com openai@gpu.example.com:80",
  );
  assert.deepEqual((await workspace.get("/v1/connections/openai")).hosts, ["api.openai.com"]);
  assert.match((await writ("model", "add", "openrouter/a/b")).stderr, /OPENROUTER_API_KEY is empty or not set/);
  assert.match((await writ("model", "add", "antropic/m")).stderr, /did you mean anthropic/);
  const pasted = await writ("model", "add", "openai/m", "--key-env", "sk-live-123");
  assert.ok(pasted.code === 1 && !pasted.stderr.includes("sk-live"), pasted.stderr);
});
